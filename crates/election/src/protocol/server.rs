//! One server as a node knows it: its connection, its epoch (rule 1) and the calls on their way.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::message::{Call, Named, Reply, Request, ServerKind, Step};
use super::time::{Instant, Timing};
use crate::base::names::{ElectionName, Epoch, RunId};

/// Keeps one script from blocking a server for long.
pub(crate) const MAX_REQUESTS_PER_CALL: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Health {
    #[default]
    Connecting,
    Up {
        settled: bool,
    },
    Down {
        reason: Arc<str>,
    },
    /// Another address of the server with this index, which has the one vote.
    SameAs(usize),
    /// It has left the list, and its index is free for the next that joins.
    Vacant,
}

impl Health {
    pub(super) fn is_down(&self) -> bool {
        !matches!(self, Self::Up { .. } | Self::Connecting)
    }
}

#[derive(Debug, Default)]
pub(super) struct Server {
    pub(super) is_vacant: bool,
    /// What a fingerprint has for its address.
    pub(super) member: Box<[u8]>,
    kind: ServerKind,
    connected: bool,
    /// True from the first probe's reply on this connection.
    answering: bool,
    last_failure: Option<Arc<str>>,
    pub(super) run_id: RunId,
    pub(super) epoch: Epoch,
    /// When the server's epoch begins to count as watched. That may be yet to come.
    epoch_seen: Instant,
    /// The last reply's, with the time since which it has been named without a gap.
    named: Option<Named>,
    pub(super) settled: Duration,
    last_call: Instant,
    outbox: VecDeque<(Step, Vec<Request>)>,
    calls_sent: usize,
    /// For each election in the outbox, the number of the first call that comes after its requests.
    first_free: HashMap<ElectionName, usize>,
    /// Releases that got no reply. The next connection carries them.
    owed: Vec<Request>,
    /// The calls that await a reply, and when each was sent.
    in_flight: VecDeque<(Instant, Arc<Call>)>,
    /// When the last call that it answered was sent, and the version that it showed.
    last_reply: (Instant, u64),
}

impl Server {
    pub(super) fn health(&self, timing: Timing) -> Health {
        match &self.last_failure {
            _ if self.is_vacant => Health::Vacant,
            _ if self.answering => Health::Up { settled: self.settled >= timing.lease },
            Some(reason) => Health::Down { reason: reason.clone() },
            None => Health::Connecting,
        }
    }

    pub(super) fn is_answering(&self) -> bool {
        self.answering
    }

    /// When it will have settled for this long, by our watch or by someone else's.
    pub(super) fn settles_at(&self, settling: Duration) -> Instant {
        if self.settled >= settling { Instant::default() } else { self.epoch_seen + settling }
    }

    /// Rule 12. A Sentinel that has started from an old file may have named another primary before.
    pub(super) fn named_since(&self) -> Option<Instant> {
        self.named?.since
    }

    /// Rules 12 and 17, for what is no step of an election. A confirmation lasts for less time than
    /// the next primary needs to settle.
    pub(super) fn is_confirmed(&self, now: Instant, timing: Timing) -> bool {
        self.named.is_some_and(|Named { at, since }| {
            now < at + timing.lease * 3 / 4 && since.is_none_or(|it| it + timing.lease <= now)
        })
    }

    /// Rule 17: from when nobody can be elected on a server that its address led to before.
    pub(super) fn stands_alone_at(&self, longest_lease: Duration) -> Instant {
        match self.kind {
            ServerKind::InGroup => Instant::default(),
            _ => self.settles_at(Timing { lease: longest_lease }.longest_unconfirmed()),
        }
    }

    /// A time after which this was still, or first became, its newest version.
    pub(super) fn reached_after(&self, version: u64) -> Option<Instant> {
        let (sent_at, shown) = self.last_reply;
        (version >= shown).then_some(sent_at)
    }

    pub(super) fn probe_at(&self, timing: Timing) -> Option<Instant> {
        let idle = self.answering && self.outbox.is_empty();
        idle.then(|| self.last_call + timing.probe_interval())
    }

