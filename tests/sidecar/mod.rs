//! `redleader sidecar`, over HTTP, with real Redis servers.

mod api;
mod health;
mod locks;
mod promises;
mod silence;
mod slots;
mod ticks;

use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use testkit::api_sidecar::Pending;
use testkit::controller::{Controller as Sidecar, redleader};
use testkit::operator::history;
use testkit::process::{program, wrapped};
use testkit::redis_server::{Redis, url_list};
use testkit::runbook::Runbook;
use testkit::sentinels::Sentinels;
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::until;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::Instant;

const IS_LEADER: &str = r#"redleader_is_leader{election="team/job"}"#;
const TRANSITIONS: &str = r#"redleader_leader_transitions_total{election="team/job"}"#;
/// It is promised nothing, and is no sign of a live app.
const PROBE: &str = "/leader?probe";
/// Longer than a test's timeout, so that on a standby only a change ends it.
const LONG_POLL: &str = "/leader?wait=5m";
/// The same on a leader too.
const PROBES_POLL: &str = "/leader?probe&wait=5m";

fn command(identity: &str, url: &str) -> Command {
    let mut command = redleader();
    command.args(["sidecar", "--election=team/job", "--lease=3s", "--listen=127.0.0.1:0"]);
    command.args(["--log-format=json", "--identity", identity, "--redis", url]);
    command
}

/// Returns once it knows who leads.
async fn start(command: &mut Command) -> Sidecar {
    let sidecar = Sidecar::start(command).await;
    assert!(sidecar.json(&format!("{PROBES_POLL}&token=0")).await["leader"].is_string());
    sidecar
}

async fn leader_and_standby(servers: &[Redis]) -> (Sidecar, Sidecar) {
    let leader = start(&mut command("a", &url_list(servers))).await;
    (leader, start(&mut command("b", &url_list(servers))).await)
}

async fn send(sidecar: &Sidecar, path: &str) -> Pending {
    Pending::send(&sidecar.address, &format!("GET {path}"), "Host: app").await
}

/// Returns once the sidecar has read it. One thread serves both requests, in order.
async fn begin(sidecar: &Sidecar, path: &str) -> Pending {
    let pending = send(sidecar, path).await;
    send(sidecar, "/healthz").await.text().await;
    pending
}

async fn until_history_says(servers: &[Redis], election: &str, cause: &str) {
    let says = async || history(servers, election).await.iter().any(|it| it["cause"] == cause);
    until(&format!("the history says {cause:?}"), says).await;
}

/// When an answer's `remaining_ms` ends, for a request that was sent at `asked`.
fn deadline(asked: Instant, answer: &Value) -> Instant {
    asked + Duration::from_millis(answer["remaining_ms"].as_u64().unwrap())
}

