//! `redleader transfer`: it prints one line for each step, on standard output.

pub mod evacuation;
pub mod one;
pub mod options;
mod output;
mod sites;
