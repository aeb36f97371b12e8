//! Tries each server as a client would, without writing to it.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;

use crate::base::names::RunId;
use crate::driver::Settings;
use crate::inspect::survey::read::{ServerReading, read_over};
use crate::protocol::Timing;
use crate::redis::endpoint::Kind;
use crate::redis::failure::{self, Failure};
use crate::redis::fan_out::{Answers, Wait, fan_out};
use crate::redis::script::Keyspace;
use crate::redis::voter::{Connection, Voter, votes_of};
use crate::{Witnesses, clock};

/// As long as any lease allows, so that a slow server is measured rather than given up on.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
/// Their median counts, so one stall is no finding.
const ROUND_TRIPS: usize = 5;
/// A whole Cluster stops for a second or two when a primary dies.
const OUTLASTS_CLUSTER_PAUSE: Duration = Duration::from_secs(5);
/// With fewer in a lease, a short stall costs a term.
const ROUND_TRIPS_IN_A_LEASE: u32 = 20;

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
    /// What a failover costs, if it can have one. Only a Cluster's last voter says it.
    pub survives: Option<String>,
    /// How many votes its primary's death takes away. Only the first voter that shares them counts any.
    pub votes_at_stake: usize,
}

struct Examination {
    run_id: String,
    software: String,
    round_trip: Duration,
    missing_channel_rights: Vec<&'static str>,
    /// The node that a group's witnesses named.
    primary: Option<String>,
    has_replica: bool,
    /// Whether `min-replicas-to-write` is set.
    needs_replica: bool,
    /// Warnings about how it is replicated.
    warnings: Vec<String>,
}

pub(crate) async fn check_servers(settings: &Settings) -> Vec<ServerCheck> {
    let timing = Timing { lease: settings.lease };
    let voters = settings.voters(REPLY_TIMEOUT);
    let read = async |voter| {
        let (examination, connection) = examine(voter).await?;
        Ok((examination, read_over(&connection.direct(), None).await?))
    };
    let hear = async |voter: &Voter| Some(voter.group.as_ref()?.hear_all().await);
    let (Answers(examined), down_witnesses) = tokio::join!(
        fan_out(Wait::ForAll, voters.iter().map(read)),
        join_all(voters.iter().map(hear))
    );
    let first_listed = |examination: &Examination| {
        let is_same = |(other, _): &(Examination, _)| other.run_id == examination.run_id;
        examined.iter().position(|other| other.as_ref().is_ok_and(is_same))
    };
    let readings = examined.iter().flatten().map(|(_, reading)| reading);
    let settling = readings.map(ServerReading::settling).max().unwrap_or_default();
    let examinations: Vec<_> = examined.iter().map(|it| Some(&it.as_ref().ok()?.0)).collect();
    let voting = examinations.iter().flatten().count();
    let check = |(index, examined): (usize, &Result<(Examination, ServerReading), Failure>)| {
        let voter = &voters[index];
        let (vote, mut warnings) = match examined {
            Err(failure) => (Err(failure.problem.clone()), Vec::new()),
            Ok((examination, _)) => match first_listed(examination).filter(|first| *first != index)
            {
                Some(first) => (Err(failure::same_as(&voters[first])), Vec::new()),
                None => judge(examination, timing, &voter.keyspace),
            },
        };
        let reading = examined.iter().filter(|_| vote.is_ok());
        let obstacles =
            reading.flat_map(|(_, it)| obstacles(it, settling, &voter.keyspace)).collect();
        let is_last_part = voters.get(index + 1).is_none_or(|next| next.part == 0);
        let group = voter.group.as_ref().filter(|_| is_last_part && vote.is_ok());
        let down = group.and(down_witnesses[index].as_ref()).into_iter().flatten();
        warnings.extend(down.map(|failure| format!("a witness is down, {failure}")));
        let parts = &examinations[index - voter.part..][..votes_of(&voter.endpoint)];
        let is_covered = voting.saturating_sub(parts.len()) > voters.len() / 2;
        let survives = (is_last_part && vote.is_ok())
            .then(|| survives(voter, parts, is_covered, timing))
            .flatten();
        let votes_at_stake = votes_at_stake(parts, voter.part) * usize::from(vote.is_ok());
        let witnesses = voter.group.as_ref().map(|group| group.witnesses());
        ServerCheck {
            address: voter.to_string(),
            vote,
            warnings,
            obstacles,
            witnesses,
            survives,
            votes_at_stake,
        }
    };
    examined.iter().enumerate().map(check).collect()
}

/// For a server that is to join a running election.
pub(crate) async fn run_id_if_fit(voter: &Voter, timing: Timing) -> Result<RunId, String> {
    let (examination, _) = examine(voter).await.map_err(|it| it.problem)?;
    judge(&examination, timing, &voter.keyspace).0.map(|_| (*examination.run_id).into())
}

