//! The names and paths that admission gives a guarded pod, and that its guards use.

/// The init container that copies the program, and makes the pod's key.
pub const INSTALLER: &str = "redleader-install";
/// A guard's container has this name and its index.
pub const GUARD_PREFIX: &str = "redleader-guard-";
/// A guard's flag. Unlike an annotation it cannot change, so the controllers read the permit there.
pub const PERMIT_FLAG: &str = "--permit=";

/// The volume that the guards share, and where they have it.
pub const SHARED_VOLUME: &str = "redleader-guard";
pub const SHARED: &str = "/.redleader-guard";
/// The volume in which the kubelet shows the pod's uid and two of its annotations, and its files.
pub const POD_VOLUME: &str = "redleader-pod";
pub const POD: &str = "/.redleader-pod";
pub const UID_FILE: &str = "uid";
pub const RECORD_FILE: &str = "permit";
pub const ROSTER_FILE: &str = "controllers";
/// The kubelet copies this file of the installer's into the pod's status.
pub const PUBLIC_KEY_FILE: &str = "/dev/termination-log";

/// The `subPath` of the shared volume without which the kubelet cannot start this container.
pub fn latch(container: &str) -> String {
    format!("latch-{container}")
}

/// Where a container mounts its latch. That is how a guard knows the container's processes.
pub fn marker(container: &str) -> String {
    format!("{MARKERS}{container}")
}

pub const MARKERS: &str = "/.redleader/";
