//! `--health-url`.

use std::sync::Arc;

use rustix::process::Signal;

use super::fixture::Fixture;
use testkit::app::App;
use testkit::app::Behaviour::{Answers, Hangs};
use testkit::process::Port;

const TIMEOUT: &str = "--health-timeout=3s";

/// Stands in for the command's own health route. It returns the flag that names it, too.
async fn route() -> (Arc<App>, String) {
    let app = App::start().await;
    let flag = format!("--health-url=http://{}/health?deep=1", app.address);
    (app, flag)
}

#[tokio::test]
async fn a_leader_that_stays_unhealthy_stops_its_command_and_steps_down() {
    for (behaviour, cause) in [(Answers(500), "it answered 500"), (Hangs, "it did not answer")] {
        let (fixture, (route, url)) = (Fixture::new().await, route().await);
        let mut a = fixture.leader(&[&url, TIMEOUT], "trap 'note term' TERM; tick").await;
        let _b = fixture.standby("b").await;
        route.set(behaviour);
        assert_eq!(a.exit().await.code(), Some(69));
        assert!(a.log().contains(cause), "{}", a.log());
        fixture.until_ticks("b").await;
        assert_eq!(fixture.runs(), ["a", "b"]);
        assert_eq!(fixture.count("term"), 1);
    }
}

#[tokio::test]
async fn short_failures_do_not_add_up() {
    let (fixture, (route, url)) = (Fixture::new().await, route().await);
    let mut a = fixture.leader(&[&url, TIMEOUT], "tick").await;
    // Twelve failures take longer than the timeout.
    for (status, times) in [200, 302, 204].repeat(2).into_iter().flat_map(|it| [(503, 2), (it, 1)])
    {
        route.set(Answers(status));
        route.outlast_probes(times).await;
    }
    fixture.until_ticks("a").await;
    a.assert_running();
}

#[tokio::test]
async fn a_command_that_drains_may_be_unhealthy() {
    let (fixture, (route, url)) = (Fixture::new().await, route().await);
    let mut a = fixture.leader(&[&url, TIMEOUT], "trap 'note term' TERM; tick").await;
    a.signal(Signal::TERM);
    fixture.until_noted("term").await;
    route.set(Answers(503));
    fixture.outlast_a_lease().await;
    fixture.outlast_a_lease().await;
    a.assert_running();
}

#[tokio::test]
async fn with_restart_one_that_never_turns_healthy_lets_the_standby_go_first() {
    let (fixture, closed) = (Fixture::new().await, Port::claim());
    let url = format!("--health-url=http://127.0.0.1:{}", closed.number);
    let a = fixture.leader(&[&url, TIMEOUT, "--on-loss=restart"], "tick").await;
    let b = fixture.standby("b").await;
    fixture.until_ticks("b").await;
    assert!(a.log().contains("Connection refused"), "{}", a.log());

    b.signal(Signal::TERM);
    fixture.until_ticks("a").await;
    assert!(fixture.runs().ends_with(&["a", "b", "a"].map(str::to_owned)));
}

#[tokio::test]
async fn a_preferred_one_lets_even_a_distant_standby_go_first() {
    let (fixture, closed) = (Fixture::new().await, Port::claim());
    let url = format!("--health-url=http://127.0.0.1:{}", closed.number);
    let (proxies, through_them) = fixture.proxies().await;
    let lag = std::time::Duration::from_millis(50);
    proxies.iter().for_each(|proxy| proxy.set_lag(lag, lag));
    let _a = fixture.leader(&[&url, TIMEOUT, "--on-loss=restart", "--priority=1"], "tick").await;
    let _b = fixture.standby_with("b", &[&through_them], "tick").await;
    fixture.until_ticks("b").await;
    assert!(fixture.runs().ends_with(&["a", "b"].map(str::to_owned)));
}
