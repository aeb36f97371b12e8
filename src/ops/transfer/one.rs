//! A transfer of one election.

use std::pin::pin;
use std::process::ExitCode;

use anyhow::{anyhow, bail};
use redleader::{Client, Progress, Transfer};
use redleader_controller::{SiteReadiness, named_site};
use redleader_election::internal::status::call_roll;
use tokio::time::{sleep, timeout};

use super::options::Options;
use super::output::{fail, say};
use super::sites::{POLL_INTERVAL, Sites};
use crate::daemon::stop_signal;

struct Move {
    election: String,
    to: Option<String>,
    options: Options,
    client: Client,
}

pub async fn run(
    election: String,
    to: Option<String>,
    options: Options,
) -> anyhow::Result<ExitCode> {
    let mut stop = pin!(stop_signal()?);
    let one = Move { election, to, client: options.servers.clone().build()?, options };
    let Move { election, to, options, client } = &one;
    let objection = tokio::select! {
        objection = one.objection() => objection,
        () = &mut stop => Some("interrupted".to_owned()),
    };
    if let Some(objection) = objection {
        return Ok(fail(&objection, []));
    }
    options.warn_of_force(to.as_deref().unwrap_or_default());
    let mut transfer = options.ask(client, election, to.as_deref())?;
    let mut remedy = String::new();
    let result = tokio::select! {
        result = one.follow(&mut transfer, &mut remedy) => result,
        Some(unknown) = one.find_unknown_name() => Err(anyhow!(unknown)),
        () = sleep(options.timeout()) => Err(anyhow!(options.timed_out())),
        () = stop => Err(anyhow!("interrupted")),
    };
    drop(transfer);
    client.shutdown().await;
    Ok(result
        .map_or_else(|failure| fail(&format!("{failure}{remedy}"), []), |()| ExitCode::SUCCESS))
}

impl Move {
    async fn objection(&self) -> Option<String> {
        let (advice, lack) = tokio::join!(self.advice_for_a_pod(), self.lack_at_target());
        advice.or(lack)
    }

    /// Such a site would not accept. With no quorum, the transfer itself says so.
    async fn lack_at_target(&self) -> Option<String> {
        let to = self.to.as_deref()?;
        let read = timeout(self.client.lease() / 2, Sites::read(&self.client));
        let sites = read.await.ok()?.ok()?.0;
        let (site, report) = sites.iter().find(|(name, it)| *name == to || it.live.contains(to))?;
        let SiteReadiness::Incomplete(lack) = report.readiness(&self.election)? else {
            return None;
        };
        Some(format!("at site {site}, {lack}; nothing was stopped"))
    }

    /// Such a transfer would only change the leading controller, and then time out.
    async fn advice_for_a_pod(&self) -> Option<String> {
        let (namespace, to) = (self.election.split_once('/')?.0, self.to.as_deref()?);
        let processes = call_roll(&self.options.servers, Some(&self.election)).await.processes;
        let answers =
            || processes.iter().flat_map(|it| it.elections.iter().map(move |of| (it, of)));
        if answers().any(|(process, status)| process.identity == to || status.site == to) {
            return None;
        }
        let pod = to.rsplit('/').next()?;
        let mut activities = answers().filter_map(|(_, status)| status.activity.as_ref());
        activities.any(|it| it.movable_pods.iter().any(|known| known == pod)).then(|| {
            format!(
                "{pod} is a pod, and a transfer moves only the controller or site that leads. To make \
                 that pod active, run: kubectl --namespace {namespace} annotate pod {pod} redleader.io/activate=true"
            )
        })
    }

    /// `remedy` is what to add if it is cut short.
    async fn follow(&self, transfer: &mut Transfer, remedy: &mut String) -> anyhow::Result<()> {
        loop {
            let progress = transfer.progress().await.inspect_err(|_| remedy.clear())?;
            say(&self.describe(&progress));
            *remedy = match progress {
                Progress::Asked(_) => {
                    "; a leader that is alive still steps down, unless you transfer --to it"
                }
                Progress::WaitingForTarget(_) => "; no target was ready, so nothing was stopped",
                _ => "",
            }
            .to_owned();
            if let Progress::Done { site, token, .. } = progress {
                return match site.as_deref().and_then(named_site) {
                    _ if !self.options.wait_ready => Ok(()),
                    Some(site) => self.until_ready(site, token, remedy).await,
                    None => bail!("it has moved, but only a site says when its workload is Ready"),
                };
            }
        }
    }

    async fn until_ready(&self, site: &str, token: u64, remedy: &mut String) -> anyhow::Result<()> {
        while let Some(why) =
            Sites::read(&self.client).await?.not_ready(site, &self.election, token)
        {
            *remedy = format!("; it has moved, but {why}");
            sleep(POLL_INTERVAL).await;
        }
        say(&format!("{} is Ready at site {site}.", self.election));
        Ok(())
    }

    /// A controller that has just started reports within half a lease, and any other candidate
    /// answers the request by then.
    async fn find_unknown_name(&self) -> Option<String> {
        sleep(self.client.lease() / 2).await;
        let (election, to) = (&self.election, self.to.as_deref()?);
        let sites = Sites::read(&self.client).await.ok().filter(|it| !it.0.is_empty())?.0;
        let survey = self.options.servers.survey(Some(election)).await.ok()?.elections.pop()?;
        if survey.transfer.is_none_or(|request| request.accepted_by.is_some()) {
            return None;
        }
        let is_reported = sites.values().any(|site| site.elections.contains_key(election));
        if survey.holder.is_none() && !is_reported {
            return Some(format!(
                "nobody holds the election {election:?}, and no site has such a workload"
            ));
        }
        let is_for_sites = survey.failover.is_some() || survey.holder.is_none();
        let is_known = sites.iter().any(|(name, site)| name == to || site.live.contains(to));
        (is_for_sites && is_reported && !is_known).then(|| {
            let names = Vec::from_iter(sites.into_keys()).join(", ");
            format!("no site or controller is called {to:?}; the sites are {names}")
        })
    }

    fn describe(&self, progress: &Progress) -> String {
        let target = self.to.as_deref().unwrap_or("another candidate");
        match progress {
            Progress::NoQuorum => "Waiting for a majority of the Redis servers.".to_owned(),
            Progress::WaitingForTarget(site) => {
                format!("Site {site} is active. Waiting until {target} is ready to take over.")
            }
            Progress::Asked(leader) => format!("Asked {leader} to stop its work and step down."),
            Progress::Silent(site) if self.options.force => {
                format!(
                    "Site {site} does not answer. {target} takes over once its lease is waited out."
                )
            }
            Progress::Silent(site) => {
                format!(
                    "Site {site} does not answer. If its work has stopped, use --to and --force."
                )
            }
            Progress::Done { identity, site, token } => {
                let site = site.as_deref().and_then(named_site);
                let site = site.map(|site| format!(" at site {site}")).unwrap_or_default();
                format!("{identity}{site} leads {}, with token {token}.", self.election)
            }
            _ => format!("Waiting for {target} to lead."),
        }
    }
}
