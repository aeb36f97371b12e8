//! What a candidate has seen of one election on all servers, and what follows from that.

use std::time::Duration;

use super::candidacy::Candidacy;
use super::context::{Context, Rule};
use super::message::{Action, Answer, Claim, Place, RoundId, TransferRecord};
use super::other_lists::OtherLists;
use super::output::{Output, Refusal, Rival};
use super::server::Health;
use super::server_set::{ServerSet, reset};
use super::server_view::{Observation, ServerView};
use super::term_state::RivalEnd;
use super::time::Instant;
use crate::base::failover::Failover;
use crate::base::names::ElectionName;

#[derive(Debug)]
pub(super) struct QuorumView {
    servers: Vec<ServerView>,
    pub(super) other_lists: OtherLists,
    /// The longest that a site's record has needed servers to settle.
    pub(super) longest_hold: Duration,
}

impl QuorumView {
    pub(super) fn new(servers: usize) -> Self {
        let servers = (0..servers).map(|_| ServerView::default()).collect();
        Self { servers, other_lists: OtherLists::default(), longest_hold: Duration::ZERO }
    }

    pub(super) fn forget_server(&mut self, server: usize) {
        reset(&mut self.servers, server);
        self.other_lists.forget_server(server);
    }

    /// Rule 1: for how long a server must have kept its data.
    pub(super) fn settling(&self, context: &Context, candidacy: &Candidacy) -> Duration {
        match context.keeps(Rule::SettlingForDelay) {
            true => self.longest_hold.max(context.longest_lease + candidacy.settling),
            false => context.longest_lease,
        }
    }

    /// Until when its site's records keep other sites out. A hold that never lapses promises no time.
    pub(super) fn promised_until(
        &self,
        context: &Context,
        candidacy: &Candidacy,
        now: Instant,
    ) -> Instant {
        let end =
            |view: &ServerView| Some(view.since + view.own_hold(candidacy, now)?.lapses_after()?);
        let ends = self.servers.iter().filter_map(end);
        ends.max().filter(|_| context.keeps(Rule::InheritedHold)).unwrap_or_default()
    }

    pub(super) fn server(&self, server: usize) -> &ServerView {
        &self.servers[server]
    }

