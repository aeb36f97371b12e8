//! `redleader plan` on a real cluster, beside what a controller then does.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use testkit::api_proxy::ApiProxy;
use testkit::cluster::ADMIN;
use testkit::controller::redleader;
use testkit::fixture::{
    DEPLOYMENT, Fixture, STATEFUL_SET, annotations, cron_job, service, with, workload,
};
use testkit::process::Outcome;
use testkit::wait::until;

/// It has no Redis, and must send nothing but reads.
async fn plan(fixture: &Fixture, manifests: &[Value], flags: &[&str]) -> Outcome {
    let (proxy, file) =
        (ApiProxy::start(fixture.cluster.client(ADMIN).await).await, NamedTempFile::new().unwrap());
    let mut command = redleader();
    command.args(["plan", "--namespace", &fixture.namespace]).args(flags);
    if !manifests.is_empty() {
        std::fs::write(&file, manifests.iter().map(Value::to_string).collect::<String>()).unwrap();
        command.arg("--file").arg(file.path());
    }
    command.env("KUBECONFIG", proxy.kubeconfig.path());
    let outcome = Outcome::of(command).await;
    assert!(proxy.writes().is_empty());
    Outcome { stdout: outcome.stdout.replace(&format!("{}/", fixture.namespace), ""), ..outcome }
}

fn selecting(name: &str, selector: &Value) -> Value {
    let spec = json!({ "selector": selector, "ports": [{ "port": 80 }] });
    json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": name }, "spec": spec })
}

