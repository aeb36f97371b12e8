//! `redleader install DIR`: copies this program, for an image that has no `cp`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use tempfile::NamedTempFile;
use tracing::{info, warn};

pub fn run(directory: &Path) -> anyhow::Result<ExitCode> {
    let path = directory.join("redleader");
    copy_self(directory, &path).with_context(|| format!("cannot install {path:?}"))?;
    info!(?path, "installed");
    if !cfg!(target_feature = "crt-static") {
        warn!(
            "this build needs the C library that it was built for; `make static` builds one that does not"
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// By a rename, so that nobody runs half a file, and a copy that is running can be replaced.
fn copy_self(directory: &Path, path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut copy = NamedTempFile::new_in(directory)?;
    std::io::copy(&mut File::open("/proc/self/exe")?, copy.as_file_mut())?;
    // The other image runs as another user.
    copy.as_file().set_permissions(Permissions::from_mode(0o755))?;
    copy.persist(path)?;
    Ok(())
}
