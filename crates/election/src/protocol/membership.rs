//! A list of servers that changes while the node runs (rule 13).

use super::fingerprint::Fingerprint;
use super::node::Node;
use super::output::Output;
use super::quorum::{Leaving, Quorum};
use super::server::Health;
use super::server_set::reset;
use super::time::Now;
use crate::base::names::RunId;

impl Node {
    /// The index that `add_server` takes.
    pub(crate) fn free_index(&self) -> usize {
        let servers = &self.context.servers;
        servers.iter().position(|server| server.is_vacant).unwrap_or(servers.len())
    }

    /// With one server more, every majority still has a server in common with each old one.
    pub(crate) fn add_server(&mut self, replaces: Option<usize>, now: Now) {
        let successor = Some(self.free_index());
        self.reset_server(self.free_index(), false);
        self.set_leaving(replaces.map(|server| Leaving { server, successor }), now);
    }

    /// `None` keeps the one that was leaving.
    pub(crate) fn set_leaving(&mut self, leaving: Option<Leaving>, now: Now) {
        if std::mem::replace(&mut self.leaving, leaving) != leaving {
            self.removes_at = None;
        }
        let pair = leaving.and_then(|it| Some([it.server, it.successor?]));
        let list_without = |one: usize| {
            self.context.listed().filter(|it| pair.is_none_or(|pair| pair[one] != *it)).collect()
        };
        self.context.quorum = Quorum([0, 1].map(list_without));
        self.advance(self.elections(), now);
    }

    pub(crate) fn leaving(&self) -> Option<Leaving> {
        self.leaving
    }

    /// The id of the server that this one last led to.
    pub(crate) fn run_id(&self, server: usize) -> &RunId {
        &self.context.servers[server].run_id
    }

    /// A leader's records take it with their next renewal. `order` has the index of each of its voters.
    pub(crate) fn set_fingerprint(&mut self, fingerprint: Fingerprint, order: &[usize], now: Now) {
        for candidate in self.candidates.values_mut() {
            candidate.views.other_lists.replace_ours(&self.context, &fingerprint);
        }
        for (server, member) in order.iter().zip(fingerprint.members()) {
            self.context.servers[*server].member = member.into();
        }
        for term in self.candidates.values_mut().filter_map(|candidate| candidate.term()) {
            term.claim.fingerprint = fingerprint.clone();
        }
        self.context.config.fingerprint = fingerprint;
        self.advance(self.elections(), now);
    }

    /// Removes it once every term and hold that it can have helped to confirm has ended.
    pub(super) fn follow_leaving(&mut self, now: Now) {
        let Some(Leaving { server, .. }) = self.leaving else { return };
        // If the others are out of reach too, its silence says nothing of it.
        let staying = self.context.listed().filter(|it| *it != server).collect();
        let is_stopped = matches!(self.context.health[server], Health::Down { .. })
            && Quorum([staying; 2]).is_met(self.context.servers_up());
        self.removes_at =
            is_stopped.then(|| self.removes_at.unwrap_or_else(|| now.instant + self.settling()));
        if self.removes_at.is_some_and(|at| at <= now.instant) || self.has_alias(server) {
            self.handle_disconnected(server, "".into(), now);
            self.context.outputs.push_back(Output::Removed { server });
            self.reset_server(server, true);
            self.set_leaving(None, now);
        }
    }

    /// Whether another address on the list has turned out to lead to the same data.
    fn has_alias(&self, server: usize) -> bool {
        let one = &self.context.servers[server];
        let others = self.context.listed().filter(|it| *it != server);
        let mut others = others.map(|it| &self.context.servers[it]).filter(|it| it.is_answering());
        one.is_answering() && others.any(|it| (&it.run_id, &it.epoch) == (&one.run_id, &one.epoch))
    }

    fn reset_server(&mut self, server: usize, is_vacant: bool) {
        reset(&mut self.context.servers, server);
        reset(&mut self.context.health, server);
        reset(&mut self.sweepers, server);
        self.context.servers[server].is_vacant = is_vacant;
        self.context.update_health();
        self.candidates.values_mut().for_each(|candidate| candidate.forget_server(server));
    }
}
