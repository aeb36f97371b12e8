//! A waiter's place in each server's queue (rule 9). It decides who goes next, never who is safe.

use std::time::Duration;

use super::candidacy::Candidacy;
use super::context::Context;
use super::declared::tickets_of;
use super::message::{Action, Answer, Claim, Place, QUEUE_LIMIT, Step};
use super::quorum_view::QuorumView;
use super::server_set::reset;
use super::time::Instant;
use crate::base::names::ElectionName;

/// Enough for a waiter nearby to hear of a release and answer. A dead one costs this, once.
const FIRST_PATIENCE: Duration = Duration::from_millis(20);

/// Waiters that see the same queue draw from this many tickets, so they rarely share one.
const TICKET_SPREAD: u64 = 4096;

#[derive(Clone, Copy, Debug, Default)]
struct Joins {
    sent: u32,
    awaited: bool,
}

#[derive(Debug, Default)]
pub(super) struct QueueEntry {
    /// Zero until it has found someone in its way.
    pub(super) ticket: u64,
    /// For each server, once it has a ticket.
    joins: Vec<Joins>,
}

impl QueueEntry {
    /// Joins each queue that lacks it. It keeps its ticket, so being passed over costs no place.
    pub(super) fn keep_place(
        &mut self,
        context: &mut Context,
        election: &ElectionName,
        views: &QuorumView,
        candidacy: &Candidacy,
        now: Instant,
    ) {
        let priority = candidacy.declared.priority;
        let first_patience =
            if priority == 0 { FIRST_PATIENCE } else { context.timing().preferred_patience() };
        if self.ticket == 0 {
            // Or on new servers, whoever started first would win.
            let is_early = priority > 0 && views.settles_at(context, candidacy) > Some(now);
            if !is_early && !views.is_busy(context) {
                return;
            }
            // A join is not published, so only the answer to its release shows a leader who has joined.
            let is_releasing = |server| {
                let is_ours = |it: &Claim| it.value.starts_with(&context.values.process);
                views.server(server).claim().is_some_and(is_ours)
                    && context.servers[server].has_pending(Step::Release)
            };
            if context.servers_up().all(is_releasing) {
                return;
            }
            let tickets = tickets_of(priority);
            let places = context.servers_up().flat_map(|server| views.queue(server));
            let last = places.map(|place| place.ticket).filter(|it| tickets.contains(it)).max();
            let next = last.unwrap_or(tickets.start) + 1 + context.jitter.u64(..TICKET_SPREAD);
            self.ticket = next.min(tickets.end - 1);
            self.joins = vec![Joins::default(); context.servers.len()];
        }
        for server in context.servers_up() {
            let (joins, queue) = (&mut self.joins[server], views.queue(server));
            let is_queued = queue.iter().any(|place| place.ticket == self.ticket);
            let has_room = queue.get(QUEUE_LIMIT - 1).is_none_or(|last| self.ticket < last.ticket);
            let is_readable = views.server(server).unreadable.is_none();
            if !joins.awaited && !is_queued && has_room && is_readable {
                // It doubles, so that a waiter that is far away, or polls, is waited for in the end.
                let patience = first_patience * (1 << joins.sent.min(16));
                let patience = patience.min(context.timing().longest_patience());
                *joins = Joins { sent: joins.sent.saturating_add(1), awaited: true };
                let place = Place { ticket: self.ticket, patience };
                context.send(server, election, Action::Join { place }, None);
            }
        }
    }

    /// A vote removes only the first waiter. This removes the others that were waited for, so that
    /// each dead one is waited for once. One that is alive joins again.
    pub(super) fn remove_passed(
        context: &mut Context,
        election: &ElectionName,
        views: &QuorumView,
        candidacy: &Candidacy,
    ) {
        for server in context.servers_up() {
            let view = views.server(server);
            if !view.skips_queue(candidacy, context.names(candidacy)) {
                for &Place { ticket, .. } in view.preferred_to(candidacy).skip(1) {
                    context.send(server, election, Action::Leave { ticket }, None);
                }
            }
        }
    }

    pub(super) fn forget_server(&mut self, server: usize) {
        if self.ticket != 0 {
            reset(&mut self.joins, server);
        }
    }

    pub(super) fn handle_answer(&mut self, answer: Answer<'_>) {
        if matches!(answer.request.action, Action::Join { place } if place.ticket == self.ticket) {
            self.joins[answer.server].awaited = false;
        }
    }

    pub(super) fn leave(&mut self, context: &mut Context, election: &ElectionName) {
        let Self { ticket, joins } = std::mem::take(self);
        for (server, _) in joins.iter().enumerate().filter(|(_, joins)| joins.sent > 0) {
            context.send(server, election, Action::Leave { ticket }, None);
        }
    }
}
