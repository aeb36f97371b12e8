//! Concludes how one election stands, from its record, its history and what its processes say.

use std::time::Duration;

use redleader::{ElectionSurvey, State};
use redleader_controller::{Vacancy, named_site};
use redleader_election::internal::history::{Change, Subject, latest};
use redleader_election::internal::status::{
    Activity, Coverage, ElectionStatus, Fault, ProcessStatus, Role,
};
use serde::Serialize;

use super::tick::{Outcome, Tick};

#[derive(Default)]
pub struct Sources<'a> {
    pub record: Option<ElectionSurvey>,
    pub answers: Vec<Answer<'a>>,
    pub changes: &'a [Change],
}

/// A live process, and what it says of the election.
pub type Answer<'a> = (&'a ProcessStatus, &'a ElectionStatus);

fn site_of<'a>((process, status): &Answer<'a>) -> Option<&'a str> {
    let declared = named_site(&status.site).filter(|site| !site.is_empty());
    process.coverage.as_ref().and_then(|it| it.site.as_deref()).or(declared)
}

pub struct Row {
    pub name: String,
    pub state: State,
    pub record: Option<ElectionSurvey>,
    /// The pods, or else the leading process. It is `None` if nobody can tell.
    pub active: Option<Vec<String>>,
    /// What the history has, while that is so.
    pub last_active: Vec<String>,
    /// When `active` last changed, as a time since 1970.
    pub since: Option<Duration>,
    pub why: String,
    pub last_tick: Option<Tick>,
    /// Who stands, beside the leader.
    pub candidates: Vec<Candidate>,
    /// The most pressing first.
    pub problems: Vec<Problem>,
    pub takeover_in: Option<Duration>,
    pub is_down: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Candidate {
    pub site: Option<String>,
    pub identity: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    #[serde(rename = "problem")]
    pub fault: Fault,
    /// Where, if not at the site that holds the election.
    pub site: Option<String>,
    pub detail: String,
}

impl Row {
    /// `None` for an election that is only history.
    pub fn of(
        name: String,
        sources: Sources<'_>,
        controllers: &[&Coverage],
        unrecorded: State,
        is_named: bool,
    ) -> Option<Self> {
        let Sources { record, answers, changes } = sources;
        let joined = latest(changes, Subject::Workload).map(|change| &change.entry);
        let has_left = joined.is_some_and(|joined| {
            let site = Some(&*joined.site).filter(|site| !site.is_empty());
            joined.to.is_empty()
                || (answers.is_empty() && controllers.iter().any(|it| it.covers(&name, site)))
        });
        let state = record.as_ref().map_or(unrecorded, |record| record.state);
        let last_tick = Tick::last(changes, state);
        let is_remembered = last_tick.is_some() || (joined.is_some() && !has_left);
        if record.is_none() && answers.is_empty() && !is_remembered {
            return None;
        }
        let is_a_controller_s = |record: &ElectionSurvey| {
            record.site.as_deref().is_some_and(|site| named_site(site).is_none())
                || (record.failover.is_some() && answers.is_empty() && changes.is_empty())
        };
        let is_workload = answers.iter().any(|(_, it)| it.activity.is_some())
            || (!has_left && (joined.is_some() || record.as_ref().is_some_and(is_a_controller_s)));
        // A lock that nobody waits for, or an election that its last leader released, may lie idle.
        let has_crashed =
            latest(changes, Subject::Leader).is_some_and(|it| !it.entry.to.is_empty());
        let is_expected = last_tick.is_none()
            && (is_named || is_workload || !answers.is_empty() || (has_crashed && !has_left));

        let standing =
            answers.iter().filter(|(_, it)| matches!(it.role, Role::Stands | Role::AwaitsTransfer));
        let candidate = |it: &Answer<'_>| Candidate {
            site: site_of(it).map(str::to_owned),
            identity: it.0.identity.clone(),
        };
        let mut row = Self {
            name,
            state,
            record,
            active: None,
            last_active: Vec::new(),
            since: None,
            why: String::new(),
            last_tick,
            candidates: standing.map(candidate).collect(),
            problems: Vec::new(),
            takeover_in: None,
            is_down: false,
        };
        row.candidates.sort_unstable();
        row.is_down = is_expected && row.state != State::Led;
        match is_workload {
            true => row.read_workload(&answers, changes),
            false => row.read_process(changes),
        }
        for problem in answers.iter().filter_map(|(_, it)| it.problem.clone()) {
            row.add(problem.fault, problem.detail);
        }
        if row.state != State::Led {
            row.takeover_in = answers.iter().filter_map(|(_, it)| it.attempts_in).min();
            if is_expected || row.state == State::NoQuorum {
                row.explain_vacancy(&answers);
            }
        }
        row.problems.sort_unstable();
        row.problems.dedup_by(|one, other| (one.fault, &one.site) == (other.fault, &other.site));
        Some(row)
    }

