//! A node's second disk: its boot script, its kubeconfig and the images. Nothing is pulled.

use std::path::PathBuf;

use serde_json::json;

use crate::machines::BOOT;
use crate::recorder::writer;
use testkit::buildah::Buildah;
use testkit::process::{Outcome, program};
use testkit::project;

pub const REPOSITORY: &str = "registry.example.com/redleader";
/// It writes to the recorder, and ignores the signals that should stop it.
pub const WORKER: &str = "docker.io/library/worker:1";

/// Each pod answers with its name.
const NGINX: &str = r#"daemon off; master_process off; pid /tmp/nginx.pid; events {}
http { access_log off; client_body_temp_path /tmp/a; proxy_temp_path /tmp/b; fastcgi_temp_path /tmp/c;
uwsgi_temp_path /tmp/d; scgi_temp_path /tmp/e; server { listen 8080; return 200 $hostname; } }"#;

/// The samples' images have the same names and entry points as these.
const STAND_INS: [(&str, &str, &str); 4] = [
    ("busybox", "library/busybox:stable", r#"CMD ["sleep", "inf"]"#),
    ("redis", "library/redis:8.8.0", ""),
    (
        "haproxy",
        "library/haproxy:lts",
        r#"CMD ["haproxy", "-f", "/usr/local/etc/haproxy/haproxy.cfg"]"#,
    ),
    (
        "nginx",
        "nginxinc/nginx-unprivileged:stable",
        "COPY nginx.conf /etc/nginx/\nSTOPSIGNAL SIGQUIT\nCMD [\"nginx\", \"-e\", \"stderr\"]",
    ),
];

pub async fn make(buildah: &Buildah, kubeconfig: &str) -> PathBuf {
    buildah.write("seed/boot.sh", BOOT);
    buildah.write("seed/kubeconfig", kubeconfig);
    buildah.write("stand-in/nginx.conf", NGINX);
    let work = format!(
        "trap '' TERM USR1; echo the program starts; {}",
        writer("$HOSTNAME $POD $CONTAINER")
    );
    let worker = format!("USER 1234\nSTOPSIGNAL SIGUSR1\nCMD {}", json!(["sh", "-c", work]));
    let worker = ("busybox", WORKER.trim_start_matches("docker.io/"), &*worker);
    for (index, (name, tag, lines)) in STAND_INS.into_iter().chain([worker]).enumerate() {
        let file = format!("FROM scratch\nCOPY --from=files / /\nENV PATH=/bin\n{lines}\n");
        buildah.write("stand-in/Dockerfile", file);
        let files = project::path(".tools/node/images").join(name);
        let (files, tag) = (format!("files={}", files.display()), format!("docker.io/{tag}"));
        export(buildah, &index.to_string(), &tag, &[&files, "stand-in"]).await;
    }

    // The Dockerfile's last stage, with the program from `make static` in place of its first.
    let built = std::fs::read(project::path("target/installed/bin/redleader"))
        .expect("`make static` has run");
    buildah.write("build/built/bin/redleader", built);
    buildah.write("build/etc/ssl/certs/ca-certificates.crt", "");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(buildah.path("build/built/bin/redleader"), executable).unwrap();
    let (stage, tag) =
        (buildah.path("build"), format!("{REPOSITORY}:{}", env!("CARGO_PKG_VERSION")));
    export(
        buildah,
        "redleader",
        &tag,
        &[&format!("build={}", stage.display()), env!("CARGO_MANIFEST_DIR")],
    )
    .await;

    let mut mke2fs = program("mke2fs");
    mke2fs
        .args(["-q", "-t", "ext4", "-d"])
        .args([buildah.path("seed"), buildah.path("seed.img")])
        .arg("512M");
    Outcome::of(mke2fs).await.success();
    buildah.path("seed.img")
}

async fn export(buildah: &Buildah, name: &str, tag: &str, [files, directory]: &[&str; 2]) {
    buildah.build(&["--tag", tag, "--build-context", files, directory]).await;
    let archive = format!("docker-archive:seed/{name}.tar:{tag}");
    buildah.run(&["push", "--signature-policy=policy.json", tag, &archive]).await;
}
