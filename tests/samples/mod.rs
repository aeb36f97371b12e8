//! The samples in `config/` for `exec` and the sidecar, applied and run.

mod cluster;
mod hosts;
