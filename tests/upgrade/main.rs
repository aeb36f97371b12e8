//! The released program and today's in one election, in both directions. `make test-upgrade` runs it.

mod version;

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use testkit::cluster::CONTROLLER;
use testkit::controller::{Controller, redleader};
use testkit::fixture::{DEPLOYMENT, Fixture, LEASE, workload};
use testkit::operator;
use testkit::process::Outcome;
use testkit::redis_server::{Redis, url_list};
use testkit::sentinels::Sentinels;
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;
use version::Version::{self, Present, Released};

const DIRECTIONS: [[Version; 2]; 2] = [[Released, Present], [Present, Released]];

/// A candidate in the election `job`, named for its version.
async fn sidecar(version: Version, servers: &[Redis]) -> Controller {
    sidecar_at(version, &url_list(servers)).await
}

async fn sidecar_at(version: Version, urls: &str) -> Controller {
    let mut command = redleader();
    command.args(["sidecar", "--election=job", LEASE, "--listen=127.0.0.1:0", "--log-format=json"]);
    command.args([format!("--identity={version:?}"), format!("--redis={urls}")]);
    Controller::start(&mut version.of(command)).await
}

/// Waits until `standby` has seen `leader` lead for over a lease, and returns the token.
async fn leads_alone(leader: &Controller, standby: &Controller) -> u64 {
    leader.until_status("/leader", 200).await;
    until("the standby names it", async || {
        standby.json("/leader").await["leader"] == *leader.identity
    })
    .await;
    for _ in 0..5 {
        leader.outlast_renewals(1).await;
        assert_eq!(standby.status("/leader").await, 503);
    }
    leader.json("/leader").await["token"].as_u64().unwrap()
}

#[tokio::test]
async fn sidecars_hand_over_by_a_transfer_a_release_and_a_crash() {
    join_all(DIRECTIONS.map(async |[one, other]| {
        let servers = Redis::start_many(3).await;
        let first = sidecar(one, &servers).await;
        first.until_status("/leader", 200).await;
        let second = sidecar(other, &servers).await;
        let mut tokens = vec![leads_alone(&first, &second).await];

        Outcome::of(other.of(operator::command(&servers, &["transfer", "--election=job"])))
            .await
            .success();
        tokens.push(leads_alone(&second, &first).await);
        second.process.signal(Signal::TERM);
        first.until_status("/leader", 200).await;

        let third = sidecar(other, &servers).await;
        servers.iter().for_each(|server| server.run(&["FLUSHALL"]));
        tokens.push(leads_alone(&first, &third).await);
        drop(first);
        third.until_status("/leader", 200).await;
        tokens.push(third.json("/leader").await["token"].as_u64().unwrap());
        assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
    }))
    .await;
}

mod cluster {
    use super::*;

    #[tokio::test]
    async fn a_controller_keeps_the_other_s_active_pod_and_then_replaces_it() {
        join_all(DIRECTIONS.map(async |versions| {
            let fixture = Fixture::new().await;
            fixture.create(workload(DEPLOYMENT, "web", "label", 3)).await;
            let start = async |version: Version| {
                let mut command = fixture
                    .command(&format!("{version:?}"), &fixture.cluster.kubeconfig(CONTROLLER));
                command.args(["--namespace", &fixture.namespace]);
                Controller::start(&mut version.of(command)).await
            };
            let first = start(versions[0]).await;
            let active = fixture.watcher.settled("web", 3).await;
            let (second, pods) = (start(versions[1]).await, fixture.watcher.versions().await);
            fixture.until_leads(&first, &second).await;

            drop(first);
            second.until_status(&fixture.route("web"), 200).await;
            second.outlast_renewals(2).await;
            assert_eq!(fixture.watcher.versions().await, pods);
            fixture.set_ready(&active.name, false).await;
            assert!(fixture.watcher.successor("web", &active).await.token > active.token);
            fixture.watcher.assert_never_two_active().await;
        }))
        .await;
    }

    #[tokio::test]
    async fn a_singleton_gets_its_gate_with_one_restart_while_the_release_still_leads() {
        let fixture = Fixture::with_scheduler().await;
        fixture.create(fixture.singleton(DEPLOYMENT, "web")).await;
        let mut command = fixture.command("old", &fixture.cluster.kubeconfig(CONTROLLER));
        command.args(["--namespace", &fixture.namespace]);
        let old = Controller::start(&mut Released.of(command)).await;
        old.until_status(&fixture.route("web"), 200).await;
        let pod = fixture.only_pod("web", None).await;

        let new = fixture.gating_controller("new").await;
        let gated = fixture.only_pod("web", Some(&pod)).await;
        fixture.until_leads(&old, &new).await;
        old.process.signal(Signal::TERM);
        new.until_status(&fixture.route("web"), 200).await;
        new.outlast_renewals(2).await;
        assert_eq!(fixture.only_pod("web", None).await.metadata.uid, gated.metadata.uid);
        fixture.assert_never_two_ran("web").await;
    }

    #[tokio::test]
    async fn a_site_changes_version_with_no_restart_and_fails_over_to_one_that_has_not() {
        join_all(DIRECTIONS.map(async |[old, new]| {
            let mut sites = Sites::start("auto").await;
            for site in &mut sites.sites {
                site.program = old.program();
                site.start_controllers().await;
            }
            sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
            sites[EAST].program = new.program();
            for slot in [0, 1] {
                sites[EAST].upgrade(slot).await;
                sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(4).await;
            }
            sites.assert_undisturbed("web").await;
            let annotations =
                sites[EAST].fixture.get(DEPLOYMENT, "web").await["metadata"]["annotations"].take();
            assert_ne!(annotations["redleader.io/last-hold"], json!(null));

            sites[EAST].cut_off_from_redis();
            sites[WEST].until_pod_runs("web").await;
            sites[EAST].reconnect();
            sites.transfer("web", &["--to=east"]).await.success();
            until("it is back", async || sites.runs("web") == ["east", "west", "east"]).await;
        }))
        .await;
    }
}

#[tokio::test]
async fn the_release_at_a_primarys_address_shares_an_election_with_todays_on_its_sentinels() {
    let group = Sentinels::start(std::time::Duration::from_secs(300)).await;
    let released = sidecar(Released, &group.nodes[..1]).await;
    released.until_status("/leader", 200).await;
    let present = sidecar_at(Present, &group.url("")).await;
    let token = leads_alone(&released, &present).await;
    drop(released);
    present.until_status("/leader", 200).await;
    assert!(leads_alone(&present, &sidecar(Released, &group.nodes[..1]).await).await > token);
}

#[tokio::test]
async fn each_program_reads_the_mark_and_the_history_that_the_other_wrote() {
    join_all(DIRECTIONS.map(async |[one, other]| {
        let servers = Redis::start_many(3).await;
        let run = async |version: Version, arguments: &[&str]| {
            Outcome::of(version.of(operator::command(&servers, arguments))).await
        };
        let once = ["exec", "--election=job", LEASE, "--once-per=366d", "--", "/bin/true"];
        run(one, &["exec", "--election=first", LEASE, "--", "/bin/true"]).await.success();
        // As if they had been watched since before the tick.
        servers
            .iter()
            .for_each(|it| it.run(&["HSET", "redleader:state", "settled_ms", "99000000000"]));
        assert_eq!((run(one, &once).await.code, run(other, &once).await.code), (Some(0), Some(73)));
        let history = run(other, &["history", "job"]).await.success();
        assert!(history.contains("the command exited with status 0"), "{history}");
    }))
    .await;
}
