//! The east has `db` and `api` in one group, and the west has only `api`.

use serde_json::Value;

use super::canary;
use testkit::fixture::{DEPLOYMENT, in_group, with};
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

const LACK: &str = "the group lacks db, which site east has";

fn member(name: &str, order: i32) -> Value {
    let manifest = in_group(with(stopped(DEPLOYMENT, name), "overlap", "allow"), "shop", order);
    with(with(manifest, "prefer-site", "west"), "failback", "1s")
}

#[tokio::test]
async fn no_evacuation_transfer_failback_or_failover_gives_the_west_the_group_until_it_is_whole() {
    let mut sites = Sites::start("auto").await;
    for mut manifest in [member("db", 1), member("api", 2)] {
        // A site that runs the workload does not leave it to the preferred one.
        manifest["spec"]["replicas"] = 1.into();
        sites[EAST].fixture.create(manifest).await;
    }
    sites.run_in_the_east(canary()).await;
    sites[WEST].fixture.create(member("api", 2)).await;
    sites[WEST].fixture.until_event("api", "GroupIncomplete", LACK).await;
    let runbook = sites.runbook(WEST, "shop");
    assert_eq!(runbook.until_problems(&["incomplete"]).await["problems"][0]["site"], "west");
    runbook.until_it_shows("incomplete", LACK).await;
    runbook.until_it_shows("RedleaderGroupIncomplete", LACK).await;

    for outcome in [
        sites.evacuate(EAST, &["--dry-run"]).await,
        sites.evacuate(EAST, &["--dry-run", "--force"]).await,
        sites.transfer("shop", &["--to=west"]).await,
        sites.transfer("shop", &["--to=west-1", "--force"]).await,
    ] {
        assert!(outcome.code == Some(1) && outcome.stderr.contains(LACK), "{outcome:?}");
    }
    assert_eq!(sites[EAST].fixture.events("db", "SiteFailback").await, [""; 0]);
    sites.assert_undisturbed("api").await;

    // The west's new processes know of the group only from the lost site's last report.
    sites[EAST].cut_off_from_redis();
    sites[WEST].start_controllers().await;
    sites[WEST].until_pod_runs("canary").await;
    sites[WEST].fixture.until_event("api", "NothingActive", "(incomplete)").await;
    assert!(!runbook.passes_the_check().await);
    assert_eq!(sites.runs("api"), ["east"]);

    sites[WEST].fixture.create(member("db", 1)).await;
    until("it has moved", async || ["db", "api"].map(|it| sites.runs(it)) == [["east", "west"]; 2])
        .await;
}
