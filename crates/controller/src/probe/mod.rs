//! Sends pods their own readiness probes. `plan::probe_log` decides when, and reads the answers.

mod open;
pub mod prober;
mod request;
pub mod tls;
