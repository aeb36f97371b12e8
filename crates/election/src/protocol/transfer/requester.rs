//! The node that asks for a transfer: it writes the request, and follows it to its end.

use std::time::Duration;

use crate::base::names::{ElectionName, Epoch, Party, unless_empty};
use crate::protocol::candidacy::Names;
use crate::protocol::context::Context;
use crate::protocol::message::{Action, Claim, TransferRecord};
use crate::protocol::output::{Output, Stage, is_last, replaced};
use crate::protocol::quorum_view::QuorumView;
use crate::protocol::server::Health;
use crate::protocol::server_set::reset;
use crate::protocol::time::{Instant, Now};
use crate::{Error, Progress};

/// What a request may override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precedence {
    /// It overrides nothing, and ends if there is another request.
    Yields,
    /// A failback yields too. Its target waits in the queue, and gets no more time than that gives it.
    FailsBack,
    /// It overrides an older request.
    Usual,
    /// It overrides an older request, and a silent site's delay.
    Forces,
}

#[derive(Clone, Debug, Default)]
struct OnServer {
    /// The epoch in which the server has shown the request.
    shown_in: Option<Epoch>,
    /// Its record when the request was gone.
    closed_under: Option<Claim>,
    /// The version that a forced transfer last tried to delete.
    forced: u64,
}

#[derive(Debug)]
pub(in crate::protocol) struct Requester {
    to: Party,
    precedence: Precedence,
    started: Now,
    /// `None` until it knows who holds the election.
    transfer: Option<TransferRecord>,
    on_servers: Vec<OnServer>,
    stage: Option<Stage>,
    /// When it next tells the servers that it still wants the transfer.
    keeps_at: Instant,
}

impl Requester {
    pub(in crate::protocol) fn new(
        context: &Context,
        to: Party,
        precedence: Precedence,
        started: Now,
    ) -> Self {
        let on_servers = vec![OnServer::default(); context.servers.len()];
        let keeps_at = started.instant + context.timing().lease / 2;
        Self { to, precedence, started, transfer: None, on_servers, stage: None, keeps_at }
    }

    pub(in crate::protocol) fn forget_server(&mut self, server: usize) {
        reset(&mut self.on_servers, server);
    }

    pub(in crate::protocol) fn has_ended(&self) -> bool {
        self.stage.as_ref().is_some_and(is_last)
    }

    /// Returns when to call it again, if sooner than the next reply or notice.
    pub(in crate::protocol) fn advance(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        views: &mut QuorumView,
        now: Instant,
    ) -> Option<Instant> {
        let stage = self.follow(context, election, views, now)?;
        if self.stage.as_ref() != Some(&stage) {
            self.stage = Some(stage.clone());
            context
                .outputs
                .push_back(Output::TransferAdvanced { election: election.clone(), stage });
        }
        if self.has_ended() {
            return None;
        }
        let leads_until = views.possible_leader(context, now, |_| true).map(|leader| leader.until);
        let forces_at = self.force(context, election, views, now);
        [forces_at, leads_until, self.keep(context, election, now)].into_iter().flatten().min()
    }

    fn keep(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        now: Instant,
    ) -> Option<Instant> {
        let transfer = self.transfer.as_ref()?;
        if self.keeps_at <= now {
            self.keeps_at = now + context.timing().lease / 2;
            context.broadcast(election, |context, _| keeping(context, transfer));
        }
        Some(self.keeps_at)
    }

    /// Takes the request back, unless a live leader is acting on it. Left for a dead one, it would
    /// surprise whoever brings that back.
    pub(in crate::protocol) fn stop(
        &self,
        context: &mut Context,
        election: &ElectionName,
        views: &QuorumView,
    ) {
        let Some(transfer) = &self.transfer else { return };
        let has_renewed = |server: &usize| {
            views.server(*server).written_after.is_some_and(|after| after >= self.started.instant)
        };
        let is_asked = matches!(self.stage, Some(Ok(Progress::Asked(_))));
        if !is_asked || !context.quorum.is_met(context.servers_up().filter(has_renewed)) {
            context.broadcast(election, |_, _| Action::Transfer { over: transfer.id, new: None });
        }
    }

