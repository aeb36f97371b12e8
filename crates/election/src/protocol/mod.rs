//! The election's rules, as `docs/protocol.md` numbers them. No I/O and no clock:
//! `handle_*` takes an input, `poll_*` gives an output, and time is an argument.
//!
//! A `Node` runs the elections. `Callers` runs what the process's tasks ask of that node.

mod attempt;
mod callers;
mod candidacy;
mod candidate;
mod context;
mod declared;
mod fingerprint;
mod hold;
mod marks;
mod membership;
mod message;
mod node;
mod other_lists;
mod output;
mod queue;
mod quorum;
mod quorum_view;
mod releases;
mod round;
mod server;
mod server_set;
mod server_view;
mod slots;
mod sweeper;
mod term;
mod term_state;
mod time;
mod transfer;

pub(crate) use callers::{
    Callers, Campaign, Follower, FollowersWait, Intent, Schedule, TickClaim, is_of_followers,
};
pub(crate) use candidacy::Candidacy;
pub(crate) use context::Config;
#[cfg(test)]
pub(crate) use context::Rule;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use message::{
    Action, Call, CallerId, Claim, ElectionReply, LockKey, Mark, Named, Place, QUEUE_LIMIT, Record,
    Reply, Request, ServerKind, Step, TransferRecord, Version,
};
pub(crate) use node::Node;
pub(crate) use output::{
    Disagreement, Grant, News, Output, Refusal, Rival, TermEnd, TickOutcome, is_last,
};
pub(crate) use quorum::{Leaving, majority};
pub(crate) use server::{Health, MAX_REQUESTS_PER_CALL};
pub(crate) use term_state::{Hold, Origin, RivalEnd, TermState};
pub use time::less_drift;
pub(crate) use time::{Instant, Now, Timing};
pub(crate) use transfer::requester::Precedence;
