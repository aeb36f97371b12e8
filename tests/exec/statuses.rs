//! Exit statuses, and `--timeout`.

use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;
use rustix::process::Signal;

use super::fixture::Fixture;
use testkit::process::Outcome;
use testkit::wait::until;

#[tokio::test]
async fn it_exits_with_the_commands_status_and_releases() {
    let fixture = Fixture::new().await;
    for (script, status) in [
        ("true", 0),
        ("exit 42", 42),
        ("exit 255", 255),
        ("kill -KILL $$", 137),
        ("kill -PIPE $$", 141),
        ("kill -40 $$", 168),
    ] {
        let outcome = Outcome::of(fixture.script("a", &["--on-loss=restart"], script)).await;
        assert_eq!(outcome.code, Some(status), "{script}");
        assert!(fixture.is_released());
    }
}

#[tokio::test]
async fn a_command_that_cannot_run_gives_127_or_126_without_waiting_for_the_election() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    fixture.touch("plain");
    for (program, status) in [
        ("no-such-program", 127),
        ("./no-such-program", 127),
        ("plain", 127),
        ("", 127),
        ("./plain", 126),
        ("/tmp", 126),
    ] {
        let mut command = fixture.candidate("b", &[]);
        command.arg(program);
        let outcome = Outcome::of(command).await;
        assert_eq!(outcome.code, Some(status), "{program}");
        assert!(outcome.stderr.contains(&format!("cannot run {program:?}")), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_script_runs_as_in_a_shell_and_a_late_failure_releases() {
    let fixture = Fixture::new().await;
    for (name, content, status) in [("bare", "exit 9\n", 9), ("late", "#!/\n", 126)] {
        let path = fixture.directory.path().join(name);
        // Written by another process: our own descriptor could leak into a fork, and make it busy.
        let write = format!("printf '{content}' > {name}");
        Outcome::of(fixture.script("a", &[], &write)).await.success();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        let mut command = fixture.candidate("a", &[]);
        command.arg(path);
        assert_eq!(Outcome::of(command).await.code, Some(status));
        assert!(fixture.is_released());
    }
}

#[tokio::test]
async fn a_timeout_gives_124_while_another_leads_and_does_not_limit_the_command() {
    let fixture = Fixture::new().await;
    Outcome::of(fixture.script("a", &[], "true")).await.success();
    let mut a = fixture.leader(&["--timeout=2s"], "tick").await;
    for timeout in ["--timeout=0", "--timeout=0s", "--timeout=2s"] {
        let outcome = Outcome::of(fixture.script("b", &[timeout], "note ran")).await;
        assert_eq!(outcome.code, Some(124), "{outcome:?}");
    }
    let quiet =
        Outcome::of(fixture.script("b", &["--timeout=0", "--log-level=warn"], "true")).await;
    assert_eq!(quiet.stderr, "");
    fixture.until_ticks("a").await;
    a.assert_running();
    assert_eq!(fixture.runs(), ["a"]);
}

#[tokio::test]
async fn a_timeout_during_an_outage_says_so() {
    let mut fixture = Fixture::new().await;
    fixture.redis[0].kill();
    fixture.redis[1].kill();
    for timeout in ["--timeout=0", "--timeout=500ms"] {
        let outcome =
            Outcome::of(fixture.script("a", &[timeout, "--log-level=warn"], "true")).await;
        assert_eq!(outcome.code, Some(68));
        assert!(outcome.stderr.contains("no majority of the Redis servers is up"), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_timeout_gives_up_only_on_a_leader_that_lives() {
    let fixture = Fixture::new().await;
    let run = async || Outcome::of(fixture.script("b", &["--timeout=2s"], "true")).await.code;
    assert_eq!(run().await, Some(0));
    let leader = fixture.leader(&[], "tick").await;
    assert_eq!(run().await, Some(124));
    leader.signal(Signal::STOP);
    assert_eq!(run().await, Some(0));
}

#[tokio::test]
async fn of_several_that_try_at_once_exactly_one_runs() {
    let fixture = Fixture::new().await;
    let script = "note ran; until [ -e done ]; do sleep 0.02; done";
    // The servers are new in the first round, and settled in the others.
    for round in 1..=3 {
        let mut tries =
            ["a", "b", "c", "d"].map(|name| fixture.spawn(name, &["--timeout=0"], script));
        until("three have given up", async || {
            tries.iter_mut().filter_map(|process| process.status()).count() >= 3
        })
        .await;
        fixture.touch("done");
        let statuses = join_all(tries.iter_mut().map(|process| process.exit())).await;
        let mut codes: Vec<_> = statuses.iter().map(|status| status.code().unwrap()).collect();
        codes.sort_unstable();
        assert_eq!((codes, fixture.runs().len()), (vec![0, 124, 124, 124], round));
        std::fs::remove_file(fixture.directory.path().join("done")).unwrap();
    }
}

#[tokio::test]
async fn a_leader_that_finds_a_higher_token_stops_its_command_without_waiting_for_the_deadline() {
    let fixture = Fixture::new().await;
    let mut leader = fixture.spawn("a", &["--lease=5m"], "tick");
    for server in &fixture.redis {
        server.age().await;
        server.run(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    }
    fixture.until_ticks("a").await;
    for server in &fixture.redis {
        let record = "900\tother\t8000000000000000\t300000\t0\t\t\tb";
        server.run(&["HSET", "redleader:state", "election:job", record]);
        // It looks again as it reconnects.
        server.run(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    }
    assert_eq!(leader.exit().await.code(), Some(75));
    assert!(leader.log().contains("a higher token holds the servers"), "{}", leader.log());
}

#[tokio::test]
async fn a_standby_says_at_once_what_is_wrong_with_a_script_s_first_line() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    for (line, cause) in [
        ("#!/bin/sh\r", "ends in CRLF"),
        ("#!/bin/sh -e\r", "ends in CRLF"),
        ("#! /usr/bin/env python3\r", "ends in CRLF"),
        ("#!/no/such/shell -e", "names \"/no/such/shell\", which does not exist"),
    ] {
        let path = fixture.directory.path().join("script");
        std::fs::write(&path, format!("{line}\nexit 0\n")).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        let mut command = fixture.candidate("b", &[]);
        command.arg(path);
        let outcome = Outcome::of(command).await;
        assert!(outcome.code == Some(127) && outcome.stderr.contains(cause), "{outcome:?}");
    }
}