async fn examine(voter: &Voter) -> Result<(Examination, Connection), Failure> {
    let connection = voter.dial(REPLY_TIMEOUT).await?;
    let (server, Connection { keyspace, subscribed, primary, .. }) =
        (connection.direct(), &connection);
    let mut replies = Vec::new();
    for _ in 0..ROUND_TRIPS {
        let sent = clock::instant();
        let (reply,): ((String, String, bool, u32, bool),) =
            server.query_all(&keyspace.check()).await?;
        replies.push((clock::instant().since(sent), reply));
    }
    replies.sort_unstable();
    let (round_trip, (run_id, software, may_publish, replicas, needs_replica)) =
        replies.swap_remove(ROUND_TRIPS / 2);
    let rights = keyspace.channel_commands().into_iter().zip([*subscribed, may_publish]);
    let missing_channel_rights = rights.filter(|(_, has)| !has).map(|(right, _)| right).collect();
    let replication = match (&voter.endpoint.kind, replicas) {
        (Kind::Sentinel { .. }, 0) => Some("its primary has no replica, so it cannot fail over"),
        (Kind::Cluster, 0) => Some(
            "its primary has no replica, so its death stops the whole Cluster, unless \
             cluster-require-full-coverage is no",
        ),
        _ => None,
    };
    let warnings = replication.map(str::to_owned).into_iter().collect();
    let primary = primary.as_ref().map(|primary| primary.address.to_string());
    let examination = Examination {
        run_id,
        software,
        round_trip,
        missing_channel_rights,
        primary,
        has_replica: replicas > 0,
        needs_replica,
        warnings,
    };
    Ok((examination, connection))
}

/// `parts` are its endpoint's voters. It `is_covered` if the other servers are a majority without it.
fn survives(
    voter: &Voter,
    parts: &[Option<&Examination>],
    is_covered: bool,
    timing: Timing,
) -> Option<String> {
    let examinations = || parts.iter().flatten();
    let primaries = examinations().map(|it| &it.primary).collect::<BTreeSet<_>>().len();
    let can_fail_over = examinations().all(|it| it.has_replica);
    let failovers = match &voter.endpoint.kind {
        Kind::Plain if !can_fail_over => return None,
        _ if is_covered && can_fail_over => "a failover costs no term, because the others vote",
        Kind::Plain => {
            "it has a replica; a failover behind this address ends the term, and the next starts two \
             leases later; if Sentinels manage it, redis+sentinel:// is quicker"
        }
        Kind::Cluster if !can_fail_over => "resharding costs no term, and a primary's death can",
        Kind::Sentinel { .. } if !can_fail_over => "it survives no failover",
        _ if primaries < 3 && examinations().any(|it| it.needs_replica) => {
            "even a planned failover can end the term, because min-replicas-to-write makes the new \
             primary refuse writes until a replica follows it; redleader does not need that setting"
        }
        Kind::Sentinel { .. } => "a planned failover costs no term",
        Kind::Cluster if primaries < 3 => {
            "resharding or a planned failover costs no term, but one primary's death can, because \
             the votes are not on three"
        }
        Kind::Cluster if timing.lease < OUTLASTS_CLUSTER_PAUSE => {
            "resharding or a planned failover costs no term, but one primary's death can, because \
             the whole Cluster pauses then, and the lease is short"
        }
        Kind::Cluster => {
            "resharding, a planned failover or the death of one shard's primary costs no term"
        }
    };
    let Some(group) = &voter.group else { return Some(failovers.to_owned()) };
    let (Witnesses { up, total }, noun) = (group.witnesses(), group.noun);
    let spare = up.saturating_sub(group.needed());
    Some(format!("{up} of {total} {noun} answer, and it can lose {spare} more; {failovers}"))
}

/// With no replica, a primary's death stops its whole Cluster.
fn votes_at_stake(parts: &[Option<&Examination>], part: usize) -> usize {
    let is_fragile = parts.iter().flatten().any(|it| !it.has_replica);
    let primary = |index: usize| parts[index].map(|it| it.primary.as_ref().filter(|_| !is_fragile));
    let sharing: Vec<_> = (0..parts.len()).filter(|it| primary(*it) == primary(part)).collect();
    if sharing[0] == part { sharing.len() } else { 0 }
}

/// New servers that only await a lease are no finding: nobody watches them before an install.
fn obstacles(reading: &ServerReading, settling: Duration, keyspace: &Keyspace) -> Vec<String> {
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
    examination: &Examination,
    timing: Timing,
    keyspace: &Keyspace,
) -> (Result<String, String>, Vec<String>) {
    let Examination { software, round_trip, missing_channel_rights, .. } = examination;
    let mut warnings = Vec::new();
    if !missing_channel_rights.is_empty() {
        warnings.push(format!(
            "the user may not use the channel, so a handover waits for a poll; add &{} +{} to its ACL",
            keyspace.channel(),
            missing_channel_rights.join(" +"),
        ));
    }
    warnings.extend(examination.warnings.iter().cloned());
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
    let place = examination.primary.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
    (Ok(format!("{software}{place}; {latency}")), warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_is_a_warning_from_a_twentieth_of_the_lease_and_costs_the_vote_from_an_eighth() {
        let judge_ms = |round_trip_ms| {
            let examination = Examination {
                run_id: String::new(),
                software: "Redis 8.0.0".to_owned(),
                round_trip: Duration::from_millis(round_trip_ms),
                missing_channel_rights: Vec::new(),
                primary: None,
                has_replica: false,
                needs_replica: false,
                warnings: Vec::new(),
            };
            judge(
                &examination,
                Timing { lease: Duration::from_secs(5) },
                &Keyspace::new("redleader"),
            )
        };
        let voting = |ms: u64| Ok(format!("Redis 8.0.0; a round trip takes {ms}.0 ms"));
        assert_eq!(judge_ms(250), (voting(250), Vec::new()));

        let warning = "a round trip takes 620.0 ms, so a short stall can end a term with a lease \
            of 5s; use a nearer server, or a lease of 13s or more";
        assert_eq!(judge_ms(620), (voting(620), vec![warning.to_owned()]));
        assert_eq!(judge_ms(251).1.len(), 1);
        assert!(judge_ms(625).0.unwrap_err().contains("too long to keep a term"));
    }
}
