//! What one pod can do to another's permit, and what a false controller can do to a guard.

use std::net::SocketAddr;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use redleader_controller::permit::{
    Channel, Claim, Holder, MAX_DATAGRAM_BYTES, PublicKey, Roster, SecretKey,
};
use serde_json::json;
use tokio::net::UdpSocket;

use super::{PERMIT, Trial};
use testkit::fixture::DEPLOYMENT;
use testkit::guard::{FIRST_GUARD, Record, guarded, permit_of};
use testkit::runtime::node_of;
use testkit::wait::soon;

/// Later than any reading of a real guard's clock.
const LATE: Duration = Duration::from_hours(100_000);

fn key_of(trial: &Trial, pod: &Pod) -> SecretKey {
    let path = trial.runtime.with_pod(pod, |it| it.sandbox.volume("redleader-guard").join("key"));
    SecretKey::from_bytes(&std::fs::read(path.unwrap()).unwrap()).unwrap()
}

async fn controller_of(trial: &Trial, pod: &Pod) -> (SocketAddr, PublicKey) {
    let pod = trial.fixture.pods.get(&pod.name_any()).await.unwrap();
    let contact = Roster::read(&pod.annotations()["redleader.io/controllers"]).controllers[0];
    (contact.0, contact.1)
}

#[tokio::test]
async fn a_pod_cannot_keep_another_s_permit_alive_and_junk_gets_no_answer() {
    let (trial, other_record) = (Trial::new().await, Record::new());
    let old = trial.run(trial.manifest(DEPLOYMENT)).await;
    trial.fixture.kubectl(&["cordon", node_of(&old).unwrap()]).await;
    trial
        .fixture
        .create(other_record.hear(guarded(trial.fixture.singleton(DEPLOYMENT, "other"), PERMIT)))
        .await;
    let other = trial.fixture.covered_pod("other", None).await;
    let (address, controller) = controller_of(&trial, &other).await;
    let (channel, socket) = (
        Channel::new(&key_of(&trial, &other), controller),
        UdpSocket::bind("127.0.0.1:0").await.unwrap(),
    );
    socket.connect(address).await.unwrap();
    let request = |pod: &Pod, count: u32| {
        let mut holder = Holder::new(0, PERMIT);
        holder.claim(Claim::Uncovered);
        channel.seal_request(&pod.uid().unwrap(), &holder.request(LATE + PERMIT * count, 0))
    };

    // If it counted, this claim would hold the takeover up for good.
    trial.runtime.cut_power(node_of(&old).unwrap());
    socket.send(&request(&old, 0)).await.unwrap();
    let new = trial.next_pod(Some(&old)).await;
    trial.record.assert_in_turn(&[&old, &new]);
    let padded = [request(&other, 1), vec![0; MAX_DATAGRAM_BYTES]].concat();
    for junk in [&b""[..], b"\n", other.uid().unwrap().as_bytes(), &padded, &[b'\n'; 60_000]] {
        socket.send(junk).await.unwrap();
    }

    // Under its own name the same request counts, and that is the first answer.
    socket.send(&request(&other, 2)).await.unwrap();
    let mut buffer = [0; MAX_DATAGRAM_BYTES];
    let length = soon("it is answered", socket.recv(&mut buffer)).await.unwrap();
    let answer = json!(channel.open_answer(&buffer[..length]).unwrap());
    assert_eq!(answer["sent_at"], json!(LATE + PERMIT * 2));
    let other = trial.fixture.pods.get(&other.name_any()).await.unwrap();
    assert_eq!(permit_of(&other)["guards"]["0"]["stage"], "uncovered");
    trial.record.until_written(&new, PERMIT / 8).await;
}

#[tokio::test]
async fn a_guard_takes_nothing_from_whoever_has_its_controller_s_address() {
    let mut trial = Trial::new().await;
    let pod = trial.run(trial.unrelayed()).await;
    let (address, _) = controller_of(&trial, &pod).await;
    trial.controllers.clear();
    let (socket, mut buffer) = (UdpSocket::bind(address).await.unwrap(), [0; MAX_DATAGRAM_BYTES]);
    let off = br#"{"sent_at":{"secs":0,"nanos":0},"verdict":"off","list":0,"roster":null}"#;
    let pretend = async {
        while let Ok((length, guard)) = socket.recv_from(&mut buffer).await {
            let sealed = buffer[..length].splitn(2, |byte| *byte == b'\n').nth(1).unwrap();
            for answer in [sealed, &buffer[..length], off] {
                socket.send_to(answer, guard).await.unwrap();
            }
        }
    };
    tokio::select! {
        () = pretend => unreachable!(),
        () = trial.until_container(&pod, "app", "is dead, and stays so", |it| it.refusals > 5) => {}
    }
    assert_eq!([FIRST_GUARD, "app"].map(|it| trial.starts(&pod, it)), [1, 1]);
}
