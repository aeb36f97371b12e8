//! The guard, as real processes in PID namespaces, with the real scheduler.

mod admission;
mod faults;
mod outages;
mod requests;
mod rollouts;

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use rustix::process::Signal;
use serde_json::Value;

use testkit::controller::{Controller, redleader};
use testkit::fixture::{DEPLOYMENT, Fixture};
use testkit::guard::{Record, guard_flags, guarded};
use testkit::runtime::{Container, IS_RELAYED, Runtime};
use testkit::wait::until;

/// Long enough that a busy machine costs no permit.
const PERMIT: Duration = Duration::from_secs(8);

/// A namespace with one guarding controller. Its workload is called `web`.
struct Trial {
    runtime: Runtime,
    record: Record,
    controllers: Vec<Controller>,
    flags: [String; 3],
    fixture: Fixture,
}

impl Trial {
    async fn new() -> Self {
        let fixture = Fixture::with_scheduler().await;
        let (runtime, flags) = (
            Runtime::start(fixture.pods.clone(), redleader().get_program().as_ref()),
            guard_flags(),
        );
        let controllers = vec![fixture.guarding_controller("a", &flags).await];
        controllers[0].until_servers_settled().await;
        Self { runtime, record: Record::new(), controllers, flags, fixture }
    }

    fn manifest(&self, kind: &str) -> Value {
        self.record.hear(guarded(self.fixture.singleton(kind, "web"), PERMIT))
    }

    /// Its guard reaches the controllers at their own addresses, so no cut keeps it from them.
    fn unrelayed(&self) -> Value {
        let mut manifest = self.manifest(DEPLOYMENT);
        manifest["spec"]["template"]["metadata"]["annotations"]
            .as_object_mut()
            .unwrap()
            .remove(IS_RELAYED);
        manifest
    }

    async fn run(&self, manifest: Value) -> Pod {
        self.fixture.create(manifest).await;
        self.next_pod(None).await
    }

    /// Once it has written.
    async fn next_pod(&self, old: Option<&Pod>) -> Pod {
        let pod = self.fixture.covered_pod("web", old).await;
        self.record.until_written(&pod, Duration::ZERO).await;
        pod
    }

    fn signal(&self, pod: &Pod, container: &str, signal: Signal) {
        self.runtime
            .with(pod, container, |it| it.instance.as_ref().unwrap().signal(signal))
            .unwrap();
    }

    async fn until_container(
        &self,
        pod: &Pod,
        name: &str,
        what: &str,
        check: impl Fn(&mut Container) -> bool,
    ) {
        until(&format!("{name} {what}"), async || {
            self.runtime.with(pod, name, &check) == Some(true)
        })
        .await;
    }

    fn starts(&self, pod: &Pod, container: &str) -> usize {
        self.runtime.with(pod, container, |it| it.starts).unwrap_or_default()
    }

    /// Waits until its app has run on for well over a permit, with no restart.
    async fn assert_runs_on(&self, pod: &Pod) {
        let starts = self.starts(pod, "app");
        self.record.until_written(pod, PERMIT * 5 / 4).await;
        assert_eq!(self.starts(pod, "app"), starts);
    }
}
