//! Who had each election, when and why. No safety rests on it. `redleader` does not re-export it.

use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

pub use crate::clock::wall as now;
use crate::driver::{Command, TermGuard};
use crate::protocol::{Name, majority};
pub use crate::records::change::Change;
pub use crate::records::entry::{Entry, Subject};
pub use crate::records::last_tick::{LastTick, exited_with};
pub use crate::records::term::REQUESTED;
use crate::records::{store, term};
use crate::redis::link::Direct;
use crate::redis::voter::{Connection, Voter};
use crate::survey::read::REPLY_TIMEOUT;
use crate::{Client, ClientBuilder, Election, Leadership};

/// Each election's changes, oldest first.
pub type Histories = HashMap<String, Vec<Change>>;

pub struct Reading {
    pub histories: Histories,
    /// Each server that could not be read, and why.
    pub problems: Vec<(String, String)>,
    /// Each entry is on a majority, so without one some may be missing.
    pub has_quorum: bool,
}

/// It returns at once. The entries are written a moment later, or once a majority is back.
pub fn record(election: &Election, entries: Vec<Entry>) {
    election.driver.send(Command::Record { election: election.name.clone(), entries });
}

/// Call it before the release, whose own cause says less. A follower's term has no history.
pub fn explain_end(leadership: &Leadership, subjects: &[Subject], cause: &str) {
    let TermGuard { driver, election, term, .. } = &leadership.guard;
    let end = |subject: &Subject| Entry::nobody(*subject, leadership.token(), now(), cause);
    if !term.is_empty() {
        let entries = subjects.iter().map(end).collect();
        driver.send(Command::Record { election: election.clone(), entries });
    }
}

/// Why this term's site has the election. It is empty if that is no news.
pub fn site_cause(leadership: &Leadership, site: &str) -> String {
    term::site_cause(&leadership.guard.state.borrow().origin, site)
}

/// It reads every server that answers, even one that cannot vote.
pub async fn read(client: &ClientBuilder, only: Option<&str>) -> Reading {
    let voters = Voter::all(&client.settings.servers, &client.settings.prefix, REPLY_TIMEOUT);
    let only = only.map(|name| [Name::from(name)]);
    let fetch = async |voter: &Voter| {
        let Connection { socket, keyspace, .. } = voter.log_in(REPLY_TIMEOUT).await?;
        let server = Direct { redis: socket.redis.clone(), keyspace };
        let lines = store::fetch(server, only.as_ref().map(|only| &only[..])).await;
        lines.map_err(|error| socket.describe(&error))
    };
    let (mut lines, mut problems) = (Vec::new(), Vec::new());
    for (voter, fetched) in voters.iter().zip(join_all(voters.iter().map(fetch)).await) {
        match fetched {
            Ok(fetched) => lines.push(fetched),
            Err(problem) => problems.push((voter.to_string(), problem)),
        }
    }
    let has_quorum = lines.len() >= majority(voters.len());
    Reading { histories: store::merge(&lines), problems, has_quorum }
}

/// The same over a client's own connections. It waits for no more than a majority.
pub async fn recall(client: &Client, elections: &[&str]) -> Histories {
    let connections = client.driver.ask(Command::Connections).await.unwrap_or_default();
    let (needed, elections) =
        (majority(connections.len()), Vec::from_iter(elections.iter().map(|it| Name::from(*it))));
    let mut fetches = FuturesUnordered::new();
    for server in connections.into_iter().flatten() {
        fetches.push(store::fetch(server, Some(&elections)));
    }
    let mut lines = Vec::new();
    while lines.len() < needed
        && let Some(fetched) = fetches.next().await
    {
        lines.extend(fetched);
    }
    store::merge(&lines)
}

/// Who has a subject now, or since when nobody has.
pub fn latest(changes: &[Change], subject: Subject) -> Option<&Change> {
    changes.iter().rfind(|change| change.entry.subject == subject)
}
