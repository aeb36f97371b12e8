//! The `label` strategy at two sites.

use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Api;
use kube::api::ListParams;

use testkit::api_proxy::{ApiProxy, Intercept};
use testkit::cluster::CONTROLLER;
use testkit::fixture::{DEPLOYMENT, has_our_marks, labels, service, workload};
use testkit::sites::{EAST, Site, Sites, WEST};
use testkit::wait::until;

async fn start() -> Sites {
    let mut sites = Sites::start("auto").await;
    for site in &mut sites.sites {
        site.flags.push("--endpoint-slices".to_owned());
        site.start_controllers().await;
        site.fixture.create(service("web")).await;
    }
    sites[EAST].fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    sites[EAST].fixture.watcher.settled("web", 2).await;
    sites[WEST].fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    sites[WEST].fixture.until_standbys("web", 2).await;
    sites
}

async fn endpoints(site: &Site) -> usize {
    let slices =
        Api::<EndpointSlice>::namespaced(site.fixture.kube.clone(), &site.fixture.namespace);
    let slices = slices.list(&ListParams::default()).await.unwrap();
    slices.iter().map(|slice| slice.endpoints.len()).sum()
}

async fn until_only_active(sites: &Sites, active: usize) {
    let (site, other) = (&sites[active], &sites[1 - active]);
    site.fixture.watcher.settled("web", 2).await;
    assert_eq!((other.fixture.standbys("web").await.len(), endpoints(other).await), (2, 0));
    until("its Service leads there", async || endpoints(site).await == 1).await;
}

#[tokio::test]
async fn one_site_has_the_active_pod_and_the_other_s_stay_warm_through_a_move_and_a_failover() {
    let sites = start().await;
    until_only_active(&sites, EAST).await;
    sites.transfer("web", &["--to=west", "--wait-ready"]).await.success();
    until_only_active(&sites, WEST).await;
    sites[WEST].cut_off_from_redis();
    until_only_active(&sites, EAST).await;

    let mut times = Vec::new();
    for site in &sites.sites {
        assert!(
            matches!(&site.lifetimes("web")[..], [one, other] if one.ended.or(other.ended).is_none())
        );
        times.push(
            site.fixture.watcher.until("it is asked", |it| Some(it.active_times.clone())).await,
        );
    }
    assert_eq!([times[EAST].len(), times[WEST].len()], [2, 1]);
    assert!(!times[EAST].iter().any(|east| east.overlaps(&times[WEST][0])), "{times:?}");

    sites[WEST].reconnect();
    let west = &sites[WEST].fixture;
    west.patch(DEPLOYMENT, "web", labels("redleader.io/election", None)).await;
    west.until_unmarked("web").await;
    until("our marks are off", async || {
        !has_our_marks(&west.get(DEPLOYMENT, "web").await["metadata"])
    })
    .await;
}

#[tokio::test]
async fn a_promotion_that_is_stuck_on_its_way_fails_once_its_site_has_stopped() {
    let mut sites = start().await;
    let proxy = ApiProxy::start(sites[EAST].fixture.cluster.client(CONTROLLER).await).await;
    sites[EAST].kubeconfig = Some(proxy.kubeconfig.path().to_owned());
    sites[EAST].start_controllers().await;
    let east = &sites[EAST];
    east.leader("web").await;
    let active = east.fixture.watcher.settled("web", 2).await;

    let promotion = proxy.intercept(Intercept::Request, |call| call.sets_role("active"));
    east.fixture.set_ready(&active.name, false).await;
    let promotion = promotion.await;
    east.cut_off_from_redis();
    sites[WEST].fixture.watcher.settled("web", 2).await;
    assert_eq!(promotion.let_through().await, 409);
    assert_eq!(east.fixture.standbys("web").await.len(), 2);
}
