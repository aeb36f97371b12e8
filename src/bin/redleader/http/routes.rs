//! The routes. Each answer is worked out when it is sent.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use redleader::{Client, Status};
use serde_json::{Value, json};

use super::leader;
use crate::metrics::Metrics;
use crate::status_source::{ElectionStatus, StatusSource};

/// The driver answers from memory, so one that takes this long is stuck.
const DRIVER_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Shared {
    pub(super) client: Client,
    pub(super) source: Arc<dyn StatusSource>,
    metrics: Metrics,
}

impl Shared {
    fn is_ready(&self, status: &Status) -> bool {
        status.has_quorum && self.source.readiness_problem(status).is_none()
    }

    async fn status(&self) -> Result<Status, (StatusCode, &'static str)> {
        match tokio::time::timeout(DRIVER_TIMEOUT, self.client.status()).await {
            Ok(Ok(status)) => Ok(status),
            _ => Err((StatusCode::SERVICE_UNAVAILABLE, "the election's loop has stopped\n")),
        }
    }
}

pub fn routes(client: Client, source: Arc<dyn StatusSource>, metrics: Metrics) -> Router {
    Router::new()
        .route("/", get(leader::name))
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .route("/leader", get(leader::leads))
        .route("/leader/{*election}", get(leader::leads_named))
        .route("/metrics", get(scrape))
        .with_state(Arc::new(Shared { client, source, metrics }))
}

async fn healthz(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.status().await?;
    let problem = shared.source.needs_restart();
    problem.map_or(Ok("ok\n"), |problem| Err((StatusCode::SERVICE_UNAVAILABLE, problem)))
}

async fn readyz(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.status().await.map(|status| {
        let ready = shared.is_ready(&status);
        let servers = status.servers.iter().map(|server| {
            json!({ "address": server.address, "up": server.up, "settled": server.settled, "problem": server.problem })
        });
        let mut body = json!({
            "ready": ready,
            "is_leader": shared.source.elections().iter().any(ElectionStatus::is_leader),
            "servers": servers.collect::<Vec<_>>(),
        });
        if let Some(filled) = shared.source.caches_are_filled() {
            body["caches_filled"] = filled.into();
        }
        if let Some(problem) = shared.source.readiness_problem(&status) {
            body["problem"] = problem.into();
        }
        answer(ready, body)
    })
}

async fn scrape(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.status().await.map(|status| {
        let text = shared.metrics.render(shared.is_ready(&status), &status, &*shared.source);
        ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
    })
}

pub(super) fn answer(yes: bool, body: Value) -> Response {
    let status = if yes { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}
