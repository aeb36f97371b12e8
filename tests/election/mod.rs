//! The library's client, over real connections to real Redis servers.

mod addresses;
mod check;
mod connections;
mod credentials;
mod junk;
mod leadership;
mod lock;
mod moving_address;
mod other_lists;
mod redis_cluster;
mod refusals;
mod reports;
mod sentinel;
mod server_list;
mod slots;
mod two_primaries;
mod witnesses;

use std::time::Duration;

use redleader::{Client, ClientBuilder, Endpoint, Leadership};
use testkit::redis_server::Redis;
use testkit::wait::{soon, until, until_some};

/// Long enough that a busy machine costs no term.
const LEASE: Duration = Duration::from_secs(2);

fn builder(identity: &str, servers: impl IntoIterator<Item = Endpoint>) -> ClientBuilder {
    Client::builder().servers(servers).unwrap().identity(identity).unwrap().lease(LEASE).unwrap()
}

fn client_at(identity: &str, urls: impl IntoIterator<Item = String>) -> Client {
    builder(identity, urls.into_iter().map(|url| url.parse().unwrap())).build().unwrap()
}

pub fn client(identity: &str, servers: &[Redis]) -> Client {
    client_at(identity, servers.iter().map(Redis::url))
}

async fn lead(client: &Client) -> Leadership {
    soon("it is elected", client.election("job").unwrap().campaign()).await.unwrap()
}

/// Returns once the term has been renewed for a lease from now, and fails if it ends.
async fn outlast_a_lease(client: &Client, leadership: &Leadership) {
    let started = tokio::time::Instant::now();
    until("it has outlasted a lease", async || {
        let elapsed = started.elapsed();
        assert!(!leadership.remaining().is_zero(), "the term has ended");
        elapsed > client.lease()
    })
    .await;
}

/// Fails if the next term begins while this one lasts.
async fn succeed(client: &Client, old: &Leadership) -> Leadership {
    let next = lead(client).await;
    assert!(old.remaining().is_zero(), "two lead");
    assert!(next.token() > old.token());
    next
}

async fn until_up(client: &Client, server: usize) {
    until("the server is up", async || client.status().await.unwrap().servers[server].up).await;
}

async fn until_problem(client: &Client, server: usize, part: &str) -> String {
    until_some(&format!("the server's problem says {part:?}"), async || {
        let problem = client.status().await.unwrap().servers.remove(server).problem;
        problem.filter(|problem| problem.contains(part))
    })
    .await
}
