//! A kind that a CRD defines, at two sites.

use testkit::custom_kind::Herds;
use testkit::fixture::{DEPLOYMENT, with};
use testkit::sites::{EAST, Sites, WEST, stopped};

#[tokio::test]
async fn it_moves_and_fails_over_as_a_deployment_does() {
    let (mut sites, herds) = (Sites::start("auto").await, Herds::new());
    let mut operators = Vec::new();
    for site in &mut sites.sites {
        tokio::join!(
            herds.define(&site.fixture.cluster),
            herds.grant_rights(&site.fixture.cluster)
        );
        operators.push(herds.operate(&site.fixture));
        site.flags.push(herds.flag());
        site.start_controllers().await;
    }
    let manifest = herds.like(with(stopped(DEPLOYMENT, "web"), "replicas", 2));
    sites[EAST].fixture.create(manifest.clone()).await;
    sites[EAST].until_pods_run("web", 2).await;
    sites[WEST].fixture.create(manifest).await;

    sites.transfer("web", &["--to=west", "--wait-ready"]).await.success();
    sites[WEST].cut_off_from_redis();
    sites[EAST].until_pods_run("web", 2).await;
    assert_eq!(sites.runs("web"), ["east", "east", "west", "west", "east", "east"]);
}
