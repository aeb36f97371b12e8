//! Each sample as it is shipped: it does its job, and does it again after its leader is deleted.

use crate::lab::{Lab, TIMEOUT, until};
use crate::machines::HOST;
use testkit::cluster::sample;
use testkit::redis_server::Redis;

pub async fn run_all(lab: &Lab) {
    let (mut servers, host) = (Vec::new(), HOST.to_string());
    for _ in 0..3 {
        servers.push(
            Redis::start_with(&["--bind", "127.0.0.1", &host, "--protected-mode", "no"]).await,
        );
    }
    let urls: Vec<_> = servers.iter().map(|it| it.url().replace("127.0.0.1", &host)).collect();
    lab.kubectl(&format!(
        "create secret generic redleader --from-literal=redis={}",
        urls.join(",")
    ))
    .await;

    for file in std::fs::read_dir(sample("")).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        let name = file.strip_prefix("sample-").and_then(|name| name.strip_suffix(".yaml"));
        // That one needs two nodes.
        let Some(name) = name.filter(|name| *name != "handover") else { continue };
        lab.kubectl(&format!("apply -f {}", sample(&file))).await;
        match name {
            "label" => one_pod_serves(lab, "web").await,
            "service-probe" => one_pod_serves(lab, "api").await,
            "service-proxy" => one_pod_serves(lab, "ledger").await,
            "exec" => one_pod_works(lab, "worker", "working with token").await,
            "sidecar" => one_pod_works(lab, "scheduler", "leading").await,
            "scale" => one_pod_works(lab, "billing", "billing").await,
            _ => panic!("{file} has no check here"),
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
