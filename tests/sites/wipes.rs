//! Every Redis server loses its data while both sites are up. `web` is in `manual`.

use super::canary;
use testkit::fixture::DEPLOYMENT;
use testkit::redis_server::Redis;
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

async fn both_modes() -> Sites {
    let sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites.run_in_the_east(canary()).await;
    sites
}

/// Keeps them down until this site's terms have ended, so that nobody re-seeds them.
async fn restart_redis(sites: &mut Sites, active: usize) {
    sites.redis.iter_mut().for_each(Redis::kill);
    for controller in &sites[active].controllers {
        controller.until_status("/leader", 503).await;
    }
    for server in &mut sites.redis {
        server.restart().await;
    }
}

#[tokio::test]
async fn a_flush_of_every_server_changes_nothing_in_either_mode() {
    let sites = both_modes().await;
    sites.flush_redis();
    until("the servers have settled for more than the lease and the delay", async || {
        let settled_ms =
            sites.redis[2].query::<Option<u64>>(&["HGET", "redleader:state", "settled_ms"]);
        settled_ms > Some(23_000)
    })
    .await;
    sites.assert_undisturbed("web").await;
    sites.assert_undisturbed("canary").await;
}

#[tokio::test]
async fn when_every_server_comes_back_empty_manual_goes_on_and_auto_stops_before_it_starts() {
    let mut sites = both_modes().await;
    restart_redis(&mut sites, EAST).await;
    until("a site runs the canary again", async || sites.runs("canary").len() == 2).await;
    let status = sites.until_state("canary", "led").await;
    assert_eq!(sites.runs("canary"), ["east", status["site"].as_str().unwrap()]);
    sites[EAST].leader("web").await;
    sites.assert_undisturbed("web").await;
}

#[tokio::test]
async fn an_old_snapshot_that_names_the_other_site_neither_starts_it_nor_stops_this_one() {
    let mut sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites.redis.iter().for_each(|server| server.run(&["SAVE"]));
    sites.transfer("web", &["--to=west"]).await.success();
    let pod = sites[WEST].until_pod_runs("web").await;

    restart_redis(&mut sites, WEST).await;
    sites.run_in_the_east(canary()).await;
    assert_eq!(sites.until_state("web", "reserved").await["site"], "east");
    sites[EAST].controllers[sites[EAST].leader("canary").await].outlast_renewals(16).await;
    assert_eq!(sites.runs("web"), ["east", "west"]);
    assert_eq!(sites[WEST].fixture.pods.get(&pod).await.unwrap().metadata.deletion_timestamp, None);

    // The east leads for a moment to hand over, which may restart the west's pod.
    sites.transfer("web", &["--to=west"]).await.success();
    sites[WEST].fixture.until_replicas(DEPLOYMENT, "web", 1).await;
    assert_eq!((sites[EAST].lifetimes("web").len(), sites.has_overlap("web")), (1, false));
}
