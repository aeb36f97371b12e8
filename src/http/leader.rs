//! The routes that say who leads, and their long poll.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::future::select_all;
use redleader::{Leader, Observer};
use serde::Serialize;

use super::shared::{Shared, answer};
use super::status_source::Observed;
use super::workload::Workload;
use crate::config::parse::duration;

const LONGEST_WAIT: Duration = Duration::from_secs(300);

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
    remaining_ms: u128,
    /// This process's slot. Only an election with several slots has this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<Option<usize>>,
    token: Option<u64>,
    #[serde(flatten)]
    workload: Option<Workload>,
}

pub(super) async fn name(State(shared): State<Arc<Shared>>) -> Response {
    let source = &shared.source;
    let Some(slots) = source.only_election().map(|election| source.observers(election)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let name = leader_of(&slots).map(|(_, leader)| leader.identity).unwrap_or_default();
    answer(true, LeaderName { name })
}

pub(super) async fn leads(State(shared): State<Arc<Shared>>, query: RawQuery) -> Response {
    if let Some(election) = shared.source.only_election().map(str::to_owned) {
        return leads_named(State(shared), Path(election), query).await;
    }
    let led = shared.source.elections().into_iter().filter(Observed::is_leader);
    let led: Vec<_> = led.map(|election| election.election).collect();
    answer(!led.is_empty(), LedElections { is_leader: !led.is_empty(), elections: led })
}

pub(super) async fn leads_named(
    State(shared): State<Arc<Shared>>,
    Path(election): Path<String>,
    RawQuery(query): RawQuery,
) -> Response {
    let poll = match LongPoll::parse(&query.unwrap_or_default()) {
        Ok(poll) => poll,
        Err(problem) => return (StatusCode::BAD_REQUEST, format!("{problem}\n")).into_response(),
    };
    let mut slots = shared.source.observers(&election);
    if !slots.is_empty() && !poll.wait.is_zero() {
        tokio::select! {
            () = until_change(&mut slots, poll.seen_token) => {}
            () = tokio::time::sleep(poll.wait) => {}
            () = shared.client.closed() => {}
        }
    }
    // First, because it may wait, and the term must be read last.
    let workload = Workload::of(&shared, &election, slots.first()).await;
    let (slot, leader) = leader_of(&slots).unzip();
    let us = leader.as_ref().filter(|leader| leader.is_us);
    let body = Term {
        election: &election,
        is_leader: us.is_some(),
        leader: leader.as_ref().map(|leader| &*leader.identity),
        remaining_ms: us.map_or(0, |us| us.remaining.as_millis()),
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

/// This process, or else the leader of the lowest slot that has one.
fn leader_of(slots: &[Observer]) -> Option<(usize, Leader)> {
    let leaders = slots.iter().enumerate().filter_map(|(slot, it)| Some((slot, it.leader()?)));
    leaders.min_by_key(|(_, leader)| !leader.is_us)
}

#[derive(Default)]
struct LongPoll {
    wait: Duration,
    /// The token in the caller's last answer, or 0 if that had no leader.
    seen_token: Option<u64>,
}

impl LongPoll {
    /// Other parameters are ignored: caches and probes add their own.
    fn parse(query: &str) -> Result<Self, &'static str> {
        let mut poll = Self::default();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            match (&*name, &*value) {
                ("wait", text) => {
                    let wait = duration(text).ok().filter(|wait| *wait <= LONGEST_WAIT);
                    poll.wait = wait.ok_or("wait: expected a duration up to 5m, such as 30s")?;
                }
                ("token", "" | "null") => poll.seen_token = Some(0),
                ("token", text) => {
                    let problem = "token: expected the last answer's token, or 0 if it had none";
                    poll.seen_token = Some(text.parse().map_err(|_| problem)?);
                }
                _ => {}
            }
        }
        Ok(poll)
    }
}

async fn until_change(slots: &mut [Observer], mut seen_token: Option<u64>) {
    loop {
        let leader = leader_of(slots).map(|(_, leader)| leader);
        let token = leader.as_ref().map_or(0, |leader| leader.token);
        if token != *seen_token.get_or_insert(token) {
            return;
        }
        // A term that runs out changes the answer, whether or not anyone says so.
        let remaining = leader.map_or(LONGEST_WAIT, |leader| leader.remaining);
        let changed = select_all(slots.iter_mut().map(|it| Box::pin(it.changed())));
        let _ = tokio::time::timeout(remaining, changed).await;
    }
}
