//! Guards with no process and no app, so that a thousand fit on one machine. They send what real ones do.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use redleader_controller::permit::{
    Channel, Claim, Holder, MAX_DATAGRAM_BYTES, Roster, SecretKey, stop_grace,
};
use serde_json::json;
use tokio::net::UdpSocket;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::usage::now;
use testkit::kubelet::set_ready;

/// Nodes start their pods a few at a time too.
const STARTS_AT_ONCE: usize = 16;

/// Returns once each pod has its permit, and is Ready. A task ends only if its permit lapses.
pub async fn start(kube: &kube::Client, count: usize, permit: Duration) -> JoinSet<()> {
    let (mut guards, pending) =
        (JoinSet::new(), ListParams::default().fields("status.phase=Pending,spec.nodeName!="));
    while guards.len() < count {
        sleep(Duration::from_millis(500)).await;
        let pods = Api::<Pod>::all(kube.clone()).list(&pending).await.unwrap().items;
        for pods in pods.chunks(STARTS_AT_ONCE) {
            let starts = pods.iter().map(|pod| {
                let (api, key) = (Api::<Pod>::namespaced(kube.clone(), &pod.namespace().unwrap()), SecretKey::generate());
                let (started, has_started) = oneshot::channel();
                let ended = json!({ "terminated": { "exitCode": 0, "message": key.public() } });
                guards.spawn(hold(pod.clone(), key, permit, started));
                async move {
                    let installer = json!({ "name": "redleader-install", "image": "", "imageID": "", "ready": true, "restartCount": 0, "state": ended });
                    let patch = Patch::Merge(json!({ "status": { "initContainerStatuses": [installer] } }));
                    api.patch_status(&pod.name_any(), &PatchParams::default(), &patch).await.unwrap();
                    has_started.await.unwrap();
                    set_ready(&api, &pod.name_any(), true).await.unwrap();
                }
            });
            futures_util::future::join_all(starts).await;
        }
    }
    guards
}

/// Its routine renewals all go to the first controller, which is the worst case for that one.
async fn hold(pod: Pod, key: SecretKey, permit: Duration, started: oneshot::Sender<()>) {
    let (uid, roster) =
        (pod.uid().unwrap(), Roster::read(&pod.annotations()["redleader.io/controllers"]));
    let peers =
        Vec::from_iter(roster.controllers.iter().map(|it| (it.0, Channel::new(&key, it.1))));
    let (socket, mut buffer) =
        (UdpSocket::bind("127.0.0.1:0").await.unwrap(), [0; MAX_DATAGRAM_BYTES]);
    let (mut holder, mut started) = (Holder::new(0, permit), Some(started));
    holder.claim(Claim::Start);
    while holder.deadline().is_none_or(|deadline| now() + stop_grace(permit) < deadline) {
        if holder.due_at() <= now() {
            let count = if holder.is_renewed() && fastrand::u8(..8) > 0 { 1 } else { peers.len() };
            let request = holder.request(now(), u64::MAX);
            for (address, channel) in &peers[..count] {
                socket.send_to(&channel.seal_request(&uid, &request), address).await.unwrap();
            }
        }
        let Ok(Ok(length)) =
            timeout(holder.due_at().saturating_sub(now()), socket.recv(&mut buffer)).await
        else {
            continue;
        };
        let answer = peers.iter().find_map(|(_, channel)| channel.open_answer(&buffer[..length]));
        if holder.handle(&answer.unwrap(), now()) {
            holder.claim(Claim::Covered);
            started.take().map(|it| it.send(()));
        }
    }
}
