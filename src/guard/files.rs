//! The files that a pod's guards share, and those in which the kubelet shows them their pod.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use redleader_controller::permit::layout::{self, POD, SHARED};
use redleader_controller::permit::{Roster, SecretKey, is_off};

const KEY_FILE: &str = "key";
/// The empty directory that an open latch leads to.
const OPEN: &str = "open";
const REPORT_PREFIX: &str = "report-";

fn shared(name: &str) -> PathBuf {
    Path::new(SHARED).join(name)
}

fn of_pod(name: &str) -> io::Result<String> {
    fs::read_to_string(Path::new(POD).join(name))
}

/// By a rename, which also works if another user made the last one.
fn replace(name: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> anyhow::Result<()> {
    let (path, new) = (shared(name), shared(&format!(".{name}")));
    let _ = fs::remove_file(&new);
    make(&new)
        .and_then(|()| fs::rename(&new, &path))
        .with_context(|| format!("cannot write {path:?}"))
}

/// Each guard may be another user, and no other pod sees the volume.
fn write(name: &str, bytes: &[u8]) -> anyhow::Result<()> {
    replace(name, |path| {
        fs::write(path, bytes)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o644))
    })
}

/// Forgets what the guards reported before the node's last boot.
pub fn prepare(key: &SecretKey) -> anyhow::Result<()> {
    for entry in fs::read_dir(SHARED)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(REPORT_PREFIX) {
            fs::remove_file(entry.path())?;
        }
    }
    fs::create_dir_all(shared(OPEN))?;
    write(KEY_FILE, &key.to_bytes())
}

/// The kubelet resolves a container's `subPath` at each start. A link to itself fails that.
pub fn set_latch(container: &str, is_open: bool) -> anyhow::Result<()> {
    let name = layout::latch(container);
    replace(&name, |path| symlink(if is_open { OPEN } else { &name }, path))
}

pub fn is_latch_open(container: &str) -> bool {
    shared(&layout::latch(container)).is_dir()
}

pub fn key() -> anyhow::Result<SecretKey> {
    let bytes = fs::read(shared(KEY_FILE)).context("cannot read the pod's key")?;
    SecretKey::from_bytes(&bytes).context("the pod's key is damaged")
}

pub fn report(guard: u8, text: &str) -> anyhow::Result<()> {
    write(&format!("{REPORT_PREFIX}{guard}"), text.as_bytes())
}

pub fn report_of(guard: u8) -> Option<String> {
    fs::read_to_string(shared(&format!("{REPORT_PREFIX}{guard}"))).ok()
}

pub fn pod_uid() -> anyhow::Result<String> {
    of_pod(layout::UID_FILE).context("cannot read the pod's uid; only admission starts a guard")
}

pub fn roster() -> Roster {
    Roster::read(&of_pod(layout::ROSTER_FILE).unwrap_or_default())
}

pub fn is_switched_off() -> bool {
    of_pod(layout::RECORD_FILE).is_ok_and(|text| is_off(&text))
}
