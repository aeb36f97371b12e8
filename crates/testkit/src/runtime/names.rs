//! The annotations and images by which a test steers the runtime.

/// A pod with this annotation is run here. Its value is the file that its containers have as `/record`.
pub const RUNS_PROCESSES: &str = "stand-in/runs-processes";
/// Only a pod with this annotation loses the controllers when its node is cut off.
pub const IS_RELAYED: &str = "stand-in/is-relayed";
/// Such a pod reaches no controller while it has this annotation too, as under a NetworkPolicy.
pub const IS_BLOCKED: &str = "stand-in/is-blocked";
/// The program under test stands in for it.
pub const IMAGE: &str = "redleader:test";
pub const MISSING_IMAGE: &str = "missing:1";
