//! How the elections stand, and who is told: the probes and metrics, a roll call, other sites, the
//! history and Events. Each task publishes one `TaskStatus`, which the others here only read.

pub mod double_run;
pub mod election;
pub mod history_reader;
pub mod monitor;
pub mod overlap;
pub mod recorder;
pub mod roll_call;
pub mod site_reports;
