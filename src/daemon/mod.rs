//! What the long-running commands share.

pub mod candidate;
mod process;

pub use process::{Daemon, Servers, stop_signal};
