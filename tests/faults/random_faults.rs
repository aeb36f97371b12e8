//! One lock under every kind of real fault at once.

use std::time::Duration;

use super::fixture::{Fixture, Lock};
use super::trouble::{CONTENDERS, EXEC_LEASE, LEASE, Trouble};
use testkit::process::Process;
use testkit::wait::until;

const LEAST_TERMS: usize = 2;

#[tokio::test(flavor = "multi_thread")]
async fn under_every_fault_at_once_holders_never_overlap_and_no_stale_write_is_taken() {
    run(Lock::Redleader, LEASE).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nor_do_the_commands_of_an_exec_that_is_killed_in_every_term() {
    run(Lock::Exec, EXEC_LEASE).await;
}

async fn run(lock: Lock, lease: Duration) {
    let (fixture, mut servers) = Fixture::start(lock, CONTENDERS, lease, LEASE * 2).await;
    let history = || fixture.resource.history();
    let (start, is_enough) =
        (|index| fixture.contend(index, false), || history().terms.len() >= LEAST_TERMS);
    let run = Trouble::new(&fixture, &start, &is_enough);
    let mut contenders = run.everywhere(&mut servers).await;

    let terms_under_faults = history().terms.len();
    until("each contender gets the lock again", async || {
        contenders.iter_mut().enumerate().for_each(|(index, it)| run.keep_running(index, it));
        let later = &history().terms[terms_under_faults..];
        let has_led = |it: &Process| later.iter().any(|term| term.pid == it.pid().as_raw_pid());
        // Each of `exec`'s terms is a new process.
        if lock == Lock::Exec { later.len() >= CONTENDERS } else { contenders.iter().all(has_led) }
    })
    .await;

    let history = history();
    println!("{lock:?}, under {}", run.summary());
    let (taken, refused) = (history.writes.len(), history.refused_writes);
    println!("{terms_under_faults} terms; {taken} writes taken, {refused} refused as stale");
    assert!(terms_under_faults >= LEAST_TERMS, "the faults let nobody contend");
    assert!(history.overlaps().is_empty(), "{:?}", history.overlaps());
    assert!(history.tokens_rise(), "{:?}", history.terms);
    assert_eq!(history.stale_writes(), 0);
}
