//! What the user has asked of `exec`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::time::Duration;

use clap::ValueEnum;

use super::last_release::LastRelease;
use crate::config::candidate::CandidateSettings;
use crate::daemon::candidate::OncePer;
use crate::support::health::Health;

pub struct Options {
    /// The program and its arguments. It is never empty.
    pub command: Vec<OsString>,
    pub candidate: CandidateSettings,
    pub once_per: Option<OncePer>,
    pub listen: Option<Vec<SocketAddr>>,
    pub stop_grace: Duration,
    /// How long the command has to end, once a transfer has asked for the election.
    pub drain_timeout: Duration,
    /// Zero tries once.
    pub timeout: Option<Duration>,
    pub on_loss: OnLoss,
    pub health: Option<Health>,
    pub last_release: LastRelease,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OnLoss {
    Exit,
    Restart,
}
