//! What each site's controllers say of themselves, kept on the servers beside the elections. It may
//! be late or missing, so no safety rests on it. `redleader` does not re-export it.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::{Cmd, FromRedisValue};

use crate::driver::Command;
use crate::protocol::majority;
use crate::redis::link::Direct;
use crate::{Client, Error, clock};

pub struct Report {
    pub site: String,
    pub identity: String,
    /// False once its writer has been silent for two leases.
    pub is_live: bool,
    pub text: String,
}

/// Replaces this client's report. It must be posted again within two leases.
pub async fn post(client: &Client, site: &str, text: &str) -> Result<(), Error> {
    let text = format!("{}\t{text}", clock::now().wall_us);
    let lasts_ms = client.lease().as_millis() * 2;
    let arguments = |command: &mut Cmd| {
        command.arg(site).arg(client.identity()).arg(lasts_ms.to_string()).arg(&text);
    };
    on_a_majority::<()>(client, arguments).await.map(drop)
}

/// The newest of each writer's, by site.
pub async fn read(client: &Client) -> Result<Vec<Report>, Error> {
    let answers: Vec<(u64, Vec<Vec<u8>>)> = on_a_majority(client, |_| ()).await?;
    let mut copies = Vec::new();
    for (now_ms, words) in &answers {
        let (fields, _) = words.as_chunks();
        copies.extend(fields.iter().filter_map(|[field, value]| decode(*now_ms, field, value)));
    }
    copies.sort_by_key(|(written_at, report)| (*written_at, report.is_live));
    let by_writer = copies.into_iter().map(|(_, it)| ((it.site.clone(), it.identity.clone()), it));
    Ok(BTreeMap::from_iter(by_writer).into_values().collect())
}

/// With the time by its writer's clock.
fn decode(now_ms: u64, field: &[u8], value: &[u8]) -> Option<(u64, Report)> {
    let (site, identity) = str::from_utf8(field).ok()?.split_once('\t')?;
    let mut parts = str::from_utf8(value).ok()?.splitn(3, '\t');
    let is_live = now_ms <= parts.next()?.parse().ok()?;
    let (written_at, text) = (parts.next()?.parse().ok()?, parts.next()?.to_owned());
    Some((written_at, Report { site: site.into(), identity: identity.into(), is_live, text }))
}

/// It asks every server that is connected, and waits for no more than a majority.
async fn on_a_majority<T: FromRedisValue>(
    client: &Client,
    add_arguments: impl Fn(&mut Cmd),
) -> Result<Vec<T>, Error> {
    let connections = client.driver.ask(Command::Connections).await.ok_or(Error::Closed)?;
    let needed = majority(connections.len());
    let mut asked = FuturesUnordered::new();
    for Direct { mut redis, keyspace } in connections.into_iter().flatten() {
        let mut command = keyspace.reports();
        add_arguments(&mut command);
        asked.push(async move { command.query_async::<T>(&mut redis).await });
    }
    let (mut answers, mut refusal) = (Vec::new(), None);
    while answers.len() < needed {
        match asked.next().await {
            Some(Ok(answer)) => answers.push(answer),
            // Only the code, because a server's text could quote a password.
            Some(Err(error)) => refusal = error.code().map(str::to_owned).or(refusal),
            None => {
                let key = format!("{}:sites", client.driver.prefix());
                let refused =
                    |code| Error::invalid(format!("Redis answers {code} for the key {key}"));
                return Err(refusal.map_or(Error::NoQuorum, refused));
            }
        }
    }
    Ok(answers)
}
