//! `redleader transfer` on a command.

use super::fixture::Fixture;
use testkit::operator::transfer;

/// On TERM, it goes on until the file `drained` is there.
const DRAINS: &str =
    "trap 'note term; until [ -e drained ]; do note on; sleep 0.02; done; exit 0' TERM; tick";

#[tokio::test]
async fn the_command_gets_term_and_all_the_time_it_needs_and_the_target_skips_the_queue() {
    let fixture = Fixture::new().await;
    let mut leader = fixture.leader(&[], DRAINS).await;
    let _standbys = [fixture.standby("b").await, fixture.standby("c").await];
    let drain_slowly = async {
        fixture.until_noted("term").await;
        fixture.outlast_a_lease().await;
        assert_eq!(fixture.runs(), ["a"]);
        fixture.touch("drained");
    };
    let (moved, ()) = tokio::join!(transfer(&fixture.redis, "job", &["--to=c"]), drain_slowly);
    let said = moved.success();
    assert!(said.starts_with("Asked a to stop its work") && said.contains("c leads job"), "{said}");
    assert_eq!(leader.exit().await.code(), Some(75));
    fixture.until_ticks("c").await;
    assert_eq!(fixture.runs(), ["a", "c"]);
}

#[tokio::test]
async fn with_on_loss_restart_it_stands_again() {
    let fixture = Fixture::new().await;
    let _leader = fixture.leader(&["--on-loss=restart"], "tick").await;
    let _standby = fixture.standby("b").await;
    for (flags, next) in [(&[][..], "b"), (&["--to=a"], "a")] {
        transfer(&fixture.redis, "job", flags).await.success();
        fixture.until_ticks(next).await;
    }
    assert_eq!(fixture.runs(), ["a", "b", "a"]);
}
