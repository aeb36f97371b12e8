//! One fault strikes five moves at once, each at another step. `make moves` tries every fault.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rustix::process::Signal;
use serde_json::{Value, json};

use testkit::api_proxy::ApiProxy;
use testkit::cluster::CONTROLLER;
use testkit::fixture::{DEPLOYMENT, annotations, in_group};
use testkit::kubelet::{ENDS_SLOWLY, IS_STUCK, STARTS_UNREADY, set_ready};
use testkit::operator::{command, status};
use testkit::process::{Outcome, Process};
use testkit::setting::setting;
use testkit::sites::{EAST, Site, Sites, WEST, stopped};
use testkit::wait::until;

/// Each names the election whose move from the east to the west is held at that step.
const STEPS: [&str; 5] = ["asked", "draining", "released", "won", "starting"];
/// Three leases. A site in `auto` may be gone for that long with no risk of an overlap.
const LONGEST_FAULT_MS: u64 = 9000;
const CASES_AT_ONCE: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(usize),
    Restart(usize),
    CutFromRedis(usize),
    CutFromApiServer(usize),
    KillCommand,
    FreezeCommand,
    Flush,
}

struct Scene {
    sites: Sites,
    proxies: [ApiProxy; 2],
    commands: Vec<Process>,
}

#[tokio::test]
async fn a_move_always_ends_with_the_whole_application_at_one_site() {
    use Fault::*;
    let of_site = |site| [Kill(site), Restart(site), CutFromRedis(site), CutFromApiServer(site)];
    let faults =
        [&of_site(EAST)[..], &of_site(WEST), &[KillCommand, FreezeCommand, Flush]].concat();
    let in_mode = |mode| faults.iter().map(move |fault| (mode, *fault));
    let mut cases = Vec::from_iter(in_mode("manual").chain(in_mode("auto")));
    let mut random = fastrand::Rng::with_seed(setting("MOVE_SEED", 0));
    random.shuffle(&mut cases);
    // The west's new process has never seen its own hold change.
    cases.sort_by_key(|case| !matches!(case, ("manual", Restart(WEST))));
    cases.truncate(setting("MOVE_CASES", 2) as usize);
    let timed = cases.into_iter().map(|case| (case, random.u64(..LONGEST_FAULT_MS)));
    let run = async |((mode, fault), millis)| {
        let case = format!("{fault:?} for {millis} ms in {mode}");
        let mut scene = Scene::start(mode).await;
        scene.hold_two_moves_after_the_win(fault).await;
        scene.hold_the_other_moves().await;
        scene.strike(fault, Duration::from_millis(millis)).await;
        println!("{case}: {:?}", scene.finish(&case).await);
    };
    stream::iter(timed).for_each_concurrent(CASES_AT_ONCE, run).await;
}

fn group(step: &str) -> [Value; 2] {
    [("db", 1), ("api", 2)].map(|(part, order)| {
        let mut manifest = in_group(stopped(DEPLOYMENT, &format!("{step}-{part}")), step, order);
        let template = &mut manifest["spec"]["template"]["metadata"];
        template["annotations"].as_object_mut().unwrap().remove(ENDS_SLOWLY);
        manifest
    })
}

fn parts_running(site: &Site, step: &str) -> usize {
    ["db", "api"].iter().filter_map(|part| site.running_pod(&format!("{step}-{part}"))).count()
}

impl Scene {
    /// Each site has one controller.
    async fn start(mode: &'static str) -> Self {
        let mut sites = Sites::start(mode).await;
        let proxy = async |site: &mut Site| {
            let proxy = ApiProxy::start(site.fixture.cluster.client(CONTROLLER).await).await;
            site.controllers.clear();
            site.kubeconfig = Some(proxy.kubeconfig.path().into());
            site.controllers.push(site.spawn(0).await);
            proxy
        };
        let [east, west] = &mut sites.sites;
        let proxies = tokio::join!(proxy(east), proxy(west)).into();
        let start = async |step: &str| {
            for manifest in group(step) {
                sites[EAST].fixture.create(manifest).await;
            }
            sites.transfer(step, &["--to=east"]).await.success();
            until("it runs", async || parts_running(&sites[EAST], step) == 2).await;
            for mut manifest in group(step) {
                if manifest["metadata"]["name"] == "starting-db" {
                    manifest["spec"]["template"]["metadata"]["annotations"][STARTS_UNREADY] =
                        json!("");
                }
                sites[WEST].fixture.create(manifest).await;
            }
        };
        join_all(STEPS.map(start)).await;
        sites.until_movable(EAST, 0).await;
        Self { sites, proxies, commands: Vec::new() }
    }

