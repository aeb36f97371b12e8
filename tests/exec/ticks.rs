//! `--once-per`.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;

use super::fixture::Fixture;
use testkit::operator;
use testkit::process::{Outcome, at_time};
use testkit::redis_server::Redis;
use testkit::runbook::Runbook;
use testkit::sentinels::{NAME, Sentinel, Sentinels};
use testkit::wait::until;

/// No test sees its end.
const YEARLY: &str = "--once-per=366d";
/// For servers that are newer than the tick.
const ASSUME: &str = "--assume-not-run";
const WORK: &str = r#"note "ran $REDLEADER_TICK""#;
const ALREADY_RAN: Option<i32> = Some(73);
const NO_QUORUM: Option<i32> = Some(68);

fn command(fixture: &Fixture, flags: &[&str], script: &str) -> Command {
    fixture.script("a", &[&[YEARLY], flags].concat(), script)
}

async fn run(fixture: &Fixture, flags: &[&str]) -> Outcome {
    Outcome::of(command(fixture, flags, WORK)).await
}

async fn run_at(fixture: &Fixture, time: &str, flags: &[&str]) -> Outcome {
    Outcome::of(at_time(time, &command(fixture, flags, WORK))).await
}

fn ticks(fixture: &Fixture) -> Vec<String> {
    fixture.trace().iter().filter_map(|it| it.text.strip_prefix("ran ").map(Into::into)).collect()
}

fn mark(server: &Redis, election: &str) -> Option<String> {
    server.query(&["HGET", "redleader:state", &format!("mark:{election}")])
}

/// As if candidates had watched the servers since long before the tick.
async fn old_servers() -> Fixture {
    let fixture = Fixture::new().await;
    run(&fixture, &["--election=another", ASSUME]).await.success();
    let two_years_ms = (2 * 366 * 86_400_000_u64).to_string();
    for server in &fixture.redis {
        server.run(&["HSET", "redleader:state", "settled_ms", &two_years_ms]);
    }
    std::fs::remove_file(fixture.directory.path().join("trace")).unwrap();
    fixture
}

