//! Times the gap between two commands under `redleader exec` and under `etcdctl lock`, and reads
//! resident memory. `make bench` runs it, and `docs/performance.md` has the method.

#[path = "../tests/support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clap::Parser;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use support::controller::Controller as Sidecar;
use support::etcd::Etcd;
use support::process::{Process, children, program, status_field};
use support::redis_server::Redis;

/// It runs for long enough that the next candidate is waiting when it ends.
const COMMAND: [&str; 3] =
    ["bash", "-c", "echo start $EPOCHREALTIME; sleep 0.3; echo end $EPOCHREALTIME"];
const ROUNDS_PER_TURN: usize = 10;

#[derive(Parser)]
struct Arguments {
    /// The redleader to measure
    program: PathBuf,
    #[arg(long, default_value_t = 100)]
    rounds: usize,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Arguments { program, rounds, .. } = Arguments::parse();
    compare_handovers(&program, rounds).await;
    measure_memory(&program).await;
}

fn candidate(redleader: &Path, subcommand: &str, servers: &[Redis]) -> Command {
    let mut command = Command::new(redleader);
    command.args([subcommand, "--election", subcommand, "--log-format=json"]);
    command.args(servers.iter().map(|server| format!("--redis={}", server.url())));
    command
}

async fn compare_handovers(redleader: &Path, rounds: usize) {
    println!("From one command's end to the next one's start:");
    for count in [1, 3] {
        let (servers, etcd) = (Redis::start_many(count).await, Etcd::start(count));
        let mut etcdctl = program("etcdctl");
        etcdctl.args(["--endpoints", &etcd.urls, "--dial-timeout=30s", "lock", "job"]);
        let mut rows =
            [("redleader exec", candidate(redleader, "exec", &servers)), ("etcdctl lock", etcdctl)]
                .map(|(name, mut command)| {
                    command.arg("--").args(COMMAND).env("LC_ALL", "C");
                    (name, command, Vec::new())
                });
        // In turns, so that a noisy minute hits both.
        for _ in 0..rounds.div_ceil(ROUNDS_PER_TURN) {
            for (_, command, gaps) in &mut rows {
                gaps.extend(handover_gaps(command).await);
            }
        }
        for (name, _, gaps) in rows {
            report(&format!("{name}, on {count}"), gaps);
        }
    }
    report("no lock", gaps_without_a_lock(rounds));
}

async fn measure_memory(redleader: &Path) {
    println!("Resident memory:");
    let servers = Redis::start_many(3).await;
    let candidate = |subcommand| candidate(redleader, subcommand, &servers);
    let sidecar = Sidecar::start(candidate("sidecar").arg("--listen=127.0.0.1:0")).await;
    sidecar.until_status("/leader", 200).await;
    for path in ["/leader", "/readyz", "/metrics"].iter().cycle().take(3000) {
        sidecar.get(path).await;
    }
    sidecar.outlast_renewals(8).await;
    report_memory("sidecar", sidecar.process.pid());
    let exec = Process::spawn("exec", candidate("exec").args(["--", "sleep", "60"]));
    exec.until_logged("elected").await;
    report_memory("exec", exec.pid());
    report_memory("its watchdog", children(exec.pid())[0]);
}

async fn handover_gaps(candidate: &mut Command) -> Vec<f64> {
    let mut log = String::new();
    let mut holder = Process::spawn("holder", candidate);
    for _ in 0..ROUNDS_PER_TURN {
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
fn gaps_without_a_lock(rounds: usize) -> Vec<f64> {
    let mut command = program(COMMAND[0]);
    command.args(&COMMAND[1..]).env("LC_ALL", "C");
    let output = (0..=rounds).flat_map(|_| command.output().unwrap().stdout);
    gaps(&String::from_utf8(output.collect()).unwrap())
}

/// In milliseconds.
fn gaps(log: &str) -> Vec<f64> {
    let times =
        |mark| log.lines().filter_map(move |line| line.strip_prefix(mark)?.parse::<f64>().ok());
    times("start ").skip(1).zip(times("end ")).map(|(start, end)| (start - end) * 1e3).collect()
}

fn report(name: &str, mut gaps: Vec<f64>) {
    gaps.sort_by(f64::total_cmp);
    assert!(gaps[0] > 0.0, "two commands overlapped under {name}");
    let [median, p90, slowest] = [50, 90, 100].map(|rank| gaps[(gaps.len() - 1) * rank / 100]);
    println!("  {name:<22} median {median:.1} ms, p90 {p90:.1} ms, slowest {slowest:.1} ms");
}

fn report_memory(name: &str, pid: Pid) {
    let [all, own] = ["VmRSS", "RssAnon"].map(|field| status_field(pid, field).unwrap());
    println!("  {name:<22} {all}, of which {own} is not the program's file");
}
