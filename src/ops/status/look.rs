//! One look at the servers: their records, their histories, and who answers a roll call.

use std::collections::HashMap;
use std::time::Duration;

use redleader::{ClientBuilder, ServerSurvey, State, Survey};
use redleader_election::internal::history;
use redleader_election::internal::status::{Fault, call_roll};

use super::row::{Problem, Row, Sources};
use super::tick::Outcome;
use crate::support::escape;

/// A run that has just ended has written how by then.
const HISTORY_LAG: Duration = Duration::from_millis(300);

pub struct Question {
    pub servers: ClientBuilder,
    pub election: Option<String>,
    /// The text that a row must mention, in lower case.
    pub filter: Option<String>,
    pub only_problems: bool,
}

pub struct Look {
    /// Its elections have gone into `rows`.
    pub survey: Survey,
    /// The elections, sorted by name.
    pub rows: Vec<Row>,
    /// How many there are with those that have no problem.
    pub total: usize,
    /// How many processes heard the roll call and did not answer, if a server took it.
    pub silent: Option<usize>,
    /// Why `--check` fails.
    pub failure: Option<String>,
    /// When the look was taken, as a time since 1970.
    pub taken_at: Duration,
}

impl Question {
    pub async fn ask(&self) -> anyhow::Result<Look> {
        let look = self.ask_once().await?;
        let mut ticks = look.rows.iter().filter_map(|row| row.last_tick.as_ref());
        if !ticks.any(|tick| tick.outcome == Outcome::Failed && tick.cause.is_none()) {
            return Ok(look);
        }
        tokio::time::sleep(HISTORY_LAG).await;
        self.ask_once().await
    }

    async fn ask_once(&self) -> anyhow::Result<Look> {
        let (servers, only) = (&self.servers, self.election.as_deref());
        let (survey, roll, read) = tokio::join!(
            servers.survey(only),
            call_roll(servers, only),
            history::read(servers, only)
        );
        let mut survey = survey?;
        let coverages = Vec::from_iter(roll.processes.iter().filter_map(|it| it.coverage.as_ref()));

        let mut sources = HashMap::<String, Sources<'_>>::new();
        for record in std::mem::take(&mut survey.elections) {
            let of_election = sources.entry(record.name.clone()).or_default();
            of_election.record = Some(record);
        }
        for process in &roll.processes {
            for status in &process.elections {
                sources.entry(status.election.clone()).or_default().answers.push((process, status));
            }
        }
        for (election, changes) in &read.histories {
            sources.entry(election.clone()).or_default().changes = changes;
        }

        let unrecorded = state_with_no_record(&survey);
        let rows = sources.into_iter().filter_map(|(name, sources)| {
            Row::of(name, sources, &coverages, unrecorded, only.is_some())
        });
        let is_wanted = |row: &Row| self.filter.as_ref().is_none_or(|text| row.mentions(text));
        let mut rows: Vec<_> = rows.filter(is_wanted).collect();
        rows.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        let (total, failure) = (rows.len(), failure(&rows));
        rows.retain(|row| !self.only_problems || !row.problems.is_empty());
        Ok(Look { survey, rows, total, silent: roll.silent, failure, taken_at: history::now() })
    }
}

fn state_with_no_record(survey: &Survey) -> State {
    let settled = survey.servers.iter().filter(|server| server.settled).count();
    match survey.has_quorum {
        false => State::NoQuorum,
        true if settled * 2 <= survey.servers.len() => State::Settling,
        true => State::Free,
    }
}

fn failure(rows: &[Row]) -> Option<String> {
    let is_unused =
        |it: &Row| it.state != State::Led && it.candidates.is_empty() && it.last_tick.is_none();
    if rows.iter().all(is_unused) {
        return Some("nobody stands".to_owned());
    }
    let runs_twice = |it: &Problem| matches!(it.fault, Fault::SeveralActive | Fault::Overlap);
    if let Some(row) = rows.iter().find(|row| row.problems.iter().any(runs_twice)) {
        return Some(format!("{} may be running twice", escape::text(&row.name)));
    }
    let has_failed = |it: &&Row| it.problems.iter().any(|it| it.fault == Fault::TickFailed);
    if let Some(row) = rows.iter().find(has_failed) {
        return Some(format!("the last tick of {} failed", escape::text(&row.name)));
    }
    let down = rows.iter().filter(|row| row.is_down).count();
    (down > 0).then(|| format!("{down} of {} should be active, and is not known to be", rows.len()))
}

pub fn server_problem(server: &ServerSurvey) -> Option<String> {
    let unreadable = (!server.unreadable.is_empty()).then(|| server.unreadable.join("; "));
    server.round_trip.clone().err().or(unreadable)
}

pub fn latency_ms(server: &ServerSurvey) -> Option<f64> {
    server.round_trip.as_ref().ok().map(|time| time.as_micros() as f64 / 1e3)
}
