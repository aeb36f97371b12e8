//! `--priority` and `--failback`. The simulation shows what each case costs in time.

use std::time::Duration;

use rustix::process::Signal;
use tokio::time::Instant;

use super::fixture::Fixture;
use testkit::wait::until;

/// A tenth of it is all the time that a busy machine has to take its turn.
const LEASE: &str = "--lease=10s";

#[tokio::test]
async fn the_highest_that_lives_wins_each_free_election_and_unseats_nobody() {
    let fixture = Fixture::new().await;
    let a = fixture.spawn("a", &[LEASE], "tick");
    a.until_logged("started").await;
    let b = fixture.standby_with("b", &[LEASE, "--priority=1"], "tick").await;
    fixture.until_ticks("b").await;

    let c = fixture.standby_with("c", &[LEASE, "--priority=5"], "tick").await;
    let mut dead = fixture.standby_with("dead", &[LEASE, "--priority=255"], "tick").await;
    let d = fixture.standby_with("d", &[LEASE, "--priority=9"], "tick").await;
    dead.kill();
    for (leader, next) in [(b, "d"), (d, "c"), (c, "a")] {
        leader.signal(Signal::TERM);
        fixture.until_ticks(next).await;
    }
    assert_eq!(fixture.runs(), ["b", "d", "c", "a"]);
}

#[tokio::test]
async fn a_failback_drains_a_lower_leader_once_it_has_stood_for_so_long() {
    // The second time with the leader's identity, as on one machine.
    for identity in ["b", "a"] {
        let fixture = Fixture::new().await;
        let mut a = fixture.leader(&["--priority=1"], "trap 'note term; exit 0' TERM; tick").await;
        let started = Instant::now();
        let _b = fixture.spawn(identity, &["--priority=2", "--failback=2s"], "note back; tick");
        fixture.until_noted("term").await;
        assert!(started.elapsed() >= Duration::from_secs(2));
        assert_eq!(a.exit().await.code(), Some(75));
        fixture.until_noted("back").await;
        assert_eq!(fixture.runs(), ["a", identity]);
    }
}

#[tokio::test]
async fn a_failback_leaves_an_equal_or_higher_leader_alone() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&["--priority=2", "--failback=0s"], "tick").await;
    let _b = fixture.standby_with("b", &["--priority=2", "--failback=0s"], "tick").await;
    let _c = fixture.standby_with("c", &["--priority=1", "--failback=0s"], "tick").await;
    fixture.outlast_a_lease().await;
    assert_eq!(fixture.runs(), ["a"]);
}

#[tokio::test]
async fn a_failback_counts_its_time_again_after_it_has_lost_the_servers() {
    let fixture = Fixture::new().await;
    let (proxies, through_them) = fixture.proxies().await;
    let _a = fixture.leader(&[], "trap 'note term; exit 0' TERM; tick").await;
    let _b =
        fixture.standby_with("b", &[&through_them, "--priority=1", "--failback=5s"], "tick").await;
    proxies.iter().for_each(|proxy| proxy.cut());
    fixture.outlast_a_lease().await;
    let mended = Instant::now();
    proxies.iter().for_each(|proxy| proxy.mend());
    fixture.until_noted("term").await;
    assert!(mended.elapsed() >= Duration::from_secs(4));
}

#[tokio::test]
async fn with_slots_a_failback_takes_that_of_the_lowest() {
    let fixture = Fixture::new().await;
    let mut a = fixture.leader(&["--slots=2", "--priority=2"], "tick").await;
    let mut b = fixture.spawn("b", &["--slots=2", "--priority=1"], "tick");
    fixture.until_ticks("b").await;
    let _c = fixture.spawn("c", &["--slots=2", "--priority=3", "--failback=1s"], "tick");
    until("one steps down", async || a.status().or(b.status()).is_some()).await;
    fixture.until_ticks("c").await;
    fixture.until_ticks("a").await;
    assert_eq!((b.exit().await.code(), fixture.count("overlap")), (Some(75), 0));
}

#[tokio::test]
async fn a_command_that_hangs_after_a_failbacks_term_is_killed() {
    let fixture = Fixture::new().await;
    let mut a = fixture.leader(&["--drain-timeout=1s"], "trap 'note term' TERM; tick").await;
    let _b = fixture.spawn("b", &["--priority=1", "--failback=0s"], "tick");
    fixture.until_noted("term").await;
    assert_eq!(a.exit().await.code(), Some(75));
    fixture.until_ticks("b").await;
    assert_eq!(fixture.runs(), ["a", "b"]);
}
