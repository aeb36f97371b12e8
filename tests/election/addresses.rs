//! Certificates and names as people have them.

use std::io::Write;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::check::check;
use testkit::controller::{Controller, redleader};
use testkit::process::{Outcome, Port, program, wrapped};
use testkit::redis_server::Redis;

/// Gives the paths of the certificate and the key.
async fn self_sign(directory: &TempDir, name: &str, date: &str, more: &[&str]) -> [String; 2] {
    let paths = ["crt", "key"].map(|it| format!("{}/{name}.{it}", directory.path().display()));
    let mut openssl = program("openssl");
    openssl.args(["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=redis"]);
    openssl.args(["-out", &paths[0], "-keyout", &paths[1]]).args(more);
    let mut faketime = program("faketime");
    faketime.args(["-f", date]);
    Outcome::of(wrapped(faketime, &openssl)).await.success();
    paths
}

#[tokio::test]
async fn a_self_signed_certificate_is_its_own_ca_file_and_is_still_verified() {
    let directory = TempDir::new().unwrap();
    let [stranger, _] = self_sign(&directory, "stranger", "-1d", &[]).await;
    let names = |names| ["-addext", names];
    let cases: [(&str, &[&str], &str); 6] = [
        ("-1d", &[], "ok"),
        ("-1d", &names("subjectAltName=IP:127.0.0.1"), "ok"),
        ("-1d", &names("basicConstraints=CA:FALSE"), "ok"),
        ("-1d", &names("subjectAltName=DNS:other"), "not valid for name"),
        ("-1d", &names("subjectAltName=IP:127.0.0.9"), "not valid for name"),
        ("-100d", &[], "certificate expired"),
    ];
    for (date, more, says) in cases {
        let (port, [certificate, key]) =
            (Port::claim(), self_sign(&directory, "own", date, more).await);
        let port = port.number.to_string();
        let options = [
            ["--tls-port", &port],
            ["--tls-auth-clients", "no"],
            ["--tls-cert-file", &certificate],
            ["--tls-key-file", &key],
        ];
        let _server = Redis::start_with(options.as_flattened()).await;
        let url = format!("valkeys://127.0.0.1:{port}");
        let report = check(json!({ "url": url, "ca_file": certificate }), &[]).await;
        report.assert_line(0, &[says]);
        assert_eq!(report.passed, says == "ok", "{report:#?}");
        for ca_file in [Some(&stranger), None] {
            let report = check(json!({ "url": url, "ca_file": ca_file }), &[]).await;
            report.assert_line(0, &["cannot vote", "invalid peer certificate"]);
        }
    }
}

#[tokio::test]
async fn a_name_with_two_primaries_behind_it_has_no_vote_and_one_with_a_replica_has() {
    let first = Redis::start().await;
    let port = first.port.number.to_string();
    let second = Redis::start_with(&["--bind", "127.0.0.2", "--port", &port]).await;
    let hosts = second.directory.path().join("hosts");
    std::fs::write(&hosts, "127.0.0.1 headless\n").unwrap();
    let with_hosts = |words: &[&str]| -> Command {
        let (mut sandbox, mut command) = (program("bwrap"), redleader());
        sandbox
            .args(["--die-with-parent", "--dev-bind", "/", "/", "--ro-bind"])
            .arg(&hosts)
            .arg("/etc/hosts");
        command.args(words).arg(format!("--redis=valkey://headless:{port}"));
        command.env("RESOLV_MULTI", "on");
        wrapped(sandbox, &command)
    };
    let words =
        ["sidecar", "--election=job", "--lease=3s", "--listen=127.0.0.1:0", "--log-format=json"];
    let sidecar = Controller::start(&mut with_hosts(&words)).await;
    sidecar.until_status("/leader", 200).await;

    let mut file = std::fs::File::options().append(true).open(&hosts).unwrap();
    file.write_all(b"127.0.0.2 headless\n").unwrap();
    let problem = "its name has several primaries behind it";
    sidecar.process.until_logged(problem).await;
    sidecar.until_status("/leader", 503).await;
    let report = Outcome::of(with_hosts(&["check"])).await;
    assert!(report.code == Some(1) && report.stdout.contains(problem), "{report:?}");

    let mut second = redis::Client::open(format!("redis://127.0.0.2:{port}")).unwrap();
    redis::cmd("REPLICAOF").arg("127.0.0.1").arg(&port).exec(&mut second).unwrap();
    sidecar.until_status("/leader", 200).await;
}
