//! Real processes contend on real servers under real faults.

mod clients;
mod failovers;
mod fixture;
mod groups;
mod hazards;
mod history;
mod moving_address;
mod random_faults;
mod slots;
mod ticks;
mod trouble;