    /// `None` while servers are yet to answer.
    fn follow(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        views: &mut QuorumView,
        now: Instant,
    ) -> Option<Stage> {
        let fail = |why| Some(Err(Error::NotTransferred(why)));
        let is_readable = |server: &usize| views.server(*server).unreadable.is_none();
        let is_known =
            |server: &usize| !views.server(*server).epoch.is_empty() && is_readable(server);
        let known: Vec<_> = context.servers_up().filter(is_known).collect();
        if !context.quorum.is_met(known.iter().copied()) {
            let may_answer = (0..context.servers.len()).filter(|server| {
                matches!(context.health[*server], Health::Up { .. } | Health::Connecting)
                    && is_readable(server)
            });
            return (!context.quorum.is_met(may_answer)).then_some(Ok(Progress::NoQuorum));
        }
        let claims = known.iter().filter_map(|server| views.server(*server).claim());
        let holder = claims.filter(|claim| claim.token > 0 || claim.is_for_site());
        let holder = holder.max_by_key(|claim| claim.token).cloned();
        let is_other =
            |it: &TransferRecord| self.transfer.as_ref().is_none_or(|ours| ours.id != it.id);
        let yields = matches!(self.precedence, Precedence::Yields | Precedence::FailsBack);
        if yields && views.agreed_transfer(context).is_some_and(is_other) {
            return Some(replaced());
        }
        let transfer = match (&self.transfer, &holder) {
            (Some(transfer), _) => transfer.clone(),
            (None, None) if self.to.is_empty() => {
                return fail("nobody holds the election".to_owned());
            }
            (None, _) => self.transfer.insert(self.draft(context, views, holder.as_ref())).clone(),
        };
        for &server in &known {
            self.keep_copy(context, election, views, server, &transfer);
        }

        // Only a leader closes a transfer, and any majority has that leader's record.
        if context
            .quorum
            .is_met(context.listed().filter(|it| self.on_servers[*it].closed_under.is_some()))
        {
            let closers = self.on_servers.iter().filter_map(|copy| copy.closed_under.as_ref());
            let by = closers.max_by_key(|claim| claim.token)?;
            let (identity, site) = (by.identity.to_string(), unless_empty(&by.site));
            return match transfer.favours(Names::of(by)) {
                true => Some(Ok(Progress::Done { identity, site, token: by.token })),
                false => fail(format!("no target stood in time, so {identity:?} leads")),
            };
        }
        if views.transfers().any(|other| other.id > transfer.id) {
            return Some(replaced());
        }
        let is_in_the_way = |claim: &Claim| !transfer.favours(Names::of(claim));
        let leader = views.possible_leader(context, now, is_in_the_way).map(|leader| leader.claim);
        Some(Ok(match leader {
            Some(leader) if leader.is_for_site() && !self.is_accepted(views) => {
                Progress::WaitingForTarget(leader.site.to_string())
            }
            Some(leader) => Progress::Asked(leader.identity.to_string()),
            None => match views
                .reserved_for(context)
                .filter(|it| !belongs_to_target(&transfer, views, it))
            {
                Some(claim) => Progress::Silent(claim.site.to_string()),
                None => Progress::Open,
            },
        }))
    }

    fn draft(
        &self,
        context: &Context,
        views: &QuorumView,
        holder: Option<&Claim>,
    ) -> TransferRecord {
        let newest = views.transfers().map(|transfer| transfer.id).max();
        TransferRecord {
            id: self.started.token_above(newest.unwrap_or(0)),
            target_window: match self.precedence {
                Precedence::FailsBack => Duration::ZERO,
                _ => holder.map_or(context.timing().lease, |claim| claim.lease) * 2,
            },
            from: holder.map_or("", |claim| Names::of(claim).party).into(),
            to: self.to.clone(),
            accepted_by: Party::default(),
        }
    }

    /// Writes the request where it has never been, or was lost.
    fn keep_copy(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        views: &mut QuorumView,
        server: usize,
        transfer: &TransferRecord,
    ) {
        let (copy, view) = (&mut self.on_servers[server], views.server(server));
        if view.transfer_id() == transfer.id {
            copy.shown_in = Some(view.epoch.clone());
        } else if view.transfer_id() < transfer.id && copy.closed_under.is_none() {
            let was_shown = copy.shown_in.as_ref() == Some(&view.epoch);
            copy.closed_under = view.claim().filter(|claim| was_shown && claim.token > 0).cloned();
            if copy.closed_under.is_none() {
                copy.shown_in = None;
                if views.edit_transfer(context, election, server, Some(transfer.clone())) {
                    context.send(server, election, keeping(context, transfer), None);
                }
            }
        }
    }

    fn is_accepted(&self, views: &QuorumView) -> bool {
        let id = self.transfer.as_ref().map(|transfer| transfer.id);
        views.transfers().any(|it| Some(it.id) == id && !it.accepted_by.is_empty())
    }

    /// Deletes other sites' records once it has watched them for their lease, without their delay.
    fn force(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        views: &QuorumView,
        now: Instant,
    ) -> Option<Instant> {
        let forces = self.precedence == Precedence::Forces && self.is_accepted(views);
        let transfer = self.transfer.as_ref().filter(|_| forces)?;
        let mut waits = Vec::new();
        for server in context.servers_up() {
            let view = views.server(server);
            let Some(claim) = view.claim() else { continue };
            let (version, lapses_at) = (view.version(), view.since + claim.lease);
            if !claim.is_for_site() || belongs_to_target(transfer, views, claim) {
                continue;
            }
            if now < lapses_at {
                waits.push(lapses_at);
            } else if self.on_servers[server].forced != version.number {
                self.on_servers[server].forced = version.number;
                context.send(server, election, Action::Sweep { version }, None);
            }
        }
        waits.into_iter().min()
    }

    /// A deletion that got no answer is tried again.
    pub(in crate::protocol) fn handle_lost_request(&mut self, server: usize) {
        self.on_servers[server].forced = 0;
    }
}

fn keeping(context: &Context, transfer: &TransferRecord) -> Action {
    Action::KeepTransfer { id: transfer.id, lasts: context.timing().lease * 2 }
}

/// Whether a site's record is no obstacle to the target. Its identity alone does not say: the target
/// may have written it while its site had another name.
fn belongs_to_target(transfer: &TransferRecord, views: &QuorumView, claim: &Claim) -> bool {
    let copies = views.transfers().filter(|copy| copy.id == transfer.id);
    let mut sites = copies.map(|copy| &copy.accepted_by).filter(|site| !site.is_empty()).peekable();
    transfer.favours(Names::of(claim))
        && (sites.peek().is_none() || sites.any(|site| **site == *claim.site))
}
