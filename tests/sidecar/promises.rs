//! Every `remaining_ms` holds, and nothing else is waited for.

use futures_util::future::join_all;
use rustix::process::Signal;
use testkit::api_sidecar::{ApiSidecar, Pending};
use testkit::operator;
use testkit::redis_server::Redis;
use testkit::wait::until;
use tokio::time::Instant;

use super::{LONG_POLL, PROBE, deadline, until_history_says};

/// Longer than a test's timeout, so that a test fails if a promise is waited for.
const LONG_LEASE: &str = "--lease=5m";

async fn leader_and_standby(lease: &str) -> (Vec<Redis>, ApiSidecar, ApiSidecar) {
    let (servers, flags) = (Redis::start_many(1).await, ["--election=job", lease]);
    // So that the candidates find the server settled at their first look.
    let first = ApiSidecar::start("first", &servers, &[]).await;
    servers[0].age().await;
    drop(first);
    let a = ApiSidecar::start("a", &servers, &flags).await;
    a.until_status(PROBE, 200).await;
    let b = ApiSidecar::start("b", &servers, &flags).await;
    until("it is in the queue", async || {
        servers[0].query(&["HEXISTS", "redleader:state", "queue:job"])
    })
    .await;
    (servers, a, b)
}

#[tokio::test]
async fn after_sigterm_a_transfer_or_another_workers_resignation_each_remaining_ms_holds() {
    join_all(["sigterm", "transfer", "resignation"].map(async |event| {
        let (servers, mut a, b) = leader_and_standby("--lease=3s").await;
        a.call("GET /leader?holder=other").await;
        let mut promised_until = deadline(Instant::now(), &a.json("/leader").await);
        let strike = async {
            match event {
                "sigterm" => a.process.signal(Signal::TERM),
                "transfer" => _ = operator::transfer(&servers, "job", &[]).await.success(),
                _ => assert_eq!(a.call("POST /resign?holder=other").await.0, 204),
            }
        };
        let follow = async {
            while let (asked, (200, answer)) =
                (Instant::now(), a.call(&format!("GET {LONG_POLL}")).await)
            {
                promised_until = deadline(asked, &answer);
            }
            b.until_status(PROBE, 200).await;
            assert!(Instant::now() >= promised_until, "{event}");
        };
        tokio::join!(follow, strike);
        if event == "sigterm" {
            assert!(a.sidecar.process.exit().await.success());
        }
    }))
    .await;
}

#[tokio::test]
async fn a_probe_is_promised_nothing_and_costs_no_wait() {
    let (_servers, mut a, b) = leader_and_standby(LONG_LEASE).await;
    for (request, headers) in [
        ("GET /leader?probe", "Host: pod"),
        ("GET /leader/job?probe=1", "Host: pod"),
        ("HEAD /leader", "Host: pod"),
        ("GET /leader", "Host: pod\r\nUser-Agent: kube-probe/1.34"),
        ("GET /", "Host: pod"),
    ] {
        let (status, body) = Pending::send(&a.address, request, headers).await.answer().await;
        assert!(status == 200 && body.get("remaining_ms").is_none(), "{request}: {body}");
    }
    a.process.signal(Signal::TERM);
    b.until_status(PROBE, 200).await;
    assert!(a.sidecar.process.exit().await.success());
}

#[tokio::test]
async fn an_app_that_resigns_costs_no_wait_before_sigterm_or_after_it() {
    let (servers, mut a, b) = leader_and_standby(LONG_LEASE).await;
    assert_eq!(a.status("/leader").await, 200);
    assert_eq!(a.call("POST /resign").await.0, 204);
    b.until_status("/leader", 200).await;
    until_history_says(&servers, "job", "the app resigned").await;

    // Neither a standby nor a holder of an earlier term can end this one.
    assert_eq!(a.call("POST /resign").await.0, 204);
    assert_eq!(b.call("POST /resign?holder=old").await.0, 204);
    assert_eq!(b.status("/leader").await, 200);

    b.process.signal(Signal::TERM);
    b.process.until_logged("waiting for the last remaining_ms to end").await;
    assert_eq!([a.status(PROBE).await, b.status("/leader").await], [503; 2]);
    assert_eq!(b.call("POST /resign").await.0, 204);
    a.until_status(PROBE, 200).await;
    a.process.signal(Signal::TERM);
    assert!(a.sidecar.process.exit().await.success());
}

#[tokio::test]
async fn a_client_that_only_long_polls_keeps_its_deadline_ahead() {
    let (_servers, a, b) = leader_and_standby("--lease=8s").await;
    let old = b.json(PROBE).await["token"].clone();
    let (mut token, mut believes_until, mut answers) = (old.clone(), None, 0);
    let follow = async {
        while answers < 7 {
            let asked = Instant::now();
            let (status, answer) = b.call(&format!("GET {LONG_POLL}&token={token}")).await;
            assert!(believes_until.is_none_or(|until| status == 200 && Instant::now() < until));
            token = answer["token"].clone();
            // The poll that brings the news may have waited for longer than the lease.
            answers += u32::from(status == 200);
            believes_until = (answers > 1).then(|| deadline(asked, &answer));
        }
    };
    let (_, since) = tokio::join!(follow, async {
        a.call("POST /resign").await;
        Instant::now()
    });
    // It does wait, or a client would spin.
    assert!(since.elapsed().as_secs() >= 3 && token != old);
}
