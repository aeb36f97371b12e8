//! The HTTP routes and the metrics, for any command that stands in elections.

pub mod asks;
mod leader;
pub mod listener;
pub mod metrics;
pub mod promises;
pub mod query;
pub mod routes;
pub mod scrape;
mod shared;
pub mod status_source;
mod workload;
