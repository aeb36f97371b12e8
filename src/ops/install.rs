//! `redleader install DIR`: copies this program, for an image that has no `cp`.

use std::path::Path;
use std::process::ExitCode;

use tracing::{info, warn};

use crate::support::install::copy_self;

pub fn run(directory: &Path) -> anyhow::Result<ExitCode> {
    let path = copy_self(directory)?;
    info!(?path, "installed");
    if !cfg!(target_feature = "crt-static") {
        warn!(
            "this build needs the C library that it was built for; `make static` builds one that does not"
        );
    }
    Ok(ExitCode::SUCCESS)
}
