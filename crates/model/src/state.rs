//! What the model remembers. Times are ages, in ticks, so no run has to end.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

pub const LEASE: u8 = 2;
pub const MOST_ATTEMPTS: usize = 4;
pub const MOST_NODES: usize = 4;
pub const WITNESSES: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub nodes: [Node; MOST_NODES],
    pub attempts: [Attempt; MOST_ATTEMPTS],
    pub data_losses: u8,
    /// The newest term, and the time for which its site's work may go on.
    pub hold: Option<(u8, u8)>,
    pub is_hold_broken: bool,
    /// The group's newest configuration, and the one that each witness names.
    pub config: u8,
    pub witnesses: [u8; WITNESSES],
    /// For how much longer each one's word is too new for a vote, and how many have restarted.
    pub unsteady_for: [u8; WITNESSES],
    pub restarts: u8,
    /// Since the address began to move.
    pub moved_for: Option<u8>,
    pub last_term_had_long_list: bool,
    /// For how long the server that is being replaced has been stopped.
    pub stopped_for: Option<u8>,
}

/// One Redis process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node {
    pub record: Option<Record>,
    /// The age of its epoch. No watch can be longer, so the model lets every watch be this long.
    pub settled: u8,
    /// The configuration in which its epoch began. `None` until a promoted node is first called.
    pub config: Option<u8>,
    pub calls: [Calls; MOST_ATTEMPTS],
    pub name: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Record {
    /// `None` for a reservation.
    pub owner: Option<u8>,
    pub site: u8,
    pub age: u8,
}

/// What one attempt has on its way to one node, and has got from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Calls {
    pub vote: Option<Over>,
    pub reseed: Option<Over>,
    /// Whether its commit can count.
    pub has_voted: bool,
    /// Whether it has agreed to the open round.
    pub has_agreed: bool,
    /// Whether the vote is for a record of the attempt's own site.
    pub is_held: bool,
}

/// What a compare-and-set expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Over {
    Nothing,
    PresentRecord,
}

/// One try at being elected, and the term that may follow. A process makes many in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub phase: Phase,
    /// The age of its open round. A commit goes on from its vote's.
    pub round: Option<u8>,
    /// Until its deadline.
    pub left: u8,
    /// The group's configuration that it has dialled, or how many moves of an address it has followed.
    pub config: u8,
    /// The witnesses that have named that configuration.
    pub named_by: [bool; WITNESSES],
    pub list: List,
    /// The age of the last new connection that reached its server, while that is young enough.
    pub dialled: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    #[default]
    Idle,
    Voting,
    Committing,
    Leading,
    /// It gives its votes back, and reserves only what its site held.
    Withdrawn,
    /// It leaves reservations.
    LeftToSite,
    Released,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum List {
    #[default]
    Old,
    Both,
    New,
}

/// It makes traces readable, and is no part of the state: servers that differ only in it are one.
#[derive(Clone, Copy, Default, Eq)]
pub struct Name(pub u8);

impl PartialEq for Name {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Ord for Name {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", char::from(self.0))
    }
}

impl Node {
    pub fn is_held_by(&self, attempt: usize) -> bool {
        self.record.is_some_and(|record| record.owner == Some(attempt as u8))
    }

    /// It gets a new version, which fails each compare-and-set on the old one.
    pub fn write(&mut self, record: Option<Record>) {
        self.record = record;
        for calls in &mut self.calls {
            calls.vote = calls.vote.map(|_| Over::Nothing);
            calls.reseed.take_if(|over| *over == Over::PresentRecord);
        }
    }
}
