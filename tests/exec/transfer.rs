//! `redleader transfer` on a command.

use crate::support::operator::transfer;
use crate::yard::Yard;

/// On TERM, it goes on until the file `drained` is there.
const DRAINS: &str =
    "trap 'note term; until [ -e drained ]; do note on; sleep 0.02; done; exit 0' TERM; tick";

#[tokio::test]
async fn the_command_gets_term_and_all_the_time_it_needs_and_the_target_skips_the_queue() {
    let yard = Yard::new().await;
    let mut leader = yard.leader(&[], DRAINS).await;
    let _standbys = [yard.standby("b").await, yard.standby("c").await];
    let drain_slowly = async {
        yard.until_noted("term").await;
        yard.outlast_a_lease().await;
        assert_eq!(yard.runs(), ["a"]);
        yard.touch("drained");
    };
    let (moved, ()) = tokio::join!(transfer(&yard.redis, "job", &["--to=c"]), drain_slowly);
    let said = moved.success();
    assert!(said.starts_with("Asked a to stop its work") && said.contains("c leads job"), "{said}");
    assert_eq!(leader.exit().await.code(), Some(75));
    yard.until_ticks("c").await;
    assert_eq!(yard.runs(), ["a", "c"]);
}

#[tokio::test]
async fn with_on_loss_restart_it_stands_again() {
    let yard = Yard::new().await;
    let _leader = yard.leader(&["--on-loss=restart"], "tick").await;
    let _standby = yard.standby("b").await;
    for (flags, next) in [(&[][..], "b"), (&["--to=a"], "a")] {
        transfer(&yard.redis, "job", flags).await.success();
        yard.until_ticks(next).await;
    }
    assert_eq!(yard.runs(), ["a", "b", "a"]);
}
