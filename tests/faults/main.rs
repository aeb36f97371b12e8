//! Real processes contend on real servers under real faults. `docs/safety.md` has the results.

#[path = "../support/mod.rs"]
mod support;

mod fixture;
mod hazards;
mod history;
mod random_faults;
