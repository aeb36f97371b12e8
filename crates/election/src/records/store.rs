//! Reads and writes histories on one server.

use std::collections::HashMap;

use redis::RedisResult;

use super::change::{Change, changes};
use super::entry::Entry;
use crate::protocol::Name;
use crate::redis::link::Direct;

/// Few enough that no call holds up a renewal for long, even if each history is full.
const WRITTEN_PER_CALL: usize = 16;
const READ_PER_CALL: usize = 256;

/// Each election with its lines.
pub(crate) type Lines = Vec<(Name, String)>;

pub(crate) async fn add(mut server: Direct, lines: &[(Name, String)]) -> RedisResult<()> {
    for batch in lines.chunks(WRITTEN_PER_CALL) {
        server.keyspace.add_history(batch).exec_async(&mut server.redis).await?;
    }
    Ok(())
}

/// With `None`, those of every election.
pub(crate) async fn fetch(server: Direct, elections: Option<&[Name]>) -> RedisResult<Lines> {
    let (mut redis, key) = (server.redis, server.keyspace.history_key());
    let elections = match elections {
        Some(elections) => elections.to_vec(),
        None => {
            let mut list = redis::cmd("HRANDFIELD");
            let fields: Vec<Vec<u8>> = list.arg(&key).arg(i32::MAX).query_async(&mut redis).await?;
            let names = fields.iter().filter_map(|field| str::from_utf8(field).ok());
            names.filter(|name| !name.contains('\t')).map(Name::from).collect()
        }
    };
    let mut lines = Vec::new();
    for batch in elections.chunks(READ_PER_CALL) {
        let mut get = redis::cmd("HMGET");
        get.arg(&key).arg(Vec::from_iter(batch.iter().map(|name| &**name)));
        let texts: Vec<Option<Vec<u8>>> = get.query_async(&mut redis).await?;
        let read =
            |(name, text): (&Name, Option<_>)| Some((name.clone(), String::from_utf8(text?).ok()?));
        lines.extend(batch.iter().zip(texts).filter_map(read));
    }
    Ok(lines)
}

/// What any of the servers has counts.
pub(crate) fn merge(of_servers: &[Lines]) -> HashMap<String, Vec<Change>> {
    let mut lines = HashMap::<&str, Vec<&str>>::new();
    for (election, text) in of_servers.iter().flatten() {
        lines.entry(election).or_default().extend(text.lines());
    }
    let read = |(election, mut lines): (&str, Vec<&str>)| {
        lines.sort_unstable();
        lines.dedup();
        (election.to_owned(), changes(lines.into_iter().filter_map(Entry::read).collect()))
    };
    lines.into_iter().map(read).collect()
}
