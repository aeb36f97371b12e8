//! What the chart makes of values, good and bad.

use serde_json::{Value, json};

use super::cluster::release::Release;
use super::helm::{self, Manifests};
use testkit::cluster::sample;
use testkit::manual::assert_generated;
use testkit::process::{Outcome, program};
use testkit::redis_server::documented_acl;

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

/// One server, and these values.
fn with(text: &str) -> Value {
    yaml(&format!("redis: {{urls: ['redis://a']}}\n{text}"))
}

fn settings(manifests: &Manifests) -> Value {
    yaml(manifests.get("ConfigMap", "redleader")["data"]["redleader.yaml"].as_str().unwrap())
}

fn pod_template(manifests: &Manifests) -> &Value {
    &manifests.get("Deployment", "redleader")["spec"]["template"]
}

/// Every option is on, and text is as people type it: bare numbers, `no`, quotes and braces.
fn everything() -> Value {
    yaml(include_str!("everything.yaml"))
}

#[tokio::test]
async fn helm_lint_passes() {
    for values in [json!({}), with(""), everything()] {
        let mut command = program("helm");
        command.args(["lint", "--strict"]);
        helm::with_values(command, &values).await.success();
    }
}

#[tokio::test]
async fn bad_values_are_refused_with_the_cause_and_no_password() {
    let urls = |list: &str| yaml(&format!("redis: {{urls: {list}}}"));
    let cases = [
        (json!({}), "set redis.urls"),
        (yaml("redis:"), "set redis.urls"),
        (urls("null"), "redis.bundled.enabled=true"),
        (urls("['redis://:hunter2@a']"), "redis.urls[0] holds a password"),
        (urls("['redis://a', {url: 'redis://u:hunter2/#@x@b'}]"), "redis.urls[1] holds a password"),
        (urls("['redis://hunter2@a']"), "has a user and no password"),
        (urls("['redis://a?password=hunter2']"), "is not one URL"),
        (urls("['hunter2@a:6379']"), "is not one URL"),
        (urls("['redis+sentinel://a/b?sentinel_password=hunter2']"), "redis.sentinelAuth"),
        (urls("['redis+sentinel://a/b?sentinel_username=c']"), "sentinel_username and no password"),
        (urls("['redis+sentinel://a:26379']"), "host[:port]/NAME"),
        (urls("['redis+sentinel://a/b', 'redis+sentinel://a/b/1']"), "redis.urls[1] repeats"),
        (urls("['redis+cluster://a/1']"), "of the form redis+cluster://"),
        (urls("['redis://a,redis://b']"), "is not one URL"),
        (urls("'redis://:hunter2@a'"), "urls"),
        (urls("[{url: 'redis://a', password: hunter2}]"), "password"),
        (urls("['redis://a', 'redis://A:6379/1']"), "redis.urls[1] repeats"),
        (urls("[{url: 'redis://a', tls: {caSecret: ca}}]"), "needs rediss://"),
        (json!({ "redis": { "urls": vec!["redis://a"; 10] } }), "9"),
        (yaml("redis: {urls: ['redis://a'], bundled: {enabled: true}}"), "turn it off"),
        (yaml("redis: {bundled: {enabled: true, replicas: 5}}"), "replicas"),
        (with("replicas: 3"), "replicas"),
        (with("image: {tag: 1.10}"), "tag"),
        (with("watchNamespaces: ['']"), "watchNamespaces"),
        (with("lease: 5"), "such as 5s"),
        (with("lease: 499ms"), "from 500ms to 5m"),
        (with("lease: 1h"), "from 500ms to 5m"),
        (with("site: east"), "a site needs failover: auto"),
        (with("failover: auto"), "failover needs a site"),
        (with("site: east\nfailover: yes"), "failover"),
        (with("site: 'redis://:hunter2@a'\nfailover: auto"), "not a URL"),
        (yaml("{site: a, failover: auto, redis: {bundled: {enabled: true}}}"), "must share"),
        (with("serviceAccount: {create: false}"), "set serviceAccount.name"),
        (with("prometheusRule: {disabledAlerts: [Flapping]}"), "RedleaderFlapping"),
    ];
    for (values, cause) in cases {
        let Outcome { code, stdout, stderr } = helm::template("redleader", &values).await;
        assert_eq!((code, stdout.as_str()), (Some(1), ""), "{values}");
        assert!(stderr.contains(cause) && !stderr.contains("hunter2"), "{values}: {stderr}");
    }
}

