//! The operator's commands, on elections that the library holds on real Redis servers.

mod history;
mod plan;
mod runbook;
mod status;
mod transfer;
mod usage;

use crate::election::client;
use redleader::{Election, Leadership};
use testkit::redis_server::Redis;
use testkit::wait::soon;

/// The election `job`, in a client of its own.
fn candidate(identity: &str, servers: &[Redis]) -> Election {
    client(identity, servers).election("job").unwrap()
}

async fn lead(election: &Election) -> Leadership {
    soon("it is elected", election.campaign()).await.unwrap()
}

/// Three servers on which `a` leads.
async fn with_a_leader() -> (Vec<Redis>, Leadership) {
    let servers = Redis::start_many(3).await;
    let election = candidate("a", &servers);
    for server in &servers {
        server.age().await;
    }
    let leadership = lead(&election).await;
    (servers, leadership)
}
