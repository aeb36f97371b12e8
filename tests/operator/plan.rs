//! `redleader plan --file`, with no cluster and no Redis, as in CI.

use serde_json::{Value, json};
use tempfile::TempDir;

use testkit::cluster::sample;
use testkit::controller::redleader;
use testkit::fixture::{DEPLOYMENT, STATEFUL_SET, autoscaler, cron_job, in_group, with, workload};
use testkit::process::Outcome;

async fn plan(files: &[&[u8]], flags: &[&str]) -> Outcome {
    let (directory, mut command) = (TempDir::new().unwrap(), redleader());
    for (number, bytes) in files.iter().enumerate() {
        std::fs::write(directory.path().join(format!("{number}.yaml")), bytes).unwrap();
    }
    command
        .args(["plan", "--file"])
        .arg(directory.path())
        .args(flags)
        .env("HOME", directory.path());
    Outcome::of(command).await
}

fn yaml(manifests: &[Value]) -> String {
    manifests.iter().map(|it| format!("---\n{}", serde_yaml::to_string(it).unwrap())).collect()
}

#[tokio::test]
async fn it_prints_each_write_however_the_file_was_saved() {
    let manifests = [
        workload(DEPLOYMENT, "billing", "scale", 3),
        in_group(workload(STATEFUL_SET, "db", "scale", 0), "shop", 1),
        in_group(cron_job("tick"), "shop", 2),
        workload(DEPLOYMENT, "web", "label", 2),
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "other" } }),
    ];
    let expected = "\
warning There is no kubeconfig, so the files are checked as if the cluster were empty.
write   default/billing: Gate Deployment default/billing, so that its next pod starts only once the last has ended.
write   default/billing: Scale Deployment default/billing from 3 replicas to 1.
write   default/shop: Gate StatefulSet default/db, so that its next pod starts only once the last has ended.
write   default/shop: Scale StatefulSet default/db from 0 replicas to 1.
write   default/shop: Once the steps before it are Ready: Resume CronJob default/tick.
write   default/web: Once Deployment default/web has a Ready pod, label it active, and the others standby.
Writes: 6. Warnings: 1. Errors: 0. Nothing was changed.
";
    let clean = yaml(&manifests);
    let from_windows = format!("\u{feff}# Source: chart\n---\n{clean}---\n").replace('\n', "\r\n");
    let forms: [Vec<u8>; 5] = [
        from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        from_windows.into(),
        clean.into(),
        json!({ "apiVersion": "v1", "kind": "List", "items": manifests }).to_string().into(),
        manifests.iter().map(|it| format!("{it:#}\n")).collect::<String>().into(),
    ];
    for form in forms {
        assert_eq!(plan(&[&form], &[]).await.success(), expected);
    }
}

#[tokio::test]
async fn an_invalid_manifest_exits_1_and_is_named() {
    let web = || workload(DEPLOYMENT, "web", "scale", 1);
    let mut unquoted = web();
    unquoted["metadata"]["annotations"]["redleader.io/paused"] = json!(true);
    let mut secretive = web();
    secretive["spec"]["template"]["spec"]["containers"][0]["args"] = json!("--password=hunter2");
    let aliases: String =
        (1..30).map(|it| format!("a{it}: &a{it} [*a{0}, *a{0}]\n", it - 1)).collect();
    for (text, cause) in [
        (yaml(&[with(web(), "strategy", "\u{1b}[2Jlable")]), "Deployment default/web is invalid"),
        (yaml(&[web(), autoscaler("web")]), "HorizontalPodAutoscaler web-scaler targets it"),
        (
            yaml(&[web(), workload(STATEFUL_SET, "web", "scale", 1)]),
            "is in the election default/web too",
        ),
        (
            yaml(&[web(), unquoted]),
            "0.yaml, document 2: Deployment default/web cannot be read: metadata.annotations.redleader.io/paused must be a string",
        ),
        (yaml(&[secretive]), "containers[0].args must be a sequence"),
        ("kind: [".to_owned(), "0.yaml: "),
        ("lease: 5s".to_owned(), "it is no manifest"),
        ("[".repeat(1 << 20), "limit"),
        (format!("a0: &a0 x\n{aliases}"), "limit"),
    ] {
        let Outcome { code, stdout, .. } = plan(&[text.as_bytes()], &[]).await;
        let is_named = stdout.lines().any(|line| line.starts_with("error") && line.contains(cause));
        assert!(
            code == Some(1)
                && is_named
                && !stdout.contains('\u{1b}')
                && !stdout.contains("hunter2"),
            "{cause}: {stdout}"
        );
    }
    let Outcome { code, stderr, .. } = plan(&[&vec![b'#'; 17 << 20]], &[]).await;
    assert!(code == Some(2) && stderr.contains("16 MiB"), "{stderr}");
}

#[tokio::test]
async fn what_would_have_no_effect_is_a_warning() {
    let web = || workload(DEPLOYMENT, "web", "scale", 1);
    let (mut misplaced, mut job, mut elsewhere) = (web(), web(), web());
    misplaced["spec"]["template"]["metadata"]["labels"] = misplaced["metadata"]["labels"].take();
    (job["apiVersion"], job["kind"]) = (json!("batch/v1"), json!("Job"));
    elsewhere["metadata"]["namespace"] = json!("other");
    let spec = json!({ "selector": { "app": "web", "redleader.io/role": "active" } });
    let service = json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": "web" }, "spec": spec });
    for (manifests, warning) in [
        (vec![with(web(), "stratgy", "label")], "redleader.io/stratgy"),
        (vec![misplaced], "as a label in its pod template"),
        (vec![job], "a kind that is not watched"),
        (vec![elsewhere], "a namespace that the controller does not watch"),
        (vec![web(), service], "Service web would get no endpoints"),
    ] {
        let json =
            plan(&[yaml(&manifests).as_bytes()], &["--namespace=apps", "-o=json"]).await.success();
        let json: Value = serde_json::from_str(&json).unwrap();
        let is_it =
            |it: &Value| it["level"] == "warning" && it["text"].as_str().unwrap().contains(warning);
        assert!(
            json["is_valid"] == true && json["findings"].as_array().unwrap().iter().any(is_it),
            "{json}"
        );
    }
}

#[tokio::test]
async fn the_samples_are_valid() {
    for name in ["scale", "label", "handover", "sites", "exec"] {
        let file = std::fs::read(sample(&format!("sample-{name}.yaml"))).unwrap();
        plan(&[&file], &["--endpoint-slices"]).await.success();
    }
}

#[tokio::test]
async fn it_names_what_it_does_not_read_or_cannot_check() {
    let directory = TempDir::new().unwrap();
    std::fs::create_dir(directory.path().join("base")).unwrap();
    for name in ["base/web.yaml", "web.txt"] {
        let text = yaml(&[workload(DEPLOYMENT, "web", "scale", 3)]);
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let path = directory.path().to_str().unwrap();
    let said = plan(&[], &["--file", path, "--kind=argoproj.io/Rollout"]).await.success();
    for part in [
        "/base is not read, because it is a subdirectory; see --recursive.",
        "/web.txt is not read",
        "The kind argoproj.io/Rollout is not checked",
    ] {
        assert!(said.contains(part), "{said}");
    }
    assert!(plan(&[], &["--file", path, "-R"]).await.success().contains("Scale Deployment"));
}
