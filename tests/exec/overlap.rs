//! Whatever happens to the leader, its command is gone before the next one starts.

use rustix::process::{Signal, kill_process, kill_process_group};

use super::fixture::{Fixture, only_child};
use testkit::process::{Process, status_field};
use testkit::redis_server::Redis;
use testkit::wait::until;

/// It ignores TERM, and so do a daemon in another session and a child that it keeps.
const STUBBORN: &str = r#"
trap '' TERM
(setsid sh -c 'while :; do echo "$REDLEADER_TOKEN a daemon" >> trace; sleep 0.02; done' &)
tick &
tick
"#;
const OBEDIENT: &str = "trap 'note term; exit 0' TERM; tick";

async fn stubborn_leader_and_standby(fixture: &Fixture, flags: &[&str]) -> (Process, Process) {
    let leader = fixture.leader(flags, STUBBORN).await;
    fixture.until_noted("daemon").await;
    (leader, fixture.standby("b").await)
}

async fn assert_b_takes_over(fixture: &Fixture) {
    fixture.until_ticks("b").await;
    assert_eq!(fixture.runs(), ["a", "b"]);
}

#[tokio::test]
async fn the_trace_shows_an_overlap_where_nothing_prevents_one() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    let _b = fixture.spawn("b", &["--election=another"], "tick");
    fixture.until_ticks("b").await;
    fixture.until_ticks("a").await;
    assert_eq!(fixture.count("overlap"), 1);
    assert!(!fixture.trace().is_sorted_by_key(|note| note.token));
}

