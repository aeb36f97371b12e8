//! The manual's recipes, applied as Flux and Helm apply them.

use serde_json::{Value, json};
use tempfile::TempDir;

use testkit::cluster::ADMIN;
use testkit::fixture::{CRON_JOB, DEPLOYMENT, Fixture, STATEFUL_SET, cron_job, workload};
use testkit::process::{Outcome, program};

const FLUX: &str = "kustomize-controller";

/// The manual's block of code that has this text, less its first line.
fn recipe(part: &str) -> &'static str {
    let mut blocks = include_str!("../../docs/gitops.md").split("```").skip(1).step_by(2);
    blocks.find(|block| block.contains(part)).unwrap().split_once('\n').unwrap().1
}

/// A repository with these manifests and the documented patches.
fn repository(workloads: &[Value]) -> TempDir {
    let mut recipe: Value = serde_yaml::from_str(recipe("patches:")).unwrap();
    recipe["spec"]["resources"] = json!(["workloads.yaml"]);
    let git = TempDir::new().unwrap();
    let workloads: Vec<_> = workloads.iter().map(|it| serde_yaml::to_string(it).unwrap()).collect();
    std::fs::write(git.path().join("workloads.yaml"), workloads.join("\n---\n")).unwrap();
    std::fs::write(git.path().join("kustomization.yaml"), recipe["spec"].to_string()).unwrap();
    git
}

/// Returns `replicas` or `suspend` of each.
async fn sync(fixture: &Fixture, git: &TempDir) -> String {
    let (manager, path) = (format!("--field-manager={FLUX}"), git.path().to_str().unwrap());
    let output = "--output=jsonpath={range .items[*]}{.spec.replicas}{.spec.suspend} {end}";
    let apply =
        ["apply", "--server-side", "--force-conflicts", &manager, "--kustomize", path, output];
    fixture.kubectl(&apply).await.trim().to_owned()
}

/// Before it applies, Flux makes itself the owner of whatever kubectl has set.
async fn take_over_from_kubectl(fixture: &Fixture, kind: &str, name: &str) {
    let mut owners = fixture.get(kind, name).await["metadata"]["managedFields"].take();
    for owner in owners.as_array_mut().unwrap() {
        if owner["manager"].as_str().unwrap().starts_with("kubectl") {
            (owner["manager"], owner["operation"]) = (json!(FLUX), json!("Apply"));
        }
    }
    fixture.patch(kind, name, json!({ "metadata": { "managedFields": owners } })).await;
}

#[tokio::test]
async fn with_the_documented_patch_a_sync_leaves_replicas_alone() {
    let mut by_default = workload(DEPLOYMENT, "job", "", 3);
    by_default["metadata"]["annotations"] = json!({});
    let git = repository(&[
        by_default,
        workload(STATEFUL_SET, "set", "scale", 0),
        workload(DEPLOYMENT, "web", "label", 3),
    ]);
    let fixture = Fixture::new().await;
    let _controller = fixture.controller("a").await;
    assert_eq!(sync(&fixture, &git).await, "1 3 1");

    fixture.kubectl(&["scale", "deployment/job", "--replicas=2"]).await;
    let scaled = fixture.until_replicas(DEPLOYMENT, "job", 1).await;
    assert_eq!(sync(&fixture, &git).await, "1 3 1");
    assert_eq!(
        fixture.get(DEPLOYMENT, "job").await["metadata"]["generation"],
        scaled["metadata"]["generation"]
    );
}

#[tokio::test]
async fn flux_leaves_a_standby_stopped_only_if_it_was_created_as_documented() {
    let documented: Vec<_> = recipe("kubectl create").split_whitespace().skip(1).collect();
    let [create @ .., _file] = &documented[..] else { unreachable!() };
    for (create, after_a_sync) in [(create, "0 true"), (&["create", "--filename"], "1 false")] {
        let fixture = Fixture::new().await;
        let git = repository(&[workload(DEPLOYMENT, "billing", "scale", 0), cron_job("report")]);
        let file = git.path().join("workloads.yaml");
        fixture.kubectl(&[create, &[file.to_str().unwrap()]].concat()).await;
        fixture.kubectl(&["rollout", "status", "deployment/billing"]).await;
        take_over_from_kubectl(&fixture, DEPLOYMENT, "billing").await;
        take_over_from_kubectl(&fixture, CRON_JOB, "report").await;
        assert_eq!(sync(&fixture, &git).await, after_a_sync);
    }
}

#[tokio::test]
async fn with_the_documented_lookup_helm_installs_it_stopped_and_upgrades_it_as_it_runs() {
    let (fixture, chart) = (Fixture::new().await, TempDir::new().unwrap());
    let mut manifest = workload(DEPLOYMENT, "billing", "scale", 0);
    manifest["spec"].as_object_mut().unwrap().remove("replicas");
    let yaml = serde_yaml::to_string(&manifest).unwrap().replacen(
        "\nspec:\n",
        &format!("\n{}", recipe("lookup")),
        1,
    );
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("templates/billing.yaml"), yaml).unwrap();
    std::fs::write(
        chart.path().join("Chart.yaml"),
        "{apiVersion: v2, name: billing, version: 1.0.0}",
    )
    .unwrap();
    let upgrade = async || {
        let mut helm = program("helm");
        helm.args(["upgrade", "--install", "--namespace", &fixture.namespace, "billing"]);
        helm.arg(chart.path()).env("KUBECONFIG", fixture.cluster.kubeconfig(ADMIN));
        Outcome::of(helm).await.success();
        fixture.get(DEPLOYMENT, "billing").await["spec"]["replicas"].take()
    };
    assert_eq!([upgrade().await, upgrade().await], [0, 0]);

    let _controller = fixture.controller("a").await;
    fixture.until_event("billing", "Scaled", "from 0 replicas to 1").await;
    assert_eq!(upgrade().await, 1);
}
