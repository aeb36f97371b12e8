//! A candidate's and a leader's part in a transfer.

use crate::base::names::ElectionName;
use crate::protocol::candidacy::{Candidacy, Names};
use crate::protocol::context::Context;
use crate::protocol::message::TransferRecord;
use crate::protocol::output::Output;
use crate::protocol::quorum_view::QuorumView;
use crate::protocol::term::Term;
use crate::protocol::time::Instant;

impl TransferRecord {
    pub(in crate::protocol) fn favours(&self, names: Names<'_>) -> bool {
        match &*self.to {
            "" => *self.from != *names.party,
            to => [names.site, names.identity, names.party].contains(&to),
        }
    }
}

/// Tells a site that someone is ready to take over from it. Until then it stops nothing.
/// Returns when to call it again, if sooner than the next reply or notice.
pub(in crate::protocol) fn accept(
    context: &mut Context,
    election: &ElectionName,
    views: &mut QuorumView,
    candidacy: &Candidacy,
    now: Instant,
) -> Option<Instant> {
    views.transfers().next()?;
    let ready_at = views.settles_at(context, candidacy)?;
    if now < ready_at {
        return Some(ready_at);
    }
    for server in context.servers_up() {
        let (view, names) = (views.server(server), context.names(candidacy));
        if let Some(transfer) = &view.transfer
            && transfer.accepted_by.is_empty()
            && transfer.favours(names)
            && view.claim().is_some_and(|claim| claim.is_for_site())
        {
            let accepted_by = if names.site.is_empty() { names.identity } else { names.site };
            let accepted = TransferRecord { accepted_by: accepted_by.into(), ..transfer.clone() };
            views.edit_transfer(context, election, server, Some(accepted));
        }
    }
    None
}

/// Closes the transfers that this term has ended, and returns one that asks it to step down.
pub(in crate::protocol) fn review_as_leader(
    context: &mut Context,
    election: &ElectionName,
    views: &mut QuorumView,
    term: &mut Term,
) -> Option<TransferRecord> {
    views.transfers().next()?;
    note_naming(context, election, views, term);
    let has_ended = |transfer: &TransferRecord| {
        transfer.id == term.outwaited_transfer || transfer.favours(Names::of(&term.claim))
    };
    for server in context.servers_up() {
        if views.server(server).transfer.as_ref().is_some_and(has_ended) {
            views.edit_transfer(context, election, server, None);
        }
    }
    // A copy that one server kept from an old transfer asks nothing.
    let is_ready =
        |transfer: &TransferRecord| !(term.claim.is_for_site() && transfer.accepted_by.is_empty());
    views.agreed_transfer(context).filter(|it| !has_ended(it) && is_ready(it)).cloned()
}

/// A transfer between two candidates of one site says nothing of where the work should run.
fn note_naming(
    context: &mut Context,
    election: &ElectionName,
    views: &QuorumView,
    term: &mut Term,
) {
    let names = Names::of(&term.claim);
    let names_the_site = |it: &&TransferRecord| {
        it.favours(names) && (*it.to == *names.site || *it.from != *names.party)
    };
    let newest = views.transfers().filter(names_the_site).map(|transfer| transfer.id).max();
    if let Some(transfer) =
        newest.filter(|id| term.claim.is_for_site() && *id > term.origin.transfer)
    {
        term.origin.transfer = transfer;
        context.outputs.push_back(Output::SiteNamed { election: election.clone(), transfer });
    }
}
