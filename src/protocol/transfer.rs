//! A candidate's and a leader's part in a transfer (rule 11). It decides who goes next, never who
//! is safe.

use super::candidacy::{Candidacy, Names};
use super::context::Context;
use super::message::{Name, Transfer};
use super::term::Term;
use super::time::Instant;
use super::watch::Watch;

impl Transfer {
    pub(super) fn favours(&self, names: Names<'_>) -> bool {
        match &*self.to {
            "" => *self.from != *names.party,
            to => to == names.site || to == names.identity,
        }
    }
}

/// Tells a site that someone is ready to take over from it. Until then it stops nothing.
/// Returns when to call it again, if sooner than the next report.
pub(super) fn accept(
    context: &mut Context,
    election: &Name,
    watch: &mut Watch,
    candidacy: &Candidacy,
    now: Instant,
) -> Option<Instant> {
    watch.transfers().next()?;
    let ready_at = watch.settles_at(context, candidacy)?;
    if now < ready_at {
        return Some(ready_at);
    }
    for server in context.servers_up() {
        let (view, names) = (watch.view(server), context.names(candidacy));
        if let Some(transfer) = &view.transfer
            && transfer.accepted_by.is_empty()
            && transfer.favours(names)
            && view.claim().is_some_and(|claim| claim.is_for_site())
        {
            let accepted_by = if names.site.is_empty() { names.identity } else { names.site };
            let accepted = Transfer { accepted_by: accepted_by.into(), ..transfer.clone() };
            watch.edit_transfer(context, election, server, Some(accepted));
        }
    }
    None
}

/// Closes the transfers that this term has ended, and returns one that asks it to step down.
pub(super) fn review_as_leader(
    context: &mut Context,
    election: &Name,
    watch: &mut Watch,
    term: &Term,
) -> Option<Transfer> {
    watch.transfers().next()?;
    let has_ended = |transfer: &Transfer| {
        transfer.id == term.outwaited_transfer || transfer.favours(Names::of(&term.claim))
    };
    for server in context.servers_up() {
        if watch.view(server).transfer.as_ref().is_some_and(has_ended) {
            watch.edit_transfer(context, election, server, None);
        }
    }
    // A copy that one server kept from an old transfer asks nothing.
    let is_ready =
        |transfer: &Transfer| !(term.claim.is_for_site() && transfer.accepted_by.is_empty());
    watch.agreed_transfer(context).filter(|it| !has_ended(it) && is_ready(it)).cloned()
}
