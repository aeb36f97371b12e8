//! The program as `exec`, beside `etcdctl lock`, and what it costs while idle.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use rustix::process::{Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::report::{Spread, Table, megabytes};
use crate::sizes::Sizes;
use crate::usage::{cpu_percent, peak_memory};
use testkit::controller::Controller as Sidecar;
use testkit::etcd::Etcd;
use testkit::process::{Process, children, program};
use testkit::redis_server::{Redis, url_list};

/// It runs for long enough that the next candidate is waiting when it ends.
const COMMAND: [&str; 3] =
    ["bash", "-c", "echo start $EPOCHREALTIME; sleep 0.2; echo end $EPOCHREALTIME"];
const ROUNDS_PER_TURN: usize = 10;

pub async fn between_commands(redleader: &Path, sizes: &Sizes) -> Table {
    let title = "From one command's end to the next one's start";
    let mut table = Table::of_times(title, &["Under", "Servers"]);
    let per_turn = sizes.rounds.min(ROUNDS_PER_TURN);
    let stores = [
        (Redis::start_many(1).await, Etcd::start(1)),
        (Redis::start_many(3).await, Etcd::start(3)),
    ];
    let mut rows = Vec::new();
    for (servers, etcd) in &stores {
        let mut etcdctl = program("etcdctl");
        etcdctl.args(["--endpoints", &etcd.urls, "--dial-timeout=30s", "lock", "job"]);
        let exec = candidate(redleader, "exec", servers, sizes);
        for (name, mut command) in [("redleader exec", exec), ("etcdctl lock", etcdctl)] {
            command.arg("--").args(COMMAND).env("LC_ALL", "C");
            rows.push((name, servers.len(), command, Vec::new()));
        }
    }
    // Two more hold the other slots throughout.
    let (servers, mut holders) = (&stores[1].0, Vec::new());
    let with = |flags: &[&str]| {
        let mut command = candidate(redleader, "exec", servers, sizes);
        command.args(flags).arg("--").env("LC_ALL", "C");
        command
    };
    let slots = ["--prefix=slots", "--slots=3"];
    for _ in 0..2 {
        let holder = Process::spawn("holder", with(&slots).args(["sleep", "3600"]));
        holder.until_logged("elected").await;
        holders.push(holder);
    }
    for (name, flags) in [("with --slots 3", &slots[..]), ("with --priority 1", &["--priority=1"])]
    {
        let mut command = with(flags);
        command.args(COMMAND);
        rows.push((name, servers.len(), command, Vec::new()));
    }
    // In turns, so that a noisy minute hits all.
    for _ in 0..sizes.rounds / per_turn {
        for (.., command, gaps) in &mut rows {
            gaps.extend(handover_gaps(command, per_turn).await);
        }
    }
    for (name, count, _, gaps) in rows {
        table.add_times(&[&name, &count], Spread::of(gaps));
    }
    table.add_times(&[&"no lock", &0], Spread::of(gaps_without_a_lock(sizes.rounds)));
    table
}

/// Each round's loss of the machine costs a lease.
pub async fn after_a_kill(redleader: &Path, sizes: &Sizes) -> Table {
    let title = "From the death of one command to the next one's start";
    let mut table = Table::of_times(title, &["Under", "Killed"]);
    let (servers, etcd) = (Redis::start_many(3).await, Etcd::start(3));
    let mut exec = candidate(redleader, "exec", &servers, sizes);
    let mut etcdctl = program("etcdctl");
    let lease = format!("--ttl={}", sizes.lease.as_secs());
    etcdctl.args(["--endpoints", &etcd.urls, "--dial-timeout=30s", "lock", &lease, "job"]);
    for command in [&mut exec, &mut etcdctl] {
        command
            .args(["--", "bash", "-c", "echo start $EPOCHREALTIME; exec sleep 3600"])
            .env("LC_ALL", "C");
    }
    let gaps = gaps_after_kills(&mut exec, false, sizes.rounds, sizes.lease).await;
    table.add_times(&[&"redleader exec", &"only that"], gaps);
    for (name, command) in [("redleader exec", &mut exec), ("etcdctl lock", &mut etcdctl)] {
        let gaps = gaps_after_kills(command, true, sizes.slow_rounds, sizes.lease).await;
        table.add_times(&[&name, &"every process"], gaps);
    }
    table
}

