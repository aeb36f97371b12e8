//! `/ticks/NAME`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use jiff::Timestamp;
use redleader::{Election, Tick};
use redleader_election::internal::check_tick_start;
use redleader_election::internal::history::{GIVEN_TO_APP, Subject, explain_end, now};
use serde_json::{Value, json};
use tracing::warn;

use super::refusal::Refusal;
use super::request::{Rest, parameter};
use super::state::Api;

const EXPECTED_TIME: &str =
    "at: expected the scheduled time with its offset, such as 2027-03-01T02:30:00+01:00";

pub async fn claim(
    State(api): State<Arc<Api>>,
    name: Rest,
    uri: Uri,
) -> Result<Json<Value>, Refusal> {
    let at = parameter(&uri, "at", time)?.ok_or(Refusal::bad_request(EXPECTED_TIME))?;
    let name = name?.0;
    check_tick_start(at.into(), now())?;
    let outcome = take(&api, &api.client.election(&name)?, at.into()).await;
    if let Err(Refusal { status: StatusCode::SERVICE_UNAVAILABLE, cause }) = &outcome {
        warn!(election = name, %at, cause, "refused a tick that may have run nowhere");
        api.failed_ticks.inc();
    }
    outcome.map(|()| Json(json!({ "at": at.to_string() })))
}

async fn take(api: &Api, election: &Election, at: SystemTime) -> Result<(), Refusal> {
    let _permit = api.admit()?;
    // The request was good, so what is invalid now is another machine's clock.
    let claimed = election.once_at(at, Duration::ZERO).await;
    match claimed.map_err(|error| Refusal::unavailable(error.to_string()))? {
        // Dropping it releases. The mark keeps the tick.
        Tick::Ours { leadership, .. } => {
            explain_end(&leadership, &[Subject::Leader], GIVEN_TO_APP);
            Ok(())
        }
        Tick::AlreadyRan { by } => Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("{by} has had this tick or a later one"),
        )),
        Tick::Unknown => Err(Refusal::unavailable(
            "the tick may have run: the servers are too new to know, as after a restart or a failover",
        )),
        _ => Err(Refusal::unavailable(
            "nobody has had the tick, because a lock or an election of the same name stayed held",
        )),
    }
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    // In a query, a plus that was not escaped reads as a space.
    let with_plus = || text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    text.parse().ok().or_else(|| with_plus()?.parse().ok()).ok_or(EXPECTED_TIME)
}
