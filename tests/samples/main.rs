//! The samples in `config/` for `exec` and the sidecar, applied and run.

#[path = "../support/mod.rs"]
mod support;

mod deployment;
mod dns;
mod hosts;
mod kubernetes;
