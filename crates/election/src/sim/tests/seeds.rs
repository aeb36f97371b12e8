//! Random runs. `make simulate` runs any number of them.

use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use strum::VariantArray;

use crate::protocol::Rule;
use crate::sim::mix::Kind;
use crate::sim::random_faults::RandomRun;
use testkit::setting::setting;

#[derive(Debug, Default)]
struct Totals {
    seeds: u64,
    calls: u64,
    faults: u64,
    terms: usize,
    followers_that_ran: usize,
    ticks: usize,
    failbacks: usize,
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
            totals.followers_that_ran += run.world.checker.followers.len();
            totals.ticks += run.world.checker.ticks.len();
            totals.failbacks += run.world.checker.failbacks;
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

fn story(kind: Kind, seed: u64, without: Option<Rule>) -> String {
    let RandomRun { mix, world, .. } = RandomRun::run(kind, seed, without, true);
    format!("seed {seed}: {mix:?}\n{}", world.trace.text.unwrap())
}

/// `SEEDS` seeds from `FIRST_SEED`.
fn asked_seeds(usual_count: u64) -> Range<u64> {
    let first = setting("FIRST_SEED", 0);
    first..first + setting("SEEDS", usual_count)
}

fn assert_keeps_its_promises(kind: Kind, usual_count: u64) -> Totals {
    let totals = run_all(asked_seeds(usual_count), |seed| RandomRun::run(kind, seed, None, false));
    println!("{kind:?}: {totals:?}");
    if let Some(&seed) = totals.failed.first() {
        panic!(
            "{}To see it again: make simulate FIRST_SEED={seed} SEEDS=1",
            story(kind, seed, None)
        );
    }
    totals
}

#[test]
fn no_seed_gives_two_leaders_or_a_lower_token() {
    assert_keeps_its_promises(Kind::Elections, 1200);
}

#[test]
fn no_seed_runs_followers_at_two_sites() {
    let totals = assert_keeps_its_promises(Kind::Followers, 40);
    assert!(totals.seeds < 40 || totals.followers_that_ran > 0);
}

#[test]
fn no_seed_gives_more_leaders_than_slots() {
    let totals = assert_keeps_its_promises(Kind::Slots, 150);
    assert!(totals.seeds < 150 || totals.failbacks > 0);
}

#[test]
fn no_seed_runs_a_tick_twice() {
    assert_keeps_its_promises(Kind::Ticks, 150);
}

#[test]
fn a_seed_replays_exactly() {
    let kinds = [Kind::Elections, Kind::Elections, Kind::Slots, Kind::Ticks, Kind::Followers];
    for (seed, kind) in (0..15).zip(kinds.into_iter().cycle()) {
        assert_eq!(story(kind, seed, None), story(kind, seed, None));
    }
}

fn kind_that_needs(rule: Rule) -> Kind {
    if matches!(rule, Rule::AgeOfData | Rule::ReadingAsLeader) {
        Kind::Ticks
    } else {
        Kind::Elections
    }
}

/// The other rules take thousands of seeds. `rules.rs` has a story for each.
#[test]
fn the_seeds_soon_notice_a_missing_rule() {
    let rules = [
        Rule::Settling,
        Rule::Watch,
        Rule::Deadline,
        Rule::Delay,
        Rule::AgeOfData,
        Rule::ReadingAsLeader,
    ];
    let of_slots = (Kind::Slots, Rule::Watch);
    for (kind, rule) in
        rules.map(|rule| (kind_that_needs(rule), rule)).into_iter().chain([of_slots])
    {
        let finds_two = |seed: &u64| RandomRun::run(kind, *seed, Some(rule), false).has_failed();
        let seed = (0..5000).find(finds_two).unwrap_or_else(|| panic!("no seed needs {rule:?}"));
        assert!(story(kind, seed, Some(rule)).contains("FAILED: "));
    }
}

#[test]
#[ignore = "a measurement: make simulate-without-rules"]
fn count_the_seeds_that_miss_each_rule() {
    for &rule in Rule::VARIANTS {
        let Totals { seeds, failed, .. } = run_all(asked_seeds(10_000), |seed| {
            RandomRun::run(kind_that_needs(rule), seed, Some(rule), false)
        });
        println!(
            "without {rule:?}: an overlap in {} of {seeds} seeds, first in {:?}",
            failed.len(),
            failed.first()
        );
    }
}
