//! What a candidate has seen of one election on one server, and for how long (rule 2).

use std::sync::Arc;
use std::time::Duration;

use super::candidacy::{Candidacy, Names};
use super::context::{Context, Rule};
use super::message::{
    Claim, ElectionReply, LockKey, Place, Record, Reply, RoundId, TransferRecord, Version,
};
use super::time::Instant;
use crate::base::names::Epoch;

/// How an election stood on a server, from a reply or a notice.
pub(super) type Observation<'a> = (&'a Reply, &'a ElectionReply);

#[derive(Debug, Default)]
pub(super) struct ServerView {
    /// The server's epoch. It is empty until the first observation.
    pub(super) epoch: Epoch,
    as_of: u64,
    record: Option<Record>,
    /// A field that holds junk, so that this server does not count in this election.
    pub(super) unreadable: Option<Arc<str>>,
    /// When this version of the record was first seen.
    pub(super) since: Instant,
    /// Whether its writer has been seen to renew it.
    pub(super) was_renewed: bool,
    /// When the server is known not to have had this version yet.
    pub(super) written_after: Option<Instant>,
    /// The server sent the last observation after this instant.
    observed_after: Option<Instant>,
    key_expires: Instant,
    pub(super) poll_at: Instant,
    /// Poll whatever it has said meanwhile.
    pub(super) owes_poll: bool,
    pub(super) queue: Vec<Place>,
    is_settled: bool,
    /// When the record or the first in the queue last changed, or the server settled.
    turn_since: Instant,
    pub(super) transfer: Option<TransferRecord>,
    /// When the transfer began, or a term last wrote or ended: its target's window runs from then.
    transfer_since: Instant,
    /// Whether a change of its transfer is on its way.
    pub(super) awaits_edit: bool,
    pub(super) shows_holder: bool,
    /// Whether the last site's record went while it was being renewed.
    pub(super) shows_release: bool,
    /// The newest round that it has answered.
    pub(super) answered: Option<RoundId>,
}

impl ServerView {
    pub(super) fn handle_observation(
        &mut self,
        context: &Context,
        server: usize,
        (reply, shown): Observation<'_>,
        now: Instant,
    ) {
        let same_epoch = self.epoch == reply.epoch;
        if same_epoch && reply.as_of < self.as_of {
            return;
        }
        let is_new = !same_epoch || self.record != shown.record;
        if is_new {
            if self.claim().is_some_and(|claim| claim.token > 0) {
                self.transfer_since = now;
            }
            if let Some(old) = self.claim().filter(|it| it.is_for_site() && it.token > 0) {
                let has_gone = shown.record.as_ref().is_none_or(|it| it.claim.site != old.site);
                // Anyone else must first see it stand still for a whole lease.
                let was_live = !old.is_reservation() && now < self.since + old.lease * 3 / 4;
                self.shows_release = same_epoch && has_gone && was_live;
            }
            let claims = self.claim().zip(shown.record.as_ref().map(|it| &it.claim));
            self.was_renewed = same_epoch
                && claims
                    .is_some_and(|(old, new)| old.token == new.token && old.value == new.value);
            match (&mut self.record, &shown.record) {
                // A renewal. Keeping the old texts spares the allocator.
                (Some(old), Some(new)) if same_epoch && old.claim == new.claim => {
                    old.version = new.version
                }
                _ => (self.epoch, self.record) = (reply.epoch.clone(), shown.record.clone()),
            }
            // A new epoch's record may come from an old snapshot.
            (self.since, self.written_after) = (now, self.observed_after.filter(|_| same_epoch));
        }
        self.observed_after =
            self.observed_after.max(context.servers[server].reached_after(reply.as_of));
        let timing = context.timing();
        let was_settled = std::mem::replace(&mut self.is_settled, reply.settled >= timing.lease);
        if is_new || was_settled != self.is_settled || self.queue.first() != shown.queue.first() {
            self.turn_since = now;
        }
        self.queue.clone_from(&shown.queue);
        if self.transfer_id() != shown.transfer.as_ref().map_or(0, |transfer| transfer.id) {
            self.transfer_since = now;
        }
        self.transfer.clone_from(&shown.transfer);
        self.unreadable.clone_from(&shown.unreadable);
        self.as_of = reply.as_of;
        // A waiter with a priority must learn within its patience that another has seen the server settle.
        let is_urgent = !self.is_settled && self.queue.iter().any(|place| place.priority() > 0);
        self.poll_at =
            now + if is_urgent { timing.preferred_patience() / 4 } else { timing.poll_interval() };
        self.note_key(shown.key, now);
    }

