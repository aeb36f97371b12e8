//! Finds the project's own files.

use std::path::{Path, PathBuf};

/// `relative` starts at the top of the repository.
pub fn path(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(relative)
}
