//! The examples in `clients/`.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use jiff::Timestamp;
use tempfile::NamedTempFile;
use testkit::api_sidecar::ApiSidecar;
use testkit::clients::Clients;
use testkit::process::{Outcome, Process, example};
use testkit::redis_server::Redis;
use testkit::wait::{soon, until};

const ROUNDS: usize = 15;

async fn sidecars(servers: &[Redis]) -> Vec<ApiSidecar> {
    let sidecars = join_all(["a", "b", "c"].map(|it| ApiSidecar::start(it, servers, &[]))).await;
    join_all(sidecars.iter().map(|it| it.until_servers_settled())).await;
    sidecars
}

#[tokio::test]
async fn two_apps_in_each_language_with_two_workers_each_lose_no_count() {
    let (servers, clients) = tokio::join!(Redis::start_many(3), Clients::install());
    let (sidecars, counter) = (sidecars(&servers).await, NamedTempFile::new().unwrap());
    std::fs::write(&counter, "0\n").unwrap();
    let apps = sidecars[..2].iter().flat_map(|sidecar| {
        let mut apps = [
            clients.script("clients/python/examples/counter.py", &sidecar.api),
            clients.script("clients/node/examples/counter.js", &sidecar.api),
            example("counter"),
        ];
        apps.iter_mut().for_each(|app| _ = app.arg(counter.path()).arg(ROUNDS.to_string()));
        apps[2].args(servers.iter().map(Redis::url));
        apps
    });
    let outcomes = soon("the apps end", join_all(apps.map(Outcome::of))).await;

    let output = String::from_iter(outcomes.into_iter().map(Outcome::success));
    let read = |line: &str| {
        let words = Vec::from_iter(line.split(' '));
        [words[0], words[words.len() - 1]].map(|word| word.parse::<usize>().unwrap())
    };
    let mut writes = Vec::from_iter(output.lines().map(read));
    writes.sort_unstable();
    let total = 3 * 2 * 2 * ROUNDS;
    assert!(writes.iter().map(|[count, _]| *count).eq(1..=total), "{output}");
    assert!(writes.is_sorted_by(|[_, earlier], [_, later]| earlier < later), "{output}");
    assert_eq!(std::fs::read_to_string(&counter).unwrap(), total.to_string());
}

/// `tick_in` finds the scheduled time in a line of a replica that runs it.
async fn runs_once_a_tick(script: &str, tick_in: fn(&str) -> Option<&str>) {
    let (servers, clients) = tokio::join!(Redis::start_many(3), Clients::install());
    let sidecars = sidecars(&servers).await;
    let start = |it: &ApiSidecar| Process::spawn("a replica", &mut clients.script(script, &it.api));
    let mut replicas = Vec::from_iter(sidecars.iter().map(start));
    let runs = |replicas: &[Process]| {
        let logs = String::from_iter(replicas.iter().map(Process::log));
        Vec::from_iter(logs.lines().filter_map(tick_in).map(|it| it.parse::<Timestamp>().unwrap()))
    };
    // All three compete at first. Then the job goes on with two, and with one.
    for killed in 0..3 {
        let before = runs(&replicas[killed..]).len();
        let more = if killed == 0 { 6 } else { 2 };
        until("more ticks have run", async || runs(&replicas[killed..]).len() >= before + more)
            .await;
        replicas[killed].kill();
    }
    let runs = runs(&replicas);
    assert!(runs.iter().all(|at| at.subsec_nanosecond() == 0), "{runs:?}");
    assert_eq!(BTreeSet::from_iter(&runs).len(), runs.len(), "{runs:?}");
}

#[tokio::test]
async fn on_three_replicas_apscheduler_runs_each_tick_once() {
    runs_once_a_tick("clients/python/examples/scheduled.py", |line| {
        line.split_once("scheduled at ")?.1.split(')').next()
    })
    .await;
}

#[tokio::test]
async fn on_three_replicas_node_cron_runs_each_tick_once() {
    runs_once_a_tick("clients/node/examples/scheduled.js", |line| {
        line.strip_prefix("sending the report of ")
    })
    .await;
}
