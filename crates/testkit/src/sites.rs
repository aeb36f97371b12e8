//! Two clusters with two controllers each, and three Redis servers that they share.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::cluster::{CONTROLLER, Cluster};
use crate::controller::{Controller, controller_command, redleader};
use crate::fixture::{Fixture, LEASE, workload};
use crate::gate::{until_gating, webhook_flag};
use crate::guard::guard_flags;
use crate::kubelet::{ENDS_SLOWLY, Lifetime};
use crate::operator;
use crate::process::{Outcome, with_program};
use crate::redis_server::Redis;
use crate::runbook::Runbook;
use crate::tcp_proxy::TcpProxy;
use crate::wait::{until, until_some};

pub const EAST: usize = 0;
pub const WEST: usize = 1;

pub struct Sites {
    pub sites: [Site; 2],
    pub redis: Vec<Redis>,
}

pub struct Site {
    pub name: &'static str,
    /// What its controllers get as `--site`.
    pub goes_by: Option<&'static str>,
    /// What its controllers run.
    pub program: PathBuf,
    /// Whose rights its controllers have.
    pub user: &'static str,
    /// It replaces that user's.
    pub kubeconfig: Option<PathBuf>,
    pub controllers: Vec<Controller>,
    /// Each controller's way to each server.
    pub routes: [Vec<TcpProxy>; 2],
    /// Each controller's settings file, which lists those ways.
    settings: [NamedTempFile; 2],
    pub failover: &'static str,
    pub flags: Vec<String>,
    pub has_webhook: bool,
    /// Whether that webhook adds guards.
    pub has_guard: bool,
    pub fixture: Fixture,
}

