//! The labels and annotations that the controller reads and writes.

/// A workload's or a Service's label: it opts in to the election of this name.
pub const ELECTION: &str = "redleader.io/election";
/// A workload's annotation: `scale` or `label`.
pub const STRATEGY: &str = "redleader.io/strategy";
/// A workload's annotation: `"true"` makes the controller leave it alone.
pub const PAUSED: &str = "redleader.io/paused";
/// A workload's annotation: it overrides `--failover`.
pub const FAILOVER: &str = "redleader.io/failover";
/// A workload's annotation: how many replicas it has while it runs.
pub const REPLICAS: &str = "redleader.io/replicas";
/// A workload's annotation: `allow` lets its pods overlap, as Kubernetes would.
pub const OVERLAP: &str = "redleader.io/overlap";
/// A workload's annotation: its step in a group. The lowest starts first, and stops last.
pub const ORDER: &str = "redleader.io/order";
/// A workload's annotation: the site that gets an election that nobody holds.
pub const PREFER_SITE: &str = "redleader.io/prefer-site";
/// A workload's annotation: how long its active pod may leave our probes unanswered.
pub const PROBE_TIMEOUT: &str = "redleader.io/probe-timeout";
/// A workload's annotation: `early` moves the role before a drain or a rollout stops the pod.
pub const HANDOVER: &str = "redleader.io/handover";
/// A workload's annotation: a selector of the pods, or their nodes, that are chosen first.
pub const PREFER: &str = "redleader.io/prefer";
/// A workload's annotation: how long a preferred pod or site must be healthy for a return to it.
pub const FAILBACK: &str = "redleader.io/failback";
/// A workload's annotation: its pods get a guard, whose permit lasts this long.
pub const GUARD: &str = "redleader.io/guard";
/// A pod's label or annotation: with anything but `"true"`, it is never chosen.
pub const ELIGIBLE: &str = "redleader.io/eligible";
/// A pod's annotation: `"true"` asks for it to be the active one. Its promotion takes that off.
pub const ACTIVATE: &str = "redleader.io/activate";

/// A pod's label: `ACTIVE` or `STANDBY`.
pub const ROLE: &str = "redleader.io/role";
pub const ACTIVE: &str = "active";
pub const STANDBY: &str = "standby";
/// The active pod's annotation: the token that it was promoted with.
pub const TOKEN: &str = "redleader.io/token";
/// The active pod's annotation, if `ACTIVATE` chose it.
pub const BY_HAND: &str = "redleader.io/by-hand";
/// An annotation that changes with each fenced write, so that the write changes `resourceVersion`.
pub const FENCE: &str = "redleader.io/fence";
/// How a fence starts that a site wrote as it stopped the workload without leading.
pub const STOPPED: &str = "stopped-";
/// Our mark: a label on a pod or a slice, an annotation on a scaled workload. It holds the election's name.
/// It is not `ELECTION`, which tools copy into selectors, where removing it would orphan the pod.
pub const MEMBER_OF: &str = "redleader.io/member-of";

/// The stamp: a pod template's label, which holds the election's name. Each pod that has it gets `GATE`.
pub const GATED: &str = "redleader.io/gated";
/// A pod's scheduling gate. The pod gets no node until a controller lifts it.
pub const GATE: &str = "redleader.io/gate";
/// The guard's stamp: a pod template's annotation, which holds the permit's length.
pub const GUARDED: &str = "redleader.io/guarded";
/// A guarded pod's annotation: the record of its permit.
pub const PERMIT: &str = "redleader.io/permit";
/// An annotation of the webhook's configuration, and of each guarded pod: the roster.
pub const CONTROLLERS: &str = "redleader.io/controllers";
/// A guarded pod's annotation: the lost nodes that it is kept off.
pub const AVOIDS: &str = "redleader.io/avoids";

/// A workload's annotation: a replica's question whether its site holds the election, or the answer.
pub const HOLD_CHECK: &str = "redleader.io/hold";

/// A workload's annotation: the site and failover mode that Redis last confirmed for it.
pub const LAST_HOLD: &str = "redleader.io/last-hold";

/// A workload's annotation: the preferred site that an operator's transfer has overruled.
pub const NO_FAILBACK_TO: &str = "redleader.io/no-failback-to";

/// The annotations that a user may give a workload.
pub const SETTINGS: [&str; 12] = [
    STRATEGY,
    PAUSED,
    FAILOVER,
    REPLICAS,
    OVERLAP,
    ORDER,
    PREFER_SITE,
    FAILBACK,
    PREFER,
    HANDOVER,
    PROBE_TIMEOUT,
    GUARD,
];
/// The annotations that redleader writes on a workload.
pub const WRITTEN: [&str; 5] = [FENCE, MEMBER_OF, HOLD_CHECK, LAST_HOLD, NO_FAILBACK_TO];
pub const PREFIX: &str = "redleader.io/";

/// Whether `kubectl rollout undo` must leave this annotation as it is. The rest may change too often
/// to be copied, and a controller writes them again when it needs them.
pub fn outlasts_undo(key: &str) -> bool {
    key.starts_with(PREFIX) && ![FENCE, MEMBER_OF, HOLD_CHECK].contains(&key)
}

/// The active pod's annotation, unless it has one of its own: a ReplicaSet removes it last.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
pub const OUR_DELETION_COST: &str = "2147483647";

/// An EndpointSlice's label, and our value for it. Kubernetes leaves such a slice alone.
pub const SLICE_MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
pub const SLICE_MANAGER: &str = "redleader.io";
/// An EndpointSlice's label and annotation, which name its Service.
pub const SERVICE_NAME: &str = "kubernetes.io/service-name";
pub const SERVICE_UID: &str = "redleader.io/service-uid";

/// Our name in `managedFields` and on Events.
pub const MANAGER: &str = "redleader";