#[tokio::test]
async fn the_leader_and_a_standby_answer_every_route() {
    let servers = Redis::start_many(3).await;
    let (a, b) = leader_and_standby(&servers).await;
    let answer = a.json("/leader").await;
    assert!((1..=2968).contains(&answer["remaining_ms"].as_u64().unwrap()), "{answer}");
    assert_eq!(
        b.json("/leader").await,
        json!({ "election": "team/job", "leader": "a", "is_leader": false, "token": answer["token"], "remaining_ms": 0 })
    );

    for (sidecar, is_leader) in [(&a, true), (&b, false)] {
        for path in ["/leader", "/leader/team/job"] {
            assert_eq!(sidecar.status(path).await, if is_leader { 200 } else { 503 });
        }
        assert_eq!(sidecar.status("/leader/another").await, 404);
        assert_eq!(sidecar.get("/").await, (200, r#"{"name":"a"}"#.to_owned()));
        assert_eq!(sidecar.status("/healthz").await, 200);
        assert_eq!(sidecar.status("/readyz").await, 200);
        assert_eq!(sidecar.json("/readyz").await["is_leader"], is_leader);
        assert_eq!(sidecar.metric(IS_LEADER).await, Some(is_leader.into()));
        assert_eq!(sidecar.metric(TRANSITIONS).await, Some(is_leader.into()));
        sidecar.assert_metrics_pass_promtool().await;
    }
}

#[tokio::test]
async fn woken_after_its_lease_it_answers_503_to_requests_that_were_waiting() {
    let servers = Redis::start_many(3).await;
    let (a, b) = leader_and_standby(&servers).await;
    let (poll, mut requests) = (begin(&a, PROBES_POLL).await, Vec::new());
    a.process.freeze().await;
    for path in ["/leader", "/leader/team/job"] {
        requests.push(send(&a, path).await);
    }
    let (name, metrics) = (send(&a, "/").await, send(&a, "/metrics").await);
    b.until_status(PROBE, 200).await;

    a.process.signal(Signal::CONT);
    assert_eq!(poll.answer().await.0, 503);
    for request in requests {
        let (status, body) = request.answer().await;
        assert_eq!(
            (status, &body["is_leader"], &body["remaining_ms"]),
            (503, &json!(false), &json!(0))
        );
    }
    assert_ne!(name.answer().await.1["name"], "a");
    assert!(metrics.text().await.contains(&format!("{IS_LEADER} 0")));

    // It stands again.
    b.process.signal(Signal::TERM);
    a.until_status(PROBE, 200).await;
    until("it has counted", async || a.metric(TRANSITIONS).await == Some(3.0)).await;
}

#[tokio::test]
async fn on_sigterm_it_releases_and_long_polls_on_both_sides_hear_of_it() {
    let servers = Redis::start_many(3).await;
    let (mut a, mut b) = leader_and_standby(&servers).await;
    let token = a.json(PROBE).await["token"].clone();
    let polls = [begin(&a, PROBES_POLL).await, begin(&b, LONG_POLL).await];
    // Renewals are no change.
    a.outlast_renewals(2).await;
    a.process.signal(Signal::TERM);
    assert!(a.process.exit().await.success());
    let [at_a, at_b] = polls;
    assert_eq!(at_a.answer().await.0, 503);
    assert_ne!(at_b.answer().await.1["token"], token);

    b.until_status(PROBE, 200).await;
    // A caller that missed the change is told at once.
    assert_eq!(b.status(&format!("{LONG_POLL}&token={token}")).await, 200);

    b.process.signal(Signal::TERM);
    assert!(b.process.exit().await.success());
    assert!(servers.iter().filter(|server| server.record("team/job").is_none()).count() >= 2);
}

#[tokio::test]
async fn cut_off_it_ends_a_long_poll_names_nobody_and_stays_healthy() {
    let server = Redis::start().await;
    let proxy = TcpProxy::start(server.address()).await;
    let url = format!("redis://{}", proxy.address);
    let (a, b) = (start(&mut command("a", &url)).await, start(&mut command("b", &url)).await);
    let polls = [begin(&a, PROBES_POLL).await, begin(&b, LONG_POLL).await];
    proxy.cut();
    for poll in polls {
        let (status, body) = poll.answer().await;
        assert_eq!((status, &body["leader"]), (503, &Value::Null));
    }
    assert_eq!(a.get("/").await, (200, r#"{"name":""}"#.to_owned()));
    assert_eq!((a.status("/healthz").await, a.status("/readyz").await), (200, 503));
}

#[tokio::test]
async fn a_long_poll_ends_with_its_wait_and_a_bad_one_gets_400() {
    let server = Redis::start().await;
    let a = start(&mut command("a", &server.url())).await;
    for query in ["wait=50ms", "wait=0", "wait=1m%2030s&token=null", "wait=5m&token=", "_=1"] {
        assert_eq!(a.status(&format!("/leader?{query}")).await, 200, "{query}");
    }
    for query in ["wait=5", "wait=301s", "wait=-1s", "wait", "token=x"] {
        let (status, message) = a.get(&format!("/leader?{query}")).await;
        assert!(status == 400 && message.contains("expected"), "{query}: {message}");
    }
}

#[tokio::test]
async fn slow_and_idle_clients_cost_no_renewal_no_probe_and_no_connection_to_redis() {
    let mut server = Redis::start().await;
    let mut shell = program("sh");
    shell.args(["-c", r#"ulimit -n 128; exec "$@""#, "sh"]);
    let mut a = start(&mut wrapped(shell, &command("a", &server.url()))).await;
    let token = a.json("/leader").await["token"].clone();

    let never_read = "GET /metrics HTTP/1.1\r\nHost: app\r\n\r\n".repeat(200);
    let long_poll = format!("GET {LONG_POLL} HTTP/1.1\r\nHost: app\r\n\r\n");
    let mut clients = Vec::new();
    for sent in ["", "GET /lea", &long_poll, &never_read].iter().cycle().take(300) {
        let mut stream = TcpStream::connect(&a.address).await.unwrap();
        // The sidecar may have closed it already.
        let _ = stream.write_all(sent.as_bytes()).await;
        clients.push(stream);
    }
    assert!(begin(&a, "/healthz").await.text().await.starts_with("HTTP/1.1 200"));
    // It has to dial again, which takes a descriptor.
    server.restart().await;
    a.outlast_renewals(5).await;
    assert_eq!(a.json("/leader").await["token"], token);

    a.process.signal(Signal::TERM);
    assert!(a.process.exit().await.success());
}

#[tokio::test]
async fn a_request_past_the_limit_is_refused() {
    let server = Redis::start().await;
    let a = start(&mut command("a", &server.url())).await;
    let mut stream = TcpStream::connect(&a.address).await.unwrap();
    // Nothing is left unread at the limit, so the answer is not lost to a reset.
    let request = format!("{:x<32768}", "GET /leader HTTP/1.1\r\nCookie: ");
    stream.write_all(request.as_bytes()).await.unwrap();
    assert!(Pending(stream).text().await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn a_bad_change_of_the_settings_file_is_refused_and_shown_until_it_is_put_right() {
    let (mut servers, file) = (Redis::start_many(5).await, tempfile::NamedTempFile::new().unwrap());
    let old = format!("redis: {}", url_list(&servers[..3]));
    std::fs::write(&file, &old).unwrap();
    let mut command = redleader();
    command.args(["sidecar", "--election=job", "--lease=3s", "--listen=127.0.0.1:0"]);
    let sidecar = start(command.args(["--log-format=json", "--config"]).arg(file.path())).await;
    let term = sidecar.term("/leader").await;
    let refused = "redleader_server_list_refused";
    for (text, cause) in [
        (format!("redis: {}", url_list(&servers[2..])), "one server at a time"),
        ("redis: 'redis://:hunter2@a:b'".to_owned(), "redis[0]: the URL has a port"),
        (String::new(), "no Redis server is given"),
        (format!("{old}\nprefix: other"), "another prefix"),
    ] {
        std::fs::write(&file, text).unwrap();
        sidecar.process.until_logged(cause).await;
        assert_eq!(sidecar.metric(refused).await, Some(1.0));
    }
    std::fs::write(&file, format!("{old}\nlease: 9s")).unwrap();
    sidecar.until_metric(refused, 0.0).await;
    sidecar.process.until_logged("wait for a restart").await;
    let runbook = Runbook::default().with("FILE", file.path());
    runbook.follow("RedleaderServerChangeStuck").await;

    // A server that is not up yet joins once it is.
    servers[3].kill();
    std::fs::write(&file, format!("redis: {}", url_list(&servers[1..4]))).unwrap();
    sidecar.process.until_logged("cannot vote: Connection refused").await;
    runbook.until_it_shows("RedleaderServerChangeStuck", "cannot vote: Connection refused").await;
    servers[3].restart().await;
    let leaving = format!("redleader_redis_leaving{{server=\"{}\"}}", servers[0].address());
    sidecar.until_metric(&leaving, 1.0).await;
    servers[0].kill();
    until("it has left", async || sidecar.metric(&leaving).await.is_none()).await;
    assert_eq!(sidecar.term("/leader").await, term);
    assert!(!sidecar.process.log().contains("hunter2"));
}

#[tokio::test]
async fn a_groups_witnesses_are_counted_and_one_that_is_lost_is_logged() {
    let mut group = Sentinels::start(Duration::from_secs(300)).await;
    let sidecar = start(&mut command("a", &group.url(""))).await;
    let label = format!("{{server=\"{}/main\"}}", group.sentinels[0].address());
    group.sentinels[2].process.kill();
    sidecar.process.until_logged("a witness of the Redis server is down").await;
    sidecar.until_metric(&format!("redleader_redis_witnesses_up{label}"), 2.0).await;
    assert_eq!(sidecar.metric(&format!("redleader_redis_witnesses{label}")).await, Some(3.0));
    let runbook = Runbook::default().with("REDLEADER_REDIS", group.url(""));
    let shown = runbook.follow("RedleaderOneWitnessFromLosingVote").await;
    assert!(shown.contains(&group.sentinels[2].address()), "{shown}");
    sidecar.assert_metrics_pass_promtool().await;
}
