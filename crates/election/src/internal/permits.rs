//! Where controllers record that a guarded pod's permit was renewed. `docs/protocol.md` has the rules.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use crate::driver::Command;
pub use crate::protocol::less_drift;
use crate::redis::fan_out::{Connections, Direct, Wait, fan_out};
use crate::{Client, Error};

/// Keeps one script from blocking a server for long.
const PODS_PER_CALL: usize = 256;

/// The servers, as they count at this moment. Take them anew for each renewal and each reading.
pub struct PermitServers {
    /// The same in all processes whose majorities share a server, and that settle it alike.
    pub list: u32,
    servers: Connections,
}

impl PermitServers {
    pub async fn of(client: &Client) -> Result<Self, Error> {
        let (list, servers) = client.driver.ask(Command::SoleServers).await?;
        Ok(Self { list, servers })
    }

    pub fn count(&self) -> usize {
        self.servers.len()
    }

    /// Whether a majority has changed the version of each of these pods.
    pub async fn renew(self, pods: &[Arc<str>]) -> bool {
        let renew = |server: Result<Direct, _>| async move {
            let server = server?;
            server.query_all::<()>(&calls(&server, "renew", pods)).await
        };
        let calls = Vec::from_iter(self.servers.into_iter().map(renew));
        fan_out(Wait::ForMajority, calls).await.has_quorum()
    }

    /// For each server, a reading of these pods' versions. A renewal or a loss of data changes a version.
    pub fn read(
        self,
        pods: Arc<[Arc<str>]>,
    ) -> impl Iterator<Item = impl Future<Output = Option<Vec<u64>>> + Send + 'static> {
        self.servers.into_iter().map(move |server| read(server.ok(), pods.clone()))
    }
}

async fn read(server: Option<Direct>, pods: Arc<[Arc<str>]>) -> Option<Vec<u64>> {
    let (server, hasher) = (server?, BuildHasherDefault::<DefaultHasher>::new());
    let replies: Vec<Vec<String>> = server.query_all(&calls(&server, "read", &pods)).await.ok()?;
    let mut versions = Vec::with_capacity(pods.len());
    for (ids, values) in replies.iter().filter_map(|reply| reply.split_first()) {
        let ids = hasher.hash_one(ids);
        versions.extend(values.iter().map(|value| hasher.hash_one((ids, value))));
    }
    (versions.len() == pods.len()).then_some(versions)
}

fn calls(server: &Direct, step: &str, pods: &[Arc<str>]) -> redis::Pipeline {
    let mut pipeline = redis::pipe();
    for pods in pods.chunks(PODS_PER_CALL) {
        pipeline.add_command(server.keyspace.permits(step, pods, fastrand::u64(..)));
    }
    pipeline
}
