//! An operator moves the active pod or the leader, or scales a `label` workload down.

use kube::ResourceExt;
use serde_json::json;

use testkit::fixture::{DELETION_COST, DEPLOYMENT, Fixture, annotations, labels};
use testkit::operator;

const ACTIVATE: &str = "redleader.io/activate";

async fn annotation(fixture: &Fixture, pod: &str, key: &str) -> Option<String> {
    fixture.pods.get(pod).await.unwrap().annotations().get(key).cloned()
}

#[tokio::test]
async fn an_annotated_pod_becomes_active_once_it_is_ready_and_the_old_one_stays() {
    let (fixture, controllers, first) = Fixture::with_web().await;
    let wanted = fixture.standbys("web").await.remove(1);
    fixture.set_ready(&wanted, false).await;
    fixture.kubectl(&["annotate", "pod", &wanted, &format!("{ACTIVATE}=true")]).await;
    controllers[0].outlast_renewals(2).await;
    assert_eq!(fixture.watcher.until("it is asked", |seen| seen.active("web")).await, first);

    fixture.set_ready(&wanted, true).await;
    let second = fixture.watcher.successor("web", &first).await;
    assert!(second.name == wanted && second.token > first.token);
    assert_eq!(annotation(&fixture, &wanted, ACTIVATE).await, None);
    assert!(fixture.standbys("web").await.contains(&first.name));

    fixture.patch_pod(&first.name, annotations(ACTIVATE, Some("true"))).await;
    assert_eq!(fixture.watcher.successor("web", &second).await.uid, first.uid);
    assert_eq!(fixture.events("web", "Conflict").await, [""; 0]);
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_scale_down_removes_the_active_pod_last() {
    let (fixture, _controllers, first) = Fixture::with_web().await;
    // A standby that, by cost, Kubernetes would keep before any pod with none.
    let [favoured, wanted] = &fixture.standbys("web").await[..] else { panic!("two standbys") };
    fixture.patch_pod(favoured, annotations(DELETION_COST, Some("1000"))).await;
    fixture.patch_pod(wanted, annotations(ACTIVATE, Some("true"))).await;
    let active = fixture.watcher.successor("web", &first).await;
    assert_eq!(annotation(&fixture, &first.name, DELETION_COST).await, None);

    fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 1 } })).await;
    assert_eq!(fixture.watcher.settled("web", 1).await, active);
}

#[tokio::test]
async fn a_pod_keeps_a_deletion_cost_of_its_own() {
    let (fixture, _controllers, first) = Fixture::with_web().await;
    let pod = fixture.standbys("web").await.remove(0);
    fixture.patch_pod(&pod, annotations(DELETION_COST, Some("7"))).await;
    fixture.patch_pod(&pod, annotations(ACTIVATE, Some("true"))).await;
    fixture.watcher.successor("web", &first).await;
    assert_eq!(annotation(&fixture, &pod, DELETION_COST).await.as_deref(), Some("7"));

    fixture.patch(DEPLOYMENT, "web", labels("redleader.io/election", None)).await;
    fixture.until_event("web", "OptedOut", "left the election").await;
    assert_eq!(annotation(&fixture, &pod, DELETION_COST).await.as_deref(), Some("7"));
}

#[tokio::test]
async fn a_transfer_changes_the_leading_controller_and_no_pod() {
    let (fixture, [leader, standby], _) = Fixture::with_web().await;
    let versions = fixture.watcher.versions().await;
    let election = format!("{}/web", fixture.namespace);
    let said = operator::transfer(&fixture.redis, &election, &[]).await.success();
    assert!(said.contains(&format!("{} leads {election}, with", standby.identity)), "{said}");
    fixture.until_leads(&standby, &leader).await;
    standby.outlast_renewals(2).await;
    assert_eq!(fixture.watcher.versions().await, versions);
    assert_eq!(operator::status(&fixture.redis, &election).await["site"], json!(null));
}
