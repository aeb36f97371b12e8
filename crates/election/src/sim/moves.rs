//! How a link follows a plain server's address (rule 17), and the faults that move it.

use std::time::Duration;

use super::server::{Server, random_id};
use super::trace::{note, server_name};
use super::world::World;
use crate::protocol::{Call, Named, Rule};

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
        } else {
            self.servers[server].start(self.now, &id);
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
