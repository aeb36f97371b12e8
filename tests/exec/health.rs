//! `--health-url`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use rustix::process::Signal;
use tokio::net::TcpListener;

use super::fixture::Fixture;
use testkit::process::Port;
use testkit::wait::until;

const TIMEOUT: &str = "--health-timeout=3s";
const HANGS: u16 = 0;

/// Stands in for the command's own health route.
struct Route {
    status: AtomicU16,
    requests: AtomicUsize,
}

impl Route {
    /// Returns the flag that names it, too.
    async fn start() -> (Arc<Self>, String) {
        let route = Arc::new(Self { status: 200.into(), requests: 0.into() });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let flag = format!("--health-url=http://{}/health?deep=1", listener.local_addr().unwrap());
        let shared = route.clone();
        let answer = async move || {
            let status = shared.status.load(SeqCst);
            shared.requests.fetch_add(1, SeqCst);
            match StatusCode::from_u16(status) {
                Ok(status) => status,
                Err(_) => std::future::pending().await,
            }
        };
        tokio::spawn(
            axum::serve(listener, Router::new().route("/health", get(answer))).into_future(),
        );
        (route, flag)
    }

    async fn answer(&self, status: u16, times: usize) {
        self.status.store(status, SeqCst);
        let target = self.requests.load(SeqCst) + times;
        until("it is asked", async || self.requests.load(SeqCst) >= target).await;
    }
}

#[tokio::test]
async fn a_leader_that_stays_unhealthy_stops_its_command_and_steps_down() {
    for (status, cause) in [(500, "it answered 500"), (HANGS, "it did not answer")] {
        let (fixture, (route, url)) = (Fixture::new().await, Route::start().await);
        let mut a = fixture.leader(&[&url, TIMEOUT], "trap 'note term' TERM; tick").await;
        let _b = fixture.standby("b").await;
        route.status.store(status, SeqCst);
        assert_eq!(a.exit().await.code(), Some(69));
        assert!(a.log().contains(cause), "{}", a.log());
        fixture.until_ticks("b").await;
        assert_eq!(fixture.runs(), ["a", "b"]);
        assert_eq!(fixture.count("term"), 1);
    }
}

#[tokio::test]
async fn short_failures_do_not_add_up() {
    let (fixture, (route, url)) = (Fixture::new().await, Route::start().await);
    let mut a = fixture.leader(&[&url, TIMEOUT], "tick").await;
    // Twelve failures take longer than the timeout.
    for healthy in [200, 302, 204, 200, 302, 204] {
        route.answer(503, 2).await;
        route.answer(healthy, 1).await;
    }
    fixture.until_ticks("a").await;
    a.assert_running();
}

#[tokio::test]
async fn a_command_that_drains_may_be_unhealthy() {
    let (fixture, (route, url)) = (Fixture::new().await, Route::start().await);
    let mut a = fixture.leader(&[&url, TIMEOUT], "trap 'note term' TERM; tick").await;
    a.signal(Signal::TERM);
    fixture.until_noted("term").await;
    route.status.store(503, SeqCst);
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
