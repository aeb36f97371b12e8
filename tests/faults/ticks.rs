//! `--once-per`, while machines suffer every fault and one server at a time loses its data.

use std::collections::BTreeSet;
use std::time::Duration;

use tempfile::TempDir;

use super::fixture::{Fixture, Lock};
use super::trouble::{LEASE, Trouble};
use testkit::process::Process;
use testkit::setting::setting;

/// Longer than the lease, or settling alone would keep a server that lost a mark from voting in that tick.
const PERIOD: Duration = Duration::from_secs(1);
const MACHINES: usize = 3;

/// Each machine starts `exec` again as soon as it has ended, so every tick is tried many times.
#[tokio::test(flavor = "multi_thread")]
async fn no_tick_runs_twice() {
    let (fixture, mut servers) = Fixture::start(Lock::Exec, MACHINES, LEASE, LEASE).await;
    let directory = TempDir::new().unwrap();
    let start = |index| {
        let mut command = fixture.command("exec", index);
        command.args([format!("--once-per={PERIOD:?}"), format!("--priority={index}")]);
        command.args(["--", "sh", "-c", "echo $REDLEADER_TICK >> ticks"]);
        Process::spawn("exec", command.current_dir(&directory))
    };
    let ticks = || std::fs::read_to_string(directory.path().join("ticks")).unwrap_or_default();
    let is_enough = || ticks().lines().count() as u64 >= setting("FAULT_TICKS", 10);
    let trouble = Trouble::new(&fixture, &start, &is_enough);
    trouble.in_a_minority(&mut servers, PERIOD).await;

    let ticks = ticks();
    println!("{} ticks ran, under {}", ticks.lines().count(), trouble.summary());
    assert!(is_enough(), "the faults let too few ticks run");
    let mut seen = BTreeSet::new();
    let repeated = Vec::from_iter(ticks.lines().filter(|tick| !seen.insert(*tick)));
    assert!(repeated.is_empty(), "{repeated:?} ran twice");
}
