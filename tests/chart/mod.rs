//! The Helm chart: rendered, and installed.

mod alerts;
mod cluster;
mod helm;
mod values;
