//! The packages that `make clients` builds, installed in a directory outside the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::process::{Outcome, program};
use crate::project;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Clients(TempDir);

impl Clients {
    pub async fn install() -> Self {
        let directory = TempDir::new().unwrap();
        let mut pip = Command::new(made(".tools/python/bin/python"));
        pip.args(["-m", "pip", "install", "--quiet", "--no-index", "--target"])
            .arg(directory.path());
        pip.arg(made(&format!("target/clients/redleader-{VERSION}-py3-none-any.whl")));

        std::fs::write(directory.path().join("package.json"), r#"{"type":"module"}"#).unwrap();
        let mut npm = program("npm");
        npm.args(["install", "--offline", "--no-audit"]).current_dir(&directory);
        npm.arg(made(&format!("target/clients/redleader-{VERSION}.tgz")));

        let (pip, npm) = tokio::join!(Outcome::of(pip), Outcome::of(npm));
        pip.success();
        npm.success();
        let cron = made("clients/node/node_modules/node-cron");
        std::os::unix::fs::symlink(cron, directory.path().join("node_modules/node-cron")).unwrap();
        Self(directory)
    }

    /// Runs a copy of one of the project's `.py` or `.js` files, against the sidecar at `api`.
    pub fn script(&self, path: &str, api: &str) -> Command {
        let copy = self.0.path().join(Path::new(path).file_name().unwrap());
        if !copy.exists() {
            std::fs::copy(project::path(path), &copy).unwrap();
        }
        let mut command = match path.ends_with(".py") {
            true => Command::new(made(".tools/python/bin/python")),
            false => program("node"),
        };
        command.arg(copy).current_dir(&self.0).env("REDLEADER_API", api);
        command
    }
}

fn made(path: &str) -> PathBuf {
    let found = project::path(path);
    assert!(found.exists(), "{path} is missing; `make clients` makes it");
    found
}