#[tokio::test]
async fn each_setting_reaches_the_file_and_rolls_the_pods() {
    let plain = Manifests::render(&with("")).await;
    for (values, key, expected) in [
        (with("lease: 1m30s"), "lease", json!("90000ms")),
        (with("prefix: '{{no}}:#'"), "prefix", json!("{{no}}:#")),
        (with("prefix: '1.10'"), "prefix", json!("1.10")),
        (with("site: 'no'\nfailover: auto"), "site", json!("no")),
        (with("site: east\nfailover: manual"), "failover", json!("manual")),
        (with("logFormat: text"), "log-format", json!("text")),
        (with("logLevel: warn"), "log-level", json!("warn")),
        (with("watchNamespaces: ['no', '007', 'no']"), "namespace", json!(["no", "007"])),
        (
            yaml("redis: {urls: [' REDIS://[::1]:6380/2 ']}"),
            "redis",
            json!([{ "url": "REDIS://[::1]:6380/2" }]),
        ),
        (
            yaml("redis: {urls: ['valkey://a', 'redis+sentinel://a/b', 'redis+sentinel://a/c/1']}"),
            "redis",
            json!([{ "url": "valkey://a" }, { "url": "redis+sentinel://a/b" }, { "url": "redis+sentinel://a/c/1" }]),
        ),
    ] {
        let changed = Manifests::render(&values).await;
        assert_eq!(settings(&changed)[key], expected);
        assert_ne!(pod_template(&changed), pod_template(&plain), "{key}");
    }
    let scaled = Manifests::render(&with("replicaCount: 3")).await;
    assert_eq!(pod_template(&scaled), pod_template(&plain));
}

