use clap::Args;

use super::job::Job;
use crate::config::candidate::{CandidateFlags, CandidateSettings};
use crate::config::error::UsageError;
use crate::config::flags::{DaemonFlags, ServerFlags, SiteFlag, texts};
use crate::config::layer::Key;
use crate::config::{health, parse, settings};
use crate::daemon::Servers;
use crate::sidecar::{Settings, run};

/// The settings that ask for an election.
const OF_AN_ELECTION: [Key; 6] =
    [Key::Election, Key::Slots, Key::Priority, Key::Failback, Key::HealthUrl, Key::HealthTimeout];

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The election's name [required without --api]
    #[arg(long, value_name = "NAME")]
    election: Option<String>,
    /// Serve locks, ticks and /resign on this loopback address, such as 127.0.0.1:4041
    #[arg(long, value_name = "ADDR")]
    api: Option<String>,
    #[command(flatten)]
    site: SiteFlag,
    #[command(flatten)]
    servers: ServerFlags,
    #[command(flatten)]
    candidate: CandidateFlags,
    /// An http:// URL that answers 2xx or 3xx while the app is healthy; the sidecar campaigns only then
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
            texts([(Key::Election, self.election), (Key::Api, self.api)]),
            self.servers.layer(),
            self.candidate.layer(),
            texts([(Key::HealthUrl, self.health_url), (Key::HealthTimeout, self.health_timeout)]),
            self.daemon.layer(),
        ])?;
        let (servers, warning) = (Servers::of(&layer)?, self.site.warning(&layer));
        let (api, site) = (layer.read(Key::Api, parse::loopback)?, self.site.read()?);
        let stands = api.is_none()
            || site.is_some()
            || OF_AN_ELECTION.iter().any(|key| layer.texts.contains_key(key));
        let election = stands.then(|| {
            let candidate = CandidateSettings::read(&layer, site)?;
            if candidate.site.is_some() {
                layer.refuse(&[Key::HealthUrl], "a sidecar's --site")?;
            }
            Ok((candidate, health::read(&layer, settings::lease(&layer)?)?))
        });
        let election = election.transpose()?;
        let work = run(servers, Settings { election, api, listen: settings::listen(&layer)? });
        Ok(Job::on_one_thread(settings::log(&layer)?, work).warning(warning))
    }
}
