//! The admission webhook: it stamps a workload's pod template, and gates or guards each stamped pod.

pub mod address;
pub mod admission;
pub mod certificate;
pub mod guard;
mod pod;
pub mod registration;
mod rules;
pub mod uninstall;
mod workload;