#[tokio::test]
async fn the_default_pod_has_its_probes_and_no_service_links() {
    let manifests = Manifests::render(&with("")).await;
    let pod = &pod_template(&manifests)["spec"];
    let container = &pod["containers"][0];
    assert_eq!(pod["enableServiceLinks"], false);
    assert_eq!(container["livenessProbe"]["httpGet"]["path"], "/healthz");
    assert_eq!(container["readinessProbe"]["httpGet"]["path"], "/readyz");
    assert_eq!(container["image"], concat!("redleader:", env!("CARGO_PKG_VERSION")));
    let labels = &manifests.get("Deployment", "redleader")["metadata"]["labels"];
    assert_eq!(labels["helm.sh/chart"], concat!("redleader-", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn both_kinds_of_role_have_the_rules_of_the_sample() {
    let rules = yaml(&std::fs::read_to_string(sample("rbac.yaml")).unwrap())["rules"].take();
    for (values, kind) in [("", "ClusterRole"), ("watchNamespaces: [apps]", "Role")] {
        let values = with(&format!("site: east\nfailover: auto\n{values}"));
        assert_eq!(Manifests::render(&values).await.get(kind, "redleader")["rules"], rules);
    }
    let without = Manifests::render(&with("rbac: {create: false}")).await;
    assert!(without.0.iter().all(|manifest| !manifest["kind"].to_string().contains("Role")));
}

#[tokio::test]
async fn the_controllers_policy_admits_the_api_server_and_guards_and_only_whom_it_names() {
    assert!(Manifests::render(&with("")).await.all("NetworkPolicy").is_empty());
    let plain = Manifests::render(&with("networkPolicy: {enabled: true}")).await;
    let spec = &plain.get("NetworkPolicy", "redleader")["spec"];
    assert_eq!(
        (&spec["policyTypes"], &spec["ingress"]),
        (&json!(["Ingress"]), &yaml("[{ports: [{port: 10250}, {port: 4042, protocol: UDP}]}]"))
    );
    assert_eq!(spec["podSelector"], plain.get("Deployment", "redleader")["spec"]["selector"]);

    let (values, full) = (everything(), Manifests::render(&everything()).await);
    let spec = &full.get("NetworkPolicy", "redleader")["spec"];
    assert_eq!(
        spec["ingress"][1],
        json!({ "ports": [{ "port": 4040 }], "from": values["networkPolicy"]["from"] })
    );
    assert_eq!(spec["egress"][0], values["networkPolicy"]["egress"][0]);
    assert_eq!(
        spec["egress"][1]["to"][0]["podSelector"],
        full.get("StatefulSet", "redleader-redis")["spec"]["selector"]
    );
}

#[test]
fn the_bundled_servers_have_the_manual_s_acl() {
    let script = include_str!("../../charts/redleader/files/start-redis.sh");
    let rights = script.split_whitespace().map(|word| word.trim_matches('\''));
    let is_right = |word: &&str| word.starts_with('+');
    assert_eq!(
        Vec::from_iter(rights.filter(is_right)),
        Vec::from_iter(documented_acl().filter(is_right))
    );
}

#[tokio::test]
async fn each_option_adds_its_setting_and_the_rules_of_the_sample() {
    let text = std::fs::read_to_string(sample("rbac-options.yaml")).unwrap();
    let [nodes, slices, rollouts] = text.split("\n---\n").collect::<Vec<_>>()[..] else {
        panic!("{text}")
    };
    let manifests =
        Manifests::render(&with("watchNodes: true\nendpointSlices: true\nwatchNamespaces: [apps]"))
            .await;
    assert_eq!(
        manifests.get("ClusterRole", "redleader:nodes:system")["rules"],
        yaml(nodes)["rules"]
    );
    let rules = manifests.get("Role", "redleader")["rules"].as_array().unwrap();
    assert!(rules.ends_with(yaml(slices)["rules"].as_array().unwrap()));
    let settings =
        yaml(manifests.get("ConfigMap", "redleader")["data"]["redleader.yaml"].as_str().unwrap());
    assert_eq!([&settings["watch-nodes"], &settings["endpoint-slices"]], [true, true]);

    let kinds = "kinds: [{group: argoproj.io, kind: Rollout, resource: rollouts}]";
    let (manifests, rules) = (Manifests::render(&with(kinds)).await, &yaml(rollouts)["rules"]);
    let rules_of = |name| manifests.get("ClusterRole", name)["rules"].as_array().unwrap();
    assert!(rules_of("redleader").contains(&rules[0]));
    assert_eq!(*rules_of("redleader:kinds:system"), [rules[1].clone()]);
}

#[tokio::test]
async fn the_webhook_is_the_sample_s_renders_alike_each_time_and_can_be_turned_off() {
    let text = std::fs::read_to_string(sample("webhook.yaml")).unwrap();
    let ours = Manifests::parse(&text.replace(".redleader", ".system"));
    let manifests = Manifests::render(&with("")).await;
    assert_eq!(manifests.0, Manifests::render(&with("webhook:")).await.0);
    assert_eq!(settings(&manifests)["webhook-service"], "system/redleader-webhook");
    let role = manifests.get("ClusterRole", "redleader:webhook:system");
    assert_eq!(role["rules"], ours.get("ClusterRole", "redleader-webhook")["rules"]);
    for from in [&ours, &manifests] {
        assert!(
            from.get("MutatingWebhookConfiguration", "redleader-webhook.system")["webhooks"]
                .is_null()
        );
        for (name, has_all) in [("redleader-webhook", false), ("redleader-webhook-all", true)] {
            let spec = &from.get("Service", name)["spec"];
            assert_eq!(
                (spec["publishNotReadyAddresses"] == true, &spec["ports"][0]["port"]),
                (has_all, &json!(10250))
            );
        }
    }
    let without =
        Manifests::render(&with("webhook: {enabled: false}\nwatchNamespaces: [apps]")).await;
    let text = json!(without.0).to_string();
    assert!(!["webhook", "ungate", "ClusterRole"].iter().any(|word| text.contains(word)), "{text}");
}

#[tokio::test]
async fn keys_that_are_left_blank_count_as_empty() {
    let blank = "podAnnotations podLabels commonLabels tolerations nodeSelector extraEnv \
        watchNamespaces kinds site failover serviceMonitor prometheusRule grafanaDashboard";
    let mut blank = with(&blank.split(' ').map(|key| format!("{key}:\n")).collect::<String>());
    for key in ["auth", "tls", "bundled"] {
        blank["redis"][key] = Value::Null;
    }
    assert_eq!(Manifests::render(&blank).await.0, Manifests::render(&with("")).await.0);

    let bundled =
        Manifests::render(&yaml("redis: {urls: , auth: , tls: , bundled: {enabled: true}}")).await;
    assert!(bundled.get("Secret", "redleader-redis")["data"]["password"].is_string());
}

/// The dotted names of the values that a schema allows. Each map on the way must be closed.
fn value_names(schema: &Value, root: &Value, path: &str) -> Vec<String> {
    if let Some(target) = schema["$ref"].as_str() {
        return value_names(root.pointer(&target[1..]).unwrap(), root, path);
    }
    let Some(properties) = schema["properties"].as_object() else {
        return vec![path[1..].to_owned()];
    };
    assert_eq!(schema["additionalProperties"], false, "{path}");
    properties
        .iter()
        .flat_map(|(key, inner)| value_names(inner, root, &format!("{path}.{key}")))
        .collect()
}

#[test]
fn the_schema_is_closed_and_the_manual_has_every_value() {
    let schema =
        serde_json::from_str(include_str!("../../charts/redleader/values.schema.json")).unwrap();
    let manual = include_str!("../../docs/values.md");
    for name in value_names(&schema, &schema, "") {
        // The bundled servers' pods share their rows with the controllers', and `strategy` has one.
        let is_listed = |name: &str| manual.contains(&format!("`{name}`"));
        let is_listed = |name: &str| is_listed(name) || name.starts_with("strategy.");
        assert!(
            is_listed(&name) || is_listed(name.trim_start_matches("redis.bundled.")),
            "docs/values.md lacks {name}"
        );
    }
}

#[tokio::test]
async fn the_manual_is_generated_from_the_values() {
    let mut helm_docs = program("helm-docs");
    helm_docs.current_dir(env!("CARGO_MANIFEST_DIR")).args([
        "--dry-run",
        "--chart-search-root=charts",
        "--template-files=../docs/values.md.gotmpl",
        "--sort-values-order=file",
        "--ignore-non-descriptions",
    ]);
    assert_generated("docs/values.md", &Outcome::of(helm_docs).await.success());
}

/// CRI-O refuses a short name when it knows several registries.
#[test]
fn every_published_image_is_named_with_its_registry() {
    let project = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let samples = std::fs::read_dir(project.join("config")).unwrap().map(|it| it.unwrap().path());
    let files =
        samples.chain(["charts/redleader/values.yaml", "Dockerfile"].map(|it| project.join(it)));
    let text: String = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let starts = ["image: ", "repository: ", "ARG BUILD_IMAGE="];
    let images =
        text.lines().flat_map(|line| starts.iter().filter_map(|it| line.trim().strip_prefix(it)));
    let short =
        images.filter(|image| !image.split_once('/').is_some_and(|(host, _)| host.contains('.')));
    assert_eq!(short.collect::<Vec<_>>(), ["redleader"], "only our own, which users must set");
}

mod cluster {
    use super::*;

    #[tokio::test]
    async fn the_api_server_takes_every_option_and_any_release_name() {
        let release = Release::prepare().await;
        release.add_monitoring_kinds().await;
        let long = "x".repeat(52);
        let mut names = Vec::new();
        for name in ["redleader", "1.10", &format!("{long}a"), &format!("{long}b")] {
            let manifests = Manifests::parse(&helm::template(name, &everything()).await.success());
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(
                &file,
                json!({ "apiVersion": "v1", "kind": "List", "items": manifests.0 }).to_string(),
            )
            .unwrap();
            let apply = [
                "apply",
                "--server-side",
                "--dry-run=server",
                "--warnings-as-errors",
                "--filename",
            ];
            release
                .apps
                .cluster
                .kubectl(&[&apply[..], &[file.path().to_str().unwrap()]].concat())
                .await;
            names.push(
                manifests.all("StatefulSet")[0]["metadata"]["name"].as_str().unwrap().to_owned(),
            );
        }
        assert!(names.iter().all(|name| name.len() <= 52) && names[2] != names[3], "{names:?}");

        let manifests = Manifests::render(&everything()).await;
        let pod = &pod_template(&manifests)["metadata"];
        assert_eq!(pod["labels"]["build"], "20260101");
        assert_eq!(pod["labels"]["app.kubernetes.io/component"], "controller");
        assert_eq!(pod["annotations"]["note"], "{{ .Release.Name }}: \"a\"\nb");
    }
}
