//! Answers each guard's request, once what the answer promises has been recorded.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use redleader_election::internal::sites::held_for;
use tokio::net::UdpSocket;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep};
use tracing::debug;

use super::renewals::Renewals;
use super::senders::{Sender, Senders};
use crate::k8s::permits::write_record;
use crate::objects::hold::Hold;
use crate::objects::id::ElectionId;
use crate::objects::pod::Pod;
use crate::permit::{
    Answer, MAX_DATAGRAM_BYTES, Renewal, Request, Roster, SecretKey, State, Verdict, addressee,
};
use crate::plan::gate::{guard, site};
use crate::status::monitor::Monitor;

/// In a Redis outage every renewal is a write. A guard whose turn does not come asks again.
const MOST_WRITES: usize = 64;
/// A random pause before an urgent write keeps two controllers from both making it.
const LONGEST_JITTER: Duration = Duration::from_millis(50);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Server {
    socket: UdpSocket,
    kube: kube::Client,
    monitor: Arc<Monitor>,
    renewals: Renewals,
    roster: watch::Receiver<Roster>,
    writes: Semaphore,
}

struct Exchange {
    server: Arc<Server>,
    pod: Arc<Pod>,
    sender: Arc<Sender>,
    request: Request,
    address: SocketAddr,
}

impl Server {
    pub fn new(
        socket: UdpSocket,
        kube: kube::Client,
        monitor: Arc<Monitor>,
        renewals: Renewals,
        roster: watch::Receiver<Roster>,
    ) -> Arc<Self> {
        Arc::new(Self {
            socket,
            kube,
            monitor,
            renewals,
            roster,
            writes: Semaphore::new(MOST_WRITES),
        })
    }

    /// What it cannot open gets no answer, so nobody can aim its answers at a third party.
    pub async fn run(self: Arc<Self>, key: SecretKey) {
        let (mut senders, mut sweeps) = (Senders::new(key), interval(SWEEP_INTERVAL));
        let (mut buffer, mut exchanges) = ([0; MAX_DATAGRAM_BYTES + 1], JoinSet::new());
        loop {
            tokio::select! {
                received = self.socket.recv_from(&mut buffer) => {
                    let Ok((length, address)) = received else { continue };
                    if let Some(exchange) = self.admit(&mut senders, &buffer[..length], address) {
                        exchanges.spawn(exchange.run());
                    }
                    while let Some(ended) = exchanges.try_join_next() {
                        ended.expect("an exchange does not panic");
                    }
                }
                _ = sweeps.tick() => senders.retain(|uid| self.monitor.pod(uid).is_some()),
            }
        }
    }

    fn admit(
        self: &Arc<Self>,
        senders: &mut Senders,
        datagram: &[u8],
        address: SocketAddr,
    ) -> Option<Exchange> {
        let (uid, sealed) = addressee(datagram)?;
        let pod = self.monitor.pod(uid)?;
        let (sender, request) =
            senders.admit(&pod.uid, pod.guard.as_ref()?, sealed, Instant::now())?;
        Some(Exchange { server: self.clone(), pod, sender, request, address })
    }

    /// The longest permit that this pod may have from now.
    fn permit(&self, pod: &Pod) -> Option<Duration> {
        let guarded = pod.guard.as_ref().filter(|it| !it.is_revoked())?;
        let whole = Some(guarded.permit).filter(|_| !guard::is_overdue(pod, Timestamp::now()))?;
        let Some((site, stamp)) = self.monitor.site().zip(pod.stamp.as_ref()) else {
            return Some(whole);
        };
        let id = ElectionId::new(&pod.namespace, stamp);
        let observer = self.monitor.election(&id.to_string()).map(|it| it.observer);
        let held = observer.as_ref().and_then(|it| held_for(it, site));
        if held >= Some(whole) {
            return Some(whole);
        }
        let snapshot = self.monitor.cache_of(&pod.namespace)?.read().snapshot(&id);
        let hold = observer.as_ref().and_then(Hold::seen_by);
        if site::ends_with_hold(&snapshot, hold.as_ref()) { held } else { Some(whole) }
    }
}

impl Exchange {
    async fn run(mut self) {
        let Some(guarded) = &self.pod.guard else { return };
        if guarded.record.state == State::Off {
            return self.answer(Verdict::Off);
        }
        let Some(permit) = self.server.permit(&self.pod) else { return self.answer(Verdict::Wait) };
        self.request =
            self.request.at_controller(self.server.renewals.list(), self.pod.terminating);
        if self.request.renewal == Renewal::None {
            let verdict = self.record(permit).await;
            return self.answer(verdict.unwrap_or(Verdict::Wait));
        }
        let in_redis = async {
            if self.server.renewals.renew(&self.pod.uid, self.request.list).await {
                self.answer(Verdict::Renewed(permit));
            }
        };
        let on_pod = async {
            if let Some(verdict) = self.record(permit).await {
                self.answer(verdict);
            }
        };
        tokio::join!(in_redis, on_pod);
    }

    /// `None` unless it has written on the pod.
    async fn record(&self, permit: Duration) -> Option<Verdict> {
        let mut pod = self.pod.clone();
        if self.request.renewal == Renewal::Urgent {
            sleep(LONGEST_JITTER.mul_f64(fastrand::f64())).await;
            pod =
                self.server.monitor.pod(&pod.uid).filter(|it| it.terminating == pod.terminating)?;
        }
        let guarded = pod.guard.as_ref().filter(|it| it.key == Some(self.sender.key))?;
        let record = guarded.record.after(&self.request, self.sender.key)?;
        let _turn =
            (self.sender.writing.try_acquire().ok()?, self.server.writes.try_acquire().ok()?);
        // In a box, because most exchanges write nothing.
        let written = Box::pin(write_record(&self.server.kube, &pod, &record)).await;
        written
            .inspect_err(|cause| debug!(pod = &*pod.name, %cause, "cannot record a permit"))
            .ok()??;
        Some(record.verdict(&self.request, permit))
    }

    /// A guard whose answer is lost asks again.
    fn answer(&self, verdict: Verdict) {
        let Server { socket, renewals, roster, .. } = &*self.server;
        let roster = Some(roster.borrow()).filter(|it| it.version > self.request.roster);
        let list = if matches!(verdict, Verdict::Renewed(_)) {
            self.request.list
        } else {
            renewals.list()
        };
        let answer = Answer {
            sent_at: self.request.sent_at,
            verdict,
            list,
            roster: roster.map(|it| it.clone()),
        };
        let _ = socket.try_send_to(&self.sender.channel.seal_answer(&answer), self.address);
    }
}
