//! The probes that await their answers. Each holds descriptors, so there are only a few for a pod.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use futures_util::future::{AbortHandle, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rustix::process::{Resource, getrlimit};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tracing::warn;

use super::request::probe_pod;
use crate::objects::id::Text;
use crate::objects::pod::Pod;

/// Beside its newest probe, a pod keeps one from each such part of the timeout.
const PARTS_OF_TIMEOUT: u32 = 4;

/// For the probes of all elections: half of what the process may open, so that the routes, Redis and
/// the API server never lack a descriptor.
static MOST_DESCRIPTORS: LazyLock<usize> =
    LazyLock::new(|| getrlimit(Resource::Nofile).current.unwrap_or(1 << 20) as usize / 2);
static DESCRIPTORS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*MOST_DESCRIPTORS));

/// A pod's uid, when its probe began, and the result, unless that timed out.
type Ended = (Text, Instant, Option<anyhow::Result<()>>);

#[derive(Default)]
pub struct OpenProbes {
    /// One that was closed gives `None`.
    probes: FuturesUnordered<BoxFuture<'static, Option<Ended>>>,
    /// The open probes of each pod, by its uid, oldest first.
    of_pods: BTreeMap<Text, Vec<(Instant, Closer)>>,
}

struct Closer(AbortHandle);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl OpenProbes {
    /// False if there is no descriptor for it.
    pub fn send(&mut self, pod: Arc<Pod>, limit: Duration, now: Instant) -> bool {
        let open = self.of_pods.entry(pod.uid.clone()).or_default();
        if DESCRIPTORS.available_permits() < *MOST_DESCRIPTORS / 2 {
            // The rest is for pods that have no probe yet, such as the standbys of those that hang.
            open.clear();
        } else if matches!(&open[..], [.., (one, _), (next, _)] if *next - *one < limit / PARTS_OF_TIMEOUT)
        {
            open.pop();
        }
        let count = pod.probe_target().map_or(0, |(_, probes)| probes.len() as u32);
        let Ok(permit) = DESCRIPTORS.try_acquire_many(count) else {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                warn!("so many pods hang that some are not probed; raise the limit on open files");
            });
            return false;
        };
        let (probe, handle) = abortable(async move {
            let _permit = permit;
            (pod.uid.clone(), now, timeout(limit, probe_pod(&pod)).await.ok())
        });
        open.push((now, Closer(handle)));
        self.probes.push(probe.map(Result::ok).boxed());
        true
    }

    /// Closes the probes of every other pod.
    pub fn keep_only(&mut self, is_probed: impl Fn(&Text) -> bool) {
        self.of_pods.retain(|uid, _| is_probed(uid));
    }

    /// The next answer, with its pod's uid. It is `None` once no probe is open.
    pub async fn next(&mut self) -> Option<(Text, anyhow::Result<()>)> {
        loop {
            let Some((uid, began, result)) = self.probes.next().await? else { continue };
            if let Some(open) = self.of_pods.get_mut(&uid) {
                open.retain(|(at, _)| *at != began);
            }
            if let Some(result) = result {
                return Some((uid, result));
            }
        }
    }
}
