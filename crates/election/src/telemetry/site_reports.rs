//! What each site's controllers say of themselves. A report outlives its writer, because an
//! evacuation needs a lost site's last.

use std::collections::BTreeMap;
use std::time::Duration;

use redis::FromRedisValue;

use crate::redis::fan_out::{Connections, Direct, Wait, fan_out};
use crate::{Error, clock};

pub struct Report {
    pub site: String,
    pub identity: String,
    /// False once its writer has been silent for two leases.
    pub is_live: bool,
    pub text: String,
}

/// Replaces this writer's report, which is then live for `lasts`.
pub(crate) async fn post(
    servers: Connections,
    [site, identity]: [&str; 2],
    lasts: Duration,
    text: &str,
) -> Result<(), Error> {
    let text = format!("{}\t{text}", clock::now().wall_us);
    ask::<()>(servers, &[site, identity, &lasts.as_millis().to_string(), &text]).await.map(drop)
}

/// The newest report of each writer, by site.
pub(crate) async fn read(servers: Connections) -> Result<Vec<Report>, Error> {
    let answers: Vec<(u64, Vec<Vec<u8>>)> = ask(servers, &[]).await?;
    let mut copies = Vec::new();
    for (now_ms, words) in &answers {
        let (fields, _) = words.as_chunks();
        copies.extend(fields.iter().filter_map(|[field, value]| decode(*now_ms, field, value)));
    }
    copies.sort_by_key(|(written_at, report)| (*written_at, report.is_live));
    let by_writer = copies.into_iter().map(|(_, it)| ((it.site.clone(), it.identity.clone()), it));
    Ok(BTreeMap::from_iter(by_writer).into_values().collect())
}

/// A report, with the time at which its writer's clock says that it was written.
fn decode(now_ms: u64, field: &[u8], value: &[u8]) -> Option<(u64, Report)> {
    let (site, identity) = str::from_utf8(field).ok()?.split_once('\t')?;
    let mut parts = str::from_utf8(value).ok()?.splitn(3, '\t');
    let is_live = now_ms <= parts.next()?.parse().ok()?;
    let (written_at, text) = (parts.next()?.parse().ok()?, parts.next()?.to_owned());
    Some((written_at, Report { site: site.into(), identity: identity.into(), is_live, text }))
}

async fn ask<T: FromRedisValue>(servers: Connections, arguments: &[&str]) -> Result<Vec<T>, Error> {
    let key = servers.iter().flatten().next().map(|server| server.keyspace.reports_key());
    let ask = |server: Result<Direct, _>| async move {
        let server = server?;
        server.query(server.keyspace.reports().arg(arguments)).await
    };
    let answers = fan_out(Wait::ForMajority, Vec::from_iter(servers.into_iter().map(ask))).await;
    if answers.has_quorum() {
        return Ok(answers.0.into_iter().flatten().collect());
    }
    let refused = |(code, key)| Error::invalid(format!("Redis answers {code} for the key {key}"));
    Err(answers.refusals().last().zip(key).map_or(Error::NoQuorum, refused))
}
