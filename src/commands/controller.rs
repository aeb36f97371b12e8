use clap::Args;
use tokio::runtime::Builder;

use super::job::{Job, block_on};
use crate::config::cluster::{self, ClusterFlags, scope, topology};
use crate::config::error::UsageError;
use crate::config::flags::{DaemonFlags, ServerFlags};
use crate::config::settings;
use crate::controller::run;
use crate::daemon::Servers;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    servers: ServerFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer =
            settings::merge([self.servers.layer(), self.daemon.layer(), self.cluster.layer()])?;
        let scope = scope(&layer)?;
        let work = run(
            Servers::of(&layer)?,
            settings::listen(&layer)?,
            scope,
            topology(&layer)?,
            cluster::webhook(&layer)?,
            cluster::guard(&layer)?,
        );
        // Two threads, so that a long list from the API server does not delay a renewal.
        let work = || block_on(Builder::new_multi_thread().worker_threads(2), work);
        Ok(Job::new(settings::log(&layer)?, work))
    }
}
