//! The gate at a site: a standby starts nothing, and the active site still replaces its pods.

use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::{Value, json};

use testkit::custom_kind::Herds;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, cron_job, with};
use testkit::gate::until_gating;
use testkit::pod_watcher::{STAMP, is_gated};
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::{until, until_some};

/// Makes a pod of the workload in a ReplicaSet of its own, as Argo Rollouts does for a preview.
async fn preview(fixture: &Fixture, owner: &Value) {
    let name = owner["metadata"]["name"].as_str().unwrap();
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": owner["metadata"]["uid"], "controller": true,
    });
    let mut set = stopped("ReplicaSet", name);
    set["metadata"] = json!({ "name": format!("{name}-preview"), "ownerReferences": [reference] });
    (set["spec"]["replicas"], set["spec"]["template"]) =
        (json!(2), owner["spec"]["template"].clone());
    fixture.create(set).await;
}

#[tokio::test]
async fn a_standby_site_starts_no_pod_whoever_asks_for_one() {
    let (mut sites, herds) = (Sites::start("manual").await, Herds::new());
    for site in &mut sites.sites {
        herds.define(&site.fixture.cluster).await;
        herds.grant_rights(&site.fixture.cluster).await;
        site.flags.push(herds.flag());
    }
    let sites = sites.with_webhooks().await;
    let west = &sites[WEST].fixture;
    for (kind, name, replicas) in
        [(DEPLOYMENT, "one", 1), (DEPLOYMENT, "many", 3), (STATEFUL_SET, "db", 2)]
    {
        sites.run_in_the_east(with(stopped(kind, name), "replicas", replicas)).await;
        sites[EAST].until_pods_run(name, replicas).await;
    }
    sites.run_in_the_east(cron_job("tick")).await;

    // With no Redis, the west cannot even know that it should scale them down again.
    sites[WEST].cut_off_from_redis();
    let herd = west.create(herds.like(stopped(DEPLOYMENT, "herd"))).await;
    let herd = until_some("the other kind is stamped", async || {
        let herd = json!(herds.api(west).get(&herd.name_any()).await.unwrap());
        herd["spec"]["template"]["metadata"]["labels"][STAMP].is_string().then_some(herd)
    });
    preview(west, &herd.await).await;
    west.kubectl(&["create", "job", "tick-now", "--from=cronjob/tick"]).await;
    for (kind, name) in [(DEPLOYMENT, "one"), (DEPLOYMENT, "many"), (STATEFUL_SET, "db")] {
        west.patch(kind, name, json!({ "spec": { "replicas": 4 } })).await;
    }
    west.gated_pod("herd").await;
    let leader = &sites[EAST].controllers[sites[EAST].leader("one").await];
    leader.outlast_renewals(8).await;
    let pods = west.pods.list(&ListParams::default()).await.unwrap();
    assert!(pods.iter().all(is_gated));
    for name in ["one", "many", "db", "tick", "herd"] {
        assert!(sites[WEST].lifetimes(name).is_empty(), "{name} ran in the west");
    }

    sites[WEST].reconnect();
    west.until_replicas(DEPLOYMENT, "many", 0).await;
    sites.transfer("many", &["--to=west", "--wait-ready"]).await.success();
    assert_eq!(sites.runs("many"), ["east", "east", "east", "west", "west", "west"]);

    // A pod that is held for good is no overlap.
    sites[EAST].fixture.create(herds.like(stopped(DEPLOYMENT, "herd"))).await;
    sites.transfer("herd", &["--to=east"]).await.success();
    sites[EAST].controllers[sites[EAST].leader("herd").await].outlast_renewals(8).await;
    assert_eq!(west.events("herd", "SiteOverlap").await, [""; 0]);
    assert!(sites[WEST].lifetimes("herd").is_empty());
}

#[tokio::test]
async fn a_site_in_manual_replaces_a_pod_with_no_redis_even_after_a_restart() {
    let mut sites = Sites::start("manual").await.with_webhooks().await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites[EAST].cut_off_from_redis();
    sites[EAST].restart_unready().await;
    let east = &sites[EAST].fixture;
    until_gating(&east.pods).await;
    let old = east.only_pod("web", None).await;
    east.kubectl(&["delete", "pod", &old.name_any(), "--wait=false"]).await;
    let new = east.only_pod("web", Some(&old)).await;

    // This drops every annotation of ours, and the stamp.
    let mut manifest = stopped(DEPLOYMENT, "web");
    manifest["spec"]["replicas"] = json!(1);
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = json!("app:2");
    let manifest = serde_json::from_value(manifest).unwrap();
    east.workloads(DEPLOYMENT).replace("web", &Default::default(), &manifest).await.unwrap();
    east.only_pod("web", Some(&new)).await;
    east.assert_never_two_ran("web").await;
}

#[tokio::test]
async fn a_site_in_auto_stops_with_its_webhook_down_and_the_other_takes_over() {
    let mut sites = Sites::start("auto").await;
    sites.run_in_the_east(with(stopped(DEPLOYMENT, "web"), "replicas", 2)).await;
    sites[EAST].until_pods_run("web", 2).await;
    for site in &mut sites.sites {
        site.has_webhook = true;
        site.upgrade(0).await;
        until_gating(&site.fixture.pods).await;
    }
    let is_stamped = async |site: usize, sites: &Sites| {
        let web = sites[site].fixture.get(DEPLOYMENT, "web").await;
        web["spec"]["template"]["metadata"]["labels"][STAMP].is_string()
    };
    until("the standby has the stamp", async || is_stamped(WEST, &sites).await).await;
    assert!(!is_stamped(EAST, &sites).await, "only a singleton is restarted for it");

    sites[EAST].controllers[0].process.kill();
    sites[EAST].cut_off_from_redis();
    sites[WEST].until_pods_run("web", 2).await;
    assert_eq!(sites.runs("web"), ["east", "east", "west", "west"]);
}
