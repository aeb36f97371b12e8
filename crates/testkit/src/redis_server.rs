//! A real Redis server that can be stopped and started on the same port.

use redis::{FromRedisValue, RedisResult};
use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use crate::clock;
use crate::process::{Port, Process, program};
use crate::wait::until;

const CLOCK_FILE: &str = "clock";

#[derive(Debug)]
pub struct Redis {
    process: Process,
    pub port: Port,
    pub directory: TempDir,
    program: String,
    options: Vec<String>,
}

/// The kind of server under test. `make nightly` tries each that is supported.
pub fn server_program() -> String {
    std::env::var("TEST_REDIS_SERVER").unwrap_or_else(|_| "redis-server".to_owned())
}

impl Redis {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(options: &[&str]) -> Self {
        Self::start_program(&server_program(), options).await
    }

    pub async fn start_program(program: &str, options: &[&str]) -> Self {
        Self::start_in(TempDir::new().unwrap(), program, options).await
    }

    /// Under libfaketime, so that `set_clock` works.
    pub async fn start_with_fake_clock() -> Self {
        let directory = TempDir::new().unwrap();
        std::fs::write(directory.path().join(CLOCK_FILE), "+0").unwrap();
        Self::start_in(directory, &server_program(), &[]).await
    }

    async fn start_in(directory: TempDir, program: &str, options: &[&str]) -> Self {
        let port = Port::claim();
        let options: Vec<_> = options.iter().map(ToString::to_string).collect();
        let process = launch(program, &port, &directory, &options).await;
        Self { process, port, directory, program: program.to_owned(), options }
    }

    pub async fn start_many(count: usize) -> Vec<Self> {
        futures_util::future::join_all((0..count).map(|_| Self::start())).await
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// It comes back empty, or with what `SAVE` last wrote.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = launch(&self.program, &self.port, &self.directory, &self.options).await;
    }

    pub fn freeze(&self) {
        self.process.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.process.signal(Signal::CONT);
    }

    /// `+60` puts its wall clock a minute ahead. `2030-01-01 00:00:00` stops it there.
    pub fn set_clock(&self, reading: &str) {
        let (draft, file) =
            (self.directory.path().join("draft"), self.directory.path().join(CLOCK_FILE));
        assert!(file.exists(), "it was not started with a fake clock");
        std::fs::write(&draft, reading).and_then(|()| std::fs::rename(draft, file)).unwrap();
    }

    pub fn connect(&self) -> redis::Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    pub fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_query(words).unwrap()
    }

    pub fn try_query<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let mut connection = redis::Client::open(self.url())?.get_connection()?;
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection)
    }

    pub fn run(&self, words: &[&str]) {
        self.query::<redis::Value>(words);
    }

    /// One field of `INFO everything`.
    pub fn info(&self, field: &str) -> String {
        self.query::<redis::InfoDict>(&["INFO", "everything"]).get(field).expect(field)
    }

    /// Makes the user `redleader`, password `PASSWORD`, from the rules in `docs/redis.md` that `keep` takes.
    pub fn add_documented_user(&self, keep: impl Fn(&str) -> bool) {
        self.run(&set_user(documented_acl().filter(|rule| keep(rule))));
    }

    pub fn documented_user_url(&self) -> String {
        format!("redis://redleader:PASSWORD@{}", self.address())
    }

    /// Returns once it has the primary's data.
    pub async fn follow(&self, primary: &Self) {
        primary.run(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
        self.run(&["REPLICAOF", "127.0.0.1", &primary.port.number.to_string()]);
        until("the replica has its data", async || self.info("master_link_status") == "up").await;
    }

    /// As if candidates had watched it for a day, which spares a test a site's whole delay.
    pub async fn age(&self) {
        let has_state = async || self.query(&["EXISTS", "redleader:state"]);
        until("a candidate has found the server", has_state).await;
        self.run(&["HSET", "redleader:state", "settled_ms", "86400000"]);
    }

    /// The stored record of an election, under the default prefix.
    pub fn record(&self, election: &str) -> Option<String> {
        self.query(&["HGET", "redleader:state", &format!("election:{election}")])
    }

    pub fn lock_key(&self, election: &str) -> Option<String> {
        self.query(&["GET", &format!("redleader:lock:{election}")])
    }
}

/// As `--redis` takes them.
pub fn url_list(servers: &[Redis]) -> String {
    servers.iter().map(Redis::url).collect::<Vec<_>>().join(",")
}

/// The command that gives the user `redleader` these rules and no others.
pub fn set_user<'a>(rules: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    ["ACL", "SETUSER", "redleader", "reset"].into_iter().chain(rules).collect()
}

/// The rules of the ACL that the manual publishes.
pub fn documented_acl() -> impl Iterator<Item = &'static str> {
    documented_rules("On a plain server").into_iter()
}

/// Those of the first ACL after these words.
pub fn documented_rules(after: &str) -> Vec<&'static str> {
    let (_, text) = include_str!("../../../docs/redis.md").split_once(after).unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix("ACL SETUSER redleader "))
        .unwrap()
        .split(' ')
        .collect()
}

async fn launch(name: &str, port: &Port, directory: &TempDir, options: &[String]) -> Process {
    let mut command = program(name);
    command.args(["--bind", "127.0.0.1", "--port", &port.number.to_string(), "--save", ""]);
    let clock_file = directory.path().join(CLOCK_FILE);
    if clock_file.exists() {
        clock::follow_file(&mut command, &clock_file);
    }
    let mut process =
        Process::spawn(name, command.arg("--dir").arg(directory.path()).args(options));
    until("redis-server is ready", async || {
        process.assert_running();
        process.log().contains("Ready to accept")
    })
    .await;
    if clock_file.exists() {
        clock::tidy_after(&process);
    }
    process
}
