//! A real Sentinel group: a primary, one replica and three Sentinels.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use redis::{FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::process::{Port, Process, program};
use crate::redis_server::{Redis, server_program};
use crate::wait::{until, until_some};

pub const NAME: &str = "main";

type Fields = HashMap<String, String>;

pub struct Sentinel {
    pub process: Process,
    pub port: Port,
    directory: TempDir,
    settings: String,
}

pub struct Sentinels {
    pub nodes: Vec<Redis>,
    pub sentinels: Vec<Sentinel>,
}

impl Sentinel {
    /// `settings` are the lines of its file, but for its address.
    pub async fn start(settings: &str) -> Self {
        let (port, directory) = (Port::claim(), TempDir::new().unwrap());
        let settings = format!("bind 127.0.0.1\nport {}\n{settings}\n", port.number);
        std::fs::write(directory.path().join("sentinel.conf"), &settings).unwrap();
        Self { process: launch(&directory).await, port, directory, settings }
    }

    /// It has saved what it knew.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = launch(&self.directory).await;
    }

    /// As a pod does whose file is a ConfigMap's.
    pub async fn restart_from_first_file(&mut self) {
        self.process.kill();
        std::fs::write(self.directory.path().join("sentinel.conf"), &self.settings).unwrap();
        self.restart().await;
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number)
    }

    pub fn try_query<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let mut connection =
            redis::Client::open(format!("redis://{}", self.address()))?.get_connection()?;
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection)
    }

    pub fn run(&self, words: &[&str]) {
        self.try_query::<redis::Value>(words).unwrap();
    }

    /// Whether it knows the two others, and sees a primary and a replica that it could promote.
    fn is_content(&self) -> Option<bool> {
        let primary: Fields = self.try_query(&["SENTINEL", "MASTER", NAME]).ok()?;
        let replicas: Vec<Fields> = self.try_query(&["SENTINEL", "REPLICAS", NAME]).ok()?;
        let others: Vec<Fields> = self.try_query(&["SENTINEL", "SENTINELS", NAME]).ok()?;
        let is_good = |it: &Fields| it["flags"] == "slave" && it["master-link-status"] == "ok";
        let others = others.iter().filter(|it| it["flags"] == "sentinel").count();
        Some(primary["flags"] == "master" && others == 2 && replicas.iter().any(is_good))
    }

    pub fn names(&self) -> Option<u16> {
        let address = self.try_query(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME]);
        address.ok().map(|(_, port): (String, u16)| port)
    }
}

async fn launch(directory: &TempDir) -> Process {
    let mut command = program(&server_program());
    command.arg(directory.path().join("sentinel.conf")).arg("--sentinel");
    let process = Process::spawn("a Sentinel", command.current_dir(directory));
    process.until_logged("+monitor").await;
    process
}

impl Sentinels {
    /// A primary that is silent for `down_after` is replaced.
    pub async fn start(down_after: Duration) -> Self {
        Self::start_with(down_after, &[], |_| String::new()).await
    }

    /// `options` are for the nodes, and `settings` gives more lines for each Sentinel's file.
    pub async fn start_with(
        down_after: Duration,
        options: &[&str],
        settings: impl Fn(usize) -> String,
    ) -> Self {
        let options = [options, &["--repl-diskless-sync-delay", "0"]].concat();
        let nodes = join_all([(); 2].map(|()| Redis::start_with(&options))).await;
        let port = nodes[0].port.number.to_string();
        // Or the Sentinels would hear of the replica only ten seconds later.
        nodes[1].follow(&nodes[0]).await;
        let start = async |index| {
            let (down_after, more) = (down_after.as_millis(), settings(index));
            Sentinel::start(&format!(
                "sentinel monitor {NAME} 127.0.0.1 {port} 2\n\
                 sentinel down-after-milliseconds {NAME} {down_after}\n\
                 sentinel failover-timeout {NAME} 3000\n{more}"
            ))
            .await
        };
        let group = Self { sentinels: join_all((0..3).map(start)).await, nodes };
        group.until_healthy().await;
        group
    }

    /// `login` is empty, or ends with `@`.
    pub fn url(&self, login: &str) -> String {
        let [first, second, third] = [0, 1, 2].map(|index| self.sentinels[index].address());
        format!("redis+sentinel://{login}{first}/{NAME}?addr={second}&addr={third}")
    }

    /// The node that most Sentinels name.
    pub fn primary(&self) -> Option<usize> {
        let named: Vec<_> = self.sentinels.iter().filter_map(Sentinel::names).collect();
        let is_named =
            |node: &Redis| named.iter().filter(|it| **it == node.port.number).count() > 1;
        self.nodes.iter().position(is_named)
    }

    /// Gives the primary.
    pub async fn until_healthy(&self) -> usize {
        until_some("the Sentinels could fail over", async || {
            self.primary().filter(|_| self.sentinels.iter().all(|it| it.is_content() == Some(true)))
        })
        .await
    }

    /// Returns once most Sentinels name the replica. The old primary takes writes for some time yet.
    pub async fn fail_over(&self) -> usize {
        let old = self.until_healthy().await;
        until("a Sentinel begins the failover", async || {
            self.sentinels[0].try_query::<()>(&["SENTINEL", "FAILOVER", NAME]).is_ok()
        })
        .await;
        self.until_replaced(old).await
    }

    pub async fn until_replaced(&self, old: usize) -> usize {
        until_some("the replica is promoted", async || self.primary().filter(|it| *it != old)).await
    }
}
