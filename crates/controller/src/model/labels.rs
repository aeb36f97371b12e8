//! The labels and annotations that the controller reads and writes.

/// A workload's label: it opts in to the election of this name.
pub const ELECTION: &str = "redleader.io/election";
/// A workload's annotation: `scale` or `label`.
pub const STRATEGY: &str = "redleader.io/strategy";
/// A workload's annotation: `"true"` makes the controller leave it alone.
pub const PAUSED: &str = "redleader.io/paused";
/// A workload's annotation: it overrides `--failover`.
pub const FAILOVER: &str = "redleader.io/failover";
/// A pod's annotation: `"true"` asks for it to be the active one. Its promotion takes that off.
pub const ACTIVATE: &str = "redleader.io/activate";

/// A pod's label: `ACTIVE` or `STANDBY`.
pub const ROLE: &str = "redleader.io/role";
pub const ACTIVE: &str = "active";
pub const STANDBY: &str = "standby";
/// The active pod's annotation: the token that it was promoted with.
pub const TOKEN: &str = "redleader.io/token";
/// An annotation that changes with each fenced write, so that the write changes `resourceVersion`.
pub const FENCE: &str = "redleader.io/fence";
/// How a fence starts that a site wrote as it stopped the workload without leading.
pub const STOPPED: &str = "stopped-";
/// Our mark: a label on a pod, an annotation on a scaled workload. It holds the election's name.
/// It is not `ELECTION`, which tools copy into selectors, where removing it would orphan the pod.
pub const MEMBER_OF: &str = "redleader.io/member-of";

/// A workload's annotation: a replica's question whether its site holds the election, or the answer.
pub const HOLD_CHECK: &str = "redleader.io/hold";

/// A workload's annotation: the site and failover mode that Redis last confirmed for it.
pub const LAST_HOLD: &str = "redleader.io/last-hold";

/// The active pod's annotation, unless it has one of its own: a ReplicaSet removes it last.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
pub const OUR_DELETION_COST: &str = "2147483647";

/// Our name in `managedFields` and on Events.
pub const MANAGER: &str = "redleader";
