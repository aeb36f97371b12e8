//! Random runs. `make simulate` runs any number of them.

use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use strum::VariantArray;

use crate::protocol::Rule;
use crate::sim::random_faults::RandomRun;
use testkit::setting::setting;

#[derive(Debug, Default)]
struct Totals {
    seeds: u64,
    calls: u64,
    faults: u64,
    terms: usize,
    copies_that_ran: usize,
    slowest_recovery_in_leases: f64,
    failed: Vec<u64>,
}

/// On every core. With a rule switched off, only an overlap counts as a failure.
fn run_all(seeds: Range<u64>, run: impl Fn(u64) -> RandomRun + Sync + RefUnwindSafe) -> Totals {
    let (next, totals) = (AtomicU64::new(seeds.start), Mutex::new(Totals::default()));
    let work = || {
        while let seed = next.fetch_add(1, Relaxed)
            && seed < seeds.end
        {
            let run = std::panic::catch_unwind(|| run(seed));
            let run = run.unwrap_or_else(|_| panic!("seed {seed} panicked"));
            let mut totals = totals.lock().unwrap();
            totals.seeds += 1;
            totals.calls += run.world.calls_run;
            totals.faults += run.faults;
            totals.terms += run.world.checker.elected.len();
            totals.copies_that_ran += run.world.checker.copies.len();
            totals.slowest_recovery_in_leases = run.recovery.max(totals.slowest_recovery_in_leases);
            if run.has_failed() {
                totals.failed.push(seed);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    let mut totals = totals.into_inner().unwrap();
    totals.failed.sort_unstable();
    totals
}

fn story(seed: u64, without: Option<Rule>) -> String {
    story_of(seed, RandomRun::run(seed, without, true))
}

fn story_of(seed: u64, RandomRun { mix, world, .. }: RandomRun) -> String {
    format!("seed {seed}: {mix:?}\n{}", world.trace.text.unwrap())
}

/// `SEEDS` seeds from `FIRST_SEED`.
fn asked_seeds(usual_count: u64) -> Range<u64> {
    let first = setting("FIRST_SEED", 0);
    first..first + setting("SEEDS", usual_count)
}

#[test]
fn no_seed_breaks_a_promise() {
    let totals = run_all(asked_seeds(1500), |seed| RandomRun::run(seed, None, false));
    println!("{totals:?}");
    if let Some(&seed) = totals.failed.first() {
        panic!("{}To see it again: make simulate FIRST_SEED={seed} SEEDS=1", story(seed, None));
    }
}

#[test]
fn no_seed_runs_copies_at_two_sites() {
    let totals = run_all(asked_seeds(40), |seed| RandomRun::with_copies(seed, false));
    println!("{totals:?}");
    if let Some(&seed) = totals.failed.first() {
        let story = story_of(seed, RandomRun::with_copies(seed, true));
        panic!("{story}To see it again: make simulate-copies FIRST_SEED={seed} SEEDS=1");
    }
    assert!(totals.copies_that_ran > 0);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(story(seed, None), story(seed, None));
    }
}

/// The other rules take thousands of seeds. `rules.rs` has a story for each.
#[test]
fn the_seeds_soon_notice_a_missing_rule() {
    for rule in [Rule::Settling, Rule::Watch, Rule::Deadline, Rule::Delay] {
        let finds_two =
            |seed: &u64| RandomRun::run(*seed, Some(rule), false).world.checker.saw_overlap();
        let seed = (0..5000).find(finds_two).unwrap_or_else(|| panic!("no seed needs {rule:?}"));
        let story = story(seed, Some(rule));
        assert!(story.contains(" both lead\n") || story.contains(" another site's delay\n"));
    }
}

#[test]
#[ignore = "a measurement: make simulate-without-rules"]
fn count_the_seeds_that_miss_each_rule() {
    for &rule in Rule::VARIANTS {
        let Totals { seeds, failed, .. } =
            run_all(asked_seeds(10_000), |seed| RandomRun::run(seed, Some(rule), false));
        println!(
            "without {rule:?}: an overlap in {} of {seeds} seeds, first in {:?}",
            failed.len(),
            failed.first()
        );
    }
}
