//! Releases a term whose holder has died, for a process that has seen its work end.

use futures_util::future::join_all;
use redis::Value;

use crate::driver::Settings;
use crate::protocol::{Call, Name, Timing};
use crate::redis::script::Keyspace;
use crate::redis::{dial, failure};

/// One try on each server. The error says why no majority was told.
pub(crate) async fn release(settings: &Settings, election: Name, term: Name) -> Result<(), String> {
    let keyspace = Keyspace::new(&settings.prefix);
    let patience = Timing { lease: settings.lease }.reply_timeout();
    let release_on = async |(index, server)| {
        let mut connection = dial::dial(server, &keyspace, patience).await?;
        let command = keyspace.encode(&Call::lone_release(&election, &term, index));
        let reply = connection.redis.send_packed_command(&command).await;
        let describe = |error| failure::describe(&error, connection.password.as_ref());
        reply.and_then(Value::extract_error).map_err(describe)
    };
    let results = join_all(settings.servers.iter().enumerate().map(release_on)).await;
    let failures = settings.servers.iter().zip(results);
    let failures: Vec<_> =
        failures.filter_map(|(server, it)| Some(format!("{server}: {}", it.err()?))).collect();
    if failures.len() * 2 < settings.servers.len() { Ok(()) } else { Err(failures.join("; ")) }
}
