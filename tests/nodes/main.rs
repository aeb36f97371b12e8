//! The image, the chart and the samples on real nodes: a kubelet, containerd and kube-proxy in each
//! of two virtual machines. `make test-nodes` runs it, and `cargo test` does not.
//!
//! The image is the Dockerfile's last stage around `make static`'s program. Other images are stand-ins
//! made from Debian's and conda-forge's programs. The control plane and CoreDNS run outside the
//! machines. No time and no count of failed requests is asserted, because emulation is too slow.

mod client;
mod guard;
mod lab;
mod machines;
mod recorder;
mod samples;
mod seed;
mod singleton;

use client::Client;
use lab::{Lab, TIMEOUT, until};
use testkit::cluster::{ADMIN, sample};
use testkit::slice_watcher::SliceWatcher;

#[tokio::test(flavor = "multi_thread")]
async fn workloads_follow_their_leaders_through_a_rollout_a_drain_and_the_death_of_a_node() {
    let mut lab = Lab::start().await;
    lab.add_node(1).await;
    lab.install_chart(",watchNodes=true,endpointSlices=true").await;
    lab.helm("test redleader").await;
    println!("the chart works");
    samples::run_all(&lab).await;

    let slices = SliceWatcher::start(&lab.cluster.client(ADMIN).await, "default", "shop");
    lab.kubectl(&format!("apply -f {}", sample("sample-handover.yaml"))).await;
    lab.add_node(2).await;
    let client = lab.client_of("shop").await;
    let first = client.until_steady("").await;
    client.report("shop started");

    // It has every pod: the shop's, the controllers and the Redis servers.
    lab.kubectl(&format!("drain node-1 --force {TIMEOUT}")).await;
    let second = until_serves(&lab, &client, &first, "its node is cordoned").await;
    client.report("node-1 was drained");

    lab.kubectl("rollout restart deployment/shop").await;
    lab.kubectl(&format!("rollout status deployment/shop {TIMEOUT}")).await;
    until_serves(&lab, &client, &second, "a rollout is about to replace it").await;
    client.report("shop was rolled out");

    let doomed = put_the_leaders_on_node_1(&lab).await;
    until("it serves", async || (client.until_steady("").await == doomed).then_some(())).await;
    client.report("the role was moved by hand");
    lab.nodes.remove(&1);
    until_serves(&lab, &client, &doomed, "it has stopped answering its readiness probe").await;
    client.report("node-1 died, with the active pod and the leading controller");
    slices.assert_always_one();
}

async fn until_serves(lab: &Lab, client: &Client, old: &str, cause: &str) -> String {
    let note = format!("is a standby: {cause}");
    until(&note, async || {
        lab.kubectl("events --for=deployment/shop").await.contains(&note).then_some(())
    })
    .await;
    client.until_steady(old).await
}

/// Returns the active pod. The standbys, a controller and all the Redis servers stay on node-2.
async fn put_the_leaders_on_node_1(lab: &Lab) -> String {
    lab.kubectl("cordon node-2").await;
    lab.kubectl("uncordon node-1").await;
    let pod = add_pod_on_node_1(lab, "default", "shop", 4).await;
    let controller = add_pod_on_node_1(lab, "redleader", "redleader", 3).await;
    lab.kubectl("uncordon node-2").await;
    lab.kubectl(&format!("annotate pod {pod} redleader.io/activate=true")).await;
    let transfer =
        "/redleader transfer --config=/etc/redleader/redleader.yaml --election=default/shop";
    lab.kubectl(&format!("exec -n redleader {controller} -- {transfer} --to={controller}")).await;
    pod
}

async fn add_pod_on_node_1(lab: &Lab, namespace: &str, name: &str, replicas: u32) -> String {
    lab.kubectl(&format!("scale deployment {name} -n {namespace} --replicas={replicas}")).await;
    lab.kubectl(&format!("rollout status deployment {name} -n {namespace} {TIMEOUT}")).await;
    let there = "--field-selector=spec.nodeName=node-1 -o jsonpath={.items[0].metadata.name}";
    lab.kubectl(&format!("get pods -n {namespace} {there}")).await
}
