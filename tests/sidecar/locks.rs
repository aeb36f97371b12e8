//! `/locks/NAME`.

use futures_util::future::join_all;
use redleader::Client;
use rustix::process::Signal;
use serde_json::Value;
use testkit::api_sidecar::ApiSidecar;
use testkit::operator;
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::wait::until;
use tokio::time::Instant;

use super::deadline;

async fn two_sidecars() -> (Vec<Redis>, ApiSidecar, ApiSidecar) {
    let servers = Redis::start_many(3).await;
    let [a, b] = ["a", "b"].map(|name| ApiSidecar::start(name, &servers, &[]));
    let (a, b) = tokio::join!(a, b);
    (servers, a, b)
}

/// The answer, and the holder's path.
async fn take(sidecar: &ApiSidecar, name: &str) -> (Value, String) {
    let (status, grant) = sidecar.call(&format!("POST /locks/{name}?wait=5m")).await;
    assert_eq!(status, 200, "{grant}");
    let path = format!("/locks/{name}/{}", grant["id"].as_str().unwrap());
    (grant, path)
}

async fn until_queued(servers: &[Redis], is_queued: bool) {
    let has_queue = |it: &Redis| it.query(&["HEXISTS", "redleader:state", "queue:stock"]);
    until("the queue has changed", async || servers.iter().any(has_queue) == is_queued).await;
}

#[tokio::test]
async fn one_holder_renews_and_releases_it_and_no_other_id_can() {
    let (servers, a, b) = two_sidecars().await;
    let (first, ours) = take(&a, "stock").await;
    let (_, other) = take(&a, "other").await;
    for request in ["POST /locks/stock", "POST /locks/stock?wait=50ms"] {
        assert_eq!([a.call(request).await.0, b.call(request).await.0], [409; 2]);
    }
    for method in ["PUT", "DELETE"] {
        assert_eq!(a.call(&format!("{method} {}", other.replace("other", "stock"))).await.0, 410);
        assert_eq!(b.call(&format!("{method} {ours}")).await.0, 410);
    }
    assert_eq!(a.call(&format!("DELETE {other}")).await.0, 204);
    assert_eq!(a.metric("redleader_locks_held").await, Some(1.0));

    let waiter = b.send("POST /locks/stock?wait=5m").await;
    until_queued(&servers, true).await;
    let first_deadline = deadline(Instant::now(), &first);
    until("it has outlasted its first answer", async || {
        let is_past = Instant::now() > first_deadline;
        let (status, renewed) = a.call(&format!("PUT {ours}")).await;
        assert!(status == 200 && renewed["token"] == first["token"], "{renewed}");
        is_past
    })
    .await;
    assert_eq!(a.call(&format!("DELETE {ours}")).await.0, 204);
    let (status, second) = waiter.answer().await;
    assert!(status == 200 && second["token"].as_u64().unwrap() > first["token"].as_u64().unwrap());

    // A late release frees nothing.
    assert_eq!(a.call(&format!("DELETE {ours}")).await.0, 410);
    assert_eq!(a.call("POST /locks/stock").await.0, 409);
}

#[tokio::test]
async fn whatever_ends_a_lock_the_next_holder_comes_after_the_last_remaining_ms() {
    let events = ["the app stops asking", "a transfer", "sigterm", "sigkill", "a freeze"];
    join_all(events.map(async |event| {
        let (servers, mut a, b) = two_sidecars().await;
        let (first, ours) = take(&a, "stock").await;
        let renew = format!("PUT {ours}");
        let mut promised_until = deadline(Instant::now(), &a.call(&renew).await.1);
        let renew_until_refused = until("it is refused", async || {
            let (asked, (status, answer)) = (Instant::now(), a.call(&renew).await);
            if status == 200 {
                promised_until = deadline(asked, &answer);
            }
            status == 410
        });
        let strike = async {
            match event {
                "a transfer" => {
                    let transfer = operator::transfer(&servers, "stock", &[]);
                    tokio::join!(transfer, renew_until_refused).0.success();
                }
                "sigterm" => {
                    a.process.signal(Signal::TERM);
                    renew_until_refused.await;
                    assert_eq!(a.call("POST /locks/another").await.0, 503);
                }
                "sigkill" => a.process.signal(Signal::KILL),
                "a freeze" => a.process.freeze().await,
                _ => {}
            }
        };
        let next = async { (take(&b, "stock").await.0, Instant::now()) };
        let ((), (second, taken_at)) = tokio::join!(strike, next);
        assert!(taken_at >= promised_until, "{event}");
        assert!(second["token"].as_u64().unwrap() > first["token"].as_u64().unwrap());
        match event {
            "sigterm" => assert!(a.sidecar.process.exit().await.success()),
            "sigkill" => {}
            _ => {
                a.process.signal(Signal::CONT);
                assert_eq!(a.call(&renew).await.0, 410, "{event}");
            }
        }
    }))
    .await;
}

#[tokio::test]
async fn a_waiter_that_hangs_up_leaves_the_queue_and_one_at_a_stop_gets_503() {
    let (servers, a, mut b) = two_sidecars().await;
    let (_, ours) = take(&a, "stock").await;
    let renew = until("the test has ended", async || a.call(&format!("PUT {ours}")).await.0 != 200);
    let wait = async {
        let waiter = b.send("POST /locks/stock?wait=5m").await;
        until_queued(&servers, true).await;
        drop(waiter);
        until_queued(&servers, false).await;

        let waiter = b.send("POST /locks/stock?wait=5m").await;
        until_queued(&servers, true).await;
        b.process.signal(Signal::TERM);
        assert_eq!(waiter.answer().await.0, 503);
        assert!(b.sidecar.process.exit().await.success());
    };
    tokio::select! {
        () = renew => panic!("the lock was lost"),
        () = wait => {}
    }
}

#[tokio::test]
async fn with_no_quorum_a_try_gets_503_and_a_holder_410() {
    let (mut servers, a, _) = two_sidecars().await;
    let (_, ours) = take(&a, "stock").await;
    servers[1..].iter_mut().for_each(Redis::kill);
    until("it is lost", async || a.call(&format!("PUT {ours}")).await.0 == 410).await;
    for request in ["POST /locks/other", "POST /locks/other?wait=50ms"] {
        let (status, body) = a.call(request).await;
        assert!(status == 503 && body["error"].to_string().contains("no majority"), "{body}");
    }
}

#[tokio::test]
async fn the_library_and_exec_share_a_lock_of_any_name() {
    let (servers, a, _) = two_sidecars().await;
    let (name, escaped) = ("team/ä +%?", "team/%C3%A4%20+%25%3F");
    let lock = Client::new(servers.iter().map(Redis::url)).unwrap().lock(name).unwrap();
    let guard = lock.lock().await.unwrap();
    assert_eq!(a.call(&format!("POST /locks/{escaped}")).await.0, 409);
    guard.release().await.unwrap();

    let (_, ours) = take(&a, &escaped.replace('/', "%2F")).await;
    assert!(lock.try_lock().await.unwrap().is_none());
    let exec = operator::command(
        &servers,
        &["exec", "--election", name, "--timeout=0", "--", "/bin/true"],
    );
    let renew = until("the test has ended", async || a.call(&format!("PUT {ours}")).await.0 != 200);
    tokio::select! {
        () = renew => panic!("the lock was lost"),
        outcome = Outcome::of(exec) => assert_eq!(outcome.code, Some(124), "{outcome:?}"),
    }
}
