//! Many workloads at one site. The benchmarks time a hundred and a thousand.

use std::collections::BTreeSet;

use serde_json::json;

use testkit::api_proxy::{ApiProxy, Call, Intercept};
use testkit::cluster::CONTROLLER;
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations, cron_job};
use testkit::redis_server::Redis;
use testkit::sites::{EAST, Sites, stopped};

#[tokio::test]
async fn the_delay_counts_the_site_s_workloads_in_auto() {
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    let east = &sites[EAST].fixture;
    for index in 0..10 {
        east.create(stopped(DEPLOYMENT, &format!("other-{index}"))).await;
    }
    sites.until_status_has("web", "delay_ms", json!(21_000)).await;

    east.patch(DEPLOYMENT, "other-0", annotations("redleader.io/failover", Some("manual"))).await;
    sites.until_status_has("web", "delay_ms", json!(17_000)).await;
    sites.assert_undisturbed("web").await;
}

#[tokio::test]
async fn a_stop_goes_ahead_of_other_work_that_is_waiting() {
    const BACKLOG: usize = 120;
    let mut fixture = Fixture::new().await;
    let proxy = ApiProxy::start(fixture.cluster.client(CONTROLLER).await).await;
    let mut command = fixture.command("a", proxy.kubeconfig.path());
    command.args(["--site=east", "--failover=auto", "--namespace", &fixture.namespace]);
    let _controller = Controller::start(&mut command).await;
    for server in &fixture.redis {
        server.age().await;
    }
    fixture.create(stopped(DEPLOYMENT, "web")).await;
    fixture.until_replicas(DEPLOYMENT, "web", 1).await;

    // Workloads that have opted out, and whose clean-up hangs. So many Deployments would queue in
    // the shared kube-controller-manager, and keep another test's pods running past its delay.
    let hangs = |call: &Call| call.uri.contains("/cronjobs/stuck-");
    let _traps: Vec<_> =
        (0..BACKLOG * 10).map(|_| proxy.intercept(Intercept::Request, hangs)).collect();
    for name in (0..BACKLOG).map(|index| format!("stuck-{index}")) {
        let mut manifest = cron_job(&name);
        manifest["metadata"] =
            json!({ "name": name, "annotations": { "redleader.io/member-of": name } });
        fixture.create(manifest).await;
    }
    fixture.redis.iter_mut().for_each(Redis::kill);
    fixture.until_replicas(DEPLOYMENT, "web", 0).await;

    let ahead =
        proxy.writes().into_iter().take_while(|call| !call.body.contains(r#""replicas":0"#));
    let ahead: BTreeSet<_> = ahead.filter(hangs).map(|call| call.uri).collect();
    assert!((1..BACKLOG).contains(&ahead.len()), "{} went ahead of the stop", ahead.len());
}
