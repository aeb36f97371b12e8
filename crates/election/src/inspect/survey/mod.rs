//! One look at the servers and their elections.

mod classify;
pub(crate) mod read;
mod report;

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;

use crate::driver::Settings;
use crate::protocol::majority;
use crate::redis::failure::{self, Failure};
use crate::redis::fan_out::{Answers, Wait, fan_out};
pub use report::{ElectionSurvey, ServerSurvey, State, Survey};

pub(crate) async fn take(settings: &Settings, only: Option<&str>) -> Survey {
    let voters = settings.voters(read::REPLY_TIMEOUT);
    let readings = fan_out(Wait::ForAll, voters.iter().map(|voter| read::read(voter, only)));
    let groups = voters.iter().filter_map(|voter| voter.group.as_ref());
    let (Answers(mut readings), _) =
        tokio::join!(readings, join_all(groups.map(|it| it.hear_all())));
    for index in 0..readings.len() {
        let run_id = |index: usize| readings[index].as_ref().ok().map(|reading| &reading.run_id);
        if let Some(first) =
            (0..index).find(|it| run_id(*it).is_some_and(|id| Some(id) == run_id(index)))
        {
            readings[index] = Err(Failure::reachable(failure::same_as(&voters[first])));
        }
    }

    let up: Vec<_> = readings.iter().flatten().collect();
    let quorum = majority(readings.len());
    let names = up.iter().flat_map(|reading| reading.elections.keys()).map(|name| &**name);
    let mut names = Vec::from_iter(names.chain(only).collect::<HashSet<_>>());
    names.sort_unstable();
    let settling = up.iter().map(|reading| reading.settling()).fold(settings.lease, Duration::max);
    let servers = voters.iter().zip(&readings).map(|(server, reading)| {
        let settled_for = reading.as_ref().map_or(Duration::ZERO, |reading| reading.settled);
        ServerSurvey {
            address: server.to_string(),
            reachable: reading.as_ref().err().is_none_or(|failure| failure.is_reachable),
            round_trip: reading.as_ref().map(|it| it.round_trip).map_err(|it| it.problem.clone()),
            settled_for,
            settled: settled_for >= settling,
            unreadable: reading.iter().flat_map(|it| it.unreadable(&server.keyspace)).collect(),
            witnesses: server.group.as_ref().map(|group| group.witnesses()),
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
