//! An operator moves the active pod or the leader, or scales a `label` workload down.

use kube::ResourceExt;
use serde_json::json;

use crate::support::operator;
use crate::support::stage::{DELETION_COST, DEPLOYMENT, Stage, annotations, labels};

const ACTIVATE: &str = "redleader.io/activate";

async fn annotation(stage: &Stage, pod: &str, key: &str) -> Option<String> {
    stage.pods.get(pod).await.unwrap().annotations().get(key).cloned()
}

#[tokio::test]
async fn an_annotated_pod_becomes_active_once_it_is_ready_and_the_old_one_stays() {
    let (stage, controllers, first) = Stage::with_web().await;
    let wanted = stage.standbys("web").await.remove(1);
    stage.set_ready(&wanted, false).await;
    stage.kubectl(&["annotate", "pod", &wanted, &format!("{ACTIVATE}=true")]).await;
    controllers[0].outlast_renewals(2).await;
    assert_eq!(stage.witness.until("it is asked", |seen| seen.active("web")).await, first);

    stage.set_ready(&wanted, true).await;
    let second = stage.witness.successor("web", &first).await;
    assert!(second.name == wanted && second.token > first.token);
    assert_eq!(annotation(&stage, &wanted, ACTIVATE).await, None);
    assert!(stage.standbys("web").await.contains(&first.name));

    stage.patch_pod(&first.name, annotations(ACTIVATE, Some("true"))).await;
    assert_eq!(stage.witness.successor("web", &second).await.uid, first.uid);
    assert_eq!(stage.events("web", "Conflict").await, [""; 0]);
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn a_scale_down_removes_the_active_pod_last() {
    let (stage, _controllers, first) = Stage::with_web().await;
    // A standby that, by cost, Kubernetes would keep before any pod with none.
    let [favoured, wanted] = &stage.standbys("web").await[..] else { panic!("two standbys") };
    stage.patch_pod(favoured, annotations(DELETION_COST, Some("1000"))).await;
    stage.patch_pod(wanted, annotations(ACTIVATE, Some("true"))).await;
    let active = stage.witness.successor("web", &first).await;
    assert_eq!(annotation(&stage, &first.name, DELETION_COST).await, None);

    stage.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 1 } })).await;
    assert_eq!(stage.witness.settled("web", 1).await, active);
}

#[tokio::test]
async fn a_pod_keeps_a_deletion_cost_of_its_own() {
    let (stage, _controllers, first) = Stage::with_web().await;
    let pod = stage.standbys("web").await.remove(0);
    stage.patch_pod(&pod, annotations(DELETION_COST, Some("7"))).await;
    stage.patch_pod(&pod, annotations(ACTIVATE, Some("true"))).await;
    stage.witness.successor("web", &first).await;
    assert_eq!(annotation(&stage, &pod, DELETION_COST).await.as_deref(), Some("7"));

    stage.patch(DEPLOYMENT, "web", labels("redleader.io/election", None)).await;
    stage.until_event("web", "OptedOut", "left the election").await;
    assert_eq!(annotation(&stage, &pod, DELETION_COST).await.as_deref(), Some("7"));
}

#[tokio::test]
async fn a_transfer_changes_the_leading_controller_and_no_pod() {
    let (stage, [leader, standby], _) = Stage::with_web().await;
    let versions = stage.witness.versions().await;
    let election = format!("{}/web", stage.namespace);
    let said = operator::transfer(&stage.redis, &election, &[]).await.success();
    assert!(said.contains(&format!("{} leads {election}, with", standby.identity)), "{said}");
    stage.until_leads(&standby, &leader).await;
    standby.outlast_renewals(2).await;
    assert_eq!(stage.witness.versions().await, versions);
    assert_eq!(operator::status(&stage.redis, &election).await["site"], json!(null));
}
