//! Each sample as it is shipped: it does its job, and does it again after its leader is deleted.

use std::collections::BTreeSet;

use crate::lab::{Lab, TIMEOUT, until};
use testkit::cluster::sample;

enum Check {
    Serves(&'static str),
    Logs(&'static str, &'static str),
}

const CHECKS: [(&str, Check); 6] = [
    ("label", Check::Serves("web")),
    ("service-probe", Check::Serves("api")),
    ("service-proxy", Check::Serves("ledger")),
    ("exec", Check::Logs("worker", "working with token")),
    ("sidecar", Check::Logs("scheduler", "leading")),
    ("scale", Check::Logs("billing", "billing")),
];

/// The first needs two nodes, and runs after these. The second needs two clusters, and the demo's
/// test runs it.
const RUN_ELSEWHERE: [&str; 2] = ["handover", "sites"];

/// It boots nothing, so `make nightly` runs it.
#[test]
fn every_sample_has_a_check() {
    let names = CHECKS.map(|(name, _)| name).into_iter().chain(RUN_ELSEWHERE);
    let checked: BTreeSet<_> = names.map(|name| format!("sample-{name}.yaml")).collect();
    let files = std::fs::read_dir(sample("")).unwrap();
    let files = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(checked, files.filter(|file| file.starts_with("sample-")).collect());
}

pub async fn run_all(lab: &Lab) {
    let (_servers, urls) = Lab::start_redis().await;
    lab.kubectl(&format!("create secret generic redleader --from-literal=redis={urls}")).await;

    for (name, check) in CHECKS {
        let file = format!("sample-{name}.yaml");
        lab.kubectl(&format!("apply -f {}", sample(&file))).await;
        match check {
            Check::Serves(app) => one_pod_serves(lab, app).await,
            Check::Logs(app, words) => one_pod_works(lab, app, words).await,
        }
        lab.kubectl(&format!("delete -f {} --cascade=foreground {TIMEOUT}", sample(&file))).await;
        println!("{file} works");
    }
}

async fn one_pod_serves(lab: &Lab, app: &str) {
    let client = lab.client_of(app).await;
    let first = client.until_steady("").await;
    client.report(&format!("{app} started"));
    lab.kubectl(&format!("delete pod {first} --wait=false")).await;
    assert!(client.until_steady(&first).await.starts_with(app));
    client.report(&format!("{app}'s leader was deleted"));
}

async fn one_pod_works(lab: &Lab, app: &str, words: &str) {
    for _ in 0..2 {
        let working = until("a pod works", async || {
            let mut working = Vec::new();
            for pod in lab.pods(&format!("app={app}")).await {
                working.extend(lab.log(&pod).await.contains(words).then_some(pod));
            }
            (!working.is_empty()).then_some(working)
        })
        .await;
        assert_eq!(working.len(), 1, "{working:?}");
        lab.kubectl(&format!("delete pod {} {TIMEOUT}", working[0])).await;
    }
}
