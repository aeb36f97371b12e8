//! `--slots`.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use rustix::process::Signal;

use super::fixture::Fixture;
use testkit::operator::{self, transfer};
use testkit::process::{Outcome, Process};
use testkit::runbook::Runbook;
use testkit::wait::{until, until_some};

const WORK: &str = r#"note "slot $REDLEADER_SLOT"; tick"#;

/// For each slot, who has had it, in order. It asserts that no two overlapped, and that tokens rose.
fn holders(fixture: &Fixture) -> BTreeMap<usize, Vec<String>> {
    assert_eq!(fixture.count("overlap"), 0);
    let (mut holders, mut tokens) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for note in fixture.trace() {
        if let Some(slot) = note.text.strip_prefix("slot ").map(|it| it.parse().unwrap()) {
            assert!(tokens.insert(slot, note.token) < Some(note.token));
            holders.entry(slot).or_default().push(note.identity);
        }
    }
    holders
}

async fn until_runs(fixture: &Fixture, count: usize) -> BTreeMap<usize, Vec<String>> {
    until_some(&format!("{count} commands have started"), async || {
        Some(holders(fixture)).filter(|it| it.values().map(Vec::len).sum::<usize>() >= count)
    })
    .await
}

#[tokio::test]
async fn three_of_seven_run_and_a_slot_is_taken_after_each_way_of_losing_it() {
    let fixture = Fixture::new().await;
    let spawn =
        |name: char| (name.to_string(), fixture.spawn(&name.to_string(), &["--slots=3"], WORK));
    let processes: BTreeMap<String, Process> = ('a'..='g').map(spawn).collect();
    let first = until_runs(&fixture, 3).await;
    fixture.outlast_a_lease().await;
    assert_eq!(holders(&fixture), first);
    assert!(first.keys().eq(&[0, 1, 2]), "{first:?}");
    // Nobody won a second slot, only to give it up.
    let history = Outcome::of(operator::command(&fixture.redis, &["history"])).await.success();
    assert_eq!(history.lines().filter(|line| line.contains(" job")).count(), 3, "{history}");

    for (slot, signal) in [Signal::TERM, Signal::KILL, Signal::STOP].into_iter().enumerate() {
        processes[&first[&slot][0]].signal(signal);
        assert_eq!(until_runs(&fixture, 4 + slot).await[&slot].len(), 2);
    }
    transfer(&fixture.redis, "job#2", &[]).await.success();
    assert_eq!(Vec::from_iter(until_runs(&fixture, 7).await.values().map(Vec::len)), [2, 2, 3]);
}

/// With no standby, nothing but a release takes a record away.
#[tokio::test]
async fn the_watchdog_of_a_killed_supervisor_releases_its_own_slot() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], WORK).await;
    let mut b = fixture.spawn("b", &["--slots=2"], WORK);
    assert_eq!(until_runs(&fixture, 2).await[&1], ["b"]);
    b.kill();
    until("it is released", async || fixture.redis.iter().all(|it| it.record("job#1").is_none()))
        .await;
    assert!(!fixture.is_released());
}

#[tokio::test]
async fn tries_at_one_moment_fill_every_slot_and_the_rest_give_up() {
    let fixture = Fixture::new().await;
    let flags = ["--slots=3", "--timeout=0"];
    let mut processes =
        ["a", "b", "c", "d", "e"].map(|name| (name, fixture.spawn(name, &flags, WORK)));
    let running = until_runs(&fixture, 3).await.into_values().flatten().collect::<Vec<_>>();
    let others = processes.iter_mut().filter(|(name, _)| !running.iter().any(|it| it == name));
    let statuses = join_all(others.map(async |(_, process)| process.exit().await.code())).await;
    assert_eq!(statuses, [Some(124); 2]);
}

#[tokio::test]
async fn candidates_that_disagree_on_the_number_are_told_and_the_highest_counts() {
    let fixture = Fixture::new().await;
    let a = fixture.leader(&["--slots=2"], WORK).await;
    // The same identity, as on one machine.
    let b = fixture.spawn("a", &["--slots=3"], WORK);
    until_runs(&fixture, 2).await;
    let plain = fixture.standby("c").await;
    for (process, numbers) in
        [(&a, "theirs=3 ours=2"), (&b, "theirs=2 ours=3"), (&plain, "theirs=2 ours=1")]
    {
        process.until_logged("candidates disagree on the number of slots").await;
        assert!(process.log().contains(numbers), "{}", process.log());
    }
    let runbook = Runbook::of(&fixture.redis, "job");
    runbook.until_it_shows("slots_differ", "a has --slots 2, and a has 3.").await;

    drop((b, plain));
    runbook.until_problems(&[]).await;
}

#[tokio::test]
async fn the_most_slots_work() {
    let fixture = Fixture::new().await;
    let _processes = ["a", "b", "c"].map(|name| fixture.spawn(name, &["--slots=64"], WORK));
    assert_eq!(until_runs(&fixture, 3).await.len(), 3);
}
