//! `redleader transfer` on a program that uses the library.

use std::time::Duration;

use redleader::{Failover, Leadership};
use rustix::process::Signal;
use serde_json::json;

use super::{candidate, lead, with_a_leader};
use testkit::operator::{command, status, transfer, until_state};
use testkit::process::Process;
use testkit::redis_server::Redis;
use testkit::wait::{soon, until};

async fn step_down_when_asked(leadership: Leadership) -> Option<String> {
    soon("it is asked", leadership.ending()).await;
    let request = leadership.asked().expect("a transfer ended it");
    leadership.release().await.unwrap();
    request.to
}

#[tokio::test]
async fn the_leader_is_told_and_does_not_win_the_election_back() {
    let servers = Redis::start_many(3).await;
    let (old, new) = (candidate("a", &servers), candidate("b", &servers));
    let leadership = lead(&old).await;
    let stand_again = async {
        assert_eq!(step_down_when_asked(leadership).await, None);
        tokio::select! {
            _ = old.campaign() => panic!("the old leader won"),
            leadership = lead(&new) => leadership,
        }
    };
    let (moved, next) = tokio::join!(transfer(&servers, "job", &[]), stand_again);
    let said = moved.success();
    assert!(said.starts_with("Asked a to stop its work and step down.\n"), "{said}");
    assert!(said.ends_with(&format!("b leads job, with token {}.\n", next.token())), "{said}");
    assert_eq!((next.asked(), &status(&servers, "job").await["transfer"]), (None, &json!(null)));

    transfer(&servers, "job", &["--to=b"]).await.success();
    assert_eq!(next.asked(), None, "it is the target already");
}

#[tokio::test]
async fn it_times_out_on_a_leader_that_goes_on_and_not_even_force_deposes_that() {
    let (servers, leadership) = with_a_leader().await;
    let other = candidate("b", &servers);
    let moved = tokio::select! {
        moved = transfer(&servers, "job", &["--to=b", "--force", "--timeout=6s"]) => moved,
        _ = other.campaign() => panic!("two lead"),
    };
    assert!(moved.code == Some(1) && moved.stderr.contains("timed out after 6s"), "{moved:?}");
    assert!(leadership.asked().is_some() && !leadership.remaining().is_zero());

    transfer(&servers, "job", &["--to=a"]).await.success();
    until("it is called off", async || leadership.asked().is_none()).await;
}

#[tokio::test]
async fn an_interrupted_transfer_takes_back_a_request_that_no_target_has_accepted() {
    let (servers, first) = with_a_leader().await;
    drop(first);
    let east = candidate("a", &servers).at_site("east").unwrap();
    let leadership = lead(&east.with_failover(Failover::After(Duration::from_secs(9)))).await;

    let flags = ["transfer", "--election=job", "--to=west"];
    let mut process = Process::spawn("transfer", &mut command(&servers, &flags));
    until("it has asked", async || status(&servers, "job").await["transfer"]["to"] == "west").await;
    process.signal(Signal::INT);
    assert_eq!(process.exit().await.code(), Some(1));
    assert!(process.log().contains("interrupted; no target was ready, so nothing was stopped"));
    assert_eq!(until_state(&servers, "job", "led").await["transfer"], json!(null));
    assert_eq!(leadership.asked(), None);
}

#[tokio::test]
async fn it_says_when_nobody_holds_the_election_or_there_is_no_quorum() {
    let mut servers = Redis::start_many(3).await;
    let moved = transfer(&servers, "typo", &[]).await;
    assert_eq!((moved.code, &*moved.stderr), (Some(1), "error: nobody holds the election\n"));

    servers[..2].iter_mut().for_each(Redis::kill);
    let moved = transfer(&servers, "job", &["--to=b", "--timeout=3s"]).await;
    assert!(moved.code == Some(1) && moved.stdout.contains("Waiting for a majority"), "{moved:?}");
}
