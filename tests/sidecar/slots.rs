//! The sidecar's `--slots`, `--priority` and `--failback`.

use rustix::process::Signal;
use serde_json::json;
use testkit::controller::Controller as Sidecar;
use testkit::redis_server::{Redis, url_list};
use testkit::wait::until;

use super::{LONG_POLL, PROBE, begin, command, start};

#[tokio::test]
async fn each_answer_has_its_slot_and_a_long_poll_ends_when_any_slot_is_won() {
    let servers = Redis::start_many(3).await;
    let sidecar =
        async |name| Sidecar::start(command(name, &url_list(&servers)).arg("--slots=2")).await;
    let mut leaders = Vec::new();
    for name in ["a", "b"] {
        let leader = sidecar(name).await;
        leader.until_status(PROBE, 200).await;
        leaders.push((leader.json("/leader").await["slot"].as_u64().unwrap(), leader));
    }
    leaders.sort_by_key(|(slot, _)| *slot);
    let [(0, first), (1, second)] = &leaders[..] else { panic!("each has a slot of its own") };
    let series = |election| format!("redleader_is_leader{{election=\"{election}\"}}");
    assert_eq!(second.metric(&series("team/job")).await, Some(0.0));
    assert_eq!(second.metric(&series("team/job#1")).await, Some(1.0));
    second.assert_metrics_pass_promtool().await;

    let standby = sidecar("c").await;
    until("it names slot 0's leader", async || {
        standby.json("/leader").await["leader"] == *first.identity
    })
    .await;
    let (token, old) = (first.json("/leader").await["token"].clone(), second.json("/leader").await);
    assert_eq!(
        standby.json("/leader").await,
        json!({ "election": "team/job", "leader": first.identity, "is_leader": false, "slot": null, "token": token, "remaining_ms": 0 })
    );
    let poll = begin(&standby, &format!("{LONG_POLL}&token={token}")).await;
    second.process.signal(Signal::TERM);
    let (status, new) = poll.answer().await;
    assert!(
        status == 200
            && new["slot"] == 1
            && new["token"].as_u64().unwrap() > old["token"].as_u64().unwrap(),
        "{new}"
    );

    assert_eq!(standby.metric("redleader_slot_count_mismatches").await, Some(0.0));
    let plain = start(&mut command("d", &url_list(&servers))).await;
    plain.until_metric("redleader_slot_count_mismatches", 1.0).await;
}

#[tokio::test]
async fn a_preferred_sidecar_fails_back() {
    let servers = Redis::start_many(3).await;
    let a = start(&mut command("a", &url_list(&servers))).await;
    let mut preferred = command("b", &url_list(&servers));
    let b = start(preferred.env("REDLEADER_PRIORITY", "1").env("REDLEADER_FAILBACK", "1s")).await;
    b.until_status(PROBE, 200).await;
    assert_eq!(a.status("/leader").await, 503);
}
