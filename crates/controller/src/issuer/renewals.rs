//! Records renewals in Redis, many pods to a call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::Client;
use redleader_election::internal::permits::PermitServers;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use crate::objects::id::Text;

/// Between two calls, so that their number does not grow with the guards.
const PAUSE: Duration = Duration::from_millis(25);

/// A pod, the list of servers that its guard counts, and who waits for the outcome.
type Queued = (Text, u32, oneshot::Sender<()>);

pub struct Renewals {
    queue: mpsc::UnboundedSender<Queued>,
    list: Arc<AtomicU32>,
}

impl Renewals {
    /// Also returns the task that makes the calls.
    pub fn new(client: Client) -> (Self, impl Future<Output = ()>) {
        let ((queue, queued), list) = (mpsc::unbounded_channel(), Arc::<AtomicU32>::default());
        (Self { queue, list: list.clone() }, batch(client, queued, list))
    }

    /// This controller's list of servers, as of its last call.
    pub fn list(&self) -> u32 {
        self.list.load(Relaxed)
    }

    /// Whether a majority of this list has recorded it.
    pub async fn renew(&self, pod: &Text, list: u32) -> bool {
        let (done, is_done) = oneshot::channel();
        self.queue.send((pod.clone(), list, done)).is_ok() && is_done.await.is_ok()
    }
}

async fn batch(client: Client, mut queued: mpsc::UnboundedReceiver<Queued>, list: Arc<AtomicU32>) {
    let mut batch = Vec::<Queued>::new();
    while let Ok(servers) = PermitServers::of(&client).await {
        list.store(servers.list, Relaxed);
        let ours = batch.drain(..).filter(|(_, list, _)| *list == servers.list);
        let (pods, waiters): (Vec<_>, Vec<_>) = ours.map(|(pod, _, done)| (pod, done)).unzip();
        // The next call does not wait for this one, which may be on its way to another region.
        tokio::spawn(async move {
            if !pods.is_empty() && servers.renew(&pods).await {
                waiters.into_iter().for_each(|done| _ = done.send(()));
            }
        });
        sleep(PAUSE).await;
        queued.recv_many(&mut batch, usize::MAX).await;
    }
    // The client has died, which ends the process.
    std::future::pending().await
}
