//! Who had each election, when and why. No safety rests on it.

pub use crate::clock::wall as now;
use crate::driver::Command;
use crate::inspect::survey::read::REPLY_TIMEOUT;
use crate::redis::fan_out::{Direct, Wait, fan_out};
use crate::redis::voter::Voter;
pub use crate::telemetry::history::change::{Change, latest};
pub use crate::telemetry::history::entry::{Entry, Subject};
pub use crate::telemetry::history::last_tick::{GIVEN_TO_APP, LastTick, exited_with};
use crate::telemetry::history::store;
pub use crate::telemetry::history::store::Histories;
pub use crate::telemetry::history::term::REQUESTED;
use crate::{Client, ClientBuilder, Election, Leadership};

pub struct Reading {
    pub histories: Histories,
    /// Each server that could not be read, and why.
    pub problems: Vec<(String, String)>,
    /// Each entry is on a majority, so without one some may be missing.
    pub has_quorum: bool,
}

/// It returns at once. The entries are written a moment later, or once a majority is back.
pub fn record(election: &Election, entries: Vec<Entry>) {
    election.driver.send(Command::Record(election.name.clone(), entries));
}

/// Call it before the release, whose own cause says less.
pub fn explain_end(leadership: &Leadership, subjects: &[Subject], cause: &str) {
    leadership.explain_end(subjects, cause);
}

/// It reads every server that answers, even one that cannot vote.
pub async fn read(client: &ClientBuilder, only: Option<&str>) -> Reading {
    let (voters, only) = (client.settings.voters(REPLY_TIMEOUT), only.map(|name| [name.into()]));
    let fetch = async |voter: &Voter| {
        let connection = voter.log_in(REPLY_TIMEOUT).await?;
        store::fetch(&connection.direct(), only.as_ref().map(|only| &only[..])).await
    };
    let fetched = fan_out(Wait::ForAll, voters.iter().map(fetch)).await;
    Reading {
        histories: store::merge(&fetched),
        problems: fetched.problems(&voters),
        has_quorum: fetched.has_quorum(),
    }
}

/// Reads over a client's own connections, and waits for no more than a majority.
pub async fn read_quickly(client: &Client, elections: &[&str]) -> Histories {
    let servers = client.driver.ask(Command::Connections).await.unwrap_or_default();
    let elections = &Vec::from_iter(elections.iter().map(|name| (*name).into()));
    let fetch =
        |server: Result<Direct, _>| async move { store::fetch(&server?, Some(elections)).await };
    store::merge(&fan_out(Wait::ForMajority, Vec::from_iter(servers.into_iter().map(fetch))).await)
}
