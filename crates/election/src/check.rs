//! Tries each server as a client would, without writing to it.

use std::time::Duration;

use futures_util::future::join_all;

use crate::driver::Settings;
use crate::protocol::Timing;
use crate::redis::script::Keyspace;
use crate::redis::{dial, failure};
use crate::survey::read::{Reading, read_over};
use crate::{Endpoint, clock};

/// As long as any lease allows, so that a slow server is measured rather than given up on.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
/// Their median counts, so one stall is no finding.
const ROUND_TRIPS: usize = 5;
/// With fewer in a lease, a short stall costs a term.
const ROUND_TRIPS_IN_A_LEASE: u32 = 10;

/// What [`ClientBuilder::check`](crate::ClientBuilder::check) found on one server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerCheck {
    /// `host:port`.
    pub address: String,
    /// Its software and round-trip time, or else why it cannot vote and the remedy.
    pub vote: Result<String, String>,
    /// What only slows an election or puts a term at risk, each with its remedy.
    pub warnings: Vec<String>,
    /// Why it cannot vote in some elections, though it can in the others, each with its remedy.
    pub obstacles: Vec<String>,
}

struct Facts {
    run_id: String,
    software: String,
    round_trip: Duration,
    missing_channel_rights: Vec<&'static str>,
    has_unfenced_replicas: bool,
}

pub(crate) async fn check_servers(settings: &Settings) -> Vec<ServerCheck> {
    let (keyspace, timing) = (Keyspace::new(&settings.prefix), Timing { lease: settings.lease });
    let examined = join_all(settings.servers.iter().map(|server| examine(server, &keyspace))).await;
    let first_listed = |facts: &Facts| {
        let is_same = |(other, _): &(Facts, _)| other.run_id == facts.run_id;
        examined.iter().position(|other| other.as_ref().is_ok_and(is_same))
    };
    let readings = examined.iter().flatten().map(|(_, reading)| reading);
    let settling = readings.map(Reading::settling).max().unwrap_or_default();
    let check = |(index, examined): (usize, &Result<(Facts, Reading), String>)| {
        let (vote, warnings) = match examined {
            Err(problem) => (Err(problem.clone()), Vec::new()),
            Ok((facts, _)) => match first_listed(facts).filter(|first| *first != index) {
                Some(first) => (Err(failure::same_as(&settings.servers[first])), Vec::new()),
                None => judge(facts, timing, &keyspace),
            },
        };
        let reading = examined.iter().filter(|_| vote.is_ok());
        let obstacles = reading.flat_map(|(_, it)| obstacles(it, settling, &keyspace)).collect();
        ServerCheck { address: settings.servers[index].to_string(), vote, warnings, obstacles }
    };
    examined.iter().enumerate().map(check).collect()
}

async fn examine(endpoint: &Endpoint, keyspace: &Keyspace) -> Result<(Facts, Reading), String> {
    let mut connection = dial::dial(endpoint, keyspace, REPLY_TIMEOUT).await?;
    let mut replies = Vec::new();
    for _ in 0..ROUND_TRIPS {
        let sent = clock::instant();
        let (reply,): ((String, String, bool, bool),) = keyspace
            .check()
            .query_async(&mut connection.redis)
            .await
            .map_err(|error| failure::describe(&error, connection.password.as_ref()))?;
        replies.push((clock::instant().since(sent), reply));
    }
    replies.sort_unstable();
    let (round_trip, (run_id, software, may_publish, has_unfenced_replicas)) =
        replies.swap_remove(ROUND_TRIPS / 2);
    let rights = [("+subscribe", connection.subscribed), ("+publish", may_publish)];
    let missing = rights.into_iter().filter(|(_, has)| !has).map(|(right, _)| right);
    let missing_channel_rights = missing.collect();
    let facts =
        Facts { run_id, software, round_trip, missing_channel_rights, has_unfenced_replicas };
    Ok((facts, read_over(&mut connection, keyspace, None).await?))
}

/// New servers that only await a lease are no finding: nobody watches them before an install.
fn obstacles(reading: &Reading, settling: Duration, keyspace: &Keyspace) -> Vec<String> {
    let unsettled = (reading.settled < settling).then(|| {
        format!(
            "it has not settled: candidates have seen it keep its data for {}s, and a site's lease \
             and delay need {}s; until then, restart no controller and no other server",
            reading.settled.as_secs(),
            settling.as_secs(),
        )
    });
    unsettled.into_iter().chain(reading.unreadable(keyspace)).collect()
}

fn judge(
    facts: &Facts,
    timing: Timing,
    keyspace: &Keyspace,
) -> (Result<String, String>, Vec<String>) {
    let Facts { software, round_trip, missing_channel_rights, .. } = facts;
    let mut warnings = Vec::new();
    if !missing_channel_rights.is_empty() {
        warnings.push(format!(
            "the user may not use the channel, so a handover waits for a poll; add &{} {} to its ACL",
            keyspace.channel(),
            missing_channel_rights.join(" "),
        ));
    }
    if facts.has_unfenced_replicas {
        warnings.push(
            "it has replicas and no min-replicas-to-write, so after a failover it goes on voting \
             beside the new primary, and two can lead; see docs/redis.md"
                .to_owned(),
        );
    }
    let latency = format!("a round trip takes {:.1} ms", round_trip.as_secs_f64() * 1e3);
    let roomy_lease = *round_trip * ROUND_TRIPS_IN_A_LEASE;
    let slow = |consequence: &str| {
        format!(
            "{latency}, {consequence} with a lease of {:?}; use a nearer server, or a lease of {}s or more",
            timing.lease,
            roomy_lease.as_secs() + 1,
        )
    };
    if *round_trip >= timing.longest_round_trip() {
        return (Err(slow("too long to keep a term")), warnings);
    }
    if roomy_lease > timing.lease {
        warnings.push(slow("so a short stall can end a term"));
    }
    (Ok(format!("{software}; {latency}")), warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_is_a_warning_from_a_tenth_of_the_lease_and_costs_the_vote_from_a_third() {
        let judge_ms = |round_trip_ms| {
            let facts = Facts {
                run_id: String::new(),
                software: "Redis 8.0.0".to_owned(),
                round_trip: Duration::from_millis(round_trip_ms),
                missing_channel_rights: Vec::new(),
                has_unfenced_replicas: false,
            };
            judge(&facts, Timing { lease: Duration::from_secs(5) }, &Keyspace::new("redleader"))
        };
        let voting = |ms: u64| Ok(format!("Redis 8.0.0; a round trip takes {ms}.0 ms"));
        assert_eq!(judge_ms(500), (voting(500), Vec::new()));

        let warning = "a round trip takes 1640.0 ms, so a short stall can end a term with a lease \
            of 5s; use a nearer server, or a lease of 17s or more";
        assert_eq!(judge_ms(1640), (voting(1640), vec![warning.to_owned()]));
        assert_eq!(judge_ms(501).1.len(), 1);
        assert!(judge_ms(1650).0.unwrap_err().contains("too long to keep a term"));
    }
}
