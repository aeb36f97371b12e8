//! Rule 18: the votes that a candidate needs once it has seen a record with another list of servers.

use super::context::{Context, Rule};
use super::fingerprint::Fingerprint;
use super::message::Claim;
use super::output::Disagreement;
use super::quorum::majority;
use super::server_set::ServerSet;
use crate::base::names::Identity;

#[derive(Clone, Debug)]
struct OtherList {
    fingerprint: Fingerprint,
    /// The first process that was seen to have this list.
    identity: Identity,
    size: usize,
    /// Our servers that are on it: by their address, or because they have shown its record.
    shared: ServerSet,
}

/// Those seen in one election, since a term last stood on a majority.
#[derive(Clone, Debug, Default)]
pub(super) struct OtherLists(Vec<OtherList>);

impl OtherList {
    fn of(context: &Context, fingerprint: &Fingerprint, identity: &Identity) -> Self {
        let (fingerprint, identity) = (fingerprint.clone(), identity.clone());
        let is_shared = |server: &usize| {
            fingerprint.members().any(|member| *member == *context.servers[*server].member)
        };
        let shared = context.listed().filter(is_shared).collect();
        let size = match fingerprint.members().len() {
            0 => context.listed().count(),
            size => size,
        };
        Self { fingerprint, identity, size, shared }
    }

    /// Whether its candidates could have a majority on servers that we lack. A list that is as long as
    /// ours may only have other names for them.
    fn is_out_of_reach(&self, context: &Context) -> bool {
        self.size > context.listed().count()
            && self.size.saturating_sub(self.shared.len()) >= majority(self.size)
    }

    fn is_met_by(&self, context: &Context, servers: ServerSet) -> bool {
        let needed = majority(self.size).min(self.shared.len());
        !self.is_out_of_reach(context) && (servers & self.shared).len() >= needed
    }
}

impl OtherLists {
    /// A reservation shows no candidate, and outlives a list that was changed by the steps.
    pub(super) fn note(&mut self, context: &Context, server: usize, claim: &Claim) {
        if context.has_list_of(claim) || claim.is_reservation() || !context.keeps(Rule::OtherLists)
        {
            return;
        }
        let known = self.0.iter().position(|it| it.fingerprint.is_same_list(&claim.fingerprint));
        let Some(index) = known else {
            let mut list = OtherList::of(context, &claim.fingerprint, &claim.identity);
            // Or with other names for the same servers, each split vote would fail both sides.
            if claim.token > 0 || list.shared.len() > 0 || list.size != context.listed().count() {
                list.shared.insert(server);
                self.0.push(list);
            }
            return;
        };
        self.0[index].shared.insert(server);
    }

    /// That term has outvoted the others, whose candidates must now outvote it.
    pub(super) fn keep_only(&mut self, of_term: &Fingerprint) {
        self.0.retain(|it| it.fingerprint.is_same_list(of_term));
    }

    /// Others may still have the list that we are leaving, though they have written nothing.
    pub(super) fn replace_ours(&mut self, context: &Context, new: &Fingerprint) {
        self.0.push(OtherList::of(context, &context.config.fingerprint, &context.config.identity));
        self.0.retain(|it| !it.fingerprint.is_same_list(new));
    }

    /// It has been stopped, so it votes for nobody.
    pub(super) fn forget_server(&mut self, server: usize) {
        for list in self.0.iter_mut().filter(|it| it.shared.has(server)) {
            list.shared.remove(server);
            list.size = list.size.saturating_sub(1);
        }
    }

    pub(super) fn are_met_by(&self, context: &Context, servers: ServerSet) -> bool {
        self.0.iter().all(|it| it.is_met_by(context, servers))
    }

    /// One that is more than other names for our servers.
    pub(super) fn obstacle(&self, context: &Context) -> Option<Disagreement> {
        let not_down = || context.listed().filter(|it| !context.health[*it].is_down()).collect();
        let keeps_out = |it: &&OtherList| !it.is_met_by(context, not_down());
        let differs = |it: &&OtherList| {
            it.size != context.config.fingerprint.members().len()
                && it.identity != context.config.identity
        };
        let list = self.0.iter().find(keeps_out).or_else(|| self.0.iter().find(differs))?;
        let (identity, keeps_out) = (list.identity.clone(), keeps_out(&list));
        Some(Disagreement { identity, servers: list.size, keeps_out })
    }
}

/// Whether its writer may be leading on servers that we lack, however long it has stood still here.
pub(super) fn is_of_a_longer_list(context: &Context, claim: &Claim) -> bool {
    !claim.is_reservation()
        && OtherList::of(context, &claim.fingerprint, &claim.identity).is_out_of_reach(context)
}
