//! What a survey found.

use std::time::Duration;

use crate::base::failover::Failover;
use crate::{TransferRequest, Witnesses};

/// What [`ClientBuilder::survey`](crate::ClientBuilder::survey) found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survey {
    /// Whether a majority of the servers can vote.
    pub has_quorum: bool,
    /// For how long a server must have kept its data to vote in all these elections: the lease, and
    /// the longest delay that their records show.
    pub settling: Duration,
    /// The servers, in the order in which they were given.
    pub servers: Vec<ServerSurvey>,
    /// The elections, sorted by name.
    pub elections: Vec<ElectionSurvey>,
}

/// One server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerSurvey {
    /// As [`ServerStatus::address`](crate::ServerStatus::address).
    pub address: String,
    /// Whether it answers once logged in. A full or read-only server does, and cannot vote.
    pub reachable: bool,
    /// The time of one call, or else why it cannot vote.
    pub round_trip: Result<Duration, String>,
    /// For how long candidates have seen it keep its data.
    pub settled_for: Duration,
    /// Whether that covers [`Survey::settling`].
    pub settled: bool,
    /// Each field that costs one election this server's vote, with the remedy.
    pub unreadable: Vec<String>,
    /// `None` for a plain server.
    pub witnesses: Option<Witnesses>,
}

/// One election, as the record that most servers agree on shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ElectionSurvey {
    /// The election's name.
    pub name: String,
    /// Whether someone leads, or why not.
    pub state: State,
    /// The record's identity.
    pub holder: Option<String>,
    /// The record's site.
    pub site: Option<String>,
    /// Set when the record holds the election for its whole site.
    pub failover: Option<Failover>,
    /// The record's fencing token.
    pub token: Option<u64>,
    /// How many servers have that record.
    pub agreeing: usize,
    /// A transfer that is under way.
    pub transfer: Option<TransferRequest>,
}

/// Whether someone leads an election, or why not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// The holder renews it on a majority.
    Led,
    /// No majority of the servers is up, and can read its fields.
    NoQuorum,
    /// Too few servers have kept their data for long enough to vote.
    Settling,
    /// The holder has stopped renewing, and has not released.
    WaitingOutLease,
    /// Nobody leads, and only the record's site may until its [`Failover`] lets another.
    Reserved,
    /// Nobody has won it.
    #[default]
    Free,
}
