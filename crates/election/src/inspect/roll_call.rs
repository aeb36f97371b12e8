//! Asks every live process how it stands.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::survey::read::REPLY_TIMEOUT;
use crate::driver::Settings;
use crate::redis::failure::Failure;
use crate::redis::fan_out::{Direct, Wait, fan_out};
use crate::redis::script::RollCall;
use crate::redis::voter::Voter;
use crate::telemetry::roll_call::ProcessStatus;

/// A frozen process never answers.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct Roll {
    pub processes: Vec<ProcessStatus>,
    /// How many processes listen, and did not answer. It is `None` if no server took the question.
    pub silent: Option<usize>,
}

#[derive(Default)]
struct Heard {
    /// The answers, by each process's random name.
    processes: BTreeMap<String, ProcessStatus>,
    /// The most processes that heard the call on any one server.
    listeners: Option<usize>,
}

/// It waits for a majority of the servers, because every candidate is on one of those.
pub(crate) async fn call(settings: &Settings, only: Option<&str>) -> Roll {
    let (call, heard) =
        (RollCall { id: fastrand::u64(..), only: only.map(Into::into) }, Mutex::default());
    let ask = async |voter: &Voter| {
        let connection = voter.log_in(REPLY_TIMEOUT).await?;
        let listeners = ask_on(&connection.direct(), &call, &heard).await?;
        let most = &mut lock(&heard).listeners;
        *most = Some(listeners).max(*most);
        // A full server takes the question too.
        if listeners > 0 { Ok(()) } else { Err(Failure::reachable("nobody listens".to_owned())) }
    };
    fan_out(Wait::ForMajority, settings.voters(REPLY_TIMEOUT).iter().map(ask)).await;
    let Heard { processes, listeners } = std::mem::take(&mut *lock(&heard));
    let silent = listeners.map(|count| count.saturating_sub(processes.len()));
    Roll { processes: processes.into_values().collect(), silent }
}

/// Adds the answers to `heard`, and returns how many processes heard the call.
async fn ask_on(server: &Direct, call: &RollCall, heard: &Mutex<Heard>) -> Result<usize, Failure> {
    let keyspace = &server.keyspace;
    let listeners = server.publish(&call.message()).await?;
    let gives_up_at = Instant::now() + PATIENCE;
    loop {
        let is_last_look = Instant::now() >= gives_up_at;
        let roll: Option<String> =
            server.query(redis::cmd("GET").arg(keyspace.roll_key(call))).await?;
        let processes = Vec::from_iter(roll.iter().flat_map(|roll| roll.split_whitespace()));
        let unread =
            Vec::from_iter(processes.iter().filter(|it| !lock(heard).processes.contains_key(**it)));
        if !unread.is_empty() {
            let mut get = redis::pipe();
            unread.iter().for_each(|it| _ = get.cmd("GET").arg(keyspace.answer_key(call, it)));
            let texts: Vec<Option<String>> = server.query_all(&get).await?;
            for (process, text) in unread.into_iter().zip(texts) {
                // Another server's copy may have come meanwhile.
                let known = &mut lock(heard).processes;
                let text = text.filter(|_| !known.contains_key(*process));
                known.extend(
                    text.and_then(|it| Some((process.to_string(), ProcessStatus::read(&it)?))),
                );
            }
        }
        if processes.len() >= listeners || is_last_look {
            return Ok(listeners);
        }
        sleep(POLL_INTERVAL).await;
    }
}

fn lock(heard: &Mutex<Heard>) -> MutexGuard<'_, Heard> {
    heard.lock().expect("no panic holds this lock")
}
