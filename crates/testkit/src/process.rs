//! Child processes that end with their owner, and ports for them.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::project;
use crate::wait::{until, until_some};

/// The program of this name on PATH, or else in `.tools/bin`.
pub fn program(name: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let tools = project::path(".tools/bin");
    let mut candidates =
        std::env::split_paths(&path).chain([tools]).map(|directory| directory.join(name));
    let found = candidates.find(|candidate| candidate.is_file());
    Command::new(
        found.unwrap_or_else(|| {
            panic!("{name} is not on PATH; `make tools` installs it into .tools/")
        }),
    )
}

pub fn example(name: &str) -> Command {
    let tests = std::env::current_exe().unwrap();
    let path = tests.parent().unwrap().with_file_name("examples").join(name);
    assert!(
        path.is_file(),
        "{name} is not built; `make test` or `cargo build --examples` builds it"
    );
    Command::new(path)
}

/// `outer`, with `inner`'s command line as its last arguments and `inner`'s environment alone.
pub fn wrapped(mut outer: Command, inner: &Command) -> Command {
    outer.arg(inner.get_program()).args(inner.get_args()).env_clear();
    outer.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(directory) = inner.get_current_dir() {
        outer.current_dir(directory);
    }
    outer
}

/// Under one of prlimit's flags, such as `--nofile=64`.
pub fn limited(flag: &str, command: &Command) -> Command {
    let mut prlimit = program("prlimit");
    prlimit.arg(flag);
    wrapped(prlimit, command)
}

/// `command`'s arguments and environment, for another program.
pub fn with_program(program: &Path, command: &Command) -> Command {
    let mut other = Command::new(program);
    other.args(command.get_args()).env_clear();
    other.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    other
}

/// `command` on a machine whose wall clock starts at this time, in UTC.
pub fn at_time(time: &str, command: &Command) -> Command {
    let mut faketime = program("faketime");
    faketime.args(["-m", "--exclude-monotonic", "-f", &format!("@{time}")]);
    let mut command = wrapped(faketime, command);
    command.env("TZ", "UTC");
    command
}

pub fn children(pid: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|it| std::fs::read_to_string(it.path().join("children")));
    let list: String = lists.collect();
    list.split(' ').filter_map(|word| Pid::from_raw(word.parse().ok()?)).collect()
}

/// A field of `/proc/PID/status`, such as `State`, or `None` once it is reaped.
pub fn status_field(pid: Pid, name: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs it to its end without blocking the runtime, on which proxies and stand-ins may run.
    pub async fn of(command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await.unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Its standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// An address for one pod, so that each can listen on the same ports.
pub fn random_loopback_ip() -> Ipv4Addr {
    Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

/// A loopback port that stays ours while its server is down.
#[derive(Debug)]
pub struct Port {
    pub number: u16,
    /// Holding the UDP port of the same number keeps other tests, in any process, off it.
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        // Below the range that the kernel takes outgoing connections' ports from.
        let numbers = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
        let claim = |number| {
            let _claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok().map(|_| Self { number, _claim })
        };
        numbers.take(1000).find_map(claim).expect("a free port")
    }
}

/// Dropping it kills the process.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(name: &str, command: &mut Command) -> Self {
        Self::spawn_reading(name, command, Stdio::null())
    }

    pub fn spawn_reading(name: &str, command: &mut Command, input: impl Into<Stdio>) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let child = command.stdin(input).stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name: name.to_owned(), child, log }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn count_descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// A signal takes effect a little after it is sent, so this waits.
    pub async fn freeze(&self) {
        self.signal(Signal::STOP);
        until("it has stopped", async || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
            let mut stats = threads.flatten().map(|thread| thread.path().join("stat"));
            stats.all(|stat| std::fs::read_to_string(stat).is_ok_and(|text| text.contains(") T ")))
        })
        .await;
    }

    pub async fn until_logged(&self, text: &str) {
        until(&format!("{} logs {text:?}", self.name), async || self.log().contains(text)).await;
    }

    /// Standard output and error together.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into_owned()
    }

    pub fn assert_running(&mut self) {
        assert_eq!(self.status(), None, "{} has exited", self.name);
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub async fn exit(&mut self) -> ExitStatus {
        until_some(&format!("{} exits", self.name), async || self.status()).await
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the end of {}'s log\n{}",
                self.name,
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}
