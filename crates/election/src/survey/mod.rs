//! One look at the servers and their elections, for people. No decision may rest on it.

mod classify;
pub(crate) mod read;
mod report;

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;

use crate::driver::Settings;
use crate::redis::failure;
use crate::redis::script::Keyspace;
pub use report::{ElectionSurvey, ServerSurvey, State, Survey};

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
