//! What a process says of itself when the roll is called. Nobody writes that while nobody asks, and
//! no answer outlives its process.

use std::fmt::Write;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::field;
use super::problem::Problem;

const MOST_NOTE_BYTES: usize = 1 << 20;
/// It sets a candidate's note apart from a controller's.
const PROBLEM: &str = "problem ";

/// Adds to a process's answer what only the program knows.
pub trait RollCallSource: Send + Sync {
    /// What the process watches. Only a controller says that.
    fn coverage(&self) -> Option<Coverage> {
        None
    }

    /// Sets `activity` or `problem`. `is_only` is true when the call is about this election alone.
    fn describe(&self, status: &mut ElectionStatus, is_only: bool);
}

#[derive(Clone, Debug, Default)]
pub struct ProcessStatus {
    pub identity: String,
    pub coverage: Option<Coverage>,
    pub elections: Vec<ElectionStatus>,
}

/// A process's part in one election.
#[derive(Clone, Debug, Default)]
pub struct ElectionStatus {
    pub election: String,
    pub role: Role,
    pub site: String,
    /// How soon it would try to take over, if the leader renewed no more.
    pub attempts_in: Option<Duration>,
    /// Only a controller with a workload in the election has one.
    pub activity: Option<Activity>,
    /// What is wrong with an `exec` or a sidecar.
    pub problem: Option<Problem>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Leads,
    Stands,
    /// It stands only once a transfer names it.
    AwaitsTransfer,
    #[default]
    Watches,
}

/// One election, as one controller sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The first few of this cluster's active pods that are Ready, and its resumed CronJobs.
    pub active: Vec<String>,
    /// When that last changed, in ms since 1970. At a standby site, when the other site took over.
    pub since_ms: u64,
    /// Why it changed. It is empty if that is not known.
    pub why: String,
    /// Whether a workload should be active, and is not known to be.
    #[serde(skip_serializing_if = "is_default")]
    pub is_down: bool,
    /// The most pressing problem.
    #[serde(skip_serializing_if = "is_default")]
    pub problem: Option<Problem>,
    /// The pods that can be asked for by name. Only an answer about this election alone has them.
    #[serde(skip_serializing_if = "is_default")]
    pub movable_pods: Vec<String>,
}

/// What a controller says of itself in a roll call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// `None` in a single cluster.
    pub site: Option<String>,
    /// The namespaces that it watches. With none, it watches all.
    pub namespaces: Vec<String>,
    /// Whether it knows every workload in those.
    pub is_complete: bool,
}

impl Coverage {
    /// Whether it would know of this election, if that had a workload at this site.
    pub fn covers(&self, election: &str, site: Option<&str>) -> bool {
        let is_watched = |it: &String| election.split('/').next() == Some(it);
        self.is_complete
            && self.site.as_deref() == site
            && (self.namespaces.is_empty() || self.namespaces.iter().any(is_watched))
    }
}

impl ProcessStatus {
    pub(crate) fn text(&self) -> String {
        let mut text = format!("{}\t{}\n", self.identity, note("", &self.coverage));
        for ElectionStatus { election, role, site, attempts_in, activity, problem } in
            &self.elections
        {
            let wait_ms = attempts_in.map(|it| it.as_millis().to_string()).unwrap_or_default();
            let (role, note): (&str, _) =
                (role.into(), note("", activity) + &note(PROBLEM, problem));
            let _ = writeln!(text, "{election}\t{role}\t{site}\t{wait_ms}\t{note}");
        }
        text
    }

    /// It ignores further fields, and takes a later release's role for watching.
    pub(crate) fn read(text: &str) -> Option<Self> {
        let mut lines = text.lines().map(|line| line.split('\t'));
        let mut head = lines.next()?;
        let (identity, coverage) =
            (head.next()?.to_owned(), serde_json::from_str(head.next()?).ok());
        let elections = lines.filter_map(|mut fields| {
            let mut next = || fields.next();
            let (election, role, site) = (next()?.to_owned(), next()?.parse(), next()?.to_owned());
            let (attempts_in, note) = (next()?.parse().ok().map(Duration::from_millis), next()?);
            let activity = serde_json::from_str(note).ok();
            let problem = note.strip_prefix(PROBLEM).and_then(|it| serde_json::from_str(it).ok());
            Some(ElectionStatus {
                election,
                role: role.unwrap_or_default(),
                site,
                attempts_in,
                activity,
                problem,
            })
        });
        Some(Self { identity, coverage, elections: elections.collect() })
    }
}

fn note(prefix: &str, value: &Option<impl Serialize>) -> String {
    let json = |it| serde_json::to_string(it).expect("it has only texts and numbers");
    value
        .as_ref()
        .map(|it| prefix.to_owned() + &field(&json(it), MOST_NOTE_BYTES))
        .unwrap_or_default()
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
