//! What `status` concludes, from a line of text such as `Led east; leader=a; a at=east leads active=p`.

use std::time::Duration;

use redleader::{ElectionSurvey, Failover, State};
use redleader_election::internal::history::{Change, Entry, Subject};
use redleader_election::internal::status::{
    Activity, Coverage, ElectionStatus, Problem, ProcessStatus, Role,
};

use super::row::{Row, Sources};
use super::table;
use crate::support::output::Format;

/// A state, and then the site that holds the election.
fn record(text: &str) -> Option<ElectionSurvey> {
    let (state, site) = text.split_once(' ').map_or((text, None), |(state, it)| (state, Some(it)));
    let states = [State::Led, State::NoQuorum, State::WaitingOutLease, State::Reserved];
    let mut record = ElectionSurvey::default();
    record.state = states.into_iter().find(|it| format!("{it:?}") == state)?;
    (record.holder, record.site) = (Some("a".to_owned()), site.map(str::to_owned));
    record.failover = site.map(|_| Failover::Manual);
    Some(record)
}

fn change(text: &str) -> Change {
    let (subject, to) = text.split_once('=').unwrap();
    let subject = Subject::ALL.into_iter().find(|it| it.name() == subject).unwrap();
    let entry = Entry { to: to.to_owned(), ..Entry::nobody(subject, 7, Duration::ZERO, "") };
    Change { from: None, entry, gap: None }
}

/// With `active=` it is a controller.
fn process(text: &str) -> ProcessStatus {
    let (mut words, mut status) = (text.split(' '), ElectionStatus::default());
    let (identity, mut coverage) = (words.next().unwrap().to_owned(), None);
    for word in words {
        match word.split_once('=') {
            Some(("at", site)) => {
                coverage = Some(Coverage { site: Some(site.into()), ..Coverage::default() })
            }
            Some(("active", pods)) => {
                let active = Vec::from_iter(pods.split_terminator('+').map(str::to_owned));
                status.activity =
                    Some(Activity { is_down: active.is_empty(), active, ..Activity::default() });
            }
            Some(("has", fault)) => {
                let fault = serde_json::from_value(fault.into()).unwrap();
                let problem =
                    status.activity.as_mut().map_or(&mut status.problem, |it| &mut it.problem);
                *problem = Some(Problem { fault, detail: String::new() });
            }
            _ => status.role = word.parse::<Role>().unwrap(),
        }
    }
    ProcessStatus { identity, coverage, elections: vec![status] }
}

fn conclude(text: &str) -> Option<String> {
    let [state, history, processes] = Vec::from_iter(text.split(';').map(str::trim))[..] else {
        panic!("{text} must have three parts")
    };
    let changes = Vec::from_iter(history.split_whitespace().map(change));
    let processes = Vec::from_iter(processes.split_terminator(", ").map(process));
    let answers = processes.iter().map(|it| (it, &it.elections[0])).collect();
    let sources = Sources { record: record(state), answers, changes: &changes };
    let row = Row::of("job".to_owned(), sources, &[], State::Free, false)?;
    let problems = row.problems.iter().map(|it| {
        format!(
            ", {}{}",
            it.fault.name(),
            it.site.as_ref().map_or(String::new(), |it| format!(" at {it}"))
        )
    });
    let down = if row.is_down { ", down" } else { "" };
    Some(format!("{}{down}{}", table::active(&row, Format::Wide), String::from_iter(problems)))
}

#[test]
fn a_record_a_history_and_the_answers_give_one_conclusion() {
    for (text, expected) in [
        // A lock, `exec` or a sidecar.
        ("; leader=;", "not listed"),
        ("Led; leader=a; a leads, b stands", "a"),
        ("Led; ; a leads, b stands has=app_unhealthy", "a, app_unhealthy"),
        ("WaitingOutLease; ;", "none"),
        ("WaitingOutLease; leader=a;", "none, down, nobody_stands"),
        ("WaitingOutLease; leader=a; b stands", "none, down, waiting"),
        ("NoQuorum; ;", "unknown, no_quorum"),
        ("Led; tick=0; a leads", "a"),
        ("; tick=0;", "none, down, tick_failed"),
        // A workload.
        ("Led; ; a leads active=p, b stands active=q has=no_ready_pod", "p"),
        ("Led; ; a leads active= has=no_ready_pod", "none, down, no_ready_pod"),
        (
            "Led; ; a leads active=p has=cannot_see_cluster, b stands active=q",
            "q, cannot_see_cluster",
        ),
        ("Led; workload=web pod=p;", "unknown (was p), unknown"),
        ("; workload=web pod=p;", "unknown (was p), down, nobody_stands"),
        ("; workload= pod=;", "not listed"),
        ("WaitingOutLease; ; b stands active=p has=waiting", "p, waiting"),
        // Sites.
        (
            "Led east; ; a at=east leads active=p, b at=west active=q has=overlap",
            "p, overlap at west",
        ),
        ("Reserved east; pod=p; b at=west stands active=", "unknown (was p), down, site_silent"),
        ("Reserved east; ; a at=east stands active=p has=paused", "p, paused"),
    ] {
        assert_eq!(conclude(text).as_deref().unwrap_or("not listed"), expected, "{text}");
    }
}
