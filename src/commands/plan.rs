use std::path::PathBuf;

use clap::Args;

use super::job::Job;
use crate::config::cluster::{ClusterFlags, scope, topology, webhook};
use crate::config::error::UsageError;
use crate::config::flags::{OutputFlag, ServerFlags};
use crate::config::settings;
use crate::ops::plan::{self, files};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Plan as if these manifests were applied: a file, a directory, or - for standard input;
    /// repeated; no variable or file sets it
    #[arg(long, short, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Also read the subdirectories of each --file
    #[arg(long, short = 'R', requires = "file")]
    recursive: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    servers: ServerFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([self.servers.layer(), self.cluster.layer()])?;
        let (scope, topology, format) = (scope(&layer)?, topology(&layer)?, self.output.read()?);
        // Only Redis knows whether a site is the active one.
        let servers = topology.site().map(|_| settings::client(&layer)).transpose()?;
        let files =
            (!self.file.is_empty()).then(|| files::read(&self.file, self.recursive)).transpose()?;
        let has_webhook = webhook(&layer)?.is_some();
        let work = plan::run(scope, has_webhook, topology, servers, files, format);
        Ok(Job::on_one_thread(settings::log(&layer)?, work))
    }
}
