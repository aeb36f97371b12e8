use std::process::ExitCode;

use clap::Args;
use redleader_controller::{Cluster, ungate};

use super::job::Job;
use crate::config::cluster::{ClusterFlags, scope, webhook};
use crate::config::error::UsageError;
use crate::config::flags::texts;
use crate::config::layer::Key;
use crate::config::settings;
use crate::support::output::print;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    cluster: ClusterFlags,
    /// A YAML file of settings
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([self.cluster.layer(), texts([(Key::Config, self.config)])])?;
        let remedy = "give the controllers' --webhook-url or, for the chart, --webhook-service redleader/redleader-webhook";
        let webhook =
            webhook(&layer)?.ok_or_else(|| UsageError::at("no webhook is given", remedy))?;
        let scope = scope(&layer)?;
        let work = async move {
            let cluster = Cluster::find().await.map_err(|it| UsageError::at(it.what, it.cause))?;
            ungate(cluster, &scope.namespaces, &webhook, |line| _ = print(&line)).await?;
            print("No pod is gated or guarded.")?;
            Ok(ExitCode::SUCCESS)
        };
        Ok(Job::on_one_thread(settings::log(&layer)?, work))
    }
}