/// The time counts from the kill, which is no later than the command's death.
async fn gaps_after_kills(
    candidate: &mut Command,
    kills_all: bool,
    rounds: usize,
    lease: Duration,
) -> Spread {
    let (mut gaps, mut holder) = (Vec::new(), Process::spawn("holder", candidate));
    holder.until_logged("start ").await;
    for _ in 0..rounds {
        let next = Process::spawn("next", candidate);
        // For it to be waiting, and for a kill at any point between renewals.
        let span = if kills_all { lease / 3 } else { Duration::ZERO };
        tokio::time::sleep(Duration::from_millis(300) + span.mul_f64(fastrand::f64())).await;
        let killed_at = SystemTime::UNIX_EPOCH.elapsed().unwrap();
        if kills_all {
            kill_tree(&holder)
        } else {
            holder.signal(Signal::KILL)
        }
        next.until_logged("start ").await;
        let started_at = times(&next.log(), "start ").next().unwrap();
        gaps.push(Duration::from_secs_f64(started_at) - killed_at);
        holder = next;
    }
    kill_tree(&holder);
    Spread::of(gaps)
}

/// As the loss of its machine would. Each is stopped first, so that none acts on another's death.
fn kill_tree(root: &Process) {
    let (mut found, mut stopped) = (vec![root.pid()], Vec::new());
    while let Some(pid) = found.pop() {
        kill_process(pid, Signal::STOP).unwrap();
        found.extend(children(pid));
        stopped.push(pid);
    }
    stopped.into_iter().rev().for_each(|pid| kill_process(pid, Signal::KILL).unwrap());
}

pub async fn idle(redleader: &Path, sizes: &Sizes) -> Table {
    let mut table = Table::new("Idle processes", &["Process", "Of a core", "Memory"]);
    let servers = Redis::start_many(3).await;
    let candidate = |subcommand| candidate(redleader, subcommand, &servers, sizes);
    let sidecar = async || Sidecar::start(candidate("sidecar").arg("--listen=127.0.0.1:0")).await;
    let leader = sidecar().await;
    leader.until_status("/leader", 200).await;
    let standby = sidecar().await;
    for path in ["/leader", "/readyz", "/metrics"].iter().cycle().take(sizes.rounds * 30) {
        leader.get(path).await;
    }
    // Under a prefix of its own, or each would hear the other's renewals.
    let arguments = ["--prefix=other", "--", "sleep", "3600"];
    let exec = Process::spawn("exec", candidate("exec").args(arguments));
    exec.until_logged("elected").await;
    let pids = [leader.process.pid(), standby.process.pid(), exec.pid(), children(exec.pid())[0]];
    let names = ["A sidecar that leads", "A sidecar that stands by", "exec", "Its watchdog"];
    for ((name, pid), cpu) in names.iter().zip(pids).zip(cpu_percent(pids, sizes.short_run).await) {
        table.add(&[name, &format!("{cpu:.3}%"), &megabytes(peak_memory(pid))]);
    }
    table
}

fn candidate(redleader: &Path, subcommand: &str, servers: &[Redis], sizes: &Sizes) -> Command {
    let mut command = Command::new(redleader);
    command.args([subcommand, "--election", subcommand, "--log-format=json"]);
    command.args(["--redis", &url_list(servers), &format!("--lease={}s", sizes.lease.as_secs())]);
    command
}

async fn handover_gaps(candidate: &mut Command, rounds: usize) -> Vec<Duration> {
    let mut log = String::new();
    let mut holder = Process::spawn("holder", candidate);
    for _ in 0..rounds {
        holder.until_logged("start ").await;
        let next = Process::spawn("next", candidate);
        // Asleep through the handover, so that our polling takes no core from it.
        waitid(WaitId::Pid(holder.pid()), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        tokio::time::sleep(Duration::from_millis(30)).await;
        assert!(holder.exit().await.success());
        log += &holder.log();
        holder = next;
    }
    holder.exit().await;
    gaps(&(log + &holder.log()))
}

/// What the command's own exit and start cost.
fn gaps_without_a_lock(rounds: usize) -> Vec<Duration> {
    let mut command = program(COMMAND[0]);
    command.args(&COMMAND[1..]).env("LC_ALL", "C");
    let output = (0..=rounds).flat_map(|_| command.output().unwrap().stdout);
    gaps(&String::from_utf8(output.collect()).unwrap())
}

fn gaps(log: &str) -> Vec<Duration> {
    let gap = |(start, end)| Duration::try_from_secs_f64(start - end).expect("no two overlap");
    times(log, "start ").skip(1).zip(times(log, "end ")).map(gap).collect()
}

fn times(log: &str, mark: &str) -> impl Iterator<Item = f64> {
    log.lines().filter_map(move |line| line.strip_prefix(mark)?.parse().ok())
}
