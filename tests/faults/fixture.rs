//! Three servers, a proxy from each contender to each, and the resource that they write to.

use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;

use super::history::Resource;
use testkit::controller::redleader;
use testkit::process::{Process, example};
use testkit::redis_server::Redis;
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::until;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    Redleader,
    /// Redlock as published, from the `rslock` crate.
    Plain,
    /// `redleader exec` holds it, and is killed at the end of each term.
    Exec,
}

pub struct Fixture {
    pub lock: Lock,
    lease: Duration,
    longest_hold: Duration,
    /// By contender, then by server.
    pub proxies: Vec<Vec<TcpProxy>>,
    pub resource: Resource,
}

impl Fixture {
    pub async fn start(
        lock: Lock,
        contenders: usize,
        lease: Duration,
        longest_hold: Duration,
    ) -> (Self, Vec<Redis>) {
        let servers = join_all((0..3).map(|_| Redis::start_with_fake_clock())).await;
        let proxies = || join_all(servers.iter().map(|server| TcpProxy::start(server.address())));
        let proxies = join_all((0..contenders).map(|_| proxies())).await;
        (Self { proxies, ..Self::without_servers(lock, lease, longest_hold) }, servers)
    }

    pub fn without_servers(lock: Lock, lease: Duration, longest_hold: Duration) -> Self {
        Self { lock, lease, longest_hold, proxies: Vec::new(), resource: Resource::start() }
    }

    /// One that `freezes` stops itself once, between a check and the write that follows it.
    pub fn contend(&self, contender: usize, freezes: bool) -> Process {
        let urls = self.proxies[contender].iter().map(|it| format!("redis://{}", it.address));
        self.contend_at(urls, freezes)
    }

    /// `exec` or `sidecar`, with one contender's servers.
    pub fn command(&self, subcommand: &str, contender: usize) -> Command {
        let mut command = redleader();
        command.args([subcommand, "--election=job", &format!("--identity=machine-{contender}")]);
        command.args(
            self.proxies[contender].iter().map(|it| format!("--redis=redis://{}", it.address)),
        );
        command.arg(format!("--lease={}ms", self.lease.as_millis())).env("PATH", "/usr/bin:/bin");
        command
    }

    pub fn contend_at(&self, urls: impl IntoIterator<Item = String>, freezes: bool) -> Process {
        let urls = urls.into_iter();
        let mut command = example("contender");
        if self.lock == Lock::Exec {
            let work = std::mem::replace(&mut command, redleader());
            command.args(["exec", "--election=job"]).args(urls.map(|url| format!("--redis={url}")));
            command.arg(format!("--lease={}ms", self.lease.as_millis()));
            command.arg("--").arg(work.get_program());
        } else {
            command.args(urls);
        }
        command.env("LOCK", format!("{:?}", self.lock)).env("RESOURCE", &self.resource.socket);
        command.env("LEASE_MS", self.lease.as_millis().to_string());
        command.env("LONGEST_HOLD_MS", self.longest_hold.as_millis().to_string());
        Process::spawn("a contender", command.env("FREEZES", freezes.to_string()))
    }

    pub async fn until_more_terms(&self) {
        let terms = || self.resource.history().terms.len();
        let before = terms();
        until("the lock changes hands", async || terms() > before + 1).await;
    }

    /// It ends the primary first. `moving_address.rs` does not.
    pub fn promote(&self, replica: Redis, server: usize, primary: &mut Redis) {
        primary.kill();
        replica.run(&["REPLICAOF", "NO", "ONE"]);
        self.proxies.iter().for_each(|proxies| proxies[server].redirect(replica.address()));
        *primary = replica;
    }
}

/// A replica that has all of the primary's data so far, and will get no more.
pub async fn lagging_replica(primary: &Redis) -> Redis {
    let (replica, link) =
        (Redis::start_with_fake_clock().await, TcpProxy::start(primary.address()).await);
    primary.run(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
    let (host, port) = link.address.split_once(':').unwrap();
    replica.run(&["REPLICAOF", host, port]);
    until("the replica has its data", async || {
        replica.query::<String>(&["INFO", "replication"]).contains("master_link_status:up")
    })
    .await;
    // It must not redial a port that another test may get next.
    replica.run(&["REPLICAOF", "127.0.0.1", "0"]);
    replica
}

/// Leaves the server no memory until it has evicted all that `policy` allows. Gives how many keys.
pub async fn evict(server: &Redis, policy: &str) -> u64 {
    let count = |name| server.query::<redis::InfoDict>(&["INFO"]).get::<u64>(name).unwrap();
    let before = count("evicted_keys");
    server.run(&["CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", "1"]);
    until("the lock key is gone", async || server.lock_key("job").is_none()).await;
    server.run(&["CONFIG", "SET", "maxmemory", "0"]);
    count("evicted_keys") - before
}
