//! Every end-to-end test, in one program: it is linked once, and its tests share control planes.
//!
//! A test that needs a control plane goes in `controller`, in `sites`, or in a module named
//! `cluster`. `make check` runs all the others.

mod chart;
mod clients;
mod controller;
mod election;
mod exec;
mod faults;
mod library;
mod manual;
mod operator;
mod samples;
mod settings;
mod sidecar;
mod sites;
mod stored;
