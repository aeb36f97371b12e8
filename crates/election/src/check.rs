//! Tries each server as a client would, without writing to it.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;

use crate::driver::Settings;
use crate::protocol::{Name, Timing, majority};
use crate::redis::endpoint::Kind;
use crate::redis::group::Group;
use crate::redis::script::Keyspace;
use crate::redis::voter::{Connection, Voter};
use crate::redis::{failure, shared_name};
use crate::survey::read::{Reading, read_over};
use crate::{Witnesses, clock};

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
    /// As [`ServerStatus::address`](crate::ServerStatus::address).
    pub address: String,
    /// Its software and round-trip time, or else why it cannot vote and the remedy.
    pub vote: Result<String, String>,
    /// What only slows an election or puts a term at risk, each with its remedy.
    pub warnings: Vec<String>,
    /// Why it cannot vote in some elections, though it can in the others, each with its remedy.
    pub obstacles: Vec<String>,
    /// `None` for a plain server.
    pub witnesses: Option<Witnesses>,
    /// What a Sentinel group or a Cluster survives. Only a Cluster's last voter says it.
    pub survives: Option<String>,
}

struct Facts {
    run_id: String,
    software: String,
    round_trip: Duration,
    missing_channel_rights: Vec<&'static str>,
    /// The node that a group's witnesses named.
    primary: Option<String>,
    /// Of how it is replicated, or named.
    warnings: Vec<String>,
}

pub(crate) async fn check_servers(settings: &Settings) -> Vec<ServerCheck> {
    let timing = Timing { lease: settings.lease };
    let voters = Voter::all(&settings.servers, &settings.prefix, REPLY_TIMEOUT);
    let read = async |voter| {
        let (facts, mut connection) = examine(voter).await?;
        Ok((facts, read_over(&mut connection, None).await.map_err(|it| it.problem)?))
    };
    let hear = async |voter: &Voter| Some(voter.group.as_ref()?.hear_all().await);
    let (examined, down_witnesses) =
        tokio::join!(join_all(voters.iter().map(read)), join_all(voters.iter().map(hear)));
    let first_listed = |facts: &Facts| {
        let is_same = |(other, _): &(Facts, _)| other.run_id == facts.run_id;
        examined.iter().position(|other| other.as_ref().is_ok_and(is_same))
    };
    let readings = examined.iter().flatten().map(|(_, reading)| reading);
    let settling = readings.map(Reading::settling).max().unwrap_or_default();
    let primaries: Vec<_> =
        examined.iter().map(|it| it.as_ref().ok()?.0.primary.as_ref()).collect();
    let check = |(index, examined): (usize, &Result<(Facts, Reading), String>)| {
        let voter = &voters[index];
        let (vote, mut warnings) = match examined {
            Err(problem) => (Err(problem.clone()), Vec::new()),
            Ok((facts, _)) => match first_listed(facts).filter(|first| *first != index) {
                Some(first) => (Err(failure::same_as(&voters[first])), Vec::new()),
                None => judge(facts, timing, &voter.keyspace),
            },
        };
        let reading = examined.iter().filter(|_| vote.is_ok());
        let obstacles =
            reading.flat_map(|(_, it)| obstacles(it, settling, &voter.keyspace)).collect();
        let is_last_part = voters.get(index + 1).is_none_or(|next| next.part == 0);
        let group = voter.group.as_ref().filter(|_| is_last_part && vote.is_ok());
        let down = group.and(down_witnesses[index].as_ref()).into_iter().flatten();
        warnings.extend(down.map(|failure| format!("a witness is down, {failure}")));
        let primaries = primaries[index - voter.part..=index].iter().collect();
        let survives = group.map(|it| survives(&voter.endpoint.kind, it, primaries));
        let witnesses = voter.group.as_ref().map(|group| group.witnesses());
        ServerCheck { address: voter.to_string(), vote, warnings, obstacles, witnesses, survives }
    };
    examined.iter().enumerate().map(check).collect()
}

/// For a server that is to join a running election.
pub(crate) async fn run_id_if_fit(voter: &Voter, timing: Timing) -> Result<Name, String> {
    let (facts, _) = examine(voter).await?;
    judge(&facts, timing, &voter.keyspace).0.map(|_| facts.run_id.into())
}

async fn examine(voter: &Voter) -> Result<(Facts, Connection), String> {
    let mut connection = voter.dial(REPLY_TIMEOUT).await?;
    let Connection { socket, keyspace, subscribed, primary } = &mut connection;
    let mut replies = Vec::new();
    for _ in 0..ROUND_TRIPS {
        let sent = clock::instant();
        let reply = keyspace.check().query_async(&mut socket.redis).await;
        let (reply,): ((String, String, bool, u32, bool),) =
            reply.map_err(|error| socket.describe(&error))?;
        replies.push((clock::instant().since(sent), reply));
    }
    replies.sort_unstable();
    let (round_trip, (run_id, software, may_publish, replicas, is_fenced)) =
        replies.swap_remove(ROUND_TRIPS / 2);
    let rights = keyspace.channel_commands().into_iter().zip([*subscribed, may_publish]);
    let missing_channel_rights = rights.filter(|(_, has)| !has).map(|(right, _)| right).collect();
    let replication = match (&voter.endpoint.kind, replicas) {
        (Kind::Plain, 1..) if !is_fenced => Some(
            "it has replicas and no min-replicas-to-write, so after a failover it goes on voting \
             beside the new primary, and two can lead; if Sentinels manage it, write \
             redis+sentinel://, and otherwise see docs/redis.md",
        ),
        (Kind::Sentinel { .. }, 0) => Some("its primary has no replica, so it cannot fail over"),
        (Kind::Cluster, 0) => Some(
            "its primary has no replica, so its death stops the whole Cluster, unless \
             cluster-require-full-coverage is no",
        ),
        _ => None,
    };
    let shared_name = shared_name::warning(voter, &socket.resolved).await;
    let warnings = replication.map(str::to_owned).into_iter().chain(shared_name).collect();
    let primary = primary.as_ref().map(|primary| primary.address.to_string());
    let facts = Facts { run_id, software, round_trip, missing_channel_rights, primary, warnings };
    Ok((facts, connection))
}

fn survives(kind: &Kind, group: &Group, primaries: BTreeSet<&Option<&String>>) -> String {
    let Witnesses { up, total } = group.witnesses();
    let spare = up.saturating_sub(majority(total));
    let failovers = match kind {
        Kind::Cluster if primaries.len() == 3 && !primaries.contains(&None) => {
            "resharding, a planned failover or the death of one shard's primary costs no \
             term, if it has a replica"
        }
        Kind::Cluster => {
            "resharding or a planned failover costs no term, but one primary's death can, because \
             the votes are not on three"
        }
        _ => "a planned failover costs no term",
    };
    let noun = group.noun;
    format!("{up} of {total} {noun} answer, and it can lose {spare} more; {failovers}")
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
            "the user may not use the channel, so a handover waits for a poll; add &{} +{} to its ACL",
            keyspace.channel(),
            missing_channel_rights.join(" +"),
        ));
    }
    warnings.extend(facts.warnings.iter().cloned());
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
    let place = facts.primary.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
    (Ok(format!("{software}{place}; {latency}")), warnings)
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
                primary: None,
                warnings: Vec::new(),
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