#[tokio::test]
async fn when_the_supervisor_is_frozen() {
    let fixture = Fixture::new().await;
    let (mut a, _b) = stubborn_leader_and_standby(&fixture, &[]).await;
    a.signal(Signal::STOP);
    assert_b_takes_over(&fixture).await;

    a.signal(Signal::CONT);
    assert_eq!(a.exit().await.code(), Some(75));
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn when_the_supervisor_is_killed() {
    let fixture = Fixture::new().await;
    let (mut a, _b) = stubborn_leader_and_standby(&fixture, &[]).await;
    a.kill();
    assert_b_takes_over(&fixture).await;
}

/// With no standby, nothing but a release takes a record away.
#[tokio::test]
async fn a_killed_supervisors_watchdog_releases_but_only_once_the_command_is_dead() {
    let fixture = Fixture::new().await;
    let draining = "until [ -e drained ]; do note draining; sleep 0.02; done; exit";
    let flags = ["--stop-grace=1.5s"];
    let mut a = fixture.leader(&flags, &format!("trap '{draining}' TERM; tick")).await;
    fixture.redis[2].freeze();
    a.kill();
    fixture.until_noted("draining").await;
    let is_held = |server: &Redis| server.record("job").is_some();
    let (was_held, notes) = (fixture.redis[..2].iter().all(is_held), fixture.count("draining"));
    fixture.touch("drained");
    until("it is released", async || !fixture.redis[..2].iter().any(is_held)).await;
    assert!(
        was_held || fixture.count("draining") == notes,
        "it was released while the command ran"
    );
}

#[tokio::test]
async fn the_watchdog_releases_with_settings_whose_file_is_gone_and_says_when_it_cannot() {
    let mut fixture = Fixture::new().await;
    fixture.redis = vec![Redis::start_with(&["--requirepass", "hunter2"]).await];
    let file = fixture.directory.path().join("settings.yaml");
    let url = format!("redis://:hunter2@{}", fixture.redis[0].address());
    let leader = async || {
        std::fs::write(&file, format!("{{ prefix: other, redis: '{url}' }}")).unwrap();
        let mut command = fixture.script("a", &["--config=settings.yaml"], "tick");
        let leader = Process::spawn("a", command.env_remove("REDLEADER_REDIS"));
        fixture.until_ticks("a").await;
        std::fs::remove_file(&file).unwrap();
        leader
    };
    let mut connection = redis::Client::open(&*url).unwrap().get_connection().unwrap();
    let mut record_count = || {
        let fields: Vec<String> =
            redis::cmd("HKEYS").arg("other:state").query(&mut connection).unwrap();
        fields.iter().filter(|field| field.ends_with(":job") && !field.starts_with("queue")).count()
    };
    let mut a = leader().await;
    assert_eq!(record_count(), 1);
    a.kill();
    until("it is released", async || record_count() == 0).await;

    let mut a = leader().await;
    fixture.redis[0].kill();
    a.kill();
    a.until_logged("cannot release the election, so the next leader waits out the lease").await;
    assert!(!a.log().contains("hunter2"));
}

#[tokio::test]
async fn when_the_supervisors_whole_group_is_frozen_or_killed() {
    for signal in [Signal::STOP, Signal::KILL] {
        let fixture = Fixture::new().await;
        let (a, _b) = stubborn_leader_and_standby(&fixture, &[]).await;
        kill_process_group(a.pid(), signal).unwrap();
        assert_b_takes_over(&fixture).await;
    }
}

#[tokio::test]
async fn when_the_watchdog_is_killed() {
    let fixture = Fixture::new().await;
    let (mut a, _b) = stubborn_leader_and_standby(&fixture, &[]).await;
    kill_process(only_child(a.pid()).await, Signal::KILL).unwrap();
    assert_eq!(a.exit().await.code(), Some(125));
    assert!(a.log().contains("the watchdog died"));
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn when_the_watchdog_is_frozen_and_then_the_supervisor() {
    let fixture = Fixture::new().await;
    let (a, _b) = stubborn_leader_and_standby(&fixture, &[]).await;
    kill_process(only_child(a.pid()).await, Signal::STOP).unwrap();
    fixture.outlast_a_lease().await;
    a.signal(Signal::STOP);
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn when_the_supervisor_and_the_watchdog_are_killed_together() {
    let fixture = Fixture::new().await;
    let mut a = fixture.leader(&[], "trap '' TERM; tick").await;
    let _b = fixture.standby("b").await;
    let watchdog = only_child(a.pid()).await;
    a.freeze().await;
    kill_process(watchdog, Signal::KILL).unwrap();
    a.kill();
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn when_the_leader_is_cut_off_from_redis() {
    let fixture = Fixture::new().await;
    let (proxies, through_them) = fixture.proxies().await;
    let (mut a, _b) = stubborn_leader_and_standby(&fixture, &[&through_them]).await;
    proxies.iter().for_each(|proxy| proxy.cut());
    assert_b_takes_over(&fixture).await;
    assert_eq!(a.exit().await.code(), Some(75));
}

#[tokio::test]
async fn when_the_supervisor_gets_sigterm_and_the_command_drains_for_over_a_lease() {
    let fixture = Fixture::new().await;
    let drain = "until [ -e drained ]; do note draining; sleep 0.02; done; exit 7";
    let mut a = fixture.leader(&[], &format!("trap '{drain}' TERM; tick")).await;
    let _b = fixture.standby("b").await;
    a.signal(Signal::TERM);
    fixture.until_noted("draining").await;
    fixture.outlast_a_lease().await;
    assert_eq!(fixture.runs(), ["a"]);

    fixture.touch("drained");
    assert_eq!(a.exit().await.code(), Some(7));
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn when_the_command_ignores_a_planned_stop_until_the_supervisor_is_killed() {
    let fixture = Fixture::new().await;
    let (mut a, _b) = stubborn_leader_and_standby(&fixture, &[]).await;
    a.signal(Signal::TERM);
    fixture.outlast_a_lease().await;
    assert_eq!(fixture.runs(), ["a"]);
    a.kill();
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn when_the_command_exits_and_leaves_daemons_that_keep_forking() {
    let fixture = Fixture::new().await;
    let script = r#"
        trap '' TERM
        (setsid sh -c 'while :; do (sleep 0.3 &); sleep 0.01; done' &)
        (tick &)
        until [ -e done ]; do sleep 0.02; done
        exit 3
    "#;
    let mut a = fixture.leader(&[], script).await;
    let _b = fixture.standby("b").await;
    fixture.touch("done");
    assert_eq!(a.exit().await.code(), Some(3));
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn when_the_log_is_a_full_pipe() {
    let fixture = Fixture::new().await;
    let (proxies, through_them) = fixture.proxies().await;
    let (_unread, log) = std::io::pipe().unwrap();
    let script = "trap '' TERM; head -c 1000000 /dev/zero >&2 & tick";
    let mut command = tokio::process::Command::from(fixture.script("a", &[&through_them], script));
    let _a = command.stderr(log).kill_on_drop(true).spawn().unwrap();
    fixture.until_ticks("a").await;
    let _b = fixture.standby("b").await;
    proxies.iter().for_each(|proxy| proxy.cut());
    assert_b_takes_over(&fixture).await;
}

#[tokio::test]
async fn term_comes_before_kill_and_reaches_descendants() {
    for signal in [Signal::STOP, Signal::KILL] {
        let fixture = Fixture::new().await;
        let script = format!("({OBEDIENT}) & {OBEDIENT}");
        let a = fixture.leader(&["--stop-grace=1.2s"], &script).await;
        let _b = fixture.standby("b").await;
        a.signal(signal);
        assert_b_takes_over(&fixture).await;
        assert_eq!(fixture.count("term"), 2);
    }
}

#[tokio::test]
async fn with_restart_a_leader_that_was_cut_off_stands_again_with_a_higher_token() {
    let fixture = Fixture::new().await;
    let (proxies, through_them) = fixture.proxies().await;
    let (mut a, b) =
        stubborn_leader_and_standby(&fixture, &[&through_them, "--on-loss=restart"]).await;
    proxies.iter().for_each(|proxy| proxy.cut());
    assert_b_takes_over(&fixture).await;

    proxies.iter().for_each(|proxy| proxy.mend());
    b.signal(Signal::TERM);
    fixture.until_ticks("a").await;
    assert_eq!(fixture.runs(), ["a", "b", "a"]);

    // Once asked to stop, it does not stand again.
    a.signal(Signal::TERM);
    proxies.iter().for_each(|proxy| proxy.cut());
    assert_eq!(a.exit().await.code(), Some(75));
}

#[tokio::test]
async fn the_loss_of_one_server_stops_nothing() {
    let mut fixture = Fixture::new().await;
    let mut a = fixture.leader(&[], OBEDIENT).await;
    let _b = fixture.standby("b").await;
    fixture.redis[2].kill();
    fixture.outlast_a_lease().await;
    a.assert_running();
    assert_eq!((fixture.runs(), fixture.count("term")), (vec!["a".to_owned()], 0));
}

#[tokio::test]
async fn a_standby_that_is_killed_leaves_no_process_and_runs_nothing() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    let mut b = fixture.standby("b").await;
    let watchdog = only_child(b.pid()).await;
    let launcher = only_child(watchdog).await;
    b.kill();
    until("its helpers have gone", async || {
        let is_gone = |pid| status_field(pid, "State").is_none_or(|state| state.starts_with('Z'));
        is_gone(watchdog) && is_gone(launcher)
    })
    .await;
    assert_eq!(fixture.runs(), ["a"]);
}

#[tokio::test]
async fn the_watchdog_matches_neither_our_name_nor_the_commands() {
    let fixture = Fixture::new().await;
    let a = fixture.leader(&[], "tick").await;
    let watchdog = only_child(a.pid()).await;
    assert_eq!(status_field(watchdog, "Name").unwrap(), "leader-watchdog");
    let arguments = std::fs::read_to_string(format!("/proc/{watchdog}/cmdline")).unwrap();
    assert_eq!(arguments, "leader-watchdog\0");
}