/// A stopped workload whose pods take all of their 3 s to end.
pub fn stopped(kind: &str, name: &str) -> Value {
    let mut manifest = workload(kind, name, "scale", 0);
    manifest["spec"]["template"]["metadata"]["annotations"] = json!({ ENDS_SLOWLY: "" });
    manifest["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(3);
    manifest
}

impl Sites {
    pub async fn start(failover: &'static str) -> Self {
        let clusters =
            tokio::join!(Cluster::shared_one_of_two(EAST), Cluster::shared_one_of_two(WEST));
        Self::on(clusters.into(), failover).await
    }

    pub async fn on(clusters: [Arc<Cluster>; 2], failover: &'static str) -> Self {
        let redis = Redis::start_many(3).await;
        let namespace = format!("test-{:08x}", fastrand::u32(..));
        let site = |index: usize| {
            Site::start(index, clusters[index].clone(), failover, &namespace, &redis)
        };
        let sites = tokio::join!(site(EAST), site(WEST)).into();
        join_all(redis.iter().map(Redis::age)).await;
        Self { sites, redis }
    }

    /// Restarts every controller, with a webhook.
    pub async fn with_webhooks(mut self) -> Self {
        let restart = async |site: &mut Site| {
            site.has_webhook = true;
            site.controllers.clear();
            site.start_controllers().await;
            until_gating(&site.fixture.pods).await;
        };
        join_all(self.sites.iter_mut().map(restart)).await;
        self
    }

    /// Creates the workload at both sites, and returns once it runs in the east.
    pub async fn run_in_the_east(&self, manifest: Value) {
        let name = manifest["metadata"]["name"].as_str().unwrap();
        self[EAST].fixture.create(manifest.clone()).await;
        self.transfer(name, &["--to=east"]).await.success();
        self[EAST].fixture.until_event(name, "SiteActivated", "\"east\" is active").await;
        if !manifest["spec"]["replicas"].is_null() {
            self[EAST].until_pod_runs(name).await;
        }
        self[WEST].fixture.create(manifest.clone()).await;
        for controller in self.sites.iter().flat_map(|site| &site.controllers) {
            let route = self[EAST].fixture.route(name);
            until("each controller knows the leader", async || {
                controller.get(&route).await.1.contains("\"east-")
            })
            .await;
        }
    }

    pub fn flush_redis(&self) {
        self.redis.iter().for_each(|server| server.run(&["FLUSHALL"]));
    }

    pub fn election(&self, name: &str) -> String {
        format!("{}/{name}", self[EAST].fixture.namespace)
    }

    /// With this site's cluster at hand, and its name as `SITE`.
    pub fn runbook(&self, site: usize, name: &str) -> Runbook {
        Runbook::in_cluster(&self.redis, &self[site].fixture, name).with("SITE", self[site].name)
    }

    pub async fn transfer(&self, name: &str, flags: &[&str]) -> Outcome {
        operator::transfer(&self.redis, &self.election(name), flags).await
    }

    pub async fn evacuate(&self, from: usize, flags: &[&str]) -> Outcome {
        let sites = ["transfer", "--from", self[from].name, "--to", self[1 - from].name];
        Outcome::of(operator::command(&self.redis, &[&sites, flags].concat())).await
    }

    /// Waits until the other site has reported that it could take all but these over.
    pub async fn until_movable(&self, from: usize, but_for: usize) {
        until("the other site has reported", async || {
            let problems = self.evacuate(from, &["--dry-run"]).await.stderr;
            problems.lines().skip(1).count() == but_for && !problems.contains("no site")
        })
        .await;
    }

    pub async fn until_state(&self, name: &str, state: &str) -> Value {
        operator::until_state(&self.redis, &self.election(name), state).await
    }

    pub async fn until_status_has(&self, name: &str, field: &str, value: Value) {
        let what = format!("{name} is led with {field} {value}");
        until(&what, async || self.until_state(name, "led").await[field] == value).await;
    }

    pub fn has_overlap(&self, app: &str) -> bool {
        let west = self[WEST].lifetimes(app);
        self[EAST].lifetimes(app).iter().any(|one| west.iter().any(|other| one.overlaps(other)))
    }

    /// Asserts that the sites never ran it together, and returns the site of each pod in turn.
    #[track_caller]
    pub fn runs(&self, app: &str) -> Vec<&'static str> {
        let of_site =
            |site: &Site| Vec::from_iter(site.lifetimes(app).into_iter().map(|it| (it, site.name)));
        let mut runs: Vec<_> = self.sites.iter().flat_map(of_site).collect();
        runs.sort_by_key(|(lifetime, _)| lifetime.began);
        assert!(!self.has_overlap(app), "both sites ran {app}: {runs:#?}");
        runs.into_iter().map(|(_, site)| site).collect()
    }

    /// Asserts that its first pod, in the east, still runs and is its only one ever.
    pub async fn assert_undisturbed(&self, app: &str) {
        assert_eq!(self.runs(app), ["east"]);
        let pod = self[EAST].fixture.pods.get(&self[EAST].lifetimes(app)[0].pod).await.unwrap();
        assert_eq!(pod.metadata.deletion_timestamp, None);
        assert_eq!(self[EAST].fixture.events(app, "SiteFenced").await, [""; 0]);
    }
}

impl std::ops::Index<usize> for Sites {
    type Output = Site;

    fn index(&self, index: usize) -> &Site {
        &self.sites[index]
    }
}

impl std::ops::IndexMut<usize> for Sites {
    fn index_mut(&mut self, index: usize) -> &mut Site {
        &mut self.sites[index]
    }
}

impl Site {
    async fn start(
        index: usize,
        cluster: Arc<Cluster>,
        failover: &'static str,
        namespace: &str,
        redis: &[Redis],
    ) -> Self {
        let routes = || join_all(redis.iter().map(|server| TcpProxy::start(server.address())));
        let name = ["east", "west"][index];
        let mut site = Self {
            name,
            goes_by: Some(name),
            program: redleader().get_program().into(),
            user: CONTROLLER,
            kubeconfig: None,
            controllers: Vec::new(),
            routes: [routes().await, routes().await],
            settings: [(); 2].map(|()| NamedTempFile::new().unwrap()),
            failover,
            flags: Vec::new(),
            has_webhook: false,
            has_guard: false,
            fixture: Fixture::without_redis(cluster, namespace).await,
        };
        site.start_controllers().await;
        site
    }

