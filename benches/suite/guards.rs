//! What guards cost, and whether they stop a healthy app.

use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::controller::{LOAD_HEADER, add_idle_cost, command};
use crate::gate::start_cluster;
use crate::locker::urls;
use crate::report::{Table, megabytes, time};
use crate::sizes::Sizes;
use crate::usage::{cpu_percent, keep_busy, memory, now};
use crate::{population, stand_in_guards};
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture};
use testkit::gate::until_gating;
use testkit::guard::{FIRST_GUARD, Record, guard_flags, guarded};
use testkit::runtime::{IS_RELAYED, Runtime};

const RESTART_INTERVAL: Duration = Duration::from_secs(30);

async fn start_controller(fixture: &Fixture, identity: &str, sizes: &Sizes) -> Controller {
    let urls = urls(&fixture.redis, Duration::ZERO);
    let controller =
        Controller::start(command(identity, &fixture.cluster, &urls, sizes).args(guard_flags()))
            .await;
    controller.until_status("/readyz", 200).await;
    controller
}

pub async fn start_controllers(fixture: &Fixture, sizes: &Sizes) -> [Controller; 2] {
    let controllers =
        [start_controller(fixture, "a", sizes).await, start_controller(fixture, "b", sizes).await];
    until_gating(&fixture.pods).await;
    join_all(controllers.iter().map(Controller::until_servers_settled)).await;
    controllers
}

/// Its app sleeps, and its guard reaches the controllers through no relay.
async fn add_app(fixture: &Fixture, record: &Record, name: &str, permit: Duration) -> Pod {
    let mut manifest = record.hear(guarded(fixture.singleton(DEPLOYMENT, name), permit));
    let template = &mut manifest["spec"]["template"];
    template["metadata"]["annotations"].as_object_mut().unwrap().remove(IS_RELAYED);
    template["spec"]["containers"][0]["command"] = json!(["sleep", "inf"]);
    fixture.create(manifest).await;
    fixture.covered_pod(name, None).await
}

pub async fn false_stops(program: &Path, sizes: &Sizes) -> Table {
    let header =
        ["Apps", "Permit", "Spinning threads", "For", "Controllers replaced", "False stops"];
    let mut table = Table::new("Guarded apps on busy cores", &header);
    let (fixture, record, permit) = (&start_cluster().await, Record::new(), sizes.permits[0]);
    let mut controllers = start_controllers(fixture, sizes).await;
    let (runtime, mut pods) = (Runtime::start(fixture.pods.clone(), program), Vec::new());
    for index in 0..sizes.slow_rounds {
        pods.push(add_app(fixture, &record, &format!("app-{index}"), permit).await);
    }
    let (ends_at, mut restarts) = (now() + sizes.long_run, 0);
    // Each comes back at a new address. Two are killed, and then two are asked to stop.
    let restart = async {
        while now() < ends_at {
            let (slot, signal) = (restarts % 2, [Signal::KILL, Signal::TERM][restarts / 2 % 2]);
            controllers[slot].process.signal(signal);
            controllers[slot].process.exit().await;
            controllers[slot] = start_controller(fixture, ["a", "b"][slot], sizes).await;
            restarts += 1;
            sleep(RESTART_INTERVAL.min(sizes.long_run)).await;
        }
    };
    let (spinners, ()) = tokio::join!(keep_busy(sizes.long_run), restart);
    let stops = |pod: &Pod| {
        runtime.with(pod, "app", |it| it.starts - 1 + usize::from(it.refusals > 0)).unwrap_or(1)
    };
    let stops: usize = pods.iter().map(stops).sum();
    table.add(&[
        &pods.len(),
        &format!("{permit:?}"),
        &spinners,
        &time(sizes.long_run),
        &restarts,
        &stops,
    ]);
    table
}

pub async fn idle(program: &Path, sizes: &Sizes) -> Table {
    let header = ["Permit", "Its own memory", "With the program's pages", "Of a core"];
    let mut table = Table::new("An idle guard", &header);
    let (fixture, record) = (&start_cluster().await, Record::new());
    let _controllers = start_controllers(fixture, sizes).await;
    let runtime = Runtime::start(fixture.pods.clone(), program);
    for permit in sizes.permits {
        let pod = add_app(fixture, &record, &format!("app-{}", permit.as_secs()), *permit).await;
        let pid =
            runtime.with(&pod, FIRST_GUARD, |it| it.instance.as_ref()?.pid()).flatten().unwrap();
        let [cpu] = cpu_percent([pid], sizes.short_run * 2).await;
        let [own, all] = ["RssAnon", "VmRSS"].map(|field| megabytes(memory(pid, field)));
        table.add(&[&format!("{permit:?}"), &own, &all, &format!("{cpu:.3}%")]);
    }
    table
}

pub async fn many(sizes: &Sizes) -> Table {
    let permit = sizes.permits[0];
    let mut table =
        Table::new(&format!("Guarded workloads, with permits of {permit:?}"), &LOAD_HEADER);
    let fixture = start_cluster().await;
    let (controllers, started) = (start_controllers(&fixture, sizes).await, now());
    let load = (sizes.workloads, population::WORKLOADS_PER_NAMESPACE);
    population::add_guarded(&fixture.kube, load.0, load.1, permit).await;
    let mut guards = stand_in_guards::start(&fixture.kube, load.0, permit).await;
    add_idle_cost(&mut table, load, now() - started, &fixture.kube, &controllers, sizes).await;
    assert!(guards.try_join_next().is_none(), "a guard has lost its permit");
    table
}
