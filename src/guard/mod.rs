//! `redleader guard`, which admission adds to a pod. `docs/singletons.md` says what it promises.
//!
//! A guard shares the pod's process namespace, and is the same user as its containers. It keeps each
//! from starting with a latch, stops it with `exec`'s timer, and leaves the kernel to kill it should
//! the guard itself freeze or die.

mod containers;
mod controllers;
mod files;
mod kill_switch;
mod run;
mod startup;

pub use run::{Options, block_signals, run};
pub use startup::{install, wait};
