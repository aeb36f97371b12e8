//! How the Redis servers stand, as all elections of one replica know it.

use std::sync::Mutex;
use std::time::Duration;

use redleader_election::internal::history;
use redleader_election::{Client, State, Status};
use tokio::time::sleep;

use crate::cache::store::NOT_POISONED;

const PAUSE_WITH_NO_QUORUM: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Servers(Mutex<Option<Majority>>);

#[derive(Clone, Copy)]
struct Majority {
    is_settled: bool,
    /// When a majority of the servers last lost its data, as a time since 1970.
    has_kept_data_since: Duration,
}

impl Servers {
    /// The state of an election that nobody leads.
    pub fn state(&self, is_held: bool) -> State {
        match self.majority() {
            None => State::NoQuorum,
            Some(majority) if !majority.is_settled => State::Settling,
            Some(_) if is_held => State::Reserved,
            Some(_) => State::Free,
        }
    }

    /// Whether this token is newer than the servers' data, so that its record is from no backup. A
    /// token is about the time in µs, and the lease allows for another clock.
    pub fn predate(&self, token: u64, lease: Duration) -> bool {
        let written = Duration::from_micros(token);
        self.majority().is_some_and(|majority| {
            (majority.has_kept_data_since + lease..history::now() + lease).contains(&written)
        })
    }

    /// It never ends. A server must settle for a lease before it votes, so news of a restart is in time.
    pub async fn follow(&self, client: &Client, on_change: impl Fn()) {
        loop {
            let new = client.status().await.ok().as_ref().and_then(Majority::of);
            let is_same = match (self.majority(), new) {
                (Some(old), Some(new)) => {
                    let moved = old.has_kept_data_since.abs_diff(new.has_kept_data_since);
                    old.is_settled == new.is_settled && moved < client.lease() / 2
                }
                (old, new) => old.is_none() && new.is_none(),
            };
            if !is_same {
                *self.0.lock().expect(NOT_POISONED) = new;
                on_change();
            }
            sleep(new.map_or(PAUSE_WITH_NO_QUORUM, |_| client.lease() / 4)).await;
        }
    }

    fn majority(&self) -> Option<Majority> {
        *self.0.lock().expect(NOT_POISONED)
    }
}

impl Majority {
    fn of(status: &Status) -> Option<Self> {
        let mut staying = Vec::from_iter(status.servers.iter().filter(|it| !it.leaving));
        staying.sort_by_key(|server| std::cmp::Reverse(server.settled_for));
        let last = staying.get(staying.len() / 2).filter(|_| status.has_quorum)?;
        let has_kept_data_since = history::now().saturating_sub(last.settled_for);
        Some(Self { is_settled: last.settled, has_kept_data_since })
    }
}
