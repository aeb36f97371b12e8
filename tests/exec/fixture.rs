//! One test's fixture: three Redis servers, and a directory in which commands leave their traces.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;
use tempfile::TempDir;

use testkit::controller::redleader;
use testkit::process::{Process, children};
use testkit::redis_server::{Redis, url_list};
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::{until, until_some};

/// Long enough that a busy machine costs no term.
pub const LEASE: &str = "--lease=3s";

/// What every script starts with. Descendants inherit the `flock`, so it shows one that is alive
/// even if it writes nothing.
const PRELUDE: &str = r#"
note() { echo "$REDLEADER_TOKEN $REDLEADER_IDENTITY $1" >> trace; }
tick() { while :; do note "$(date +%s.%N)"; sleep 0.02; done; }
exec 9>> "alive-$REDLEADER_SLOT"
flock -n 9 || note overlap
"#;

pub struct Fixture {
    pub redis: Vec<Redis>,
    pub directory: TempDir,
}

/// One line of the trace.
#[derive(Debug)]
pub struct Note {
    pub token: u64,
    pub identity: String,
    pub text: String,
}

impl Fixture {
    pub async fn new() -> Self {
        Self { redis: Redis::start_many(3).await, directory: TempDir::new().unwrap() }
    }

    /// A candidate's command line, up to the `--`.
    pub fn candidate(&self, identity: &str, flags: &[&str]) -> Command {
        let mut command = redleader();
        command.args(["exec", "--election=job", LEASE, "--identity", identity]).args(flags);
        command.env("REDLEADER_REDIS", url_list(&self.redis)).env("PATH", "/usr/bin:/bin");
        command.current_dir(&self.directory).arg("--");
        command
    }

    pub fn script(&self, identity: &str, flags: &[&str], script: &str) -> Command {
        let mut command = self.candidate(identity, flags);
        command.args(["sh", "-c", &format!("{PRELUDE}{script}")]);
        command
    }

    /// In a process group of its own, as a shell would start it.
    pub fn spawn(&self, identity: &str, flags: &[&str], script: &str) -> Process {
        Process::spawn(identity, self.script(identity, flags, script).process_group(0))
    }

    /// Starts `a`, and returns once its script ticks.
    pub async fn leader(&self, flags: &[&str], script: &str) -> Process {
        let leader = self.spawn("a", flags, script);
        self.until_ticks("a").await;
        leader
    }

    /// Starts a candidate that only ticks, and returns once it is in the queue.
    pub async fn standby(&self, identity: &str) -> Process {
        self.standby_with(identity, &[], "tick").await
    }

    pub async fn standby_with(&self, identity: &str, flags: &[&str], script: &str) -> Process {
        let queued = || {
            let queue: Option<String> =
                self.redis[0].query(&["HGET", "redleader:state", "queue:job"]);
            let places = queue.iter().flat_map(|queue| queue.split_whitespace());
            Vec::from_iter(places.filter_map(|it| Some(it.split_once(':')?.0.to_owned())))
        };
        let before = queued();
        let standby = self.spawn(identity, flags, script);
        // Not by the count: one that has just won another slot may be leaving meanwhile.
        let has_joined = async || queued().iter().any(|ticket| !before.contains(ticket));
        until("the standby is in the queue", has_joined).await;
        standby
    }

    /// A proxy for each server, and the flag that lists them.
    pub async fn proxies(&self) -> (Vec<TcpProxy>, String) {
        let proxies = self.redis.iter().map(|server| TcpProxy::start(server.address()));
        let proxies = futures_util::future::join_all(proxies).await;
        let urls: Vec<_> =
            proxies.iter().map(|proxy| format!("redis://{}", proxy.address)).collect();
        (proxies, format!("--redis={}", urls.join(",")))
    }

    pub fn touch(&self, name: &str) {
        std::fs::write(self.directory.path().join(name), "").unwrap();
    }

    /// In the order of writing.
    pub fn trace(&self) -> Vec<Note> {
        let trace =
            std::fs::read_to_string(self.directory.path().join("trace")).unwrap_or_default();
        let note = |line: &str| {
            let (token, rest) = line.strip_suffix('\n')?.split_once(' ')?;
            let (identity, text) = rest.split_once(' ')?;
            Some(Note { token: token.parse().ok()?, identity: identity.into(), text: text.into() })
        };
        trace.split_inclusive('\n').filter_map(note).collect()
    }

    pub fn count(&self, text: &str) -> usize {
        self.trace().iter().filter(|note| note.text == text).count()
    }

    pub async fn until_noted(&self, text: &str) {
        until(&format!("a command notes {text:?}"), async || self.count(text) > 0).await;
    }

    /// Waits for several new ticks, in which any other command that runs would show.
    pub async fn until_ticks(&self, identity: &str) {
        let ticks = || self.trace().iter().filter(|note| note.identity == identity).count();
        let target = ticks() + 5;
        until(&format!("{identity}'s command ticks"), async || ticks() >= target).await;
    }

    /// Waits until the leader has renewed for over a lease.
    pub async fn outlast_a_lease(&self) {
        for _ in 0..5 {
            let record = self.redis[0].record("job");
            until("the leader renews", async || self.redis[0].record("job") != record).await;
        }
    }

    pub fn has_overlap(&self) -> bool {
        self.count("overlap") > 0 || !self.trace().is_sorted_by_key(|note| note.token)
    }

    /// Asserts that no runs overlapped, and returns who made each.
    pub fn runs(&self) -> Vec<String> {
        let mut trace = self.trace();
        assert!(!self.has_overlap(), "two runs overlap: {trace:?}");
        trace.dedup_by_key(|note| note.token);
        trace.into_iter().map(|note| note.identity).collect()
    }

    pub fn is_released(&self) -> bool {
        self.redis.iter().filter(|server| server.record("job").is_none()).count() >= 2
    }
}

pub async fn only_child(pid: Pid) -> Pid {
    until_some("it has one child", async || match children(pid)[..] {
        [child] => Some(child),
        _ => None,
    })
    .await
}
