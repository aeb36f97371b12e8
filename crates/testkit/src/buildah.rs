//! Builds images offline, in a directory of its own.

use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;

use crate::process::{Outcome, program};

pub struct Buildah(TempDir);

impl Buildah {
    pub fn new() -> Self {
        let buildah = Self(TempDir::new().unwrap());
        let policy = json!({ "default": [{ "type": "insecureAcceptAnything" }] });
        buildah.write("policy.json", policy.to_string());
        // buildah looks for its network helper, though it never runs it here.
        std::os::unix::fs::symlink("/usr/bin/false", buildah.path("netavark")).unwrap();
        let here = buildah.0.path();
        let config = format!(
            "engine.helper_binaries_dir = [{here:?}]\nnetwork.network_config_dir = {here:?}\n"
        );
        buildah.write("containers.conf", config);
        buildah
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub async fn run(&self, arguments: &[&str]) -> String {
        let mut command = program("buildah");
        command.current_dir(&self.0).env("CONTAINERS_CONF", self.path("containers.conf"));
        command.arg("--storage-driver=vfs");
        command.arg("--root").arg(self.path("storage")).arg("--runroot").arg(self.path("run"));
        command.args(arguments);
        Outcome::of(command).await.success()
    }

    /// chroot isolation needs no container runtime, and leaves cgroups and networks alone.
    pub async fn build(&self, arguments: &[&str]) {
        let offline =
            ["build", "--isolation=chroot", "--pull=never", "--signature-policy=policy.json"];
        // buildah's own limits are more than a sandbox may allow.
        let limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"];
        self.run(&[&offline[..], &limits, arguments].concat()).await;
    }
}
