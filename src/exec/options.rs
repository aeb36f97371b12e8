//! What the user has asked of `exec`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::time::Duration;

use clap::ValueEnum;

use super::health::Health;
use super::last_release::LastRelease;

pub struct Options {
    /// The program and its arguments. It is never empty.
    pub command: Vec<OsString>,
    pub election: String,
    /// The site that it follows, if it does not stand.
    pub site: Option<String>,
    pub listen: Option<Vec<SocketAddr>>,
    pub stop_grace: Duration,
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