    pub fn holder(&self) -> Option<&str> {
        self.record.as_ref()?.holder.as_deref()
    }

    pub fn site(&self) -> Option<&str> {
        self.record.as_ref()?.site.as_deref().and_then(named_site)
    }

    /// `text` is in lower case.
    pub fn mentions(&self, text: &str) -> bool {
        let pods = self.active.iter().flatten().chain(&self.last_active).map(|pod| &**pod);
        let candidates = self.candidates.iter().map(|it| &*it.identity);
        let mut names = [&*self.name]
            .into_iter()
            .chain(self.site())
            .chain(self.holder())
            .chain(pods)
            .chain(candidates);
        names.any(|name| name.to_lowercase().contains(text))
            || self.problems.iter().any(|problem| problem.fault.name().contains(text))
    }

    /// The leader of `exec`, of a sidecar or of the library is itself the work.
    fn read_process(&mut self, changes: &[Change]) {
        let leader = self.holder().filter(|_| self.state == State::Led).map(str::to_owned);
        let is_present = |it: &&Change| it.entry.to == leader.as_deref().unwrap_or_default();
        self.take_time_and_cause(latest(changes, Subject::Leader).filter(is_present));
        self.active = (self.state != State::NoQuorum).then(|| leader.into_iter().collect());
        let Some(tick) = &self.last_tick else { return };
        let (text, has_failed) = (tick.describe(), tick.outcome == Outcome::Failed);
        (self.why, self.is_down) = (format!("the {text}"), has_failed);
        if has_failed {
            self.add(Fault::TickFailed, format!("The {text}."));
        }
    }

    fn read_workload(&mut self, answers: &[Answer<'_>], changes: &[Change]) {
        let holding_site = self.site().map(str::to_owned);
        let is_there = |answer: &Answer<'_>| {
            holding_site.is_none() || site_of(answer) == holding_site.as_deref()
        };
        let is_blind = |it: &Activity| {
            it.problem.as_ref().is_some_and(|it| it.fault == Fault::CannotSeeCluster)
        };
        let views =
            || answers.iter().filter_map(|answer| Some((answer, answer.1.activity.as_ref()?)));
        let best = views().filter(|(answer, activity)| is_there(answer) && !is_blind(activity));
        let best =
            best.max_by_key(|(answer, it)| (answer.1.role == Role::Leads, !it.active.is_empty()));
        if let Some((_, activity)) = best {
            (self.active, self.is_down) = (Some(activity.active.clone()), activity.is_down);
            (self.since, self.why) =
                (Some(Duration::from_millis(activity.since_ms)), activity.why.clone());
        } else {
            let last = latest(changes, Subject::Pod);
            let pods =
                last.iter().flat_map(|it| it.entry.to.split(',')).filter(|it| !it.is_empty());
            self.last_active = pods.map(str::to_owned).collect();
            self.take_time_and_cause(last);
            if self.state == State::Led {
                self.add(
                    Fault::Unknown,
                    "Its leader did not say what is active. It may be frozen, or have just died."
                        .to_owned(),
                );
            }
        }
        for (answer, activity) in views() {
            let Some(problem) = &activity.problem else { continue };
            // The others are about the whole election, which one controller knows best.
            let is_local = matches!(
                problem.fault,
                Fault::Overlap
                    | Fault::CannotSeeCluster
                    | Fault::Conflict
                    | Fault::Incomplete
                    | Fault::Invalid
                    | Fault::Paused
            );
            if is_local || best.is_some_and(|(best, _)| std::ptr::eq(best, answer)) {
                let site = site_of(answer)
                    .filter(|site| Some(*site) != holding_site.as_deref() && is_local);
                let (fault, detail) = (problem.fault, problem.detail.clone());
                self.problems.push(Problem { fault, site: site.map(str::to_owned), detail });
            }
        }
    }

    fn take_time_and_cause(&mut self, change: Option<&Change>) {
        self.since = change.map(|change| change.entry.at);
        self.why = change.map(|change| change.entry.cause.clone()).unwrap_or_default();
    }

    /// The record says more of why nobody leads than any one process knows.
    fn explain_vacancy(&mut self, answers: &[Answer<'_>]) {
        let holder_stands = answers.iter().any(|answer| site_of(answer) == self.site());
        let found = self.vacancy().problem(!answers.is_empty(), holder_stands);
        self.problems.retain(|it| !matches!(it.fault, Fault::Waiting | Fault::SiteSilent));
        // Otherwise another problem says why.
        if found.fault != Fault::Waiting || self.takeover_in.is_some() || self.problems.is_empty() {
            self.add(found.fault, found.detail);
        }
    }

    fn add(&mut self, fault: Fault, detail: String) {
        self.problems.push(Problem { fault, site: None, detail });
    }

    pub fn vacancy(&self) -> Vacancy<'_> {
        let hold = self.site().zip(self.record.as_ref().and_then(|record| record.failover));
        Vacancy { state: self.state, hold }
    }
}
