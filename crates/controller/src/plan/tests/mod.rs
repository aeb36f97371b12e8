//! Each decision as a table: what was observed, in the words of `fixture`, and what follows.

mod activity;
mod campaign;
mod drain;
mod failback;
mod fixture;
mod gate;
mod label;
mod leader;
mod probe_log;
mod self_fence;
mod succession;
mod workload;
