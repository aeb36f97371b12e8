//! The samples in `config/` for `exec` and the sidecar, applied and run.

mod deployment;
mod dns;
mod hosts;
mod kubernetes;
