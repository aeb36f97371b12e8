//! One look at the servers and their elections, for people. No decision may rest on it.

mod classify;
pub(crate) mod read;

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;

use crate::driver::Settings;
use crate::redis::failure;
use crate::redis::script::Keyspace;
use crate::{Failover, TransferRequest};

/// What [`ClientBuilder::survey`](crate::ClientBuilder::survey) found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survey {
    /// Whether a majority of the servers answered.
    pub has_quorum: bool,
    /// For how long a server must have kept its data to vote in all these elections: the lease, and
    /// the longest delay that their records show.
    pub settling: Duration,
    /// In the order in which they were given.
    pub servers: Vec<ServerSurvey>,
    /// By name.
    pub elections: Vec<ElectionSurvey>,
}

/// One server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerSurvey {
    /// `host:port`.
    pub address: String,
    /// The time of one call, or else why it cannot vote.
    pub round_trip: Result<Duration, String>,
    /// For how long candidates have seen it keep its data.
    pub settled_for: Duration,
    /// Whether that covers [`Survey::settling`].
    pub settled: bool,
    /// Each field that costs one election this server's vote, with the remedy.
    pub unreadable: Vec<String>,
}

/// One election, as the record that most servers agree on shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Free,
}

pub(crate) async fn take(settings: &Settings, only: Option<&str>) -> Survey {
    let keyspace = Keyspace::new(&settings.prefix);
    let readings = settings.servers.iter().map(|server| read::read(server, &keyspace, only));
    let mut readings = join_all(readings).await;
    for index in 0..readings.len() {
        let run_id = |index: usize| readings[index].as_ref().ok().map(|reading| &reading.run_id);
        if let Some(first) =
            (0..index).find(|it| run_id(*it).is_some_and(|id| Some(id) == run_id(index)))
        {
            readings[index] = Err(failure::same_as(&settings.servers[first]));
        }
    }

    let up: Vec<_> = readings.iter().flatten().collect();
    let quorum = readings.len() / 2 + 1;
    let names = up.iter().flat_map(|reading| reading.elections.keys()).map(|name| &**name);
    let names: BTreeSet<_> = names.chain(only).collect();
    let settling = up.iter().map(|reading| reading.settling()).fold(settings.lease, Duration::max);
    let servers = settings.servers.iter().zip(&readings).map(|(server, reading)| {
        let settled_for = reading.as_ref().map_or(Duration::ZERO, |reading| reading.settled);
        ServerSurvey {
            address: server.to_string(),
            round_trip: reading.as_ref().map(|reading| reading.round_trip).map_err(String::clone),
            settled_for,
            settled: settled_for >= settling,
            unreadable: reading.iter().flat_map(|it| it.unreadable(&keyspace)).collect(),
        }
    });
    let classify = |name| classify::classify(name, &up, quorum, settings.lease);
    Survey {
        has_quorum: up.len() >= quorum,
        settling,
        servers: servers.collect(),
        elections: names.into_iter().map(classify).collect(),
    }
}
