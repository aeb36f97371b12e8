//! What a node tells its driver.

use std::sync::Arc;
use std::time::Duration;

use super::candidacy::Candidacy;
use super::message::{CallerId, Claim, Mark, RoundId, TransferRecord};
use super::server::Health;
use super::term_state::TermState;
use super::time::Instant;
use crate::base::names::{ElectionName, Identity, Site, TermId};
use crate::{Error, Progress};

#[derive(Clone, Debug)]
pub(crate) enum Output {
    /// `Callers` turns this into `Won`, for the caller whose turn it is.
    Elected {
        election: ElectionName,
        term: TermId,
        state: TermState,
    },
    Won {
        caller: CallerId,
        election: ElectionName,
        candidacy: Candidacy,
        term: TermId,
        state: TermState,
    },
    News {
        caller: CallerId,
        news: News,
    },
    /// A follower's leave to run has begun, grown or ended (rule 14).
    Granted {
        election: ElectionName,
        site: Site,
        grant: Option<Grant>,
    },
    /// A follower has seen another site hold the election, or none.
    Following {
        election: ElectionName,
        site: Site,
        holder: Option<Site>,
    },
    Renewed {
        election: ElectionName,
        term: TermId,
        token: u64,
        deadline: Instant,
        took: Duration,
    },
    RenewalFailed,
    Ended {
        election: ElectionName,
        end: TermEnd,
    },
    /// A rival takes the election to have another number of slots than we do.
    SlotsDiffer {
        election: ElectionName,
        rival: Claim,
        ours: u8,
    },
    /// This field has begun to hold junk.
    Unreadable {
        server: usize,
        field: Arc<str>,
    },
    /// A candidate has seen a record with another list of servers (rule 18).
    OtherList {
        election: ElectionName,
        other: Disagreement,
    },
    /// A majority has answered the release, or has had its time to.
    Released {
        term: TermId,
    },
    /// `Node::rival` or `Node::hold` has changed. Each renewal changes them.
    Changed(ElectionName),
    /// A transfer asks the present term to end, or no longer does.
    Asked {
        election: ElectionName,
        transfer: Option<TransferRecord>,
    },
    /// A transfer has named the present term's site.
    SiteNamed {
        election: ElectionName,
        transfer: u64,
    },
    /// The transfer that this node asked for has reached a new stage.
    TransferAdvanced {
        election: ElectionName,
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
        election: ElectionName,
        refusal: Refusal,
    },
    /// The answer to `Node::mark`.
    Marked {
        election: ElectionName,
        round: RoundId,
        outcome: MarkOutcome,
    },
}

/// What one caller is told, beside `Won`.
#[derive(Clone, Debug)]
pub(crate) enum News {
    Refused(Refusal),
    Transfer(Stage),
    /// A campaign has asked this leader of a lower priority to step down.
    FailingBack(ElectionName, Identity),
    Tick(TickOutcome),
    /// No follower runs at another site.
    FollowersOutlasted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TermEnd {
    /// Its holder has released it. With `reserves`, a site keeps its hold.
    Released {
        reserves: bool,
    },
    Abandoned,
    Expired,
    /// The term has ended before its deadline, because a higher token holds the servers.
    Outranked,
}

/// A follower's leave to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grant {
    pub(crate) token: u64,
    pub(crate) deadline: Instant,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TickOutcome {
    /// The caller's last term has marked the tick that began then, in ms since 1970.
    Ours {
        start_ms: u64,
    },
    AlreadyRan {
        by: Identity,
    },
    /// As `AlreadyRan`, but by a clock so far ahead that one of the two is wrong.
    ClockAhead {
        of: Identity,
        ahead_ms: u64,
    },
    Held,
    Unknown,
    NoQuorum,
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
    pub(crate) identity: Identity,
    /// How many that one lists.
    pub(crate) servers: usize,
    /// Whether the servers that are up are too few to outvote it.
    pub(crate) keeps_out: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// How far a transfer has got, or why it has failed.
pub(crate) type Stage = Result<Progress, Error>;

pub(crate) fn is_last(stage: &Stage) -> bool {
    matches!(stage, Ok(Progress::Done { .. }) | Err(_))
}

pub(super) fn replaced() -> Stage {
    Err(Error::NotTransferred("a newer transfer replaced this one".to_owned()))
}
