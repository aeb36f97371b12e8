//! Builds the Dockerfile with buildah, and runs the result. Nothing is pulled: the build's base is
//! made from this machine's own toolchain. The final stage has no base, so it is what users get.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cargo::cargo;
use crate::{SOURCE, VERSION, assert_does_the_main_job};
use testkit::pki::Pki;
use testkit::process::{Outcome, program};
use testkit::redis_server::Redis;
use testkit::tls_redis::TlsRedis;

const BASE: &str = r#"FROM scratch
COPY root /
ENV PATH=/toolchain/bin:/usr/bin CARGO_HOME=/cargo
"#;
const VENDORED: &str = r#"source.crates-io.replace-with = "vendored"
source.vendored.directory = "/vendor"
"#;

struct Builder(TempDir);

impl Builder {
    fn new() -> Self {
        let builder = Self(TempDir::new().unwrap());
        let policy = json!({ "default": [{ "type": "insecureAcceptAnything" }] });
        builder.write("policy.json", policy.to_string());
        // buildah looks for its network helper, though it never runs it here.
        std::os::unix::fs::symlink("/usr/bin/false", builder.path("netavark")).unwrap();
        let here = builder.0.path();
        let config = format!(
            "engine.helper_binaries_dir = [{here:?}]\nnetwork.network_config_dir = {here:?}\n"
        );
        builder.write("containers.conf", config);
        builder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    async fn buildah(&self, arguments: &[&str]) -> String {
        let mut command = program("buildah");
        command.current_dir(&self.0).env("CONTAINERS_CONF", self.path("containers.conf"));
        command.arg("--storage-driver=vfs");
        command.arg("--root").arg(self.path("storage")).arg("--runroot").arg(self.path("run"));
        command.args(arguments);
        Outcome::of(command).await.success()
    }

    /// chroot isolation needs no container runtime, and leaves cgroups and networks alone.
    async fn build(&self, arguments: &[&str]) {
        let offline =
            ["build", "--isolation=chroot", "--pull=never", "--signature-policy=policy.json"];
        // buildah's own limits are more than a sandbox may allow.
        let limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"];
        self.buildah(&[&offline[..], &limits, arguments].concat()).await;
    }

    /// The base's only CA is `ca`. The final image's files end up in `image/`.
    async fn build_image(&self, ca: &str) {
        self.write("base/Dockerfile", BASE);
        self.write("base/root/cargo/config.toml", VENDORED);
        self.write("base/root/etc/ssl/certs/ca-certificates.crt", std::fs::read(ca).unwrap());
        self.write("base/root/tmp/.keep", "");
        for directory in ["bin", "lib", "lib64"] {
            std::os::unix::fs::symlink(
                format!("usr/{directory}"),
                self.path("base/root").join(directory),
            )
            .unwrap();
        }
        self.build(&["--tag=base", "base"]).await;

        let vendor = self.path("vendor").display().to_string();
        Outcome::of(cargo(&["vendor", "--respect-source-config", &vendor])).await.success();
        let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap().display();
        self.build(&[
            "--volume=/usr:/usr:ro",
            "--volume=/etc/alternatives:/etc/alternatives:ro",
            &format!("--volume={toolchain}:/toolchain:ro"),
            &format!("--volume={vendor}:/vendor:ro"),
            "--build-arg=BUILD_IMAGE=localhost/base",
            "--tag=redleader",
            "--output=image",
            SOURCE,
        ])
        .await;
    }

    /// A container on a read-only `root`, with the tests' files and a shared volume mounted.
    fn container(&self, root: &str, user: &str) -> Command {
        let mut command = program("bwrap");
        command.env_clear().args(["--die-with-parent", "--unshare-pid", "--as-pid-1"]);
        command.args(["--unshare-user", "--uid", user, "--gid", user]);
        command.arg("--bind").arg(self.path(root)).arg("/").args(["--proc", "/proc"]);
        command.arg("--ro-bind").arg(self.path("hosts")).arg("/etc/hosts");
        command.arg("--ro-bind").args([std::env::temp_dir(), std::env::temp_dir()]);
        std::fs::create_dir_all(self.path("volume")).unwrap();
        command.arg("--bind").arg(self.path("volume")).args(["/volume", "--remount-ro", "/"]);
        command
    }

    /// The image's entry point, as its user.
    fn run(&self) -> Command {
        let mut command = self.container("image", "65532");
        command.arg("/redleader");
        command
    }

    /// As an init container and then an app's would. The app's image has no C library.
    async fn assert_exec_works_in_another_image(&self) {
        let mut install = self.run();
        install.args(["install", "/volume"]);
        let installed = Outcome::of(install).await;
        assert!(installed.code == Some(0) && !installed.stderr.contains("WARN"), "{installed:?}");

        self.write("other/etc/nsswitch.conf", "hosts: foreign files\n");
        self.write("other/lib/module.c", include_str!("foreign_module.c"));
        let mut compile = program("cc");
        compile.current_dir(self.path("other/lib"));
        compile.args([
            "-Wall",
            "-Werror",
            "-shared",
            "-fPIC",
            "-nostdlib",
            "module.c",
            "-o",
            "libnss_foreign.so.2",
        ]);
        Outcome::of(compile).await.success();

        let server = Redis::start().await;
        let mut exec = self.container("other", "1000");
        exec.args(["/volume/redleader", "exec", "--election=job", "--timeout=0", "--redis"]);
        exec.arg(server.url().replace("127.0.0.1", "localhost"));
        exec.args(["--", "/volume/redleader", "--version"]);
        assert_eq!(Outcome::of(exec).await.success(), format!("redleader {VERSION}\n"));
    }
}

#[tokio::test]
async fn the_image_has_only_the_program_and_cas_and_works_read_only_as_its_user() {
    let builder = Builder::new();
    let server = TlsRedis::start(Pki::new()).await;
    let [ca, certificate, key] = server.pki.paths();
    builder.build_image(&ca).await;

    let image: Value =
        serde_json::from_str(&builder.buildah(&["inspect", "redleader"]).await).unwrap();
    let config = &image["OCIv1"]["config"];
    assert_eq!(
        (&config["User"], &config["Entrypoint"]),
        (&json!("65532:65532"), &json!(["/redleader"]))
    );
    let mut find = program("find");
    find.arg(builder.path("image")).args(["-not", "-type", "d", "-printf", "%P %M\n"]);
    let files = Outcome::of(find).await.success();
    let mut files: Vec<_> = files.lines().collect();
    files.sort_unstable();
    assert_eq!(files, ["etc/ssl/certs/ca-certificates.crt -rw-r--r--", "redleader -rwxr-xr-x"]);

    // With no ca_file and a host's name, this needs the image's CAs and the static resolver.
    builder.write("hosts", "127.0.0.1 localhost\n");
    let url = server.url("").replace("127.0.0.1", "localhost");
    let settings = json!({ "redis": { "url": url, "cert_file": certificate, "key_file": key } });
    builder.write("settings.yaml", settings.to_string());
    let mut check = builder.run();
    check.args(["check", "--config"]).arg(builder.path("settings.yaml"));
    Outcome::of(check).await.success();

    assert_does_the_main_job(builder.run()).await;
    builder.assert_exec_works_in_another_image().await;
}