#[tokio::test]
async fn of_machines_that_start_together_or_later_one_runs_and_the_others_say_so() {
    let fixture = Fixture::new().await;
    let together = join_all((0..4).map(|_| run(&fixture, &["--timeout=1m", ASSUME]))).await;
    let mut statuses = Vec::from_iter(together.iter().map(|it| it.code));
    statuses.sort_unstable();
    assert_eq!(statuses, [Some(0), ALREADY_RAN, ALREADY_RAN, ALREADY_RAN]);

    let token = || fixture.redis[0].query::<u64>(&["HGET", "redleader:state", "token"]);
    let (before, late) = (token(), run(&fixture, &[]).await);
    assert!(late.code == ALREADY_RAN && late.stderr.contains(r#"by="a""#), "{late:?}");
    assert_eq!((ticks(&fixture).len(), token()), (1, before));
}

#[tokio::test]
async fn a_run_that_fails_or_is_stopped_or_killed_is_not_repeated() {
    let fixture = Fixture::new().await;
    assert_eq!(Outcome::of(command(&fixture, &[ASSUME], "exit 3")).await.code, Some(3));
    assert_eq!(run(&fixture, &[]).await.code, ALREADY_RAN);
    for (name, signal) in [("stopped", Signal::TERM), ("killed", Signal::KILL)] {
        let election = format!("--election={name}");
        let mut first = fixture.spawn(name, &[YEARLY, ASSUME, &election], "tick");
        fixture.until_ticks(name).await;
        assert!(fixture.redis.iter().filter(|it| mark(it, name).is_some()).count() >= 2);
        assert_eq!(run(&fixture, &[&election]).await.code, ALREADY_RAN);
        first.signal(signal);
        first.exit().await;
        assert_eq!(run(&fixture, &[&election]).await.code, ALREADY_RAN);
    }
}

#[tokio::test]
async fn a_run_that_outlasts_its_tick_is_left_alone_and_the_next_is_skipped_or_late() {
    let fixture = Fixture::new().await;
    let flags = ["--once-per=1s"];
    let long = fixture.leader(&[flags[0], ASSUME], "tick").await;
    fixture.outlast_a_lease().await;
    let skipped = run(&fixture, &flags).await;
    assert!(skipped.code == Some(124) && skipped.stderr.contains("WARN"), "{skipped:?}");

    let mut late = fixture.standby_with("b", &[flags[0], "--timeout=5m"], WORK).await;
    long.signal(Signal::TERM);
    assert!(late.exit().await.success());
    assert_eq!(fixture.runs(), ["a", "b"]);
}

#[tokio::test]
async fn each_tick_runs_once_whatever_the_machines_clocks_say() {
    let fixture = Fixture::new().await;
    let hourly = ["--once-per=1h", ASSUME];
    for (time, status) in [
        ("2030-01-01 03:00:00", Some(0)),
        ("2030-01-01 03:59:00", ALREADY_RAN),
        // Ahead, so it runs early. Then one that is behind.
        ("2030-01-01 04:00:00", Some(0)),
        ("2030-01-01 03:58:00", ALREADY_RAN),
        ("2030-01-01 04:00:00", ALREADY_RAN),
        ("2030-01-01 05:30:00", Some(0)),
    ] {
        assert_eq!(run_at(&fixture, time, &hourly).await.code, status, "{time}");
    }
    assert_eq!(ticks(&fixture), ["03", "04", "05"].map(|it| format!("2030-01-01T{it}:00:00Z")));
    for (time, period, status) in [
        ("2030-01-01 05:45:00", "--once-per=1m", Some(0)),
        ("2030-01-01 05:45:30", "--once-per=1m", ALREADY_RAN),
        ("2030-01-01 05:50:00", "--once-per=1h", ALREADY_RAN),
    ] {
        assert_eq!(run_at(&fixture, time, &[period]).await.code, status, "{time}");
    }

    run_at(&fixture, "2099-01-01 00:00:00", &hourly).await.success();
    let blocked = run_at(&fixture, "2030-01-01 06:00:00", &hourly).await;
    let remedy = r#"delete the field "mark:job" of redleader:state"#;
    assert!(blocked.code == Some(125) && blocked.stderr.contains(remedy), "{blocked:?}");
    fixture.redis.iter().for_each(|it| it.run(&["HDEL", "redleader:state", "mark:job"]));
    run_at(&fixture, "2030-01-01 06:00:00", &hourly).await.success();
}

#[tokio::test]
async fn with_one_server_down_it_runs_and_with_two_it_has_a_status_of_its_own() {
    let mut fixture = old_servers().await;
    fixture.redis[0].kill();
    run(&fixture, &[]).await.success();
    fixture.redis[1].kill();
    let outcome = run(&fixture, &["--election=next"]).await;
    assert!(outcome.code == NO_QUORUM && outcome.stderr.contains("no majority"), "{outcome:?}");
    assert_eq!(ticks(&fixture).len(), 1);
}

#[tokio::test]
async fn any_server_that_has_the_mark_keeps_the_tick_from_repeating_and_gives_it_back() {
    let mut fixture = Fixture::new().await;
    run(&fixture, &[ASSUME]).await.success();
    for lost in [[0, 1], [1, 2]] {
        for server in lost {
            fixture.redis[server].restart().await;
        }
        // One that exits before it has reached a server leaves that one as it is.
        until("the mark is copied back", async || {
            assert_eq!(run(&fixture, &[]).await.code, ALREADY_RAN);
            fixture.redis.iter().all(|server| mark(server, "job").is_some())
        })
        .await;
    }
    assert_eq!(ticks(&fixture).len(), 1);
}

#[tokio::test]
async fn a_lone_server_vouches_only_for_a_tick_that_began_after_it_last_lost_its_data() {
    let mut fixture = Fixture::new().await;
    fixture.redis.truncate(1);
    let unknown = run(&fixture, &[]).await;
    assert!(unknown.code == NO_QUORUM && unknown.stderr.contains(ASSUME), "{unknown:?}");
    run(&fixture, &[ASSUME]).await.success();

    // The machine's clock is set, so that the tick began this long ago. No process sees the restart.
    fixture.redis[0].restart().await;
    let (server, hourly) = (&fixture.redis[0], ["--once-per=1h"]);
    until("it is older", async || server.info("uptime_in_seconds").parse::<u8>().unwrap() > 4)
        .await;
    run_at(&fixture, "2030-01-01 03:00:00", &hourly).await.success();
    server.run(&["FLUSHALL"]);
    assert_eq!(run_at(&fixture, "2030-01-01 03:00:01", &hourly).await.code, NO_QUORUM);
    run_at(&fixture, "2030-01-01 04:00:00", &hourly).await.success();
    fixture.redis[0].restart().await;
    assert_eq!(run_at(&fixture, "2030-01-01 04:10:00", &hourly).await.code, NO_QUORUM);
    assert_eq!(ticks(&fixture).len(), 3);
}

#[tokio::test]
async fn a_tick_waits_out_a_dead_holder_that_had_a_longer_lease() {
    let fixture = Fixture::new().await;
    let holder = fixture.leader(&["--lease=6s"], "tick").await;
    holder.signal(Signal::STOP);
    run(&fixture, &["--lease=2s", ASSUME]).await.success();
}

#[tokio::test]
async fn a_mark_is_swept_a_day_after_its_tick_by_both_clocks_and_junk_is_left() {
    let mut fixture = Fixture::new().await;
    fixture.redis = vec![Redis::start_with_fake_clock().await];
    let server = &fixture.redis[0];
    let run_job = async |name: &str, time: &str, servers_time: &str| {
        server.set_clock(&format!("@2030-01-{servers_time}"));
        let flags = ["--once-per=1h", ASSUME, &format!("--election={name}")];
        run_at(&fixture, &format!("2030-01-{time}"), &flags).await
    };
    let (first, too_soon, later) = ("01 03:00:00", "02 03:30:00", "02 04:30:00");
    run_job("old", first, first).await.success();
    server.run(&["HSET", "redleader:state", "mark:junk", "theirs"]);
    run_job("a", later, too_soon).await.success();
    run_job("b", too_soon, later).await.success();
    assert!(mark(server, "old").is_some());
    run_job("c", later, later).await.success();
    assert!(mark(server, "old").is_none() && mark(server, "a").is_some());

    let refused = run_job("junk", later, later).await;
    assert!(refused.code == NO_QUORUM && refused.stderr.contains("mark:junk"), "{refused:?}");
    assert_eq!(mark(server, "junk").unwrap(), "theirs");
}

#[tokio::test]
async fn a_planned_failover_repeats_no_tick_and_costs_none_that_begins_after_it() {
    let (fixture, group) = (Fixture::new().await, Sentinels::start(Duration::from_secs(30)).await);
    let servers = format!("--redis={}", group.url(""));
    let run = async |time: &str, flags: &[&str]| {
        let flags = [&["--once-per=1h", &servers], flags].concat();
        run_at(&fixture, &format!("2030-01-01 {time}"), &flags).await.code
    };
    assert_eq!(run("03:00:00", &[ASSUME]).await, Some(0));
    assert_eq!(run("03:10:00", &[]).await, ALREADY_RAN);
    let new = &group.nodes[group.fail_over().await];
    // As if the replica had lagged.
    new.run(&["HDEL", "redleader:state", "mark:job"]);
    assert_eq!(run("03:20:00", &[]).await, NO_QUORUM);

    // As if no process had seen the failover.
    new.run(&["HDEL", "redleader:state", "epoch_seen"]);
    let has_named_it_for_a_while = |sentinel: &Sentinel| {
        let primary: HashMap<String, String> =
            sentinel.try_query(&["SENTINEL", "MASTER", NAME]).unwrap();
        primary["port"] == new.port.number.to_string()
            && primary["role-reported-time"].parse::<u64>().unwrap() > 3000
    };
    until("it is older", async || group.sentinels.iter().all(has_named_it_for_a_while)).await;
    assert_eq!(run("04:00:00", &[]).await, Some(0));
}

#[tokio::test]
async fn status_shows_the_last_tick_and_its_check_fails_only_for_a_bad_one() {
    let fixture = Fixture::new().await;
    let status = async |flags: &[&str]| {
        Outcome::of(operator::command(&fixture.redis, &[&["status"], flags].concat())).await
    };
    let outcome_of = async |election| {
        operator::status(&fixture.redis, election).await["last_tick"]["outcome"].take()
    };
    run(&fixture, &[ASSUME]).await.success();
    assert_eq!(run(&fixture, &[]).await.code, ALREADY_RAN);
    let shown = status(&["--check"]).await.success();
    assert!(shown.contains(&format!("the tick of {} succeeded", ticks(&fixture)[0])), "{shown}");
    status(&["--check", "job"]).await.success();

    let mut slow = fixture.spawn("a", &[YEARLY, ASSUME, "--election=slow"], "sleep 600");
    until("it runs", async || outcome_of("slow").await == "running").await;
    status(&["--check"]).await.success();
    slow.kill();
    until("it has died", async || outcome_of("slow").await == "failed").await;

    Outcome::of(command(&fixture, &[ASSUME, "--election=bad"], "exit 3")).await;
    let Outcome { code, stdout, stderr } = status(&["--check", "bad"]).await;
    assert_eq!((code, &*stderr), (Some(1), "error: the last tick of bad failed\n"));
    assert!(operator::unwrapped(&stdout).contains("failed: the command exited with status 3"));
    let runbook = Runbook::of(&fixture.redis, "bad");
    assert!(runbook.follow("tick_failed").await.contains("status 3"));
    assert_eq!(outcome_of("job").await, "succeeded");
}
