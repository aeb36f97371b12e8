//! One controller takes over from another, and the workload notices nothing.

use rustix::process::Signal;

use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, workload};
use testkit::pod_watcher::Active;

/// Returns once the new leader has also shown that it can act.
async fn assert_takes_over(
    fixture: &Fixture,
    successor: &Controller,
    active: &Active,
    versions: &[Option<String>],
) {
    successor.until_status(&fixture.route("web"), 200).await;
    assert!(successor.json(&fixture.route("web")).await["token"].as_u64().unwrap() > active.token);
    successor.outlast_renewals(2).await;
    assert_eq!(fixture.watcher.versions().await, versions, "a change of holder writes nothing");

    fixture.set_ready(&active.name, false).await;
    assert!(fixture.watcher.successor("web", active).await.token > active.token);
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn on_sigterm_the_leader_releases_and_exits_0() {
    let (fixture, [mut leader, standby], active) = Fixture::with_web().await;
    let versions = fixture.watcher.versions().await;

    leader.process.signal(Signal::TERM);
    assert_eq!(leader.process.exit().await.code(), Some(0));
    for server in &fixture.redis {
        let record = server.record(&format!("{}/web", fixture.namespace)).unwrap_or_default();
        assert!(!record.ends_with(&format!("\t{}", leader.identity)), "{record}");
    }
    assert_takes_over(&fixture, &standby, &active, &versions).await;
}

#[tokio::test]
async fn on_sigterm_a_standby_exits_0_and_the_leader_stays() {
    let (fixture, [leader, mut standby], _) = Fixture::with_web().await;
    let before = leader.term(&fixture.route("web")).await;

    standby.process.signal(Signal::TERM);
    assert_eq!(standby.process.exit().await.code(), Some(0));
    leader.outlast_renewals(2).await;
    assert_eq!(leader.term(&fixture.route("web")).await, before);
}

#[tokio::test]
async fn after_sigkill_the_standby_takes_over() {
    let (fixture, [mut leader, standby], active) = Fixture::with_web().await;
    let versions = fixture.watcher.versions().await;

    leader.process.kill();
    assert_takes_over(&fixture, &standby, &active, &versions).await;
}

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_wakes_as_a_standby() {
    let (fixture, [leader, standby], active) = Fixture::with_web().await;
    let versions = fixture.watcher.versions().await;
    let route = fixture.route("web");

    leader.process.signal(Signal::STOP);
    standby.until_status(&route, 200).await;
    leader.process.signal(Signal::CONT);

    // Its very first answers are right, whatever it has caught up with by then.
    let is_leader = fixture.series("redleader_is_leader", "web");
    let (answer, any, readiness, metric) = tokio::join!(
        leader.json(&route),
        leader.status("/leader"),
        leader.json("/readyz"),
        leader.metric(&is_leader)
    );
    assert_eq!(
        (&answer["is_leader"], any, &readiness["is_leader"], metric),
        (&false.into(), 503, &false.into(), Some(0.0))
    );
    assert_ne!(answer["leader"], leader.identity.as_str());

    fixture.until_leads(&standby, &leader).await;
    assert_takes_over(&fixture, &standby, &active, &versions).await;
    assert_eq!(
        leader.metric(&fixture.series("redleader_leader_transitions_total", "web")).await,
        Some(2.0)
    );
}

#[tokio::test]
async fn of_two_controllers_with_one_identity_one_leads() {
    let fixture = Fixture::new().await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    let mut twins = [fixture.controller("twin").await, fixture.controller("twin").await];
    fixture.watcher.settled("web", 2).await;
    if twins[1].status("/leader").await == 200 {
        twins.reverse();
    }

    twins[0].outlast_renewals(6).await;
    assert_eq!(twins[0].status("/leader").await, 200);
    assert_eq!(twins[1].count_logged("elected"), 0);
    assert!(twins[1].json(&fixture.route("web")).await["leader"].is_null());
}
