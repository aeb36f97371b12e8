//! What a node and a server say to each other.

use std::sync::Arc;
use std::time::Duration;

use super::declared::{Declared, priority_of};
use super::fingerprint::Fingerprint;
use super::time::Instant;
use crate::base::failover::Failover;
use crate::base::names::{ElectionName, Epoch, Identity, Party, RunId, Site, TermId};

/// What a candidate writes on a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub(crate) value: TermId,
    /// Zero while the claim is only a vote.
    pub(crate) token: u64,
    pub(crate) lease: Duration,
    /// Set if it holds the election for its whole site, beyond its own term.
    pub(crate) failover: Option<Failover>,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) site: Site,
    pub(crate) identity: Identity,
}

impl Claim {
    pub(crate) fn declared(&self) -> Declared {
        Declared::in_value(&self.value)
    }

    pub(crate) fn is_for_site(&self) -> bool {
        self.failover.is_some()
    }

    /// Whether its term or attempt has ended, and left the election to its site.
    pub(crate) fn is_reservation(&self) -> bool {
        &*self.value == "-"
    }

    /// Rule 6. The value only breaks a tie.
    pub(crate) fn outranks(&self, other: &Self) -> bool {
        self.value != other.value && (self.token, &self.value) > (other.token, &other.value)
    }

    /// How long its record must be watched before anyone's vote may replace it. `None` is never.
    pub(crate) fn lapses_after(&self) -> Option<Duration> {
        Some(self.lease + self.failover.map_or(Some(Duration::ZERO), Failover::delay)?)
    }

    /// How long a server must have kept its data before its holder's successors can vote there.
    pub(crate) fn settling(&self) -> Duration {
        self.lapses_after().unwrap_or(self.lease)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub(crate) version: u64,
    pub(crate) claim: Claim,
}

/// What a compare-and-set compares. An absent record has the number 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub(crate) epoch: Epoch,
    pub(crate) number: u64,
}

impl Version {
    pub(crate) fn of(epoch: &Epoch, record: Option<&Record>) -> Self {
        Self { epoch: epoch.clone(), number: record.map_or(0, |record| record.version) }
    }
}

/// The most waiters that a server lists for one election. Others join as room appears.
pub(crate) const QUEUE_LIMIT: usize = 32;

/// One waiter in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The lowest goes first.
    pub(crate) ticket: u64,
    /// How long the others leave a free election to it.
    pub(crate) patience: Duration,
}

impl Place {
    pub(super) fn priority(&self) -> u8 {
        priority_of(self.ticket)
    }
}

/// That an election's work has begun in a tick (rule 16). Its times are since 1970, by its writer's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    /// The tick's end.
    pub(crate) until_ms: u64,
    pub(crate) written_ms: u64,
    pub(crate) identity: Identity,
}

/// A request that the leader step down (rule 11).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TransferRecord {
    /// A newer one is higher. It is never 0.
    pub(crate) id: u64,
    /// How long the others leave a free election to its target.
    pub(crate) target_window: Duration,
    /// The party that held the election. Each of these three may be empty.
    pub(crate) from: Party,
    pub(crate) to: Party,
    /// The site of a target that is ready to take over.
    pub(crate) accepted_by: Party,
}

/// The script that a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Probe,
    Observe,
    Vote,
    Commit,
    Renew,
    Reseed,
    Release,
    Join,
    Leave,
    Transfer,
    Sample,
    Sweep,
    Mark,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Observe,
    Vote {
        claim: Claim,
        settling: Duration,
        over: Version,
        watched_for: Duration,
        /// The id of the transfer that lets it stand, or 0 where there is none. `None` is refused.
        transfer: Option<u64>,
        /// `None` skips the queue.
        ticket: Option<u64>,
        passed_ticket: u64,
    },
    Commit {
        value: TermId,
        token: u64,
        epoch: Epoch,
        ticket: u64,
    },
    Renew {
        value: TermId,
        token: u64,
        failover: Option<Failover>,
        /// Whether that token has yet to be confirmed. It is not sent.
        mints: bool,
    },
    Reseed {
        claim: Claim,
        over: Version,
    },
    Release {
        value: TermId,
        reserves: bool,
    },
    Join {
        place: Place,
    },
    Leave {
        ticket: u64,
    },
    Transfer {
        over: u64,
        new: Option<TransferRecord>,
    },
    /// The transfer ends after this time, unless it is kept again or a leader acts on it.
    KeepTransfer {
        id: u64,
        lasts: Duration,
    },
    Sweep {
        version: Version,
    },
    /// Reads the election's mark, and writes a new one if there is one.
    Mark {
        /// For how long its witnesses are known to have named it.
        named_for: Duration,
        now_ms: u64,
        new: Option<Mark>,
    },
}

impl Action {
    /// Rule 12: whether witnesses must be asked after it is sent, because it may give out a token or a tick.
    pub(super) fn needs_fresh_witnesses(&self) -> bool {
        matches!(
            self,
            Self::Commit { .. }
                | Self::Reseed { .. }
                | Self::Renew { mints: true, .. }
                | Self::Mark { .. }
        )
    }

