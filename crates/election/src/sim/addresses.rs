//! A plain server's address that moves to another server, while the old one goes on (rule 17).

use std::time::Duration;

use super::Time;
use super::server::{Server, random_id};
use super::trace::{note, server_name};
use super::world::World;
use crate::protocol::{Call, Named, Rule};

#[derive(Default)]
pub(super) struct Address {
    /// Those that it has led to, oldest first. The present one is in `World::servers`.
    pub(super) former: Vec<Server>,
    /// For each move, from when it leads each process to the new server.
    moves: Vec<Vec<Time>>,
}

impl Address {
    /// When the process stops being led to the server that it had after so many moves.
    fn leaves_at(&self, process: usize, moves: usize) -> Option<Time> {
        self.moves[moves..].iter().map(|lags| lags[process % lags.len()]).min()
    }

    /// How many moves a new connection follows.
    pub(super) fn leads_to(&self, process: usize, now: Time) -> usize {
        let has_left = |moves: &usize| self.leaves_at(process, *moves).is_some_and(|at| at <= now);
        (0..self.moves.len()).take_while(has_left).count()
    }
}

impl World {
    /// What a link does. Its last dial is as late as can be, which is the least safe.
    pub(super) fn confirm_address(
        &self,
        process: usize,
        server: usize,
        call: &Call,
    ) -> Result<Option<Named>, ()> {
        if self.setup.without == Some(Rule::Redial) {
            return Ok(None);
        }
        let (clock, route) =
            (self.processes[process].clock, &self.processes[process].routes[server]);
        let left_at = self.addresses[server].leaves_at(process, route.moves);
        let at = clock.read(left_at.map_or(self.now, |at| at.min(self.now))).instant;
        (at >= call.dialled_after).then_some(Some(Named { at, since: None })).ok_or(())
    }

    /// To a replica that is promoted, or else to an empty server. Open connections stay where they are.
    pub(super) fn move_address(&mut self, server: usize, is_promoted: bool, lags: &[Duration]) {
        let to = if is_promoted { "its replica" } else { "an empty server" };
        note!(self, "{}'s address moves to {to}, with lags of {lags:.1?}", server_name(server));
        let id = random_id(&mut self.rng);
        let old =
            std::mem::replace(&mut self.servers[server], Server::new(self.setup.without, &id, &id));
        if is_promoted {
            self.servers[server].load_snapshot_of(&old);
            self.servers[server].set_promoted(true);
        }
        let address = &mut self.addresses[server];
        address.former.push(old);
        address.moves.push(lags.iter().map(|lag| self.now + *lag).collect());
    }

    /// From now on, the last move has happened for this process, or has not.
    pub(super) fn lead_address(&mut self, process: usize, server: usize, to_old_primary: bool) {
        let lags = self.addresses[server].moves.last_mut().unwrap();
        lags[process] = if to_old_primary { super::NEVER } else { self.now };
        self.reset(process, server);
    }
}
