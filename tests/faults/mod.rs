//! Real processes contend on real servers under real faults. `docs/safety.md` has the results.

mod fixture;
mod hazards;
mod history;
mod random_faults;
