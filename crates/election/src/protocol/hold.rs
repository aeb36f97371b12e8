//! Which site holds an election, and since when that is certain (rule 10).

use super::context::Context;
use super::message::Claim;
use super::quorum_view::QuorumView;
use super::term::Term;
use super::term_state::Hold;
use super::time::{Instant, less_drift};
use crate::base::names::Site;

impl Hold {
    /// Until when this keeps other sites out for `site`, if that is yet to come.
    pub(crate) fn covers(&self, site: &Site, now: Instant) -> Option<Instant> {
        self.lasts_until.filter(|until| self.site == *site && !self.was_released && now < *until)
    }

    /// `None` unless the term holds the election for a site.
    pub(super) fn of_term(term: &Term) -> Option<Self> {
        let Term { claim, confirmed_token, deadline, .. } = term;
        let failover = term.soonest_failover?;
        Some(Self {
            site: claim.site.clone(),
            token: *confirmed_token,
            failover,
            is_current: true,
            confirmed_at: Some(deadline.less(claim.lease)),
            lasts_until: Some(
                failover.delay().map_or(Instant::NEVER, |it| *deadline + less_drift(it)),
            ),
            was_released: false,
        })
    }

    /// Seeing a record confirms nothing: it may have been about to lapse. Seeing it change does.
    pub(super) fn on_servers(context: &Context, views: &QuorumView) -> Option<Self> {
        if !views.claims().any(Claim::is_for_site) {
            return None;
        }
        let held = context.servers_up().filter_map(|server| {
            let claim = views.server(server).claim().filter(|claim| claim.is_for_site())?;
            (claim.token > 0 || claim.is_reservation()).then_some((claim, server))
        });
        let held: Vec<_> = held.collect();
        let has_majority = |claim: &&Claim| {
            let of_site = held.iter().filter(|(other, _)| other.site == claim.site);
            context.quorum.is_met(of_site.map(|(_, server)| *server))
        };
        let claims = held.iter().map(|(claim, _)| *claim);
        let newest = claims.filter(has_majority).max_by_key(|claim| claim.token)?;
        // One term's records only: an older term's late release could delete its own.
        let of_term = held.iter().filter(|(claim, _)| claim.token == newest.token);
        let written =
            |(_, server): &(_, usize)| Some((views.server(*server).written_after?, *server));
        let mut written: Vec<_> = of_term.filter_map(written).collect();
        written.sort_unstable();
        let confirmed_at =
            context.quorum.reached_at(written.into_iter().rev()).filter(|_| newest.token > 0);
        let of_site = held.iter().filter(|(claim, _)| claim.site == newest.site);
        let mut failovers: Vec<_> =
            of_site.map(|(claim, server)| (claim.failover, *server)).collect();
        failovers.sort_unstable();
        let failover = context.quorum.reached_at(failovers.into_iter().rev())??;
        let end =
            |at| failover.delay().map_or(Instant::NEVER, |it| at + less_drift(newest.lease + it));
        Some(Self {
            failover,
            site: newest.site.clone(),
            token: newest.token,
            is_current: true,
            confirmed_at,
            lasts_until: confirmed_at.map(end),
            was_released: false,
        })
    }

    /// What is known once `new` has followed `old`.
    pub(super) fn merge(
        context: &Context,
        views: &QuorumView,
        old: Option<&Self>,
        new: Option<Self>,
    ) -> Option<Self> {
        match (old, new) {
            (Some(old), Some(new)) if old.site == new.site => Some(Self {
                confirmed_at: old.confirmed_at.max(new.confirmed_at),
                lasts_until: new.lasts_until.or(old.lasts_until.filter(|_| !old.was_released)),
                ..new
            }),
            (Some(old), None) => {
                let was_released = old.was_released || views.shows_release();
                // A site's votes over its own hold carry it on. A candidate that took them for its
                // end would give up each attempt half way.
                let is_theirs = |claim: &Claim| claim.is_for_site() && claim.site == old.site;
                let shown = context
                    .servers_up()
                    .filter(|it| views.server(*it).claim().is_some_and(is_theirs));
                let is_current = old.is_current && !was_released && context.quorum.is_met(shown);
                Some(Self { is_current, was_released, ..old.clone() })
            }
            (_, new) => new,
        }
    }
}
