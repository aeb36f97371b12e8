//! Who may call the API, and its limits.

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use testkit::api_sidecar::{ApiSidecar, Pending};
use testkit::controller::redleader;
use testkit::process::Outcome;
use testkit::redis_server::Redis;

#[tokio::test]
async fn with_no_election_it_serves_probes_and_metrics_and_the_public_port_has_no_api() {
    let servers = Redis::start_many(1).await;
    let a = ApiSidecar::start("a", &servers, &[]).await;
    a.until_status("/readyz", 200).await;
    assert_eq!([a.status("/healthz").await, a.status("/leader").await], [200, 503]);
    assert_eq!(a.call("POST /resign").await.0, 404);
    for request in ["POST /locks/a", "POST /ticks/a", "POST /resign"] {
        let answer = Pending::send(&a.address, request, "Host: localhost").await.answer().await;
        assert_eq!(answer.0, 404, "{request}");
    }
    a.assert_metrics_pass_promtool().await;
    let (manual, metrics) = (include_str!("../../docs/monitoring.md"), a.get("/metrics").await.1);
    for name in metrics.lines().filter_map(|it| it.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "docs/monitoring.md lacks {name}");
    }
}

#[tokio::test]
async fn a_web_page_cannot_call_it() {
    let servers = Redis::start_many(1).await;
    let a = ApiSidecar::start("a", &servers, &["--election=job"]).await;
    let status =
        async |request, headers| Pending::send(&a.api, request, headers).await.answer().await.0;
    for headers in [
        "Host: localhost:4041\r\nOrigin: https://shop.example",
        "Host: localhost:4041\r\nOrigin: null",
        "Host: 127.0.0.1:4041\r\nSec-Fetch-Site: cross-site",
        "Host: rebound.example:4041",
        "Host: 127.0.0.1.rebound.example",
    ] {
        for request in ["POST /locks/a", "OPTIONS /locks/a/b", "POST /resign", "GET /leader"] {
            assert_eq!(status(request, headers).await, 403, "{request}: {headers}");
        }
    }
    for headers in
        ["Host: [::1]:4041", "Host: LocalHost", "Host: 127.0.0.1\r\nSec-Fetch-Mode: cors"]
    {
        assert_eq!(status("POST /resign", headers).await, 204, "{headers}");
    }
}

#[tokio::test]
async fn it_listens_only_on_loopback_and_an_elections_flags_need_an_election() {
    for (flags, cause) in [
        (&["--api=0.0.0.0:4041"][..], "--api: expected a port or a loopback address"),
        (&["--api=[::]:4041"], "--api: expected a port or a loopback address"),
        (&["--api=4041", "--slots=2"], "no election is given"),
        (&[], "no election is given"),
    ] {
        let mut command = redleader();
        command.args(["sidecar", "--redis=redis://127.0.0.1:1"]).args(flags);
        let outcome = Outcome::of(command).await;
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_bad_request_gets_400_with_its_cause() {
    let servers = Redis::start_many(1).await;
    let a = ApiSidecar::start("a", &servers, &["--election=job"]).await;
    let tick = |hours| {
        format!("POST /ticks/a?at={}", Timestamp::now() + SignedDuration::from_hours(hours))
    };
    for (request, cause) in [
        (&*format!("POST /locks/{}", "n".repeat(254)), "the limit is 253"),
        ("POST /locks/a%0Ab", "control character"),
        ("POST /locks/%FF", "not UTF-8"),
        ("POST /locks/a?wait=10", "expected a duration"),
        ("POST /locks/a?wait=301s", "up to 5m"),
        ("POST /locks/a?timeout=10s", "no parameter but wait"),
        ("DELETE /locks/a", "/locks/NAME/ID"),
        ("POST /ticks/a", "at: expected"),
        ("POST /ticks/a?at=2027-03-01T02:30:00", "with its offset"),
        ("POST /ticks/a?at=1960-03-01T02:30:00Z", "over a day old"),
        (&tick(-25), "over a day old"),
        (&tick(1), "the limit is a minute"),
        (&format!("POST /resign?holder={}", "h".repeat(65)), "up to 64 bytes"),
    ] {
        let (status, body) = a.call(request).await;
        assert!(status == 400 && body["error"].to_string().contains(cause), "{request}: {body}");
    }
    assert_eq!([a.call("GET /locks/a").await.0, a.call("POST /lock/a").await.0], [405, 404]);
}

#[tokio::test]
async fn past_a_thousand_locks_it_refuses_until_one_is_released() {
    let servers = Redis::start_many(1).await;
    let a = &ApiSidecar::start("a", &servers, &["--lease=5m"]).await;
    servers[0].age().await;
    let take = async |name: usize| a.call(&format!("POST /locks/{name}")).await;
    let grants: Vec<_> = stream::iter(0..1000).map(take).buffered(16).collect().await;
    assert!(grants.iter().all(|(status, _)| *status == 200));
    assert_eq!(take(1000).await.0, 429);
    let id = grants[0].1["id"].as_str().unwrap();
    assert_eq!(a.call(&format!("DELETE /locks/0/{id}")).await.0, 204);
    assert_eq!(take(1000).await.0, 200);
}
