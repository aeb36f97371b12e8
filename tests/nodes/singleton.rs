//! A Deployment with the label, beside a twin that has none. Their program says when it runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::lab::{Lab, TIMEOUT, until};
use crate::machines::{self, HOST};
use testkit::fixture::DEPLOYMENT;
use testkit::gate::unlabelled;

const APPS: [&str; 2] = ["job", "twin"];
const PORT: u16 = 7000;

/// By pod, when its program was first and last heard.
#[derive(Clone, Default)]
struct Runs(Arc<Mutex<BTreeMap<String, [Instant; 2]>>>);

impl Runs {
    async fn listen(self) {
        let (listener, mut readers) =
            (TcpListener::bind((HOST, PORT)).await.unwrap(), JoinSet::new());
        loop {
            let (mut lines, runs) =
                (BufReader::new(listener.accept().await.unwrap().0).lines(), self.clone());
            readers.spawn(async move {
                while let Ok(Some(pod)) = lines.next_line().await {
                    runs.0.lock().unwrap().entry(pod).or_insert([Instant::now(); 2])[1] =
                        Instant::now();
                }
            });
        }
    }

    /// In the order in which they began.
    fn of(&self, app: &str) -> Vec<[Instant; 2]> {
        let all = self.0.lock().unwrap();
        let mut runs: Vec<_> =
            all.iter().filter(|(pod, _)| pod.starts_with(app)).map(|(_, it)| *it).collect();
        runs.sort_unstable();
        runs
    }

    /// Waits until the app's program has started this many times, and its last run is the only one.
    async fn until_started(&self, lab: &Lab, app: &str, count: usize) {
        until(&format!("{app} has started {count} times"), async || {
            let runs = self.of(app);
            let [earlier @ .., [_, heard]] = &runs[..] else { return None };
            let are_silent = earlier.iter().all(|[_, last]| (*heard - *last).as_secs() >= 5);
            (runs.len() == count && are_silent && lab.pods(&format!("app={app}")).await.len() == 1)
                .then_some(())
        })
        .await;
    }
}

/// As PID 1 with no handler, it ignores TERM, and so runs for its whole grace period.
fn manifest(app: &str) -> Value {
    let mut manifest = unlabelled(DEPLOYMENT, app, 30);
    let script = format!("while hostname; do sleep 0.5; done | nc {HOST} {PORT}");
    let spec = &mut manifest["spec"]["template"]["spec"];
    spec["containers"][0] = json!({ "name": "app", "image": "docker.io/library/busybox:stable", "command": ["sh", "-c", script] });
    // Instead of five minutes.
    spec["tolerations"] = json!([{ "key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 20 }]);
    manifest
}

#[tokio::test(flavor = "multi_thread")]
async fn one_label_keeps_a_program_from_running_twice() {
    let (mut lab, runs) = (Lab::start().await, Runs::default());
    let _listener = JoinSet::from_iter([runs.clone().listen()]);
    lab.add_node(1).await;
    lab.install_chart("").await;
    lab.add_node(2).await;
    machines::reach_services_through(1).await;
    lab.kubectl("cordon node-1").await;
    for app in APPS {
        lab.cluster.apply(&manifest(app)).await;
        runs.until_started(&lab, app, 1).await;
    }

    let mut count = 1;
    let mut replace_both = async |title: &str, commands: &[&str]| {
        for command in commands {
            lab.kubectl(command).await;
        }
        count += 1;
        for app in APPS {
            runs.until_started(&lab, app, count).await;
            lab.kubectl(&format!("rollout status deployment/{app} {TIMEOUT}")).await;
            let [[_, ended], [began, _]] = *runs.of(app).last_chunk().unwrap();
            println!(
                "{title}: {app} ran twice for {:.1?}, and not at all for {:.1?}",
                ended - began,
                began - ended
            );
        }
    };
    replace_both(
        "opting in",
        &["label deployment job redleader.io/election=job", "rollout restart deployment/twin"],
    )
    .await;
    replace_both("a drain", &["uncordon node-1", &format!("drain node-2 {TIMEOUT}")]).await;
    replace_both(
        "a rollout",
        &["cordon node-1", "uncordon node-2", "rollout restart deployment job twin"],
    )
    .await;
    replace_both("a forced delete", &["delete pods --all --force"]).await;

    lab.kubectl("uncordon node-1").await;
    let lost = lab.pods("app=job").await.remove(0);
    machines::cut_off(2).await;
    let advice = format!("kubectl --namespace default delete pod {lost} --force");
    until("an Event gives the command, and the twin runs again", async || {
        let is_said = lab.kubectl("events --for=deployment/job").await.contains(&advice);
        (is_said && runs.of("twin").len() > count && lab.pods("app=job").await.len() == 2)
            .then_some(())
    })
    .await;
    assert_eq!(runs.of("job").len(), count, "its pod still runs on the node that is cut off");
    lab.nodes.remove(&2);
    lab.kubectl(advice.trim_start_matches("kubectl ")).await;
    runs.until_started(&lab, "job", count + 1).await;

    let ran_twice =
        |app| runs.of(app).array_windows().any(|[[_, ended], [began, _]]| began < ended);
    assert_eq!(APPS.map(ran_twice), [false, true]);
    lab.helm("uninstall redleader --wait").await;
    lab.kubectl(&format!("delete pods -l app=job {TIMEOUT}")).await;
    runs.until_started(&lab, "job", count + 2).await;
}