    async fn hold_two_moves_after_the_win(&mut self, fault: Fault) {
        self.proxies[WEST].set_unwritable(Some("won-db"));
        ["won", "starting"].iter().for_each(|step| self.ask_for_a_move(step));
        let west = &self.sites[WEST];
        west.leader("won").await;
        west.until_pod_runs("starting-db").await;
        // The freeze that holds the other moves is a second fault. A site that loses its term and its
        // hold cannot know that no other has started, so in `manual` it rightly starts nothing.
        if let Fault::Flush = fault {
            self.sites.flush_redis();
            self.proxies[WEST].set_unwritable(None);
            west.until_pod_runs("won-db").await;
        }
    }

    /// It leaves the west's controller frozen.
    async fn hold_the_other_moves(&mut self) {
        for step in ["draining", "released"] {
            self.set_stuck(step, Some("")).await;
            self.ask_for_a_move(step);
        }
        let [east, west] = &self.sites.sites;
        for app in ["draining-db", "released-db"] {
            east.fixture.until_replicas(DEPLOYMENT, app, 0).await;
        }

        west.controllers[0].process.freeze().await;
        self.ask_for_a_move("asked");
        self.set_stuck("released", None).await;
        until("one is asked for, and one released", async || {
            !self.status("asked").await["transfer"].is_null()
                && self.status("released").await["site"].is_null()
        })
        .await;
    }

    async fn strike(&mut self, fault: Fault, time: Duration) {
        match fault {
            Fault::Kill(site) => self.sites[site].controllers.clear(),
            Fault::Restart(site) => self.sites[site].controllers[0].process.signal(Signal::TERM),
            Fault::CutFromRedis(site) => self.sites[site].cut_off_from_redis(),
            Fault::CutFromApiServer(site) => self.proxies[site].set_cut(true),
            Fault::KillCommand => self.commands.clear(),
            Fault::FreezeCommand => self.commands.iter().for_each(|it| it.signal(Signal::STOP)),
            Fault::Flush => self.sites.flush_redis(),
        }
        self.sites[WEST].controllers.iter().for_each(|it| it.process.signal(Signal::CONT));
        if let Fault::Restart(site) = fault {
            self.sites[site].controllers.remove(0).process.exit().await;
        }
        self.proxies[WEST].set_unwritable(None);
        self.set_stuck("draining", None).await;
        if !matches!(fault, Fault::Restart(_)) {
            tokio::time::sleep(time).await;
        }

        self.commands
            .iter_mut()
            .for_each(|it| _ = it.status().is_none().then(|| it.signal(Signal::CONT)));
        for (site, proxy) in self.sites.sites.iter_mut().zip(&self.proxies) {
            site.reconnect();
            proxy.set_cut(false);
            if site.controllers.is_empty() {
                site.controllers.push(site.spawn(0).await);
            }
        }
    }

    /// Returns the site at which each has ended.
    async fn finish(&mut self, case: &str) -> Vec<String> {
        let mut ends = Vec::new();
        for step in STEPS {
            until(&format!("{step} is whole at one site, after {case}"), async || {
                let west = &self.sites[WEST];
                if let Some(pod) = west.running_pod("starting-db") {
                    let _ = set_ready(&west.fixture.pods, &pod, true).await;
                }
                let status = self.status(step).await;
                let holder = usize::from(status["site"] == "west");
                let parts = [holder, 1 - holder].map(|it| parts_running(&self.sites[it], step));
                status["state"] == "led" && status["transfer"].is_null() && parts == [2, 0]
            })
            .await;
            let runs = ["db", "api"].map(|part| self.sites.runs(&format!("{step}-{part}")));
            ends.push(format!("{step}: {}", runs[0].last().unwrap()));
        }
        until(&format!("the check passes, after {case}"), async || {
            Outcome::of(command(&self.sites.redis, &["status", "--check"])).await.code == Some(0)
        })
        .await;
        ends
    }

    fn ask_for_a_move(&mut self, step: &str) {
        let election = self.sites.election(step);
        let flags = ["transfer", "--election", &election, "--to=west", "--lease=3s"];
        self.commands.push(Process::spawn("transfer", &mut command(&self.sites.redis, &flags)));
    }

    async fn set_stuck(&self, step: &str, value: Option<&str>) {
        let east = &self.sites[EAST];
        let pod = east.until_pod_runs(&format!("{step}-db")).await;
        east.fixture.patch_pod(&pod, annotations(IS_STUCK, value)).await;
    }

    async fn status(&self, step: &str) -> Value {
        status(&self.sites.redis, &self.sites.election(step)).await
    }
}
