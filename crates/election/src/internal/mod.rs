//! What only the `redleader` program and its controller use. It has no stable API, and the
//! `redleader` package does not re-export it.

pub mod history;
pub mod interest;
pub mod permits;
pub mod sites;
pub mod status;
pub mod term;

pub use crate::base::limits::{check_period, check_slots, check_tick_start, slot_name};
