//! `--site` is renamed or removed while the site holds an election in `manual`.

use testkit::fixture::DEPLOYMENT;
use testkit::operator;
use testkit::process::Outcome;
use testkit::sites::{EAST, Sites, stopped};

/// Runs the command that the Event gives, and asserts that nothing stopped.
async fn follows_the_warning(new_name: Option<&'static str>) -> Sites {
    let mut sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    // So that the hold's token is no longer the one that started the workload.
    let standby = 1 - sites[EAST].leader("web").await;
    sites.transfer("web", &[&format!("--to=east-{standby}")]).await.success();

    sites[EAST].goes_by = new_name;
    for slot in [0, 1] {
        sites[EAST].upgrade(slot).await;
    }
    let note = sites[EAST].fixture.until_event("web", "Conflict", "\"east\"").await;
    let mut command: Vec<_> = note.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    if new_name.is_none() {
        // Each controller names itself. This one also wrote the old hold.
        assert!(command[4].starts_with("east-"), "{note}");
        command[4] = "east-1";
    }
    Outcome::of(operator::command(&sites.redis, &command)).await.success();

    sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(8).await;
    sites.assert_undisturbed("web").await;
    assert_eq!(sites[EAST].fixture.events("web", "SiteOverlap").await, [""; 0]);
    sites
}

async fn last_hold(sites: &Sites) -> String {
    let workload = sites[EAST].fixture.get(DEPLOYMENT, "web").await;
    workload["metadata"]["annotations"]["redleader.io/last-hold"].to_string()
}

#[tokio::test]
async fn a_renamed_site_keeps_its_workload_and_takes_its_old_hold_by_force() {
    let sites = follows_the_warning(Some("virginia")).await;
    assert_eq!(sites.until_state("web", "led").await["site"], "virginia");
    assert!(last_hold(&sites).await.contains("virginia"));
}

#[tokio::test]
async fn so_does_a_cluster_that_is_no_longer_a_site() {
    let sites = follows_the_warning(None).await;
    assert_eq!(last_hold(&sites).await, "null");
}
