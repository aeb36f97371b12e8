//! Asks every live process how it stands. So nobody writes that while nobody asks, and no answer
//! outlives its process. `redleader` does not re-export it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::RedisResult;
use tokio::time::{Instant, sleep};

use crate::driver::Command;
use crate::protocol::majority;
pub use crate::records::answer::{Answer, Notes, Part, Role};
use crate::redis::script::RollCall;
use crate::redis::voter::{Connection, Voter};
use crate::survey::read::REPLY_TIMEOUT;
use crate::{Client, ClientBuilder};

/// A frozen process never answers.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Roll {
    pub answers: Vec<Answer>,
    /// How many processes listen, and did not answer. It is `None` if no server took the question.
    pub silent: Option<usize>,
}

/// From now on the client's answers have these notes.
pub fn set_notes(client: &Client, notes: Arc<dyn Notes>) {
    client.driver.send(Command::SetNotes(notes));
}

/// What this client would answer, less its notes.
pub async fn own_part(client: &Client, election: &str) -> Option<Part> {
    client.driver.ask(|reply| Command::Part { election: election.into(), reply }).await?
}

/// It asks on each server, and waits for a majority of them: every candidate is on one of those.
pub async fn call(client: &ClientBuilder, only: Option<&str>) -> Roll {
    let voters = Voter::all(&client.settings.servers, &client.settings.prefix, REPLY_TIMEOUT);
    let call = RollCall { id: fastrand::u64(..), only: only.map(Into::into) };
    let answers = Mutex::default();
    let ask = async |voter: &Voter| {
        ask_on(voter.log_in(REPLY_TIMEOUT).await.ok()?, &call, &answers).await.ok()
    };
    let (mut asked, mut listeners): (_, Vec<usize>) =
        (FuturesUnordered::from_iter(voters.iter().map(ask)), Vec::new());
    // A full server takes the question too, and has no listener.
    while listeners.iter().filter(|count| **count > 0).count() < majority(voters.len())
        && let Some(count) = asked.next().await
    {
        listeners.extend(count);
    }
    let answers = Vec::from_iter(std::mem::take(&mut *lock(&answers)).into_values());
    let silent = listeners.into_iter().max().map(|count| count.saturating_sub(answers.len()));
    Roll { answers, silent }
}

/// Adds to `answers`, by process, and returns how many processes heard the call.
async fn ask_on(
    mut server: Connection,
    call: &RollCall,
    answers: &Mutex<BTreeMap<String, Answer>>,
) -> RedisResult<usize> {
    let (redis, keyspace) = (&mut server.socket.redis, &server.keyspace);
    let mut publish = redis::cmd(keyspace.channel_commands()[1]);
    let listeners = publish.arg(keyspace.channel()).arg(call.message()).query_async(redis).await?;
    let gives_up_at = Instant::now() + PATIENCE;
    loop {
        let is_last_look = Instant::now() >= gives_up_at;
        let roll: Option<String> =
            redis::cmd("GET").arg(keyspace.roll_key(call)).query_async(redis).await?;
        let processes = Vec::from_iter(roll.iter().flat_map(|roll| roll.split_whitespace()));
        let unread = processes.iter().filter(|it| !lock(answers).contains_key(**it));
        let unread: Vec<_> = unread.map(|process| process.to_string()).collect();
        if !unread.is_empty() {
            let mut get = redis::pipe();
            unread.iter().for_each(|it| _ = get.cmd("GET").arg(keyspace.answer_key(call, it)));
            let texts: Vec<Option<String>> = get.query_async(redis).await?;
            for (process, text) in unread.into_iter().zip(texts) {
                // Another server's copy may have come meanwhile.
                if let Entry::Vacant(place) = lock(answers).entry(process)
                    && let Some(answer) = text.as_deref().and_then(Answer::read)
                {
                    place.insert(answer);
                }
            }
        }
        if processes.len() >= listeners || is_last_look {
            return Ok(listeners);
        }
        sleep(POLL_INTERVAL).await;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("no panic holds this lock")
}
