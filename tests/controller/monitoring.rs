//! The routes, the metrics and the log.

use std::collections::BTreeSet;

use serde_json::json;

use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, annotations, workload};
use testkit::wait::until;

async fn series_names(controller: &Controller) -> BTreeSet<String> {
    let (_, text) = controller.get("/metrics").await;
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap().0.to_owned())
        .collect()
}

#[tokio::test]
async fn the_routes_tell_leader_from_standby_and_both_are_ready() {
    let (fixture, [leader, standby], active) = Fixture::with_web().await;
    let (route, election) = (fixture.route("web"), format!("{}/web", fixture.namespace));

    for (controller, status, is_leader) in [(&leader, 200, true), (&standby, 503, false)] {
        let expected = json!({ "election": election, "leader": leader.identity, "is_leader": is_leader, "token": active.token });
        until("it shows the newest token", async || controller.term(&route).await == expected)
            .await;
        assert_eq!(controller.status(&route).await, status);
        assert_eq!(
            controller.status(&format!("/leader/{}%2Fweb", fixture.namespace)).await,
            status
        );
        assert_eq!(controller.status("/leader").await, status);
        assert_eq!(controller.status("/leader/no/such").await, 404);
        assert_eq!(controller.status("/healthz").await, 200);

        let server = |index: usize| json!({ "address": fixture.redis[index].address(), "up": true, "settled": true, "problem": null });
        let expected = json!({ "ready": true, "is_leader": is_leader, "caches_filled": true, "servers": [server(0), server(1), server(2)] });
        assert_eq!(
            (controller.status("/readyz").await, controller.json("/readyz").await),
            (200, expected)
        );
    }
}

#[tokio::test]
async fn leader_and_standby_serve_the_same_series_and_promtool_accepts_them() {
    let (fixture, controllers, _) = Fixture::with_web().await;
    fixture.create(workload(STATEFUL_SET, "job", "scale", 0)).await;
    let pods =
        |of, kind, name| fixture.workload_series(&format!("redleader_{of}_pods"), kind, name);

    for (controller, leads) in controllers.iter().zip([1.0, 0.0]) {
        for (series, value) in [
            (pods("active", STATEFUL_SET, "job"), 1.0),
            (pods("running", STATEFUL_SET, "job"), 1.0),
            (pods("active", DEPLOYMENT, "web"), 1.0),
            (pods("running", DEPLOYMENT, "web"), 3.0),
            (pods("desired_active", DEPLOYMENT, "web"), 1.0),
            ("redleader_ready".to_owned(), 1.0),
            ("redleader_server_list_mismatches".to_owned(), 0.0),
            (fixture.series("redleader_is_leader", "web"), leads),
            (fixture.series("redleader_leader_transitions_total", "web"), leads),
            (fixture.series("redleader_conflicts_total", "web"), 0.0),
            (format!(r#"redleader_redis_settled{{server="{}"}}"#, fixture.redis[0].address()), 1.0),
            (format!(r#"redleader_build_info{{version="{}"}}"#, env!("CARGO_PKG_VERSION")), 1.0),
        ] {
            controller.until_metric(&series, value).await;
        }
        controller.assert_metrics_pass_promtool().await;
    }
    let series = series_names(&controllers[0]).await;
    assert_eq!(series, series_names(&controllers[1]).await);

    let manual = include_str!("../../docs/monitoring.md");
    for name in series.iter().map(|series| series.split('{').next().unwrap()) {
        let name = ["_bucket", "_sum", "_count"]
            .iter()
            .fold(name, |name, suffix| name.trim_end_matches(suffix));
        assert!(manual.contains(&format!("`{name}`")), "docs/monitoring.md lacks {name}");
    }
}

#[tokio::test]
async fn while_nothing_changes_it_logs_nothing_and_writes_nothing() {
    let (fixture, leader, proxy, _) = Fixture::with_proxied_web().await;
    fixture.until_event("web", "Promoted", "is active").await;
    let standby = fixture.controller("b").await;
    for controller in [&leader, &standby] {
        controller.until_servers_settled().await;
    }
    until("the standby has said so", async || standby.count_logged("standing by") == 1).await;

    let activity = || (leader.process.log(), standby.process.log(), proxy.writes().len());
    let before = activity();
    leader.outlast_renewals(9).await;
    assert_eq!(activity(), before);
    assert_eq!((leader.count_logged("elected"), leader.count_logged("Promoted")), (1, 1));
}

#[tokio::test]
async fn the_metrics_show_an_unready_active_pod_a_pause_and_an_election_with_no_leader() {
    let (fixture, [leader, _standby], active) = Fixture::with_web().await;
    let series = |metric| fixture.workload_series(metric, DEPLOYMENT, "web");
    leader.until_metric(&series("redleader_serving_pods"), 1.0).await;
    assert_eq!(leader.metric(&series("redleader_paused")).await, Some(0.0));
    fixture.patch(DEPLOYMENT, "web", annotations("redleader.io/paused", Some("true"))).await;
    leader.until_metric(&series("redleader_paused"), 1.0).await;

    fixture.set_ready(&active.name, false).await;
    leader.until_metric(&series("redleader_serving_pods"), 0.0).await;
    assert_eq!(leader.metric(&series("redleader_active_pods")).await, Some(1.0));

    let has_leader = fixture.series("redleader_has_leader", "web");
    assert_eq!(leader.metric(&has_leader).await, Some(1.0));
    let field = format!("queue:{}/web", fixture.namespace);
    fixture.redis.iter().for_each(|it| it.run(&["HSET", "redleader:state", &field, "junk"]));
    leader.until_metric(&has_leader, 0.0).await;
    leader.process.until_logged(&field).await;
}
