//! The report for scripts. `docs/status.md` lists its keys.

use redleader::{Failover, ServerSurvey, State};
use serde::Serialize;

use super::look::{Look, latency_ms, server_problem};
use super::row::{Candidate, Problem, Row};
use super::tick::Tick;
use crate::support::escape;
use crate::support::output::time;

#[derive(Serialize)]
pub struct Report<'a> {
    has_quorum: bool,
    settling_ms: u128,
    silent_processes: Option<usize>,
    servers: Vec<Server<'a>>,
    elections: Vec<Election<'a>>,
}

#[derive(Serialize)]
struct Server<'a> {
    address: &'a str,
    reachable: bool,
    can_vote: bool,
    problem: Option<String>,
    latency_ms: Option<f64>,
    settled: bool,
    settled_ms: u128,
    witnesses: Option<Witnesses>,
}

#[derive(Serialize)]
struct Witnesses {
    up: usize,
    total: usize,
}

#[derive(Serialize)]
struct Election<'a> {
    election: &'a str,
    state: &'static str,
    holder: Option<&'a str>,
    site: Option<&'a str>,
    failover: Option<&'static str>,
    delay_ms: Option<u128>,
    token: Option<u64>,
    agreeing: usize,
    transfer: Option<Transfer<'a>>,
    active: Option<&'a [String]>,
    last_active: &'a [String],
    since: Option<String>,
    why: Option<&'a str>,
    last_tick: Option<&'a Tick>,
    candidates: &'a [Candidate],
    is_down: bool,
    problems: &'a [Problem],
    takeover_ms: Option<u128>,
}

#[derive(Serialize)]
struct Transfer<'a> {
    to: Option<&'a str>,
    accepted_by: Option<&'a str>,
}

pub fn report(look: &Look) -> Report<'_> {
    Report {
        has_quorum: look.survey.has_quorum,
        settling_ms: look.survey.settling.as_millis(),
        silent_processes: look.silent,
        servers: look.survey.servers.iter().map(server).collect(),
        elections: look.rows.iter().map(election).collect(),
    }
}

pub fn line(look: &Look) -> serde_json::Result<String> {
    serde_json::to_string(&report(look)).map(escape::json)
}

fn server(server: &ServerSurvey) -> Server<'_> {
    Server {
        address: &server.address,
        reachable: server.reachable,
        can_vote: server.round_trip.is_ok(),
        problem: server_problem(server),
        latency_ms: latency_ms(server),
        settled: server.settled,
        settled_ms: server.settled_for.as_millis(),
        witnesses: server.witnesses.map(|it| Witnesses { up: it.up, total: it.total }),
    }
}

fn election(row: &Row) -> Election<'_> {
    let record = row.record.as_ref();
    let (failover, delay_ms) = match record.and_then(|record| record.failover) {
        None => (None, None),
        Some(Failover::Manual) => (Some("manual"), None),
        Some(Failover::After(delay)) => (Some("auto"), Some(delay.as_millis())),
    };
    Election {
        election: &row.name,
        state: match row.state {
            State::Led => "led",
            State::NoQuorum => "no_quorum",
            State::Settling => "settling",
            State::WaitingOutLease => "waiting_out_lease",
            State::Reserved => "reserved",
            _ => "free",
        },
        holder: row.holder(),
        site: row.site(),
        failover,
        delay_ms,
        token: record.and_then(|record| record.token),
        agreeing: record.map_or(0, |record| record.agreeing),
        transfer: record
            .and_then(|record| record.transfer.as_ref())
            .map(|it| Transfer { to: it.to.as_deref(), accepted_by: it.accepted_by.as_deref() }),
        active: row.active.as_deref(),
        last_active: &row.last_active,
        since: row.since.map(time),
        why: Some(&*row.why).filter(|why| !why.is_empty()),
        last_tick: row.last_tick.as_ref(),
        candidates: &row.candidates,
        is_down: row.is_down,
        problems: &row.problems,
        takeover_ms: row.takeover_in.map(|wait| wait.as_millis()),
    }
}
