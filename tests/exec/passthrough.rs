//! What the command is given: arguments, descriptors and environment. And `--listen`.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use super::fixture::Fixture;
use testkit::controller::Controller;
use testkit::process::{Outcome, Process, program, wrapped};
use testkit::redis_server::Redis;

#[tokio::test]
async fn arguments_pass_unchanged() {
    let fixture = Fixture::new().await;
    let long = "x".repeat(100_000);
    let words = ["--help", "--lease=1", "--", "", "a b", "$HOME;*", "two\nlines", &long];
    let mut command = fixture.candidate("a", &[]);
    command.args(["printf", "[%s]"]).args(words).arg(OsStr::from_bytes(b"caf\xe9"));
    let expected = format!("[{}][caf\u{fffd}]", words.join("]["));
    assert_eq!(Outcome::of(command).await.success(), expected);
}

#[tokio::test]
async fn input_that_came_before_the_election_is_kept_for_the_command() {
    let fixture = Fixture::new().await;
    let (input, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"one\ntwo\n").unwrap();
    drop(writer);
    let mut command = fixture.script("a", &["--log-level=error"], "cat; echo three >&2");
    let mut a = Process::spawn_reading("a", &mut command, input);
    assert!(a.exit().await.success());
    assert_eq!(a.log(), "one\ntwo\nthree\n");
}

#[tokio::test]
async fn the_command_gets_the_callers_descriptors_and_none_of_ours() {
    let fixture = Fixture::new().await;
    let list = async |inner: &mut std::process::Command| {
        let mut shell = program("sh");
        shell.args(["-c", r#"exec "$@" 7</dev/null"#, "sh"]);
        Outcome::of(wrapped(shell, inner.arg("/proc/self/fd"))).await.success()
    };
    let through_us = list(fixture.candidate("a", &["--listen=127.0.0.1:0"]).arg("ls")).await;
    assert_eq!(through_us, list(&mut program("ls")).await);
    assert!(through_us.contains("7\n"));
}

#[tokio::test]
async fn the_environment_gains_the_token_and_loses_the_credentials() {
    let fixture = Fixture::new().await;
    let server = Redis::start_with(&["--requirepass", "hunter2"]).await;
    fixture.touch("settings.yaml");
    let mut command = fixture.candidate("a b", &["--log-level=debug"]);
    command.env("REDLEADER_REDIS", format!("redis://:hunter2@{}", server.address()));
    command
        .env("REDLEADER_CONFIG", "settings.yaml")
        .env("REDLEADER_TOKEN", "1")
        .env("MINE", "kept");
    command.arg("env");
    let outcome = Outcome::of(command).await;
    assert!(!outcome.stderr.contains("hunter2"));

    let token = outcome.stderr.split("token=").nth(1).unwrap().lines().next().unwrap().to_owned();
    let printed = outcome.success();
    let mut variables: Vec<_> = printed.lines().collect();
    variables.sort_unstable();
    let token = format!("REDLEADER_TOKEN={token}");
    let ours = ["REDLEADER_ELECTION=job", "REDLEADER_IDENTITY=a b", "REDLEADER_SLOT=0", &token];
    assert_eq!(variables, [&["MINE=kept", "PATH=/usr/bin:/bin"][..], &ours].concat());
}

#[tokio::test]
async fn with_listen_it_serves_the_sidecars_routes() {
    let fixture = Fixture::new().await;
    let flags = ["--listen=127.0.0.1:0", "--log-format=json"];
    let a = Controller::start(&mut fixture.script("a", &flags, "tick")).await;
    fixture.until_ticks("a").await;
    let b = Controller::start(&mut fixture.script("b", &flags, "tick")).await;
    assert_eq!(b.json("/leader?wait=90s&token=0").await["leader"], "a");
    assert_eq!(a.json("/leader").await["token"], fixture.trace()[0].token);

    for (candidate, status, is_leader) in [(&a, 200, 1.0), (&b, 503, 0.0)] {
        assert_eq!(candidate.status("/leader").await, status);
        assert_eq!(candidate.json("/").await["name"], "a");
        assert_eq!(candidate.status("/healthz").await, 200);
        assert_eq!(candidate.status("/readyz").await, 200);
        assert_eq!(
            candidate.metric(r#"redleader_is_leader{election="job"}"#).await,
            Some(is_leader)
        );
    }
}

#[tokio::test]
async fn without_listen_it_takes_no_port() {
    let fixture = Fixture::new().await;
    let outcome = Outcome::of(fixture.script("a", &[], "true")).await;
    assert!(outcome.stderr.contains("started") && !outcome.stderr.contains("address="));
}
