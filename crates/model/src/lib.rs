//! Searches every state of the election, and of the permit, within some bounds.
//!
//! There is no lock key, so nothing rests on a server's clock. A group has three witnesses, which
//! learn of a failover in any order, and its old primary never stops taking writes. A lease is two
//! ticks, and a site's delay is one. Time is not bounded, and a term may renew for ever.

#![cfg(test)]

mod addresses;
mod bound;
mod election;
mod permit;
mod state;

use stateright::{Checker, Model};
use strum::VariantArray;

use bound::{Bound, LARGE, Rule, SMALL};
use election::{Election, Step};
use state::State;

const NAMES: [char; 4] = ['W', 'X', 'Y', 'Z'];

/// The number of states, or else a short way to two leaders or two sites.
fn search(bound: Bound, without: Option<Rule>) -> Result<usize, Vec<String>> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let checker = Election { bound, without }.checker().threads(threads).spawn_bfs().join();
    match checker.discoveries().into_values().next() {
        None => Ok(checker.unique_state_count()),
        Some(path) => {
            let steps = path.into_vec().into_iter();
            Err(steps.filter_map(|(state, step)| Some(describe(&state, step?))).collect())
        }
    }
}

fn describe(state: &State, step: Step) -> String {
    match step {
        Step::Candidate(who, step) => format!("{}: {step:?}", NAMES[who]),
        Step::Call(who, call, node) => {
            format!("{}: {call:?} on {:?}", NAMES[who], state.nodes[node].name)
        }
        Step::LoseData { node, .. } => format!("{:?} loses its data", state.nodes[node].name),
        other => format!("{other:?}"),
    }
}

fn show_safe(bound: Bound) {
    match search(bound, None) {
        Ok(states) => println!("{bound:?}: {states} states"),
        Err(steps) => panic!("{bound:?} is unsafe: {}", steps.join("; ")),
    }
}

fn show_needed(rule: Rule) {
    let steps = search(rule.needed_in(), Some(rule)).expect_err("a rule is not needed");
    println!("without {rule:?}, in {} steps: {}", steps.len(), steps.join("; "));
}

#[test]
#[ignore = "it takes minutes: make model"]
fn nor_does_any_within_the_large_bounds() {
    LARGE.into_iter().for_each(show_safe);
}

#[test]
fn no_state_within_the_small_bounds_has_two_leaders_or_two_sites() {
    SMALL.into_iter().for_each(show_safe);
}

#[test]
fn taking_out_any_rule_gives_a_counterexample() {
    Rule::VARIANTS.iter().copied().for_each(show_needed);
}