    /// Rule 17: how old the last new connection may be. A new server may vouch for a tick that began
    /// after it did, so the address must have led here since this mark's tick began.
    pub(super) fn longest_unconfirmed(&self) -> Option<Duration> {
        let Self::Mark { now_ms, new: Some(mark), .. } = self else { return None };
        Some(Duration::from_millis(now_ms.saturating_sub(mark.written_ms)))
    }

    pub(crate) fn step(&self) -> Step {
        match self {
            Self::Observe => Step::Observe,
            Self::Vote { .. } => Step::Vote,
            Self::Commit { .. } => Step::Commit,
            Self::Renew { .. } => Step::Renew,
            Self::Reseed { .. } => Step::Reseed,
            Self::Release { .. } => Step::Release,
            Self::Join { .. } => Step::Join,
            Self::Leave { .. } => Step::Leave,
            Self::Transfer { .. } | Self::KeepTransfer { .. } => Step::Transfer,
            Self::Sweep { .. } => Step::Sweep,
            Self::Mark { .. } => Step::Mark,
        }
    }
}

/// Names one round among all that a node has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RoundId(pub(crate) u64);

/// Names one campaign, observer, transfer, tick or follower among those of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CallerId(pub(crate) u64);

/// One election's part of a call.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) election: ElectionName,
    pub(crate) action: Action,
    /// The round that its answer counts for. It is not sent.
    pub(crate) round: Option<RoundId>,
}

/// One run of one script, for any number of elections.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) step: Step,
    /// Becomes the server's epoch if it needs a new one.
    pub(crate) fresh_epoch: Epoch,
    pub(crate) watched_epoch: Epoch,
    pub(crate) epoch_watched_for: Duration,
    pub(crate) requests: Vec<Request>,
    /// Rule 12: a group's reply waits until its witnesses have named the node at this time or later.
    pub(crate) named_after: Instant,
    /// Rule 17: a plain server's waits until a connection that was begun then, or later, has reached it.
    pub(crate) dialled_after: Instant,
}

impl Call {
    /// One that watches no epoch, and whose reply counts for no round.
    pub(crate) fn alone(step: Step, requests: Vec<Request>) -> Self {
        Self {
            step,
            fresh_epoch: Epoch::default(),
            watched_epoch: Epoch::default(),
            epoch_watched_for: Duration::ZERO,
            requests,
            named_after: Instant::default(),
            dialled_after: Instant::default(),
        }
    }

    /// Rule 7, from a process that has no node. Each server gets it once, so its epoch is new.
    pub(crate) fn lone_release(election: &ElectionName, term: &TermId, server: usize) -> Self {
        let action = Action::Release { value: term.clone(), reserves: true };
        let request = Request { election: election.clone(), action, round: None };
        let fresh_epoch = (*format!("{term}-{server}")).into();
        Self { fresh_epoch, ..Self::alone(Step::Release, vec![request]) }
    }
}

/// A call that has news also publishes its reply, which the other nodes get as a notice.
#[derive(Clone, Debug)]
pub(crate) struct Reply {
    pub(crate) epoch: Epoch,
    pub(crate) run_id: RunId,
    pub(crate) settled: Duration,
    pub(crate) highest_token: u64,
    /// The server's newest version. It orders replies and notices, which may overtake each other.
    pub(crate) as_of: u64,
    pub(crate) kind: ServerKind,
    /// What the witnesses said of the server. Only a reply has that, and no notice.
    pub(crate) named: Option<Named>,
    /// One for each request, in order.
    pub(crate) elections: Vec<ElectionReply>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ServerKind {
    #[default]
    Plain,
    /// A plain one that has been a replica, so its address may still lead others to its old primary.
    Promoted,
    InGroup,
}

/// That a group's witnesses named a server (rule 12), or that its address led to it (rule 17).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Named {
    /// It says nothing of later times.
    pub(crate) at: Instant,
    /// Since when Sentinels have named it, by their own word.
    pub(crate) since: Option<Instant>,
}

/// How an election stood on a server after a request.
#[derive(Clone, Debug)]
pub(crate) struct ElectionReply {
    pub(crate) election: ElectionName,
    pub(crate) done: bool,
    /// A field of this election that holds junk. No step is then done, and nothing else is shown.
    pub(crate) unreadable: Option<Arc<str>>,
    pub(crate) record: Option<Record>,
    pub(crate) key: LockKey,
    pub(crate) queue: Vec<Place>,
    pub(crate) transfer: Option<TransferRecord>,
    /// Only `Step::Mark` shows these: the mark, and for how long the server cannot have lost one.
    pub(crate) mark: Option<Mark>,
    pub(crate) kept_for: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LockKey {
    Absent,
    ExpiresIn(Duration),
    NeverExpires,
}

/// The end of one request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Answer<'a> {
    pub(crate) server: usize,
    pub(crate) request: &'a Request,
    /// `None` when the connection was lost first. The request may still have run.
    pub(crate) reply: Option<(&'a Reply, &'a ElectionReply)>,
}

impl<'a> Answer<'a> {
    /// The reply, if the server did what was asked.
    pub(crate) fn granted(self) -> Option<&'a Reply> {
        self.reply.and_then(|(reply, shown)| shown.done.then_some(reply))
    }
}
