//! Reads one server, without writing to it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::base::failover::Failover;
use crate::base::names::{ElectionName, RunId};
use crate::clock;
use crate::protocol::{
    Action, Call, Claim, ElectionReply, LockKey, MAX_REQUESTS_PER_CALL, Reply, Request, Step,
    is_of_followers,
};
use crate::redis::failure::{self, Failure};
use crate::redis::fan_out::Direct;
use crate::redis::script::{self, Keyspace};
use crate::redis::voter::Voter;

pub(crate) const REPLY_TIMEOUT: Duration = Duration::from_secs(3);

const KEYS_PER_PIPELINE: usize = 4096;

pub(crate) struct ServerReading {
    pub(super) run_id: RunId,
    pub(super) round_trip: Duration,
    pub(crate) settled: Duration,
    pub(super) elections: HashMap<ElectionName, ElectionReply>,
}

impl ServerReading {
    /// The longest that a site's hold on it needs servers to have kept their data.
    pub(crate) fn settling(&self) -> Duration {
        let claims = self.elections.values().filter_map(|it| Some(&it.record.as_ref()?.claim));
        let needs = claims.filter(|claim| matches!(claim.failover, Some(Failover::After(_))));
        needs.map(Claim::settling).max().unwrap_or_default()
    }

    /// Each field that holds junk, with the remedy.
    pub(crate) fn unreadable(&self, keyspace: &Keyspace) -> Vec<String> {
        let fields = self.elections.values().filter_map(|it| it.unreadable.as_ref());
        BTreeSet::from_iter(fields)
            .into_iter()
            .map(|field| failure::unreadable(keyspace, field))
            .collect()
    }
}

pub(super) async fn read(voter: &Voter, only: Option<&str>) -> Result<ServerReading, Failure> {
    let mut connection = voter.log_in(REPLY_TIMEOUT).await?;
    voter.set_up(&mut connection.socket).await?;
    read_over(&connection.direct(), only).await
}

pub(crate) async fn read_over(
    server: &Direct,
    only: Option<&str>,
) -> Result<ServerReading, Failure> {
    let sent = clock::instant();
    let Reply { run_id, settled, .. } = inspect(server, &[]).await?;
    let round_trip = clock::instant().since(sent);
    let (mut elections, names) = match only {
        Some(name) => (HashMap::new(), vec![name.into()]),
        None => list(server).await?,
    };
    for batch in names.chunks(MAX_REQUESTS_PER_CALL) {
        let replies = inspect(server, batch).await?.elections;
        elections.extend(replies.into_iter().map(|it| (it.election.clone(), it)));
    }
    Ok(ServerReading { run_id, round_trip, settled, elections })
}

/// A script takes ten times as long for each election as plain commands do. So this reads those that
/// are plainly held, and returns the names of the rest, which a script must judge.
async fn list(
    server: &Direct,
) -> Result<(HashMap<ElectionName, ElectionReply>, Vec<ElectionName>), Failure> {
    let fields: Vec<(Vec<u8>, Vec<u8>)> = server.query(&server.keyspace.fields()).await?;
    let (mut held, mut rest) = script::decode_listing(&fields);
    // No candidate's name has a newline, which would garble a script's reply.
    let is_shown = |name: &str| !name.contains('\n') && !is_of_followers(name);
    held.retain(|it| is_shown(&it.election));
    rest.retain(|name| is_shown(name));
    let mut lifetimes = Vec::new();
    for batch in held.chunks(KEYS_PER_PIPELINE) {
        let asked = server.keyspace.lifetimes(batch.iter().map(|it| &*it.election));
        lifetimes.extend(server.query_all::<Vec<i64>>(&asked).await?);
    }
    let mut elections = Vec::new();
    for (shown, lifetime_ms) in held.into_iter().zip(lifetimes) {
        // With no key, it may have been released since the listing.
        match u64::try_from(lifetime_ms).map(Duration::from_millis) {
            Ok(left) => elections.push((
                shown.election.clone(),
                ElectionReply { key: LockKey::ExpiresIn(left), ..shown },
            )),
            Err(_) => rest.push(shown.election),
        }
    }
    Ok((elections.into_iter().collect(), rest))
}

async fn inspect(server: &Direct, elections: &[ElectionName]) -> Result<Reply, Failure> {
    let request = |name: &ElectionName| Request {
        election: name.clone(),
        action: Action::Observe,
        round: None,
    };
    let call = Call::alone(Step::Observe, elections.iter().map(request).collect());
    let (value,) = server.query_all(&server.keyspace.inspect(&call)).await?;
    let reply = script::decode_reply(&call, value);
    reply.ok_or_else(|| Failure::reachable(failure::STRANGE_REPLY.to_owned()))
}
