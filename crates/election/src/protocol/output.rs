//! What a node tells its driver.

use std::time::Duration;

use super::message::{Claim, Mark, Name, RoundId, Transfer};
use super::server::Health;
use super::time::Instant;

/// A term is named by its claim's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    Elected {
        election: Name,
        term: Name,
        token: u64,
        deadline: Instant,
    },
    Renewed {
        election: Name,
        token: u64,
        deadline: Instant,
        took: Duration,
    },
    RenewalFailed,
    Expired {
        election: Name,
    },
    /// The term has ended before its deadline, because a higher token holds the servers.
    Outranked {
        election: Name,
    },
    /// This field has begun to hold junk.
    Unreadable {
        server: usize,
        field: Name,
    },
    /// A candidate has seen a record with another list of servers (rule 18).
    OtherList {
        election: Name,
        other: Disagreement,
    },
    /// A majority has answered the release, or has had its time to.
    Released {
        term: Name,
    },
    /// The leader, when it is someone else.
    RivalChanged {
        election: Name,
        rival: Option<Rival>,
    },
    HoldChanged {
        election: Name,
        hold: Option<Hold>,
    },
    /// A transfer asks the present term to end, or no longer does.
    Asked {
        election: Name,
        transfer: Option<Transfer>,
    },
    /// A transfer has named the present term's site.
    Named {
        election: Name,
        transfer: u64,
    },
    /// The transfer that this node asked for has reached a new stage.
    TransferAdvanced {
        election: Name,
        stage: Stage,
    },
    HealthChanged {
        server: usize,
        health: Health,
    },
    /// The server that was leaving has stayed down for long enough, and is off the list.
    Removed {
        server: usize,
    },
    /// The answer to `Node::ask_for_refusal`.
    Refused {
        election: Name,
        refusal: Refusal,
    },
    /// The answer to `Node::mark`.
    Marked {
        round: RoundId,
        outcome: MarkOutcome,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MarkOutcome {
    /// A server has this mark, of the tick that was asked about or of a later one.
    Found(Mark),
    /// The tick has no mark; or, after a writing, a majority has it.
    Agreed,
    /// A majority has no mark, and too few of them have kept their data since the tick began.
    Unknown {
        has_heard_all: bool,
    },
    NoQuorum,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Disagreement {
    pub(crate) identity: Name,
    /// How many that one lists.
    pub(crate) servers: usize,
    /// Whether the servers that are up are too few to outvote it.
    pub(crate) keeps_out: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Taken,
    NoQuorum,
}

/// Another candidate whose committed record stands on a majority.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rival {
    pub(crate) claim: Claim,
    /// When that stops being known, unless it renews.
    pub(crate) until: Instant,
    /// Otherwise it may have died long before its record was first seen.
    pub(crate) was_renewed: bool,
    pub(crate) has_our_list: bool,
}

/// Which site holds an election.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hold {
    pub(crate) site: Name,
    pub(crate) token: u64,
    /// The longest that a majority of the servers is known to keep other sites out for.
    pub(crate) delay: Duration,
    /// False when this is only the last that was known.
    pub(crate) is_current: bool,
    /// No other site gets a majority until a lease and a delay after this, unless it is released.
    pub(crate) confirmed_at: Option<Instant>,
    /// The end of that time, less drift.
    pub(crate) lasts_until: Option<Instant>,
    /// Whether it ended while its leader was renewing it.
    pub(crate) was_released: bool,
}

/// How a term came about.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// The last hold that was seen before it.
    pub(crate) after: Option<Hold>,
    /// The newest transfer that has named its site, or 0.
    pub(crate) transfer: u64,
    /// Whether a transfer stood for it when it was won.
    pub(crate) was_requested: bool,
    /// How the last rival's term was seen to end.
    pub(crate) vacancy: Option<Vacancy>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Vacancy {
    Released {
        at: Instant,
    },
    /// It has no time unless a renewal was seen: the record may have stood for hours.
    Lapsed {
        last_renewal: Option<Instant>,
    },
}

/// How far a transfer has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    NoQuorum,
    /// This site leads, and nobody has offered to take over.
    Offered {
        site: Name,
    },
    Asked {
        identity: Name,
    },
    /// This site holds the election, and nobody there renews it.
    Silent {
        site: Name,
    },
    Open,
    /// The rest end it.
    Led {
        by: Claim,
        is_wanted: bool,
    },
    NobodyHolds,
    Replaced,
}