    pub(super) fn handle_connected(&mut self) {
        self.connected = true;
        std::mem::take(&mut self.owed).into_iter().for_each(|release| self.send(release));
    }

    /// Returns the requests that will now get no reply.
    pub(super) fn handle_disconnected(&mut self, reason: Arc<str>) -> Vec<Request> {
        (self.connected, self.answering, self.last_failure) = (false, false, Some(reason));
        let sent = self.in_flight.drain(..).flat_map(|(_, call)| call.requests.clone());
        let unanswered = sent.chain(self.outbox.drain(..).flat_map(|(_, requests)| requests));
        let (releases, lost): (Vec<_>, _) =
            unanswered.partition(|it| it.action.step() == Step::Release);
        self.owed.extend(releases);
        lost
    }

    /// Returns the call that `reply` answers: a connection keeps their order.
    pub(super) fn handle_reply(
        &mut self,
        reply: &Reply,
        shared_for: Duration,
        timing: Timing,
        now: Instant,
    ) -> Option<Arc<Call>> {
        let (sent_at, call) = self.in_flight.pop_front()?;
        self.last_reply = (reply.named.map_or(sent_at, |it| it.at.min(sent_at)), reply.as_of);
        if self.epoch != reply.epoch {
            (self.epoch, self.epoch_seen, self.named) =
                (reply.epoch.clone(), now + shared_for, None);
        }
        // Sentinels that are reset, or restart in turn, lose count of the time. We do not.
        self.named = reply.named.map(|new| match self.named {
            Some(old) if new.at <= old.at + timing.lease / 2 => {
                Named { since: new.since.min(old.since), ..new }
            }
            _ => new,
        });
        (self.kind, self.run_id) = (reply.kind, reply.run_id.clone());
        self.settled = reply.settled;
        self.answering |= call.step == Step::Probe;
        Some(call)
    }

    /// Requests of one step share a call. One election's go in separate calls, in the order in which
    /// they were made.
    pub(super) fn send(&mut self, request: Request) {
        let step = request.action.step();
        if !self.connected {
            return self.owed.extend((step == Step::Release).then_some(request));
        }
        let first_free = self.first_free.entry(request.election.clone()).or_default();
        let is_open = |(queued, requests): &(_, Vec<_>)| {
            *queued == step && requests.len() < MAX_REQUESTS_PER_CALL
        };
        let open = (first_free.saturating_sub(self.calls_sent)..self.outbox.len())
            .rfind(|it| is_open(&self.outbox[*it]));
        let call = open.unwrap_or_else(|| {
            self.outbox.push_back((step, Vec::new()));
            self.outbox.len() - 1
        });
        self.outbox[call].1.push(request);
        *first_free = self.calls_sent + call + 1;
    }

    /// For the steps that name no election.
    pub(super) fn send_bare(&mut self, step: Step) {
        self.outbox.push_back((step, Vec::new()));
    }

    pub(super) fn poll_call(
        &mut self,
        now: Instant,
        timing: Timing,
        fresh_epoch: impl FnOnce() -> Epoch,
    ) -> Option<Arc<Call>> {
        let Some((step, requests)) = self.outbox.pop_front() else {
            self.first_free.clear();
            return None;
        };
        self.calls_sent += 1;
        let needs_fresh = requests.iter().any(|it| it.action.needs_fresh_witnesses());
        let unconfirmed = requests.iter().filter_map(|it| it.action.longest_unconfirmed());
        let call = Arc::new(Call {
            step,
            fresh_epoch: fresh_epoch(),
            watched_epoch: self.epoch.clone(),
            epoch_watched_for: now.since(self.epoch_seen),
            named_after: if needs_fresh { now } else { now.less(timing.witness_interval()) },
            dialled_after: now.less(unconfirmed.fold(timing.longest_unconfirmed(), Ord::min)),
            requests,
        });
        self.last_call = now;
        self.in_flight.push_back((now, call.clone()));
        Some(call)
    }

    pub(super) fn has_pending(&self, step: Step) -> bool {
        self.outbox.iter().any(|(queued, _)| *queued == step)
            || self.in_flight.iter().any(|(_, call)| call.step == step)
    }
}