#[tokio::test]
async fn the_controller_writes_to_what_the_plan_named_and_then_the_plan_is_empty() {
    let fixture = Fixture::new().await;
    let prefers =
        with(workload(STATEFUL_SET, "web", "label", 3), "prefer", "apps.kubernetes.io/pod-index=1");
    for manifest in [
        prefers,
        workload(DEPLOYMENT, "job", "scale", 3),
        cron_job("tick"),
        selecting("job", &json!({ "app": "job" })),
    ] {
        fixture.create(manifest).await;
    }
    fixture.create(with(workload(DEPLOYMENT, "idle", "scale", 0), "paused", "true")).await;
    fixture.until_running("web", 3).await;
    fixture.until_running("job", 3).await;

    let planned = plan(&fixture, &[], &[]).await.success();
    for line in [
        "write   job: Scale Deployment job from 3 replicas to 1.",
        "warning job: Service job would go from 3 endpoints to 1.",
        "write   tick: Resume CronJob tick.",
        "write   web: Label Pod web-1 active.",
        "warning idle: Deployment idle has redleader.io/paused",
    ] {
        assert!(planned.contains(line), "{planned}");
    }

    let (_controller, proxy) = fixture.proxied_controller("a").await;
    assert_eq!(fixture.watcher.settled("web", 3).await.name, "web-1");
    until("nothing is left to write", async || {
        plan(&fixture, &[], &[]).await.success().contains("Writes: 0.")
    })
    .await;
    let patched = proxy.writes().into_iter().filter(|call| !call.uri.contains("/events"));
    let name = |uri: &str| {
        uri.split('?')
            .next()
            .unwrap()
            .trim_end_matches("/status")
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    let patched: BTreeSet<_> = patched.map(|call| name(&call.uri)).collect();
    let writes = planned.lines().filter(|line| line.starts_with("write"));
    let named = writes.map(|line| {
        let mut words = line
            .split([' ', ',', '.'])
            .skip_while(|it| !["Pod", "Deployment", "CronJob"].contains(it));
        words.nth(1).unwrap().to_owned()
    });
    assert_eq!(patched, named.collect());
}

#[tokio::test]
async fn a_file_is_planned_over_what_runs_and_a_service_that_would_go_dark_is_named() {
    let (fixture, controllers, active) = Fixture::with_web().await;
    drop(controllers);
    fixture
        .create(selecting("front", &json!({ "app": "web", "redleader.io/role": "active" })))
        .await;
    fixture.create(workload(DEPLOYMENT, "broken", "lable", 0)).await;
    assert_eq!(plan(&fixture, &[], &[]).await.code, Some(1));

    let web = |strategy| workload(DEPLOYMENT, "web", strategy, 3);
    let same = plan(&fixture, &[web("label")], &[]).await.success();
    assert!(same.starts_with("ok      web: Nothing to write.\nWrites: 0. Warnings: 0."), "{same}");
    let mut opted_out = web("label");
    opted_out["metadata"]["labels"].take();
    let mistyped = selecting("front", &json!({ "app": "web", "redleader.io/role": "leader" }));
    for (manifest, write) in [
        (web("scale"), "Scale Deployment web from 3 replicas to 1."),
        (opted_out, &format!("Take redleader's labels off Pod {}.", active.name)),
        (mistyped, "Nothing to write."),
    ] {
        let planned = plan(&fixture, &[manifest], &[]).await.success();
        assert!(
            planned.contains(write)
                && planned.contains("Service front would lose all its endpoints."),
            "{planned}"
        );
    }

    let wanted = fixture.standbys("web").await.remove(1);
    fixture.patch_pod(&wanted, annotations("redleader.io/activate", Some("true"))).await;
    let planned = plan(&fixture, &[service("web")], &["--endpoint-slices"]).await.success();
    for line in [
        format!("Label Pod {} standby. It is active now.", active.name),
        format!("Label Pod {wanted} active."),
        format!("Create an IPv4 EndpointSlice for Service web, with Pod {wanted}."),
        "Warnings: 0.".to_owned(),
    ] {
        assert!(planned.contains(&line), "{planned}");
    }
}

/// Each has a place in the Deployment, what goes there, and whether kubectl takes that.
const SPELLINGS: [(&str, &str, bool); 30] = [
    ("POD", "volumes: [{name: a, secret: {secretName: a, defaultMode: 0644}}]", true),
    ("POD", "volumes: [{name: a, secret: {secretName: a, defaultMode: 0o644}}]", true),
    ("POD", "hostNetwork: yes", true),
    ("POD", "hostNetwork: Off", true),
    ("POD", "hostNetwork: y", true),
    ("POD", "hostNetwork: 'yes'", false),
    ("POD", "nodeSelector: {a: null}", true),
    ("POD", "nodeSelector: {1: a, b: 2026-01-02}", true),
    ("POD", "nodeSelector: {a: no}", false),
    ("POD", "nodeSelector: {a: 1.10}", false),
    ("POD", "terminationGracePeriodSeconds: 1_000", true),
    ("POD", "terminationGracePeriodSeconds: 0x1e", true),
    ("POD", "<<: {hostname: a}", true),
    ("POD", "tolerations: [\n{operator: Exists},\n]", true),
    ("POD", "tolerations:", true),
    ("CONTAINER", "resources: {limits: {cpu: 0.5, memory: 1e9}, requests: {cpu: 0}}", true),
    (
        "CONTAINER",
        "env: [{name: A, value: !!str 1}, {name: B, value: }, {name: C, value: 1:30}]",
        true,
    ),
    ("CONTAINER", "env: [{name: A, value: 1}]", false),
    ("CONTAINER", "args: [\"hunter2\\q\"]", false),
    ("CONTAINER", "args: ['%TAG ! hunter2', 1.2.3, 0x, +, .]", true),
    ("CONTAINER", "args: [*hunter]", false),
    ("CONTAINER", "args: \"hunter2", false),
    ("SPEC", "replicas: 010", true),
    ("SPEC", "replicas: 3.0", true),
    ("SPEC", "replicas: 2\n  replicas: 4", true),
    ("SPEC", "replicas: '3'", false),
    (
        "END",
        "---\n{kind: ConfigMap, apiVersion: v1, metadata: {name: a}, data: {a: b, a: c}}",
        true,
    ),
    (
        "END",
        "---\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata:\n  a: |\n    BRACKETS",
        true,
    ),
    ("END", "...\n---\n# Nothing\n---\nkind: List\napiVersion: v1\nitems: []", true),
    ("END", "---\n\u{feff}kind: ConfigMap\napiVersion: v1\nmetadata: {name: a}", true),
];

#[tokio::test]
async fn it_takes_what_kubectl_takes_and_reads_it_the_same() {
    const MANIFEST: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {redleader.io/election: web}}
spec:
  SPEC
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      POD
      containers:
        - name: app
          image: app:1
          CONTAINER
END
";
    let (fixture, file) = (Fixture::new().await, NamedTempFile::new().unwrap());
    let path = file.path().to_str().unwrap();
    let plan_of = async |text: &str| {
        std::fs::write(path, text).unwrap();
        let mut command = redleader();
        command.args(["plan", "--namespace", &fixture.namespace, "--file", path]);
        command.env("HOME", file.path());
        Outcome::of(command).await
    };
    let mut differences = Vec::new();
    for (place, spelling, is_valid) in SPELLINGS {
        let text = MANIFEST.replace(place, spelling).replace("BRACKETS", &"[".repeat(1000));
        let text =
            ["SPEC", "POD", "CONTAINER", "END"].iter().fold(text, |text, it| text.replace(it, ""));
        let ours = plan_of(&text).await;
        let apply = ["apply", "--dry-run=server", "-o=json", "-n", &fixture.namespace, "-f", path];
        let theirs = Outcome::of(fixture.cluster.kubectl_command(&apply)).await;
        let agrees = [ours.code, theirs.code].iter().all(|code| (*code == Some(0)) == is_valid)
            && (!is_valid || plan_of(&theirs.stdout).await.stdout == ours.stdout);
        if !agrees || ours.stdout.contains("hunter2") {
            differences
                .push(format!("{spelling}: {} {:?} {}", ours.stdout, theirs.code, theirs.stderr));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
