//! The sidecar's `--health-url`.

use testkit::app::{App, Behaviour};
use testkit::controller::Controller as Sidecar;
use testkit::process::Outcome;
use testkit::redis_server::{Redis, url_list};
use testkit::runbook::Runbook;
use testkit::wait::until;
use tokio::time::Instant;

use super::{PROBE, command, deadline, start, until_history_says};

async fn beside(app: &App, identity: &str, servers: &[Redis]) -> Sidecar {
    let url = format!("--health-url=http://{}/health", app.address);
    Sidecar::start(command(identity, &url_list(servers)).arg(url)).await
}

#[tokio::test]
async fn it_stands_only_while_its_app_answers_and_says_why_not() {
    let (servers, app) = (Redis::start_many(3).await, App::start().await);
    let runbook = Runbook::of(&servers, "team/job");
    app.set(Behaviour::Answers(500));
    let a = beside(&app, "a", &servers).await;
    a.until_servers_settled().await;
    app.outlast_probes(3).await;
    assert_eq!([a.status("/leader").await, a.status("/readyz").await], [503; 2]);
    assert_eq!(a.status("/healthz").await, 200);
    assert!(a.json("/readyz").await["problem"].as_str().unwrap().contains("it answered 500"));
    assert_eq!(a.count_logged("waiting for --health-url to answer"), 1);
    assert_eq!(runbook.until_problems(&["app_unhealthy"]).await["is_down"], true);
    runbook.until_it_shows("app_unhealthy", "a does not stand").await;

    app.set(Behaviour::Answers(200));
    a.until_status(PROBE, 200).await;
    assert_eq!(a.status("/readyz").await, 200);
    runbook.until_problems(&[]).await;
}

#[tokio::test]
async fn when_its_app_stops_it_steps_down_and_keeps_what_it_has_promised() {
    for behaviour in [None, Some(Behaviour::Answers(503)), Some(Behaviour::Hangs)] {
        let (servers, app) = (Redis::start_many(3).await, App::start().await);
        let a = beside(&app, "a", &servers).await;
        a.until_status(PROBE, 200).await;
        let b = start(&mut command("b", &url_list(&servers))).await;
        behaviour.map_or_else(|| app.stop_listening(), |it| app.set(it));
        let mut promised_until = Instant::now();
        until("the standby leads", async || {
            promised_until = promised_until.max(deadline(Instant::now(), &a.json("/leader").await));
            b.status("/leader").await == 200
        })
        .await;
        assert!(Instant::now() >= promised_until);
        assert_eq!(a.status("/leader").await, 503);
        until_history_says(&servers, "team/job", "the app's health check kept failing").await;
    }
}

#[tokio::test]
async fn a_leader_rides_out_short_failures_and_a_standby_leaves_the_queue_at_the_first() {
    let (servers, app) = (Redis::start_many(3).await, App::start().await);
    let a = beside(&app, "a", &servers).await;
    a.until_status(PROBE, 200).await;
    let token = a.json("/leader").await["token"].clone();
    for status in [503, 200].repeat(6) {
        app.set(Behaviour::Answers(status));
        app.outlast_probes(2).await;
    }
    let answer = a.json("/leader").await;
    assert!(answer["is_leader"] == true && answer["token"] == token, "{answer}");

    let other = App::start().await;
    let b = beside(&other, "b", &servers).await;
    let is_queued = || servers[0].query::<bool>(&["HEXISTS", "redleader:state", "queue:team/job"]);
    until("it is in the queue", async || is_queued()).await;
    other.stop_listening();
    until("it has left the queue", async || !is_queued()).await;
    assert_eq!(b.status("/readyz").await, 503);
}

#[tokio::test]
async fn it_is_refused_for_a_sidecar_that_follows_a_site() {
    let mut command = command("a", "redis://127.0.0.1:1");
    command.args(["--site=east", "--health-url=http://127.0.0.1:1"]);
    let outcome = Outcome::of(command).await;
    assert!(outcome.code == Some(2) && outcome.stderr.contains("cannot go with"), "{outcome:?}");
}
