//! `--priority` and `--failback`. The simulation has the cases.

use std::time::Duration;

use tokio::time::Instant;

use super::fixture::Fixture;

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
async fn a_command_that_hangs_after_a_failbacks_term_is_killed() {
    let fixture = Fixture::new().await;
    let mut a = fixture.leader(&["--drain-timeout=1s"], "trap 'note term' TERM; tick").await;
    let _b = fixture.spawn("b", &["--priority=1", "--failback=0s"], "tick");
    fixture.until_noted("term").await;
    assert_eq!(a.exit().await.code(), Some(75));
    fixture.until_ticks("b").await;
    assert_eq!(fixture.runs(), ["a", "b"]);
}
