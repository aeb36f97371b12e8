//! `cargo install` and `cargo package`.

use std::process::Command;

use tempfile::TempDir;

use crate::{SOURCE, assert_does_the_main_job};
use testkit::process::Outcome;

/// One target directory for all of these, so that the dependencies are built once.
pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(SOURCE).args(arguments).arg("--locked");
    command.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/packages"));
    command
}

#[tokio::test]
async fn an_install_from_a_path_or_from_git_works() {
    for source in [["--path", "."], ["--git", &format!("file://{SOURCE}")]] {
        let root = TempDir::new().unwrap();
        // The profile that `cargo package` builds. The image's test covers an optimised build.
        let mut install = cargo(&["install", "--debug"]);
        install.args(source).arg("--root").arg(root.path());
        Outcome::of(install).await.success();

        let mut program = Command::new(root.path().join("bin/redleader"));
        program.env_clear();
        assert_does_the_main_job(program).await;
    }
}

#[tokio::test]
async fn the_packaged_crate_builds() {
    Outcome::of(cargo(&["package", "--allow-dirty"])).await.success();
}
