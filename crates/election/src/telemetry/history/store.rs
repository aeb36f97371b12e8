//! Reads and writes histories on the servers.

use std::collections::HashMap;

use super::change::{Change, changes};
use super::entry::Entry;
use crate::base::names::ElectionName;
use crate::redis::failure::Failure;
use crate::redis::fan_out::{Answers, Direct};

/// Few enough that no call holds up a renewal for long, even if each history is full.
const WRITTEN_PER_CALL: usize = 16;
const READ_PER_CALL: usize = 256;

/// Each election with its lines.
pub(crate) type Lines = Vec<(ElectionName, String)>;
/// Each election's changes, oldest first.
pub type Histories = HashMap<String, Vec<Change>>;

pub(crate) async fn add(server: &Direct, lines: &Lines) -> Result<(), Failure> {
    for batch in lines.chunks(WRITTEN_PER_CALL) {
        server.query::<()>(&server.keyspace.add_history(batch)).await?;
    }
    Ok(())
}

/// Fetches the lines of these elections or, with `None`, of all.
pub(crate) async fn fetch(
    server: &Direct,
    elections: Option<&[ElectionName]>,
) -> Result<Lines, Failure> {
    let key = server.keyspace.history_key();
    let elections = match elections {
        Some(elections) => elections.to_vec(),
        None => {
            let fields: Vec<Vec<u8>> =
                server.query(redis::cmd("HRANDFIELD").arg(&key).arg(i32::MAX)).await?;
            let names = fields.iter().filter_map(|field| str::from_utf8(field).ok());
            names.filter(|name| !name.contains('\t')).map(ElectionName::from).collect()
        }
    };
    let mut lines = Vec::new();
    for batch in elections.chunks(READ_PER_CALL) {
        let names = Vec::from_iter(batch.iter().map(|name| &**name));
        let texts: Vec<Option<Vec<u8>>> =
            server.query(redis::cmd("HMGET").arg(&key).arg(names)).await?;
        let texts = texts.into_iter().map(|text| String::from_utf8(text?).ok());
        lines
            .extend(batch.iter().zip(texts).filter_map(|(name, text)| Some((name.clone(), text?))));
    }
    Ok(lines)
}

/// What any of the servers has counts.
pub(crate) fn merge(fetched: &Answers<Lines>) -> Histories {
    let mut lines = HashMap::<&str, Vec<&str>>::new();
    for (election, text) in fetched.values().flatten() {
        lines.entry(election).or_default().extend(text.lines());
    }
    let read = |(election, mut lines): (&str, Vec<&str>)| {
        lines.sort_unstable();
        lines.dedup();
        (election.to_owned(), changes(lines.into_iter().filter_map(Entry::read).collect()))
    };
    lines.into_iter().map(read).collect()
}
