//! `cargo install`, `cargo package`, and a dependency on the root package.

use std::process::Command;

use tempfile::TempDir;

use crate::{SOURCE, VERSION, assert_does_the_main_job};
use testkit::process::{Outcome, program};

/// One for all of these, so that the dependencies are built once.
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/packages");
/// Each may depend on those before it.
const PUBLISHED: [&str; 3] = ["redleader-election", "redleader-controller", "redleader"];

fn unlocked_cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).env("CARGO_TARGET_DIR", TARGET);
    command
}

pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = unlocked_cargo(arguments);
    command.current_dir(SOURCE).arg("--locked");
    command
}

#[tokio::test]
async fn an_install_from_a_path_or_from_git_works() {
    for source in [["--path", "."], ["--git", &format!("file://{SOURCE}")]] {
        let root = TempDir::new().unwrap();
        // The profile that `cargo package` builds.
        let mut install = cargo(&["install", "--debug"]);
        install.args(source).arg("--root").arg(root.path());
        Outcome::of(install).await.success();

        let mut program = Command::new(root.path().join("bin/redleader"));
        program.env_clear();
        assert_does_the_main_job(program).await;
    }
}

/// Cargo's own check unpacks a sibling crate once for each version, and keeps it in `CARGO_HOME`.
/// It would build today's program against the election of an earlier run.
#[tokio::test]
async fn the_packaged_crates_build() {
    let mut package = cargo(&["package", "--allow-dirty", "--no-verify"]);
    package.args(PUBLISHED.map(|name| format!("--package={name}")));
    Outcome::of(package).await.success();

    let unpacked = TempDir::new().unwrap();
    let mut patches = Vec::new();
    for name in PUBLISHED {
        let mut unpack = program("tar");
        unpack.arg("-xf").arg(format!("{TARGET}/package/{name}-{VERSION}.crate"));
        unpack.current_dir(&unpacked);
        Outcome::of(unpack).await.success();

        let source = unpacked.path().join(format!("{name}-{VERSION}"));
        let mut build = unlocked_cargo(&["build"]);
        build.args(&patches).current_dir(&source);
        Outcome::of(build).await.success();
        patches.push(format!("--config=patch.crates-io.{name}.path={source:?}"));
    }
}

#[tokio::test]
async fn a_path_or_git_dependency_builds_with_and_without_default_features() {
    for source in [format!("path = {SOURCE:?}"), format!("git = \"file://{SOURCE}\"")] {
        for default_features in [false, true] {
            let user = TempDir::new().unwrap();
            let manifest = user.path().join("Cargo.toml");
            let text = format!(
                "package = {{ name = \"user\", edition = \"2024\" }}\n\
                 lib.path = \"lib.rs\"\n\
                 profile.dev = {{ debug = \"line-tables-only\", package.\"*\".debug = false }}\n\
                 dependencies.redleader = {{ {source}, default-features = {default_features} }}\n"
            );
            std::fs::write(&manifest, text).unwrap();
            std::fs::write(user.path().join("lib.rs"), "pub use redleader::{Client, Lock};")
                .unwrap();
            // The same versions, so that what is built already serves.
            std::fs::copy(format!("{SOURCE}/Cargo.lock"), user.path().join("Cargo.lock")).unwrap();
            let mut build = unlocked_cargo(&["build", "--manifest-path"]);
            build.arg(manifest);
            Outcome::of(build).await.success();
        }
    }
}