    pub(super) fn is_on_a_majority(
        &self,
        context: &Context,
        is_so: impl Fn(&ServerView) -> bool,
    ) -> bool {
        context.quorum.is_met((0..self.servers.len()).filter(|it| is_so(&self.servers[*it])))
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = &Claim> + Clone {
        self.servers.iter().filter_map(ServerView::claim)
    }

    pub(super) fn shows_release(&self) -> bool {
        self.servers.iter().any(|view| view.shows_release)
    }

    /// Why a rival has just ceased to lead, if the servers show that.
    pub(super) fn rival_end(&self, rival: &Rival, now: Instant) -> Option<RivalEnd> {
        if now < rival.until {
            let is_released = self.shows_release() || self.claims().any(Claim::is_reservation);
            return is_released.then_some(RivalEnd::Released { at: now });
        }
        let is_theirs = |claim: &Claim| claim.value == rival.claim.value;
        let theirs = self.servers.iter().filter(|view| view.claim().is_some_and(is_theirs));
        let renewals = theirs.filter(|view| view.written_after.is_some()).map(|view| view.since);
        Some(RivalEnd::Lapsed { last_renewal: renewals.max() })
    }

    pub(super) fn handle_observation(
        &mut self,
        context: &mut Context,
        server: usize,
        observation: Observation<'_>,
        now: Instant,
    ) {
        let view = &mut self.servers[server];
        let known = view.unreadable.clone();
        view.handle_observation(context, server, observation, now);
        if let Some(claim) = view.claim() {
            context.note_lease(claim.lease);
            if claim.is_for_site() && context.keeps(Rule::LongestLease) {
                self.longest_hold = self.longest_hold.max(claim.settling());
            }
            self.other_lists.note(context, server, claim);
        }
        if let Some(field) = view.unreadable.clone().filter(|it| known.as_ref() != Some(it)) {
            context.outputs.push_back(Output::Unreadable { server, field });
        }
    }

    pub(super) fn handle_answer(
        &mut self,
        context: &mut Context,
        answer: Answer<'_>,
        now: Instant,
    ) {
        if let Action::Transfer { .. } = answer.request.action {
            self.servers[answer.server].awaits_edit = false;
        }
        if let Some(observation) = answer.reply {
            let view = &mut self.servers[answer.server];
            view.answered = view.answered.max(answer.request.round);
            self.handle_observation(context, answer.server, observation, now);
        }
    }

    /// When a majority should be willing to vote. The scripts decide; this only picks the moment.
    pub(super) fn open_at(
        &self,
        context: &Context,
        candidacy: &Candidacy,
        ticket: u64,
    ) -> Option<Instant> {
        self.on_enough_servers(context, |server| {
            let (view, free_at) =
                (&self.servers[server], self.free_at(context, server, candidacy)?);
            let waiter = view.turn_before_ours(context, (candidacy, ticket), free_at);
            Some(waiter.map_or(free_at, |(_, ends)| ends))
        })
    }

    pub(super) fn settles_at(&self, context: &Context, candidacy: &Candidacy) -> Option<Instant> {
        let settling = self.settling(context, candidacy);
        self.on_enough_servers(context, |server| Some(context.settles_at(server, settling)))
    }

    /// Rule 18: new servers settle a moment apart, and a first attempt is for all of them.
    pub(super) fn with_last_servers(
        &self,
        context: &Context,
        candidacy: &Candidacy,
        open_at: Instant,
        now: Instant,
    ) -> Instant {
        if context.has_seen_term {
            return open_at;
        }
        let settling = self.settling(context, candidacy);
        let latest = open_at.max(now) + context.timing().first_hearing();
        let times = context.servers_up().map(|server| context.settles_at(server, settling));
        times.filter(|at| *at <= latest).fold(open_at, Instant::max)
    }

    /// Whether their votes would elect it.
    fn are_enough(&self, context: &Context, servers: ServerSet) -> bool {
        context.quorum.is_met_by(servers) && self.other_lists.are_met_by(context, servers)
    }

    /// The earliest time by which enough servers have reached their own.
    fn on_enough_servers(
        &self,
        context: &Context,
        at: impl Fn(usize) -> Option<Instant>,
    ) -> Option<Instant> {
        let mut times: Vec<_> = context.servers_up().filter_map(|it| Some((at(it)?, it))).collect();
        times.sort_unstable();
        let mut reached = ServerSet::default();
        times.into_iter().find_map(|(at, server)| {
            reached.insert(server);
            self.are_enough(context, reached).then_some(at)
        })
    }

    fn free_at(&self, context: &Context, server: usize, candidacy: &Candidacy) -> Option<Instant> {
        let view = &self.servers[server];
        let is_unclaimed = view.claim().is_none() && view.transfer.is_none();
        // Also past the settling, or on new servers the preferred site would have no head start.
        let yields_for = candidacy.yields_for * is_unclaimed.into();
        let settles_at = context.settles_at(server, self.settling(context, candidacy) + yields_for);
        let mut free_at = view.lapses_at(context, candidacy)?.max(settles_at);
        if !yields_for.is_zero() {
            free_at = free_at.max((!view.epoch.is_empty()).then_some(view.since)? + yields_for);
        }
        let free_at = view.admits_at(candidacy, context.names(candidacy), free_at);
        free_at.filter(|_| view.unreadable.is_none())
    }

    pub(super) fn vote(
        &self,
        context: &Context,
        server: usize,
        (candidacy, claim): (&Candidacy, &Claim),
        ticket: u64,
        now: Instant,
    ) -> Action {
        let (view, names) = (&self.servers[server], context.names(candidacy));
        let free_at = self.free_at(context, server, candidacy);
        let waiter = free_at.and_then(|at| view.turn_before_ours(context, (candidacy, ticket), at));
        // Until this candidate leads, it may not shorten what its site has promised itself.
        let promised = view.own_hold(candidacy, now).map(|hold| match hold.lapses_after() {
            Some(time) => Failover::After(time.saturating_sub(claim.lease)),
            None => Failover::Manual,
        });
        let is_admitted = free_at.is_some_and(|at| at <= now || view.transfer.is_none());
        Action::Vote {
            claim: Claim { failover: claim.failover.max(promised), ..claim.clone() },
            settling: self.settling(context, candidacy),
            over: view.version(),
            watched_for: now.since(view.since),
            transfer: is_admitted.then(|| view.transfer_id()),
            ticket: (!view.skips_queue(candidacy, names)).then_some(ticket),
            passed_ticket: waiter.filter(|(_, ends)| *ends <= now).map_or(0, |(first, _)| first),
        }
    }

    pub(super) fn transfers(&self) -> impl Iterator<Item = &TransferRecord> + Clone {
        self.servers.iter().filter_map(|view| view.transfer.as_ref())
    }

    /// The one that a majority shows, as accepted if any of them does.
    pub(super) fn agreed_transfer(&self, context: &Context) -> Option<&TransferRecord> {
        let copies = |id: u64| self.transfers().filter(move |transfer| transfer.id == id);
        let is_agreed = |it: &&TransferRecord| {
            self.is_on_a_majority(context, |view| view.transfer_id() == it.id)
        };
        let agreed = self.transfers().find(is_agreed)?;
        copies(agreed.id).max_by_key(|transfer| &transfer.accepted_by)
    }

    /// The transfer that an attempt which starts now has waited out, or 0.
    pub(super) fn outwaited_transfer(&self, context: &Context, candidacy: &Candidacy) -> u64 {
        let is_leaving = context.servers_up().any(|it| self.servers[it].is_leaving(candidacy));
        self.agreed_transfer(context).filter(|_| !is_leaving).map_or(0, |transfer| transfer.id)
    }

    /// Replaces the transfer that a server showed, unless such a call is on its way. True if it sent one.
    pub(super) fn edit_transfer(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        server: usize,
        new: Option<TransferRecord>,
    ) -> bool {
        let view = &mut self.servers[server];
        let sends = view.unreadable.is_none() && !std::mem::replace(&mut view.awaits_edit, true);
        if sends {
            let action = Action::Transfer { over: view.transfer_id(), new };
            context.send(server, election, action, None);
        }
        sends
    }

    /// A record of the site that has one on a majority.
    pub(super) fn reserved_for(&self, context: &Context) -> Option<&Claim> {
        self.claims().filter(|claim| claim.is_for_site()).find(|one| {
            let is_of_site = |claim: &Claim| claim.is_for_site() && claim.site == one.site;
            self.is_on_a_majority(context, |view| view.claim().is_some_and(is_of_site))
        })
    }

    pub(super) fn queue(&self, server: usize) -> &[Place] {
        &self.servers[server].queue
    }

    /// Whether anyone is in a new candidate's way.
    pub(super) fn is_busy(&self, context: &Context) -> bool {
        let mut servers = context.servers_up().map(|server| &self.servers[server]);
        servers.any(|view| !view.queue.is_empty() || view.claim().is_some())
    }

    /// Each server is about to answer anyway, so it needs no poll.
    pub(super) fn put_off_polls(&mut self, until: Instant) {
        self.servers.iter_mut().for_each(|view| view.poll_at = until);
    }

    pub(super) fn poll_soon(&mut self) {
        self.servers.iter_mut().for_each(|view| view.owes_poll = true);
    }

    /// Why no majority can be had, unless a holder releases or a server comes back. A holder
    /// counts only on the word of a server that was asked after `asked`: it may just have released.
    pub(super) fn refusal(&self, context: &Context, asked: RoundId) -> Option<Refusal> {
        let may_vote = (0..self.servers.len()).filter(|server| {
            !context.health[*server].is_down() && self.servers[*server].unreadable.is_none()
        });
        let is_free = |server: &usize| {
            let view = &self.servers[*server];
            !(view.shows_holder && view.answered > Some(asked))
        };
        if !self.are_enough(context, may_vote.clone().collect()) {
            Some(Refusal::NoQuorum)
        } else {
            (!self.are_enough(context, may_vote.filter(is_free).collect()))
                .then_some(Refusal::Taken)
        }
    }

    /// Asks the servers that have been silent, and returns when to do so next.
    pub(super) fn poll(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        now: Instant,
    ) -> Option<Instant> {
        for server in context.servers_up() {
            if std::mem::take(&mut self.servers[server].owes_poll)
                || self.servers[server].poll_at <= now
            {
                self.servers[server].poll_at = now + context.timing().poll_interval();
                let round = context.new_round_id();
                context.send(server, election, Action::Observe, Some(round));
            }
        }
        context.servers_up().map(|server| self.servers[server].poll_at).min()
    }

    /// The term that a majority shows as renewed within its lease, if it is `wanted`.
    pub(super) fn leader(
        &self,
        context: &Context,
        now: Instant,
        wanted: impl Fn(&Claim) -> bool,
    ) -> Option<Rival> {
        self.live_term_beside(ServerSet::default(), context, now, wanted)
    }

    /// The same, if the servers that have never answered turn out to show it too.
    pub(super) fn possible_leader(
        &self,
        context: &Context,
        now: Instant,
        wanted: impl Fn(&Claim) -> bool,
    ) -> Option<Rival> {
        let unheard = context.listed().filter(|server| self.servers[*server].epoch.is_empty());
        self.live_term_beside(unheard.collect(), context, now, wanted)
    }

    fn live_term_beside(
        &self,
        presumed: ServerSet,
        context: &Context,
        now: Instant,
        wanted: impl Fn(&Claim) -> bool,
    ) -> Option<Rival> {
        let mut live: Vec<(Instant, &Claim, usize)> = (self.servers.iter().enumerate())
            .filter(|(server, _)| !matches!(context.health[*server], Health::SameAs(_)))
            .filter_map(|(server, view)| {
                let claim = view.claim()?;
                Some((view.since + claim.lease, claim, server))
            })
            .filter(|(until, claim, _)| {
                now < *until && claim.token > 0 && !claim.is_reservation() && wanted(claim)
            })
            .collect();
        live.sort_unstable_by_key(|(until, ..)| std::cmp::Reverse(*until));
        live.iter().find_map(|(_, newest, _)| {
            let agreeing = live.iter().filter(|(_, claim, _)| claim.value == newest.value);
            let times = agreeing.clone().map(|(until, _, server)| (*until, *server));
            let until = context.quorum.reached_beside(presumed, times)?;
            let was_renewed =
                agreeing.clone().any(|(.., server)| self.servers[*server].was_renewed);
            let (_, claim, _) = agreeing.max_by_key(|(_, claim, _)| claim.token)?;
            let has_our_list = context.has_list_of(claim);
            Some(Rival { claim: (*claim).clone(), until, was_renewed, has_our_list })
        })
    }
}
