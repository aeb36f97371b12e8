//! How a link follows a group's primary, and the faults that change it.

use std::time::Duration;

use super::NEVER;
use super::server::{Server, random_id};
use super::trace::{note, process_name, server_name};
use super::world::World;
use crate::protocol::{Call, Instant, Named, Rule};

/// What a link does.
impl World {
    /// The config epoch that a majority has named since then, and when they were asked.
    pub(super) fn named(
        &mut self,
        process: usize,
        server: usize,
        since: Instant,
    ) -> Option<(u64, Named)> {
        let clock = self.processes[process].clock;
        let group = &mut self.groups[server];
        if group.tallies[process].named(0).is_none_or(|(_, named)| named.at < since) {
            group.ask(process, self.now, clock);
        }
        group.tallies[process].named(0).map(|(primary, at)| (primary.config_epoch, *at))
    }

    /// `Err` when the reply to a call must not count.
    pub(super) fn confirm_primary(
        &mut self,
        process: usize,
        server: usize,
        call: &Call,
    ) -> Result<Option<Named>, ()> {
        let dialled = self.processes[process].routes[server].config_epoch;
        if dialled.is_none() {
            return self.confirm_address(process, server, call);
        } else if self.setup.without == Some(Rule::Witnesses) {
            return Ok(None);
        }
        let named =
            self.named(process, server, call.named_after).filter(|(it, _)| Some(*it) == dialled);
        named.map(|(_, at)| Some(at)).ok_or(())
    }

    pub(super) fn node_at(
        &self,
        server: usize,
        config_epoch: Option<u64>,
        moves: usize,
    ) -> &Server {
        let former = match config_epoch {
            Some(epoch) => self.groups[server].former_primaries.get(epoch as usize),
            None => self.addresses[server].former.get(moves),
        };
        former.unwrap_or(&self.servers[server])
    }
}

/// Faults.
impl World {
    /// The old primary takes writes for `lingers`, and each witness learns of the new one after a
    /// lag. With all the data and no lingering, it is a slot that moves.
    pub(super) fn fail_over(
        &mut self,
        server: usize,
        keeps_data: bool,
        lingers: Duration,
        lags: &[Duration],
    ) {
        note!(
            self,
            "{} fails over, and its old primary goes on for {lingers:.1?}",
            server_name(server)
        );
        let promoted =
            Server::new(self.setup.without, &random_id(&mut self.rng), &random_id(&mut self.rng));
        let mut old = std::mem::replace(&mut self.servers[server], promoted);
        // A slot that moves keeps its data, and its new node need never have been a replica.
        self.servers[server].set_promoted(!keeps_data || !lingers.is_zero());
        if keeps_data {
            old.command(self.now, &["SAVE"]);
        }
        self.servers[server].load_snapshot_of(&old);
        old.demoted_at = NEVER.min(self.now + lingers);
        let group = &mut self.groups[server];
        group.former_primaries.push(old);
        for (learns_at, lag) in group.learns_at.iter_mut().zip(lags) {
            learns_at.push(self.now + *lag);
        }
    }

    /// It starts from its first file, and names the first primary until it hears of the others.
    pub(super) fn restart_witness(&mut self, server: usize, witness: usize, lag: Duration) {
        note!(
            self,
            "witness {witness} of {} starts from its first file, for {lag:.1?}",
            server_name(server)
        );
        let group = &mut self.groups[server];
        group.started_at[witness] = Some(self.now);
        group.learns_at[witness].iter_mut().for_each(|at| *at = self.now + lag);
    }

    pub(super) fn cut_witness(
        &mut self,
        process: usize,
        server: usize,
        witness: usize,
        time: Duration,
    ) {
        let (from, of) = (process_name(process), server_name(server));
        note!(self, "{from} cannot reach witness {witness} of {of} for {time:.1?}");
        self.groups[server].cut_until[process][witness] = self.now + time;
    }
}
