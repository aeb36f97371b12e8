//! `/ticks/NAME`.

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use jiff::tz::Offset;
use testkit::api_sidecar::ApiSidecar;
use testkit::operator;
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::wait::until;

/// Servers count their age in whole seconds.
fn soon() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + 3).unwrap()
}

async fn claim(sidecar: &ApiSidecar, at: impl std::fmt::Display) -> u16 {
    sidecar.call(&format!("POST /ticks/report?at={at}")).await.0
}

#[tokio::test]
async fn one_caller_gets_each_tick_however_its_time_is_written() {
    let servers = Redis::start_many(3).await;
    let sidecars = join_all(["a", "b", "c"].map(|it| ApiSidecar::start(it, &servers, &[]))).await;
    let first = soon();
    for at in [first, first + Duration::from_millis(100)] {
        let in_zone = |hours| at.display_with_offset(Offset::constant(hours)).to_string();
        let forms = [
            at.to_string(),
            in_zone(1),
            in_zone(1).replace('+', "%2B"),
            in_zone(1).replace('T', "+"),
            in_zone(-5),
            format!("{}[Europe/Berlin]", in_zone(1)),
        ];
        let claims = forms.iter().zip(sidecars.iter().cycle()).map(|(at, it)| claim(it, at));
        let mut statuses = join_all(claims).await;
        statuses.sort_unstable();
        // The second is claimed late, and the first's mark does not take it.
        assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
        assert!(Timestamp::now() >= at);
    }
    assert_eq!(claim(&sidecars[0], first).await, 409);

    let exec = ["exec", "--election=report", "--once-per=366d", "--", "/bin/true"];
    assert_eq!(Outcome::of(operator::command(&servers, &exec)).await.code, Some(73));
    // Nobody knows how the app's work went.
    until("status shows it", async || {
        operator::status(&servers, "report").await["last_tick"]["outcome"] == "given"
    })
    .await;
    Outcome::of(operator::command(&servers, &["status", "--check"])).await.success();
}

#[tokio::test]
async fn a_restart_or_a_flush_makes_its_own_tick_unknown_and_costs_no_later_one() {
    let mut servers = Redis::start_many(1).await;
    let a = ApiSidecar::start("a", &servers, &[]).await;
    let mut at = soon();
    assert_eq!(claim(&a, at).await, 200);
    for is_restart in [true, false] {
        match is_restart {
            true => servers[0].restart().await,
            false => servers[0].run(&["FLUSHALL"]),
        }
        let (status, body) = a.call(&format!("POST /ticks/report?at={at}")).await;
        assert!(status == 503 && body["error"].to_string().contains("may have run"), "{body}");
        at = soon();
        assert_eq!(claim(&a, at).await, 200);
    }
    assert_eq!(a.metric("redleader_failed_ticks_total").await, Some(2.0));
    assert_eq!(a.count_logged("refused a tick that may have run nowhere"), 2);
}

#[tokio::test]
async fn a_tick_that_nobody_can_take_is_no_409() {
    let mut servers = Redis::start_many(1).await;
    let a = ApiSidecar::start("a", &servers, &[]).await;
    let client = redleader::Client::new([servers[0].url()]).unwrap();
    let _guard = client.lock("report").unwrap().lock().await.unwrap();
    let request = format!("POST /ticks/report?at={}", Timestamp::now());
    for cause in ["of the same name stayed held", "no majority"] {
        let (status, body) = a.call(&request).await;
        assert!(status == 503 && body["error"].to_string().contains(cause), "{body}");
        servers[0].kill();
    }
}
