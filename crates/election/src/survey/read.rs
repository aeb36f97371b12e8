//! Reads one server, without writing to it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::clock;
use crate::protocol::{
    Action, Call, Claim, LockKey, MAX_REQUESTS_PER_CALL, Name, Reply, Request, Sighting, Step,
    is_of_copies,
};
use crate::redis::failure::{self, Unfit};
use crate::redis::script::{self, Keyspace};
use crate::redis::voter::{Connection, Voter};

pub(crate) const REPLY_TIMEOUT: Duration = Duration::from_secs(3);

const KEYS_PER_PIPELINE: usize = 4096;

pub(crate) struct Reading {
    pub(super) run_id: Name,
    pub(super) round_trip: Duration,
    pub(crate) settled: Duration,
    pub(super) elections: HashMap<Name, Sighting>,
}

impl Reading {
    /// The longest that a site's hold on it needs servers to have kept their data.
    pub(crate) fn settling(&self) -> Duration {
        let claims = self.elections.values().filter_map(|it| Some(&it.record.as_ref()?.claim));
        let needs = claims.filter(|claim| claim.is_for_site() && !claim.never_lapses());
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

pub(super) async fn read(voter: &Voter, only: Option<&str>) -> Result<Reading, Unfit> {
    let connection = voter.log_in(REPLY_TIMEOUT).await;
    let mut connection = connection.map_err(|problem| Unfit { problem, is_reachable: false })?;
    voter.set_up(&mut connection.socket).await?;
    read_over(&mut connection, only).await
}

pub(crate) async fn read_over(
    connection: &mut Connection,
    only: Option<&str>,
) -> Result<Reading, Unfit> {
    let sent = clock::instant();
    let Reply { run_id, settled, .. } = inspect(connection, &[]).await?;
    let round_trip = clock::instant().since(sent);
    let (mut elections, names) = match only {
        Some(name) => (HashMap::new(), vec![name.into()]),
        None => list(connection).await?,
    };
    for batch in names.chunks(MAX_REQUESTS_PER_CALL) {
        let sightings = inspect(connection, batch).await?.sightings;
        elections.extend(sightings.into_iter().map(|it| (it.election.clone(), it)));
    }
    Ok(Reading { run_id, round_trip, settled, elections })
}

/// A script takes ten times as long for each election as plain commands do. So this reads those that
/// are plainly held, and returns the names of the rest, which a script must judge.
async fn list(
    Connection { socket, keyspace, .. }: &mut Connection,
) -> Result<(HashMap<Name, Sighting>, Vec<Name>), Unfit> {
    let fields = keyspace.fields().query_async(&mut socket.redis).await;
    let fields: Vec<(Vec<u8>, Vec<u8>)> =
        fields.map_err(|error| Unfit::after(&error, socket.describe(&error)))?;
    let (mut held, mut rest) = script::decode_listing(&fields);
    // No candidate's name has a newline, which would garble a script's reply.
    let is_shown = |name: &str| !name.contains('\n') && !is_of_copies(name);
    held.retain(|it| is_shown(&it.election));
    rest.retain(|name| is_shown(name));
    let mut lifetimes = Vec::new();
    for batch in held.chunks(KEYS_PER_PIPELINE) {
        let asked = keyspace.lifetimes(batch.iter().map(|it| &*it.election));
        let answer = asked.query_async::<Vec<i64>>(&mut socket.redis).await;
        lifetimes.extend(answer.map_err(|error| Unfit::after(&error, socket.describe(&error)))?);
    }
    let mut elections = Vec::new();
    for (sighting, lifetime_ms) in held.into_iter().zip(lifetimes) {
        // With no key, it may have been released since the listing.
        match u64::try_from(lifetime_ms).map(Duration::from_millis) {
            Ok(left) => elections.push((
                sighting.election.clone(),
                Sighting { key: LockKey::ExpiresIn(left), ..sighting },
            )),
            Err(_) => rest.push(sighting.election),
        }
    }
    Ok((elections.into_iter().collect(), rest))
}

async fn inspect(
    Connection { socket, keyspace, .. }: &mut Connection,
    elections: &[Name],
) -> Result<Reply, Unfit> {
    let request =
        |name: &Name| Request { election: name.clone(), action: Action::Observe, round: None };
    let call = Call::alone(Step::Observe, elections.iter().map(request).collect());
    let answer = keyspace.inspect(&call).query_async(&mut socket.redis).await;
    let (value,) = answer.map_err(|error| Unfit::after(&error, socket.describe(&error)))?;
    let reply = script::decode_reply(&call, value);
    reply.ok_or_else(|| Unfit::reachable(failure::STRANGE_REPLY.to_owned()))
}
