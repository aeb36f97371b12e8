//! The worlds that are searched, and the rules that can be taken out of them.

use strum::VariantArray;

/// A safety rule. The simulation's `rules.rs` has a story for each that has none here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Rule {
    Settling,
    Watch,
    Deadline,
    CommitRound,
    EarlyVotes,
    NoResuming,
    ReseedCompares,
    ReseedInTime,
    Delay,
    Reservation,
    SettlingForDelay,
    Witnesses,
    /// Without it: One witness names the old primary to X, and another names the new one to Y.
    MajorityOfWitnesses,
    FreshWitnesses,
    /// Without it: The group fails over and back. Y has watched the first node since before that,
    /// while X leads on the second.
    EpochOfConfig,
    /// Without it: X, with the old list, leads on A and C. Y, with the new list, wins B and D.
    SharedVote,
    /// Without it: The same, with Y dropping C as soon as it has stopped.
    WaitAfterStop,
    SteadyWitnesses,
    Redial,
    /// Without it: X dials the old server, and the address moves. X wins there late, and Y wins the
    /// new one a lease after the move.
    LeaseFromDial,
    SettlingAfterPromotion,
    ReseedAfterMove,
    OtherLists,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Servers {
    Plain,
    /// The first voter is a group, whose primary changes this often between the nodes A and B.
    Group {
        failovers: u8,
        /// How often a witness may start from its first file.
        restarts: u8,
    },
    /// The first voter's address moves from the node A to the node B, and A goes on.
    Moving {
        is_promoted: bool,
    },
    /// Every other attempt, with the first, lists only the node A. Each knows the last term's list.
    TwoLists,
    /// Each attempt may, at any time, change its list from the node A to the node B.
    Replacing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    pub voters: usize,
    pub servers: Servers,
    /// Each attempt's site, in the order in which they start. With 0, there are no sites.
    pub attempts: &'static [u8],
    pub data_losses: u8,
}

const fn bound(voters: usize, servers: Servers, attempts: &'static [u8], data_losses: u8) -> Bound {
    Bound { voters, servers, attempts, data_losses }
}

const TWO: Bound = bound(3, Servers::Plain, &[0, 0], 2);
const THREE: Bound = bound(3, Servers::Plain, &[0, 0, 0], 0);
const FOUR: Bound = bound(3, Servers::Plain, &[0, 0, 0, 0], 0);
const TWO_SITES: Bound = bound(3, Servers::Plain, &[1, 2], 1);
const SITES_ON_ONE: Bound = bound(1, Servers::Plain, &[1, 1, 2], 1);
const LONE_GROUP: Bound = bound(1, Servers::Group { failovers: 2, restarts: 0 }, &[0, 0], 0);
const FORGETFUL: Bound = bound(1, Servers::Group { failovers: 1, restarts: 2 }, &[0, 0], 0);
const PROMOTED: Bound = bound(1, Servers::Moving { is_promoted: true }, &[0, 0], 0);
const SWAPPED: Bound = bound(1, Servers::Moving { is_promoted: false }, &[0, 0], 1);
const TWO_LISTS: Bound = bound(3, Servers::TwoLists, &[0, 0], 0);
const REPLACING: Bound = bound(3, Servers::Replacing, &[0, 0], 0);

/// These take seconds.
pub const SMALL: [Bound; 9] =
    [TWO, THREE, TWO_SITES, SITES_ON_ONE, LONE_GROUP, REPLACING, PROMOTED, SWAPPED, TWO_LISTS];

pub const LARGE: [Bound; 11] = [
    FOUR,
    FORGETFUL,
    bound(1, Servers::Moving { is_promoted: true }, &[1, 2], 0),
    bound(1, Servers::Moving { is_promoted: false }, &[0, 0, 0], 0),
    bound(3, Servers::Moving { is_promoted: true }, &[0, 0], 0),
    bound(3, Servers::TwoLists, &[0, 0, 0, 0], 0),
    bound(1, Servers::Group { failovers: 1, restarts: 0 }, &[1, 2], 0),
    bound(3, Servers::Group { failovers: 1, restarts: 0 }, &[0, 0], 0),
    bound(1, Servers::Replacing, &[1, 2], 0),
    bound(3, Servers::Plain, &[0, 0, 0], 1),
    bound(3, Servers::Plain, &[1, 1, 2], 0),
];

impl Rule {
    /// A bound that is safe with it, and not without.
    pub fn needed_in(self) -> Bound {
        use Rule::*;
        match self {
            Settling | Watch | Deadline | CommitRound => TWO,
            NoResuming | ReseedCompares | ReseedInTime => THREE,
            EarlyVotes => FOUR,
            Delay | SettlingForDelay => TWO_SITES,
            Reservation => SITES_ON_ONE,
            Witnesses | MajorityOfWitnesses | FreshWitnesses | EpochOfConfig => LONE_GROUP,
            SharedVote | WaitAfterStop => REPLACING,
            SteadyWitnesses => FORGETFUL,
            Redial | SettlingAfterPromotion | ReseedAfterMove => PROMOTED,
            LeaseFromDial => SWAPPED,
            OtherLists => TWO_LISTS,
        }
    }
}

impl Bound {
    pub fn nodes(&self) -> usize {
        self.voters + usize::from(self.shares_first_vote())
    }

    /// Whether the nodes A and B have one vote between them.
    pub fn shares_first_vote(&self) -> bool {
        !matches!(self.servers, Servers::Plain | Servers::TwoLists)
    }

    pub fn delay(&self) -> u8 {
        u8::from(self.attempts[0] != 0)
    }
}
