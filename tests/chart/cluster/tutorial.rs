//! The Kubernetes tutorial, word for word. Only `docker` is a stand-in: `make test-packages` builds
//! the image.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use tempfile::TempDir;

use super::nodes::Nodes;
use testkit::cluster::{ADMIN, Cluster};
use testkit::kubelet::{ENDS_SLOWLY, Kubelet};
use testkit::process::program;
use testkit::project;
use testkit::tutorial::{Programs, Shell, Step};

#[tokio::test]
async fn it_works_as_written_and_two_pods_never_run() {
    let cluster = Cluster::start_complete().await;
    let kube = cluster.client(ADMIN).await;
    let _nodes = Nodes::start(&kube, "redleader", cluster.api_port()).await;
    let kubelet = Kubelet::start(Api::<Pod>::namespaced(kube, "default"));

    let (programs, home) = (Programs::new(), TempDir::new().unwrap());
    for name in ["helm", "kubectl"] {
        programs.link(name, &program(name));
    }
    programs.add_script("docker", r#"[ "$1" != push ] || echo "$2" >"$HOME/pushed""#);
    let mut bash = program("bash");
    bash.env_clear().env("PATH", programs.search_path()).env("HOME", home.path());
    bash.env("KUBECONFIG", cluster.kubeconfig(ADMIN)).current_dir(project::path(""));
    let shell = Shell::open("the shell", bash);

    let steps = Step::all("docs/tutorial-kubernetes.md");
    let (clean_up, steps) = steps.split_last().unwrap();
    for step in steps {
        shell.follow(step).await;
        // As `sleep` does, which ignores TERM as process 1.
        cluster.kubectl(&["annotate", "pods", "--all", &format!("{ENDS_SLOWLY}=")]).await;
    }
    let pushed = std::fs::read_to_string(home.path().join("pushed")).unwrap();
    let image = "--output=jsonpath={.spec.template.spec.containers[0].image}";
    let installed = ["--namespace=redleader", "get", "deploy/redleader", image];
    assert_eq!(cluster.kubectl(&installed).await, pushed.trim());
    assert_eq!(kubelet.lifetimes("billing").len(), 3, "the first, the label's and the rollout's");
    assert!(kubelet.overlaps("billing").is_empty());

    shell.follow(clean_up).await;
    assert_eq!(cluster.kubectl(&["get", "mutatingwebhookconfigurations", "-oname"]).await, "");
}
