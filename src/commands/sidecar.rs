use clap::Args;

use super::job::Job;
use crate::config::candidate::{CandidateFlags, CandidateSettings};
use crate::config::error::UsageError;
use crate::config::flags::{DaemonFlags, ElectionFlag, ServerFlags, SiteFlag, texts};
use crate::config::layer::Key;
use crate::config::{health, settings};
use crate::daemon::Servers;
use crate::sidecar::run;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    election: ElectionFlag,
    #[command(flatten)]
    site: SiteFlag,
    #[command(flatten)]
    servers: ServerFlags,
    #[command(flatten)]
    candidate: CandidateFlags,
    /// An http:// URL that answers 2xx or 3xx while the app is healthy; it stands only then
    #[arg(long, value_name = "URL")]
    health_url: Option<String>,
    /// How long a leader's app may go without a healthy answer [default: the lease]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    health_timeout: Option<String>,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([
            self.election.layer(),
            self.servers.layer(),
            self.candidate.layer(),
            texts([(Key::HealthUrl, self.health_url), (Key::HealthTimeout, self.health_timeout)]),
            self.daemon.layer(),
        ])?;
        let (servers, warning) = (Servers::of(&layer)?, self.site.warning(&layer));
        let candidate = CandidateSettings::read(&layer, self.site.read()?)?;
        if candidate.site.is_some() {
            layer.refuse(&[Key::HealthUrl], "a sidecar's --site")?;
        }
        let health = health::read(&layer, settings::lease(&layer)?)?;
        let work = run(servers, candidate, health, settings::listen(&layer)?);
        Ok(Job::on_one_thread(settings::log(&layer)?, work).warning(warning))
    }
}
