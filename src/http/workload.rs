//! What a controller adds to an election's route: the facts that `redleader status` shows.

use std::time::Duration;

use redleader::Observer;
use redleader_election::internal::status::{Activity, Fault, own_status};
use serde::Serialize;
use tokio::time::timeout;

use super::shared::Shared;
use crate::support::output::time;

/// The route must answer even if the election's loop is stuck.
const DRIVER_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub struct Workload {
    active: Vec<String>,
    site: Option<String>,
    since: Option<String>,
    why: Option<String>,
    is_down: bool,
    problem: Option<Fault>,
    detail: Option<String>,
    takeover_ms: Option<u128>,
}

impl Workload {
    pub async fn of(shared: &Shared, election: &str, observer: Option<&Observer>) -> Option<Self> {
        let Activity { active, since_ms, why, is_down, problem, .. } =
            shared.source.activity(election)?;
        let hold = observer?.site_hold().filter(|hold| hold.is_current);
        let own = match observer?.leader() {
            None => timeout(DRIVER_TIMEOUT, own_status(&shared.client, election)).await.ok(),
            Some(_) => None,
        };
        Some(Self {
            active,
            site: hold.map(|hold| hold.site),
            since: (since_ms > 0).then(|| time(Duration::from_millis(since_ms))),
            why: Some(why).filter(|why| !why.is_empty()),
            is_down,
            problem: problem.as_ref().map(|problem| problem.fault),
            detail: problem.map(|problem| problem.detail),
            takeover_ms: own.flatten().and_then(|own| Some(own.attempts_in?.as_millis())),
        })
    }
}
