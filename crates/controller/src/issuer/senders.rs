//! Lets a request through only if its own pod has sealed it, it is new, and it is not one too many.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::objects::guard::Guarded;
use crate::objects::id::Text;
use crate::permit::{Channel, Moment, PublicKey, Request, SecretKey};

/// A guard may send ten requests a second, and ten at once.
const PAUSE: Duration = Duration::from_millis(100);
const BURST: u32 = 10;

/// What the requests of one pod share.
pub struct Sender {
    pub key: PublicKey,
    pub channel: Channel,
    /// One write on its pod at a time, because a second would only conflict.
    pub writing: Semaphore,
}

#[derive(Clone, Copy)]
struct Pace {
    /// Each process has a key of its own, so no other could have taken a request before.
    last_sent_at: Moment,
    /// It moves on by one pause with each request.
    free_at: Instant,
}

pub struct Senders {
    own: SecretKey,
    pods: HashMap<Text, (Arc<Sender>, Vec<Pace>)>,
}

impl Senders {
    pub fn new(own: SecretKey) -> Self {
        Self { own, pods: HashMap::new() }
    }

    pub fn admit(
        &mut self,
        pod: &Text,
        guard: &Guarded,
        sealed: &[u8],
        now: Instant,
    ) -> Option<(Arc<Sender>, Request)> {
        let key = guard.key?;
        if self.pods.get(pod).is_none_or(|(sender, _)| sender.key != key) {
            let sender =
                Sender { key, channel: Channel::new(&self.own, key), writing: Semaphore::new(1) };
            let paces = vec![Pace { last_sent_at: Moment::ZERO, free_at: now }; guard.guards];
            self.pods.insert(pod.clone(), (Arc::new(sender), paces));
        }
        let (sender, paces) = self.pods.get_mut(pod)?;
        // First, so that a forgery uses up nothing of the pod's.
        let request = sender.channel.open_request(sealed)?;
        let pace = paces.get_mut(usize::from(request.guard))?;
        if request.sent_at <= pace.last_sent_at {
            return None;
        }
        pace.last_sent_at = request.sent_at;
        if pace.free_at >= now + PAUSE * BURST {
            return None;
        }
        pace.free_at = pace.free_at.max(now) + PAUSE;
        Some((sender.clone(), request))
    }

    pub fn retain(&mut self, exists: impl Fn(&str) -> bool) {
        self.pods.retain(|pod, _| exists(pod));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permit::{Holder, addressee};

    #[test]
    fn a_request_passes_once_at_a_limited_rate_and_a_forgery_costs_its_pod_nothing() {
        let [own, pod, other] = [(); 3].map(|()| SecretKey::generate());
        let guard = Guarded { key: Some(pod.public()), guards: 1, ..Guarded::default() };
        let (public, mut senders, start) = (own.public(), Senders::new(own), Instant::now());
        let mut passes = |key: &SecretKey, index, sent_ms, now_ms| {
            let request = Holder::new(index, Duration::from_secs(5))
                .request(Duration::from_millis(sent_ms), 0);
            let datagram = Channel::new(key, public).seal_request("uid", &request);
            let (sealed, now) =
                (addressee(&datagram).unwrap().1, start + Duration::from_millis(now_ms));
            senders.admit(&"uid".into(), &guard, sealed, now).is_some()
        };
        assert!(!(1..20).any(|sent| passes(&other, 0, sent + 1000, 0)));
        assert!(!passes(&pod, 1, 1, 0), "it has no such guard");
        assert_eq!((1..20).filter(|sent| passes(&pod, 0, *sent, 0)).count(), 10);
        assert!(!passes(&pod, 0, 19, 5000), "it is a replay");
        assert!(passes(&pod, 0, 20, 5000));
    }
}
