//! `/locks/NAME`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use redleader_election::internal::term::election_of;

use super::held::Grant;
use super::refusal::Refusal;
use super::request::{Rest, parameter};
use super::state::Api;
use crate::http::query;

/// A caller that hangs up leaves the queue, because its future is dropped.
pub async fn take(
    State(api): State<Arc<Api>>,
    name: Rest,
    uri: Uri,
) -> Result<Json<Grant>, Refusal> {
    let (name, wait) = (name?.0, parameter(&uri, "wait", query::wait)?.unwrap_or_default());
    let (lock, permit) = (api.client.lock(&name)?, api.admit()?);
    let won = tokio::select! {
        biased;
        () = api.stopping.begun() => return Err(Refusal::stopping()),
        won = election_of(&lock).campaign_within(wait) => won?,
    };
    let won = won.ok_or(Refusal::new(StatusCode::CONFLICT, "the lock is held"))?;
    let grant = api.held.add(name, won, permit);
    grant.map(Json).ok_or(Refusal::unavailable("the lock was lost as soon as it was won"))
}

pub async fn renew(State(api): State<Arc<Api>>, path: Rest) -> Result<Json<Grant>, Refusal> {
    let path = path?;
    let (name, id) = name_and_id(&path)?;
    if api.stopping.has_begun() {
        return Err(Refusal { status: StatusCode::GONE, ..Refusal::stopping() });
    }
    api.held.renew(name, id).map(Json).ok_or_else(gone)
}

pub async fn release(State(api): State<Arc<Api>>, path: Rest) -> Result<StatusCode, Refusal> {
    let path = path?;
    let (name, id) = name_and_id(&path)?;
    api.held.release(name, id).await.then_some(StatusCode::NO_CONTENT).ok_or_else(gone)
}

fn name_and_id(path: &str) -> Result<(&str, &str), Refusal> {
    path.rsplit_once('/').ok_or(Refusal::bad_request("expected /locks/NAME/ID"))
}

fn gone() -> Refusal {
    Refusal::new(StatusCode::GONE, "this id does not hold the lock, or must give it up")
}
