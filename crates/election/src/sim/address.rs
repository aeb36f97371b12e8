//! A plain server's address, which can move to another server while the old one goes on.

use super::Time;
use super::server::Server;

#[derive(Default)]
pub(super) struct Address {
    /// The servers that the address has led to, oldest first. The present one is in `World::servers`.
    pub(super) former: Vec<Server>,
    /// For each move, from when it leads each process to the new server.
    pub(super) moves: Vec<Vec<Time>>,
}

impl Address {
    /// When the process stops being led to the server that it had after so many moves.
    pub(super) fn leaves_at(&self, process: usize, moves: usize) -> Option<Time> {
        self.moves[moves..].iter().map(|lags| lags[process % lags.len()]).min()
    }

    /// How many moves a new connection follows.
    pub(super) fn leads_to(&self, process: usize, now: Time) -> usize {
        let has_left = |moves: &usize| self.leaves_at(process, *moves).is_some_and(|at| at <= now);
        (0..self.moves.len()).take_while(has_left).count()
    }
}
