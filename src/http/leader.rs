//! The routes that say who leads, and their long poll.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::{OptionFuture, select_all};
use redleader::{Leader, Observer};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::promises::Promises;
use super::query;
use super::shared::{Shared, answer};
use super::status_source::{App, Observed};
use super::workload::Workload;

#[derive(Serialize)]
struct LeaderName {
    name: String,
}

#[derive(Serialize)]
struct LedElections {
    elections: Vec<String>,
    is_leader: bool,
}

#[derive(Serialize)]
struct Term<'a> {
    election: &'a str,
    is_leader: bool,
    leader: Option<&'a str>,
    /// A probe gets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining_ms: Option<u128>,
    /// This process's slot. Only an election with several slots has this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<Option<usize>>,
    token: Option<u64>,
    #[serde(flatten)]
    workload: Option<Workload>,
}

pub(super) async fn name(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (source, app) = (&shared.source, shared.source.app());
    let Some(slots) = source.only_election().map(|election| source.observers(election)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let _ask = app.filter(|_| !is_probe(&request)).map(|app| app.asks.begin());
    let leader = leader_of(&slots, app.map(|app| &app.promises));
    answer(true, LeaderName { name: leader.map(|(_, it)| it.identity).unwrap_or_default() })
}

pub(super) async fn leads(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    if let Some(election) = shared.source.only_election().map(str::to_owned) {
        return leads_named(State(shared), Path(election), request).await;
    }
    let led = shared.source.elections().into_iter().filter(Observed::is_leader);
    let led: Vec<_> = led.map(|election| election.election).collect();
    answer(!led.is_empty(), LedElections { is_leader: !led.is_empty(), elections: led })
}

pub(super) async fn leads_named(
    State(shared): State<Arc<Shared>>,
    Path(election): Path<String>,
    request: Request,
) -> Response {
    let question = match Question::of(&request) {
        Ok(question) => question,
        Err(problem) => return (StatusCode::BAD_REQUEST, format!("{problem}\n")).into_response(),
    };
    let mut slots = shared.source.observers(&election);
    let app = shared.source.app().filter(|_| !slots.is_empty());
    let _ask = app.filter(|_| !question.is_probe).map(|app| app.asks.begin());
    let promises = app.map(|App { promises, .. }| promises);
    if !slots.is_empty() && !question.wait.is_zero() {
        tokio::select! {
            () = long_poll(&mut slots, promises, &question) => {}
            () = shared.client.closed() => {}
        }
    }
    // First, because it may wait, and the term must be read last.
    let workload = Workload::of(&shared, &election, slots.first()).await;
    let may_say = |leader: &Leader| match promises.filter(|_| leader.is_us && !question.is_probe) {
        Some(it) => it.give(leader.token, &question.holder, question.asked_at, leader.remaining),
        None => true,
    };
    let (slot, leader) = leader_of(&slots, promises).filter(|(_, it)| may_say(it)).unzip();
    let us = leader.as_ref().filter(|leader| leader.is_us);
    let body = Term {
        election: &election,
        is_leader: us.is_some(),
        leader: leader.as_ref().map(|leader| &*leader.identity),
        remaining_ms: (!question.is_probe).then(|| us.map_or(0, |us| us.remaining.as_millis())),
        slot: (slots.len() > 1).then_some(us.and(slot)),
        token: leader.as_ref().map(|leader| leader.token),
        workload,
    };
    let mut response = answer(us.is_some(), body);
    if slots.is_empty() {
        *response.status_mut() = StatusCode::NOT_FOUND;
    }
    response
}

/// This process, or else the leader of the lowest slot that has one. A term that is closed has none.
fn leader_of(slots: &[Observer], promises: Option<&Promises>) -> Option<(usize, Leader)> {
    let leaders = slots.iter().enumerate().filter_map(|(slot, it)| Some((slot, it.leader()?)));
    let is_open = |it: &Leader| !it.is_us || promises.is_none_or(|all| all.is_open_for(it.token));
    leaders.filter(|(_, leader)| is_open(leader)).min_by_key(|(_, leader)| !leader.is_us)
}

/// A probe reads only the status. It is promised nothing, and is no sign of a live app.
fn is_probe(request: &Request) -> bool {
    let agent = request.headers().get(header::USER_AGENT);
    request.method() == Method::HEAD
        || agent.is_some_and(|agent| agent.as_bytes().starts_with(b"kube-probe/"))
        || query::pairs(request.uri()).any(|(name, _)| name == "probe")
}

struct Question {
    asked_at: Instant,
    is_probe: bool,
    holder: String,
    wait: Duration,
    /// The token in the caller's last answer, or 0 if that had no leader.
    seen_token: Option<u64>,
}

impl Question {
    /// Other parameters are ignored: caches and probes add their own.
    fn of(request: &Request) -> Result<Self, &'static str> {
        let (mut holder, mut wait, mut seen_token) = Default::default();
        for (name, value) in query::pairs(request.uri()) {
            match (&*name, &*value) {
                ("holder", text) => holder = query::holder(text)?,
                ("wait", text) => wait = query::wait(text)?,
                ("token", "" | "null") => seen_token = Some(0),
                ("token", text) => {
                    let problem = "token: expected the last answer's token, or 0 if it had none";
                    seen_token = Some(text.parse().map_err(|_| problem)?);
                }
                _ => {}
            }
        }
        Ok(Self { asked_at: Instant::now(), is_probe: is_probe(request), holder, wait, seen_token })
    }

    /// A leader's deadline counts from before each request, so it must outlast this wait and the next.
    fn longest_wait_as_leader(&self, remaining: Duration, promises: Option<&Promises>) -> Duration {
        let left = promises.map_or(remaining, |promises| promises.left_for(&self.holder));
        (remaining / 4).min(left / 2)
    }
}

async fn long_poll(slots: &mut [Observer], promises: Option<&Promises>, question: &Question) {
    let (mut seen_token, mut ends_at) = (question.seen_token, question.asked_at + question.wait);
    while Instant::now() < ends_at {
        let opened_or_closed = OptionFuture::from(promises.map(Promises::changed));
        let leader = leader_of(slots, promises).map(|(_, leader)| leader);
        let token = leader.as_ref().map_or(0, |leader| leader.token);
        if token != *seen_token.get_or_insert(token) {
            return;
        }
        if let Some(us) = leader.as_ref().filter(|it| it.is_us && !question.is_probe) {
            let longest = question.longest_wait_as_leader(us.remaining, promises);
            ends_at = ends_at.min(Instant::now() + longest);
        }
        // A term that runs out changes the answer, whether or not anyone says so.
        let wakes_at = leader.map_or(ends_at, |it| ends_at.min(Instant::now() + it.remaining));
        let changed = select_all(slots.iter_mut().map(|it| Box::pin(it.changed())));
        tokio::select! {
            _ = timeout_at(wakes_at, changed) => {}
            Some(()) = opened_or_closed => {}
        }
    }
}
