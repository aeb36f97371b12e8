//! An autoscaler that goes to 0 and back. The test plays KEDA.

use serde_json::json;

use testkit::fixture::{DEPLOYMENT, autoscaler, with};
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

#[tokio::test]
async fn the_active_site_lets_it_go_to_zero_and_back_and_an_idle_workload_still_moves() {
    let sites = Sites::start("manual").await;
    let (east, runbook) = (&sites[EAST], sites.runbook(EAST, "web"));
    let mut keda = autoscaler("web");
    keda["metadata"]["labels"] = json!({ "scaledobject.keda.sh/name": "web" });
    for site in &sites.sites {
        site.fixture.create(keda.clone()).await;
    }
    sites.run_in_the_east(with(stopped(DEPLOYMENT, "web"), "replicas", 1)).await;
    let scale = async |replicas: u32| {
        east.fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": replicas } })).await;
        east.until_pods_run("web", replicas as usize).await;
    };

    scale(0).await;
    let leader = &east.controllers[east.leader("web").await];
    leader.outlast_renewals(2).await;
    assert_eq!(east.fixture.get(DEPLOYMENT, "web").await["spec"]["replicas"], 0);
    assert_eq!(runbook.until_problems(&[]).await["active"], json!(["deployment/web"]));
    assert!(runbook.passes_the_check().await);
    let desired = east.fixture.workload_series("redleader_desired_active_pods", DEPLOYMENT, "web");
    assert_eq!(leader.metric(&desired).await, Some(0.0));

    scale(2).await;
    scale(0).await;
    sites.transfer("web", &["--to=west", "--wait-ready"]).await.success();
    until("it has moved", async || sites.runs("web") == ["east", "east", "east", "west"]).await;
    assert_eq!(sites[WEST].fixture.get(DEPLOYMENT, "web").await["spec"]["replicas"], 1);
    assert_eq!(east.fixture.events("web", "Conflict").await, [""; 0]);
}
