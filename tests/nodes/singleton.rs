//! A Deployment with the label, beside a twin that has none. Their program says when it runs.

use serde_json::{Value, json};

use crate::lab::{Lab, TIMEOUT, until};
use crate::machines;
use crate::recorder::{Recorder, writer};
use testkit::fixture::DEPLOYMENT;
use testkit::gate::unlabelled;

const APPS: [&str; 2] = ["job", "twin"];

/// Waits until the app's program has started this many times, and its last run is the only one.
async fn until_started(lab: &Lab, runs: &Recorder, app: &str, count: usize) {
    until(&format!("{app} has started {count} times"), async || {
        let runs = runs.of(app);
        let [earlier @ .., last] = &runs[..] else { return None };
        let are_silent = earlier.iter().all(|it| (last.last_heard - it.last_heard).as_secs() >= 5);
        (runs.len() == count && are_silent && lab.pods(&format!("app={app}")).await.len() == 1)
            .then_some(())
    })
    .await;
}

/// As PID 1 with no handler, it ignores TERM, and so runs for its whole grace period.
fn manifest(app: &str) -> Value {
    let mut manifest = unlabelled(DEPLOYMENT, app, 30);
    let script = writer("$HOSTNAME");
    let spec = &mut manifest["spec"]["template"]["spec"];
    spec["containers"][0] = json!({ "name": "app", "image": "docker.io/library/busybox:stable", "command": ["sh", "-c", script] });
    // Instead of five minutes.
    spec["tolerations"] = json!([{ "key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 20 }]);
    manifest
}

#[tokio::test(flavor = "multi_thread")]
async fn one_label_keeps_a_program_from_running_twice() {
    let mut lab = Lab::start().await;
    let runs = Recorder::start().await;
    lab.add_node(1).await;
    lab.install_chart("").await;
    lab.add_node(2).await;
    machines::reach_services_through(1).await;
    lab.kubectl("cordon node-1").await;
    for app in APPS {
        lab.cluster.apply(&manifest(app)).await;
        until_started(&lab, &runs, app, 1).await;
    }

    let mut count = 1;
    let mut replace_both = async |title: &str, commands: &[&str]| {
        for command in commands {
            lab.kubectl(command).await;
        }
        count += 1;
        for app in APPS {
            until_started(&lab, &runs, app, count).await;
            lab.kubectl(&format!("rollout status deployment/{app} {TIMEOUT}")).await;
            let [old, new] = runs.of(app).last_chunk().unwrap().clone();
            let (ended, began) = (old.last_heard, new.began);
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
    until_started(&lab, &runs, "job", count + 1).await;

    let ran_twice = |app| runs.of(app).array_windows().any(|[old, new]| new.began < old.last_heard);
    assert_eq!(APPS.map(ran_twice), [false, true]);
    lab.helm("uninstall redleader --wait").await;
    lab.kubectl(&format!("delete pods -l app=job {TIMEOUT}")).await;
    until_started(&lab, &runs, "job", count + 2).await;
}