    fn note_key(&mut self, key: LockKey, now: Instant) {
        self.shows_holder = match (self.claim(), key) {
            (Some(claim), _) if claim.is_for_site() => true,
            (_, LockKey::Absent) => false,
            (None, _) => true,
            // A live holder renews every quarter of a lease. A key with more than a lease to live
            // says only that the server's clock stepped back.
            (Some(claim), key) => {
                let is_fresh = |ttl| (claim.lease / 2..=claim.lease).contains(&ttl);
                claim.token > 0 && matches!(key, LockKey::ExpiresIn(ttl) if is_fresh(ttl))
            }
        };
        self.key_expires = match key {
            LockKey::Absent => Instant::default(),
            // Redis keeps a key through its last millisecond.
            LockKey::ExpiresIn(ttl) => now + ttl + Duration::from_millis(1),
            LockKey::NeverExpires => Instant::NEVER,
        };
    }

    pub(super) fn claim(&self) -> Option<&Claim> {
        self.record.as_ref().map(|record| &record.claim)
    }

    /// Rule 6. A record that has stood still for its lease is no leader's, but a failed attempt's.
    pub(super) fn outranks(&self, ours: &Claim, now: Instant) -> bool {
        self.claim().is_some_and(|claim| claim.outranks(ours) && now < self.since + claim.lease)
    }

    pub(super) fn version(&self) -> Version {
        Version::of(&self.epoch, self.record.as_ref())
    }

    /// Zero for none.
    pub(super) fn transfer_id(&self) -> u64 {
        self.transfer.as_ref().map_or(0, |transfer| transfer.id)
    }

    pub(super) fn lapses_at(&self, context: &Context, candidacy: &Candidacy) -> Option<Instant> {
        let Some(claim) = self.claim() else { return Some(self.key_expires) };
        let wait =
            if context.keeps(Rule::Delay) { candidacy.waits_for(claim)? } else { claim.lease };
        let lapses_at = self.since + wait;
        Some(self.key_expires.min(lapses_at + claim.lease).max(lapses_at))
    }

    /// The record of this candidate's site, while it still keeps other sites out.
    pub(super) fn own_hold(&self, candidacy: &Candidacy, now: Instant) -> Option<&Claim> {
        self.claim().filter(|claim| {
            candidacy.shares_site_with(claim)
                && claim.lapses_after().is_none_or(|it| now < self.since + it)
        })
    }

    /// Whether a transfer is moving the election away from this candidate's site, which still has
    /// it. Someone there has to lead, to stop the work.
    pub(super) fn is_leaving(&self, candidacy: &Candidacy) -> bool {
        self.claim().is_some_and(|claim| candidacy.shares_site_with(claim))
            && self
                .transfer
                .as_ref()
                .is_some_and(|transfer| *transfer.accepted_by != *candidacy.site)
    }

    /// Rule 11: when the transfer, or the lack of one, lets it have an election that is free.
    pub(super) fn admits_at(
        &self,
        candidacy: &Candidacy,
        names: Names<'_>,
        free_at: Instant,
    ) -> Option<Instant> {
        let Some(transfer) = &self.transfer else {
            return (!candidacy.only_when_named).then_some(free_at);
        };
        let may_stand = !candidacy.only_when_named || *transfer.from == *names.party;
        match transfer.favours(names) {
            true => Some(free_at),
            false if self.is_leaving(candidacy) => may_stand.then_some(free_at),
            false => may_stand.then(|| free_at.max(self.transfer_since) + transfer.target_window),
        }
    }

    /// Sites do not queue: one would wait behind others that cannot win.
    pub(super) fn skips_queue(&self, candidacy: &Candidacy, names: Names<'_>) -> bool {
        candidacy.is_for_site() || self.transfer.as_ref().is_some_and(|it| it.favours(names))
    }

    pub(super) fn preferred_to(&self, candidacy: &Candidacy) -> impl Iterator<Item = &Place> {
        let ours = candidacy.declared.priority;
        self.queue.iter().filter(move |place| place.priority() > ours)
    }

    /// The first in the queue, unless that is us, and when it and each waiter of a higher priority
    /// have had their chance (rule 9).
    pub(super) fn turn_before_ours(
        &self,
        context: &Context,
        (candidacy, ticket): (&Candidacy, u64),
        free_at: Instant,
    ) -> Option<(u64, Instant)> {
        let first = self.queue.first().filter(|first| first.ticket != ticket)?;
        let preferred = self.preferred_to(candidacy).map(|place| place.patience);
        let wait = if self.skips_queue(candidacy, context.names(candidacy)) {
            // A failback, or a transfer that names nobody, still goes to the highest priority.
            let is_open = |it: &TransferRecord| it.to.is_empty() || it.target_window.is_zero();
            let is_open = self.transfer.as_ref().is_some_and(is_open);
            preferred.reduce(Duration::saturating_add).filter(|_| is_open)?
        } else if first.priority() > candidacy.declared.priority {
            preferred.sum()
        } else {
            first.patience + preferred.sum::<Duration>()
        };
        let wait = wait.min(context.timing().longest_patience().max(first.patience));
        Some((first.ticket, free_at.max(self.turn_since) + wait))
    }
}
