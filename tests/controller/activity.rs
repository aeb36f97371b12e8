//! `status`, `history`, the routes and the metrics tell the same story of a workload.

use kube::api::DeleteParams;
use serde_json::{Value, json};

use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, cron_job, labels, workload};
use testkit::operator::{command, history, status, transfer, until_changes};
use testkit::process::Outcome;
use testkit::wait::until;

const GAPS: &str = "redleader_inactive_duration_seconds_count";

async fn until_all_agree(fixture: &Fixture, controllers: &[&Controller], change: &Value) {
    let facts = |it: Value| json!([it["active"], it["since"], it["why"], it["is_down"]]);
    let expected = json!([[change["to"]], change["time"], change["cause"], false]);
    for controller in controllers {
        until(&format!("its route says {expected}"), async || {
            facts(controller.json(&fixture.route("web")).await) == expected
        })
        .await;
        let series = format!(
            "redleader_active_pod_info{{active_pod={},election={}}}",
            change["to"], change["election"]
        );
        assert_eq!(controller.metric(&series).await, Some(1.0));
    }
    assert_eq!(facts(status(&fixture.redis, &fixture.election("web")).await), expected);
}

#[tokio::test]
async fn each_move_of_the_active_pod_has_its_cause_everywhere_and_outlives_the_controllers() {
    let (fixture, [leader, standby], first) = Fixture::with_web().await;
    let (servers, election) = (&fixture.redis, fixture.election("web"));
    let shown = status(servers, &election).await;
    assert_eq!(shown["candidates"], json!([{ "identity": standby.identity, "site": null }]));

    fixture.set_ready(&first.name, false).await;
    let second = fixture.watcher.successor("web", &first).await;
    until_changes(servers, &election, "pod", 2).await;

    // A transfer is the wrong tool, and says which is right.
    let mut standbys = fixture.standbys("web").await;
    standbys.retain(|pod| *pod != first.name);
    let refused = transfer(servers, &election, &["--to", &standbys[0]]).await;
    let (_, advice) = refused.stderr.trim().split_once("run: kubectl ").unwrap();
    assert_eq!((refused.code, leader.status(&fixture.route("web")).await), (Some(1), 200));
    fixture.cluster.kubectl(&Vec::from_iter(advice.split(' '))).await;
    let third = fixture.watcher.successor("web", &second).await;
    fixture.until_event("web", "Promoted", "It was requested.").await;

    let changes = until_changes(servers, &election, "pod", 3).await;
    let told = changes.iter().map(|it| {
        json!([it["from"], it["to"], it["token"], it["cause"], it["inactive_ms"].is_u64()])
    });
    let expected = json!([
        [null, first.name, first.token, "no pod was active", false],
        [
            first.name,
            second.name,
            second.token,
            format!("{} stopped being Ready", first.name),
            true
        ],
        [
            second.name,
            third.name,
            third.token,
            format!("{} stepped down: another pod was requested", second.name),
            true
        ],
    ]);
    assert_eq!(Value::from_iter(told), expected);
    until_all_agree(&fixture, &[&leader, &standby], &changes[2]).await;
    assert_eq!(leader.metric(GAPS).await, Some(2.0));

    drop((leader, standby));
    let fresh = fixture.controller("c").await;
    fresh.until_status(&fixture.route("web"), 200).await;
    until_all_agree(&fixture, &[&fresh], &changes[2]).await;
    let leaders = until_changes(servers, &election, "leader", 2).await;
    assert!(leaders.iter().all(|it| it["inactive_ms"].is_null()), "the pod ran on: {leaders:?}");
    assert_eq!(until_changes(servers, &election, "pod", 3).await, changes);
    let manual = include_str!("../../docs/monitoring.md");
    for key in fresh.json(&fixture.route("web")).await.as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}`")), "docs/monitoring.md lacks {key}");
    }
}

#[tokio::test]
async fn scaled_pods_and_cron_jobs_are_named_and_a_workload_that_left_is_not_missed() {
    let fixture = Fixture::new().await;
    let (servers, db) = (&fixture.redis, fixture.election("db"));
    fixture.create(workload(STATEFUL_SET, "db", "scale", 0)).await;
    fixture.create(cron_job("tick")).await;
    fixture.create(workload(DEPLOYMENT, "gone", "label", 1)).await;
    let controller = fixture.controller("a").await;
    until_changes(servers, &db, "pod", 1).await;
    fixture.pods.delete("db-0", &DeleteParams::default()).await.unwrap();
    let replaced = until_changes(servers, &db, "pod", 2).await.remove(1);
    assert_eq!((&replaced["to"], &replaced["cause"]), (&json!("db-0"), &json!("db-0 was deleted")));
    let tick = until_changes(servers, &fixture.election("tick"), "pod", 1).await;
    assert_eq!(tick[0]["to"], "cronjob/tick");

    let gone = fixture.election("gone");
    until_changes(servers, &gone, "pod", 1).await;
    fixture.patch(DEPLOYMENT, "gone", labels("redleader.io/election", None)).await;
    until("the history has its end", async || {
        let changes = history(servers, &gone).await;
        changes.iter().any(|it| it["cause"] == "the workload left the election")
            && status(servers, &gone).await["holder"].is_null()
    })
    .await;
    Outcome::of(command(servers, &["status", "--check"])).await.success();

    // With no record left, only the history knows what should be active.
    controller.process.signal(rustix::process::Signal::TERM);
    until("both are missed, and no other", async || {
        let Outcome { code, stdout, .. } =
            Outcome::of(command(servers, &["status", "--check"])).await;
        code == Some(1) && stdout.matches("nobody_stands").count() == 2 && !stdout.contains("gone")
    })
    .await;
}
