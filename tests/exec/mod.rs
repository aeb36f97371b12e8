//! `redleader exec`, with real Redis servers, processes and signals.

mod fixture;
mod full_pipe;
mod health;
mod overlap;
mod passthrough;
mod priority;
mod servers;
mod settings;
mod signals;
mod slots;
mod statuses;
mod ticks;
mod transfer;
