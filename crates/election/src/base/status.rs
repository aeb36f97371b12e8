//! What a client reports about its servers.

use std::time::Duration;

/// The servers, as one [`Client`](crate::Client) sees them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Whether a majority of the servers is up.
    pub has_quorum: bool,
    /// The servers, in the order in which they were given. A Cluster is three of them.
    pub servers: Vec<ServerStatus>,
}

/// One server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerStatus {
    /// `host:port`, and then a Sentinel group's name or a Cluster's hash tag.
    pub address: String,
    /// Whether it answers, takes writes, and is not another listed server under a second name.
    pub up: bool,
    /// Whether it is up, and has kept its data for long enough to vote in each of this client's
    /// elections: for the lease, and for the longest delay of any [`Failover`](crate::Failover).
    pub settled: bool,
    /// For how long candidates have seen it keep its data. Zero while it is down.
    pub settled_for: Duration,
    /// Why it is not up.
    pub problem: Option<String>,
    /// `None` for a plain server.
    pub witnesses: Option<Witnesses>,
    /// Whether [`Client::set_servers`](crate::Client::set_servers) has taken it off the list. It
    /// counts until it has been stopped.
    pub leaving: bool,
}

/// A group's Sentinels, or a Cluster's nodes. A majority of them must name the primary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Witnesses {
    /// How many answered when they were last asked.
    pub up: usize,
    /// How many the group has, by their own account.
    pub total: usize,
}

/// The end of one round of renewal, for [`ClientBuilder::on_renewal`](crate::ClientBuilder::on_renewal).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    /// A majority answered, in this time.
    Succeeded(Duration),
    /// No majority did. The term goes on until its deadline.
    Failed,
}
