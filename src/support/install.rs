//! Copies this program, for an image that has no `cp`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

/// Returns the copy's path.
pub fn copy_self(directory: &Path) -> anyhow::Result<PathBuf> {
    let path = directory.join("redleader");
    copy_to(directory, &path).with_context(|| format!("cannot install {path:?}"))?;
    Ok(path)
}

/// By a rename, so that nobody runs half a file, and a copy that is running can be replaced.
fn copy_to(directory: &Path, path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut copy = NamedTempFile::new_in(directory)?;
    std::io::copy(&mut File::open("/proc/self/exe")?, copy.as_file_mut())?;
    // The other image runs as another user.
    copy.as_file().set_permissions(Permissions::from_mode(0o755))?;
    copy.persist(path)?;
    Ok(())
}