    /// Any that still run are killed.
    pub async fn start_controllers(&mut self) {
        self.controllers = join_all([0, 1].map(|slot| self.controller(slot))).await;
    }

    /// Kills them, and starts new ones, which may be unable to turn ready.
    pub async fn restart_unready(&mut self) {
        self.controllers.clear();
        self.controllers = join_all([0, 1].map(|slot| self.spawn(slot))).await;
    }

    /// Stops one controller as Kubernetes would, and starts its successor.
    pub async fn upgrade(&mut self, slot: usize) {
        self.controllers[slot].process.signal(Signal::TERM);
        assert!(self.controllers[slot].process.exit().await.success());
        self.controllers[slot] = self.controller(slot).await;
    }

    async fn controller(&self, slot: usize) -> Controller {
        let controller = self.spawn(slot).await;
        controller.until_status("/readyz", 200).await;
        controller
    }

    pub async fn spawn(&self, slot: usize) -> Controller {
        let identity = format!("{}-{slot}", self.name);
        let usual = self.fixture.cluster.kubeconfig(self.user);
        let mut command = controller_command(&identity, self.kubeconfig.as_ref().unwrap_or(&usual));
        if let Some(site) = self.goes_by {
            command.args(["--site", site, "--failover", self.failover]);
        }
        command.args([LEASE, "--namespace", &self.fixture.namespace]).args(&self.flags);
        if self.has_webhook {
            command.args(if self.has_guard { guard_flags().into() } else { vec![webhook_flag()] });
        }
        self.write_settings(slot);
        command.arg("--config").arg(self.settings[slot].path());
        Controller::start(&mut with_program(&self.program, &command)).await
    }

    pub fn write_settings(&self, slot: usize) {
        let urls =
            Value::from_iter(self.routes[slot].iter().map(|it| format!("redis://{}", it.address)));
        let (file, text) = (&self.settings[slot], json!({ "redis": urls }).to_string());
        // Another controller of this slot may be reading it.
        if std::fs::read_to_string(file).unwrap() != text {
            std::fs::write(file, text).unwrap();
        }
    }

    /// Waits until one of these controllers leads, and returns its index.
    pub async fn leader(&self, election: &str) -> usize {
        until_some(&format!("the {} leads {election}", self.name), async || {
            let route = self.fixture.route(election);
            let statuses = join_all(self.controllers.iter().map(|it| it.status(&route))).await;
            statuses.iter().position(|status| *status == 200)
        })
        .await
    }

    pub fn cut_off_from_redis(&self) {
        self.routes.iter().flatten().for_each(TcpProxy::cut);
    }

    pub fn reconnect(&self) {
        self.routes.iter().flatten().for_each(TcpProxy::mend);
    }

    pub fn lifetimes(&self, app: &str) -> Vec<Lifetime> {
        self.fixture.kubelet.lifetimes(app)
    }

    pub fn running_pod(&self, app: &str) -> Option<String> {
        self.lifetimes(app).into_iter().rfind(|it| it.ended.is_none()).map(|it| it.pod)
    }

    pub async fn until_pod_runs(&self, app: &str) -> String {
        until_some(&format!("{app} runs in the {}", self.name), async || self.running_pod(app))
            .await
    }

    pub async fn until_pods_run(&self, app: &str, count: usize) {
        let running = || self.lifetimes(app).iter().filter(|it| it.ended.is_none()).count();
        until(&format!("{count} of {app} run in the {}", self.name), async || running() == count)
            .await;
    }

    pub async fn until_no_pod_runs(&self, app: &str) {
        let what = format!("{app} has ended in the {}", self.name);
        until(&what, async || self.running_pod(app).is_none()).await;
    }
}
