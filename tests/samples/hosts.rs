//! The systemd unit and the crontab line. Their commands run, with this machine's paths put in.

use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use testkit::cluster::sample;
use testkit::controller::redleader;
use testkit::process::{Outcome, Process, at_time};
use testkit::redis_server::Redis;
use testkit::wait::until;

fn line_after(file: &str, start: &str) -> String {
    let text = std::fs::read_to_string(sample(file)).unwrap();
    text.lines().find_map(|line| line.strip_prefix(start)).unwrap().to_owned()
}

fn shell(line: &str) -> Command {
    let line =
        line.replace("/usr/local/bin/redleader", redleader().get_program().to_str().unwrap());
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec {line}")]).env_clear().env("REDLEADER_LEASE", "3s");
    command
}

#[tokio::test]
async fn the_unit_runs_one_program_and_counts_a_stopped_standby_as_a_success() {
    let server = Redis::start().await;
    let line =
        line_after("sample.service", "ExecStart=").replace("/usr/local/bin/worker", "sleep 300");
    let start = || Process::spawn("unit", shell(&line).env("REDLEADER_REDIS", server.url()));
    let leader = start();
    leader.until_logged("elected").await;
    let mut standby = start();
    standby.until_logged("up and settled").await;
    standby.signal(Signal::TERM);
    let success = line_after("sample.service", "SuccessExitStatus=").parse().ok();
    assert_eq!(standby.exit().await.code(), success);
    assert!(!standby.log().contains("elected"));
}

#[test]
fn systemd_never_gives_up_on_the_unit() {
    let unit = std::fs::read_to_string(sample("sample.service")).unwrap();
    // Under [Service] it would be ignored.
    assert!(unit.split_once("[Service]").unwrap().0.contains("\nStartLimitIntervalSec=0\n"));
}

#[tokio::test]
async fn the_crontab_line_keeps_a_late_machine_from_running_a_quick_job_again() {
    let (server, etc) = (Redis::start().await, TempDir::new().unwrap());
    std::fs::write(etc.path().join("redleader.yaml"), format!("redis: {}", server.url())).unwrap();
    let line = line_after("sample.crontab", "0 3 * * * ")
        .replace("/etc/redleader", etc.path().to_str().unwrap())
        .replace("/usr/local/bin/report", "echo reported");
    assert!(!line.contains('%'), "cron reads it as a newline");
    let run_at = async |time: &str| {
        let outcome = Outcome::of(at_time(&format!("2030-01-{time}"), &shell(&line))).await;
        (outcome.code, outcome.stdout + &outcome.stderr)
    };
    let uptime = || server.info("uptime_in_seconds").parse::<u8>().unwrap();
    until("the server is older than the tick", async || uptime() > 3).await;
    assert_eq!(run_at("01 03:00:00").await, (Some(0), "reported\n".to_owned()));
    assert_eq!(run_at("01 03:20:00").await, (Some(73), String::new()));
    assert_eq!(run_at("02 03:00:00").await, (Some(0), "reported\n".to_owned()));
}
