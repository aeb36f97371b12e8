//! Builds the Dockerfile with buildah, and runs the result. Nothing is pulled: the build's base is
//! made from this machine's own toolchain. The final stage has no base, so it is what users get.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::cargo::cargo;
use crate::{SOURCE, VERSION, assert_does_the_main_job};
use testkit::buildah::Buildah;
use testkit::pki::Pki;
use testkit::process::{Outcome, program};
use testkit::redis_server::Redis;
use testkit::setting::setting;
use testkit::tls_redis::TlsRedis;

const BASE: &str = r#"FROM scratch
COPY root /
ENV PATH=/toolchain/bin:/usr/bin CARGO_HOME=/cargo
"#;
/// With `QUICK_IMAGE=1`. Optimising takes most of the build's time.
const UNOPTIMISED: &str = "ENV CARGO_PROFILE_STATIC_OPT_LEVEL=0 CARGO_PROFILE_STATIC_LTO=false CARGO_PROFILE_STATIC_CODEGEN_UNITS=16";
const VENDORED: &str = r#"source.crates-io.replace-with = "vendored"
source.vendored.directory = "/vendor"
"#;

struct Builder(Buildah);

impl Builder {
    /// The base's only CA is `ca`. The final image's files end up in `image/`.
    async fn build_image(&self, ca: &str) {
        let profile = if setting("QUICK_IMAGE", 0) == 1 { UNOPTIMISED } else { "" };
        self.0.write("base/Dockerfile", format!("{BASE}{profile}"));
        self.0.write("base/root/cargo/config.toml", VENDORED);
        self.0.write("base/root/etc/ssl/certs/ca-certificates.crt", std::fs::read(ca).unwrap());
        self.0.write("base/root/tmp/.keep", "");
        for directory in ["bin", "lib", "lib64"] {
            std::os::unix::fs::symlink(
                format!("usr/{directory}"),
                self.0.path("base/root").join(directory),
            )
            .unwrap();
        }
        self.0.build(&["--tag=base", "base"]).await;

        let vendor = self.0.path("vendor").display().to_string();
        Outcome::of(cargo(&["vendor", "--respect-source-config", &vendor])).await.success();
        let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap().display();
        self.0
            .build(&[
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
        command.arg("--bind").arg(self.0.path(root)).arg("/").args(["--proc", "/proc"]);
        command.arg("--ro-bind").arg(self.0.path("hosts")).arg("/etc/hosts");
        command.arg("--ro-bind").args([std::env::temp_dir(), std::env::temp_dir()]);
        std::fs::create_dir_all(self.0.path("volume")).unwrap();
        command.arg("--bind").arg(self.0.path("volume")).args(["/volume", "--remount-ro", "/"]);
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

        self.0.write("other/etc/nsswitch.conf", "hosts: foreign files\n");
        self.0.write("other/lib/module.c", include_str!("foreign_module.c"));
        let mut compile = program("cc");
        compile.current_dir(self.0.path("other/lib"));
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
    let builder = Builder(Buildah::new());
    let server = TlsRedis::start(Pki::new()).await;
    let [ca, certificate, key] = server.pki.paths();
    builder.build_image(&ca).await;

    let image: Value =
        serde_json::from_str(&builder.0.run(&["inspect", "redleader"]).await).unwrap();
    let config = &image["OCIv1"]["config"];
    assert_eq!(
        (&config["User"], &config["Entrypoint"]),
        (&json!("65532:65532"), &json!(["/redleader"]))
    );
    let mut find = program("find");
    find.arg(builder.0.path("image")).args(["-not", "-type", "d", "-printf", "%P %M\n"]);
    let files = Outcome::of(find).await.success();
    let mut files: Vec<_> = files.lines().collect();
    files.sort_unstable();
    assert_eq!(files, ["etc/ssl/certs/ca-certificates.crt -rw-r--r--", "redleader -rwxr-xr-x"]);

    // With no ca_file and a host's name, this needs the image's CAs and the static resolver.
    builder.0.write("hosts", "127.0.0.1 localhost\n");
    let url = server.url("").replace("127.0.0.1", "localhost");
    let settings = json!({ "redis": { "url": url, "cert_file": certificate, "key_file": key } });
    builder.0.write("settings.yaml", settings.to_string());
    let mut check = builder.run();
    check.args(["check", "--config"]).arg(builder.0.path("settings.yaml"));
    Outcome::of(check).await.success();

    assert_does_the_main_job(builder.run()).await;
    builder.assert_exec_works_in_another_image().await;
}
