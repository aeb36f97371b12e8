//! A transfer of every election that one site holds.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use futures_util::stream::{self, SelectAll};
use futures_util::{FutureExt, StreamExt};
use redleader::{Client, ElectionSurvey, Error, Progress, Survey, Transfer};
use redleader_controller::SiteReadiness;
use tokio::time::{Instant, sleep};

use super::options::Options;
use super::output::{fail, say};
use super::sites::{POLL_INTERVAL, Sites};
use crate::daemon::stop_signal;

pub struct Evacuation {
    pub from: String,
    pub to: String,
    pub dry_run: bool,
    pub options: Options,
}

#[derive(Default)]
struct Tally {
    /// Each election that has not moved, and why.
    unmoved: BTreeMap<String, String>,
    /// Each that has moved and is not Ready, with its token and why.
    unready: BTreeMap<String, (u64, String)>,
    moved: usize,
}

impl Evacuation {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let stop = stop_signal()?;
        let client = self.options.servers.clone().build()?;
        let mut tally = Tally::default();
        let result = tokio::select! {
            result = self.evacuate(&client, &mut tally) => result,
            () = sleep(self.options.timeout()), if self.options.timeout.is_some() => {
                Err(anyhow!(self.options.timed_out()))
            }
            () = stop => Err(anyhow!("interrupted")),
        };
        client.shutdown().await;
        Ok(self.conclude(tally, result.err()))
    }

    async fn evacuate(&self, client: &Client, tally: &mut Tally) -> anyhow::Result<()> {
        let Self { from, to, options, .. } = self;
        let survey = self.survey().await?;
        let sites = Sites::read(client).await?;
        self.check_names(&survey, &sites)?;
        let mut movable = Vec::new();
        for election in &survey.elections {
            let name = election.name.clone();
            if self.is_left(election, &sites) {
                let obstacle = self.obstacle(&name, &sites);
                movable.extend(obstacle.is_none().then(|| name.clone()));
                tally.unmoved.insert(name, obstacle.unwrap_or_else(|| "not asked yet".to_owned()));
            } else if options.wait_ready
                && is_held_by(election, to)
                && sites.has_election(from, &name)
            {
                // An earlier run may have moved it.
                tally.unready.insert(name, (0, "not checked yet".to_owned()));
            }
        }
        if self.dry_run {
            for name in &movable {
                say(&format!("Would move {name}."));
                tally.unmoved.remove(name);
            }
            (tally.moved, tally.unready) = (movable.len(), BTreeMap::new());
            return Ok(());
        }
        if !movable.is_empty() {
            options.warn_of_force(to);
            say(&format!("Moving {} from site {from} to site {to}.", count(movable.len())));
        }
        self.move_all(client, &movable, tally).await?;
        for election in self.survey().await?.elections.into_iter().filter(|it| is_held_by(it, from))
        {
            tally
                .unmoved
                .entry(election.name)
                .or_insert_with(|| format!("site {from} has won it meanwhile"));
        }
        Ok(())
    }

    async fn survey(&self) -> anyhow::Result<Survey> {
        let survey = self.options.servers.survey(None).await?;
        ensure!(survey.has_quorum, "{}; `redleader status` says why", Error::NoQuorum);
        Ok(survey)
    }

    fn check_names(&self, survey: &Survey, sites: &Sites) -> anyhow::Result<()> {
        let holders = survey.elections.iter().filter(|it| it.failover.is_some());
        let holders = holders.filter_map(|election| election.site.as_deref());
        let known: BTreeSet<_> = holders.chain(sites.0.keys().map(String::as_str)).collect();
        let hint = match Vec::from_iter(known.iter().copied()).join(", ") {
            names if names.is_empty() => "none uses these servers and this prefix".to_owned(),
            names => format!("the sites are {names}"),
        };
        for name in [&self.from, &self.to] {
            ensure!(known.contains(&**name), "no site is called {name:?}; {hint}");
        }
        Ok(())
    }

    /// An earlier run may have left one that the old site has released, and the new has yet to win.
    fn is_left(&self, election: &ElectionSurvey, sites: &Sites) -> bool {
        let target = election.transfer.as_ref().and_then(|request| request.to.as_ref());
        let is_between = election.token.is_none() && target == Some(&self.to);
        is_held_by(election, &self.from)
            || (is_between && sites.has_election(&self.from, &election.name))
    }

    /// Why the target is known to be unable to take it.
    fn obstacle(&self, election: &str, sites: &Sites) -> Option<String> {
        let to = &self.to;
        match sites.readiness(to, election) {
            // The old site is lost, so waiting would keep nothing running.
            Some(SiteReadiness::Unable(_)) if self.options.force => None,
            Some(SiteReadiness::Unable(reason) | SiteReadiness::Incomplete(reason)) => {
                Some(format!("at site {to}, {reason}"))
            }
            Some(_) => None,
            None if sites.is_live(to) => Some(format!("site {to} has no such workload")),
            None => Some(format!("no controller at site {to} is running, or reaches Redis")),
        }
    }

    /// All at once: one that is slow to stop holds up no other.
    async fn move_all(
        &self,
        client: &Client,
        names: &[String],
        tally: &mut Tally,
    ) -> anyhow::Result<()> {
        let mut transfers = SelectAll::new();
        for name in names {
            let steps = steps_of(self.options.ask(client, name, Some(&self.to))?);
            transfers.push(steps.map(move |step| (name, step)).boxed_local());
        }
        let read_again = || sleep(POLL_INTERVAL).then(|()| Sites::read(client));
        let (mut reading, mut silence) = (pin!(read_again()), pin!(sleep(self.options.timeout())));
        let mut open = names.len();
        while open > 0 || !tally.unready.is_empty() {
            let before = (open, tally.unready.len());
            tokio::select! {
                Some((name, step)) = transfers.next() => {
                    open -= usize::from(self.note_step(name, step, names.len(), tally));
                }
                sites = &mut reading, if !tally.unready.is_empty() => {
                    self.note_readiness(&sites?, tally);
                    reading.set(read_again());
                }
                () = &mut silence => return Err(anyhow!(self.options.timed_out())),
            }
            if (open, tally.unready.len()) != before {
                silence.as_mut().reset(Instant::now() + self.options.timeout());
            }
        }
        Ok(())
    }

    /// True for a transfer's last step.
    fn note_step(
        &self,
        name: &str,
        step: Result<Progress, Error>,
        total: usize,
        tally: &mut Tally,
    ) -> bool {
        let to = &self.to;
        let why = match &step {
            Ok(Progress::Done { token, .. }) => {
                tally.unmoved.remove(name);
                tally.moved += 1;
                say(&format!("Moved {name} ({} of {total}).", tally.moved));
                if self.options.wait_ready {
                    tally.unready.insert(name.to_owned(), (*token, "not checked yet".to_owned()));
                }
                return true;
            }
            Ok(Progress::NoQuorum) => Error::NoQuorum.to_string(),
            Ok(Progress::WaitingForTarget(_)) => {
                format!("site {to} was not ready, so nothing was stopped")
            }
            Ok(Progress::Asked(_)) => "it is still stopping, and moves once it has".to_owned(),
            Ok(Progress::Silent(site)) if !self.options.force => {
                format!("site {site} does not answer; if its work has stopped, use --force")
            }
            Ok(_) => format!("site {to} has yet to win it"),
            Err(error) => error.to_string(),
        };
        let is_news = !tally.unmoved.values().any(|known| *known == why);
        if is_news && matches!(step, Ok(Progress::NoQuorum | Progress::Silent(_))) {
            say(&format!("Waiting: {why}."));
        }
        tally.unmoved.insert(name.to_owned(), why);
        step.is_err()
    }

    fn note_readiness(&self, sites: &Sites, tally: &mut Tally) {
        tally.unready.retain(|name, (token, why)| {
            let problem = sites.not_ready(&self.to, name, *token);
            if problem.is_none() {
                say(&format!("{name} is Ready."));
            }
            problem.map(|problem| *why = problem).is_some()
        });
    }

    fn conclude(&self, tally: Tally, failure: Option<anyhow::Error>) -> ExitCode {
        let (Self { from, to, .. }, Tally { unmoved, unready, moved }) = (self, tally);
        let verb = if self.dry_run { "would not move" } else { "did not move" };
        let problems = [
            failure.map(|failure| failure.to_string()),
            (!unmoved.is_empty()).then(|| format!("{} {verb}", count(unmoved.len()))),
            (!unready.is_empty())
                .then(|| format!("{} moved without turning Ready", count(unready.len()))),
        ];
        let problems = Vec::from_iter(problems.into_iter().flatten());
        if problems.is_empty() {
            say(&match self.dry_run {
                true => format!("{} would move to site {to}. Nothing was changed.", count(moved)),
                false => format!("{} moved to site {to}. Site {from} holds nothing.", count(moved)),
            });
            return ExitCode::SUCCESS;
        }
        let left =
            unmoved.into_iter().chain(unready.into_iter().map(|(name, (_, why))| (name, why)));
        fail(&problems.join("; "), left.map(|(name, why)| format!("{name}: {why}")))
    }
}

fn is_held_by(election: &ElectionSurvey, site: &str) -> bool {
    election.failover.is_some() && election.site.as_deref() == Some(site)
}

fn steps_of(transfer: Transfer) -> impl futures_util::Stream<Item = Result<Progress, Error>> {
    stream::unfold(Some(transfer), async |transfer| {
        let mut transfer = transfer?;
        let step = transfer.progress().await;
        let goes_on = !matches!(step, Ok(Progress::Done { .. }) | Err(_));
        Some((step, goes_on.then_some(transfer)))
    })
}

fn count(elections: usize) -> String {
    format!("{elections} election{}", if elections == 1 { "" } else { "s" })
}
