//! The real protocol and the real scripts, on simulated servers, networks and clocks.
//! Everything follows from a seed. It checks the promises of `docs/safety.md`. It stands in for the
//! driver and the connections, which `tests/faults` covers.

mod address;
mod checker;
mod failovers;
mod faults;
mod group;
mod mix;
mod moves;
mod outputs;
mod process;
mod program;
mod random_faults;
mod route;
mod server;
mod tests;
mod trace;
mod world;

use std::time::Duration;

use crate::base::limits::slot_name;
use crate::base::names::ElectionName;

/// True time, which no process or server can read.
type Time = Duration;

const NEVER: Time = Duration::from_secs(1 << 32);
const ELECTION: &str = "job";
const PREFIX: &str = "redleader";

fn slot(index: usize) -> ElectionName {
    (*slot_name(ELECTION, index)).into()
}
