//! The routes. Each answer is worked out when it is sent.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use redleader::Client;
use serde::Serialize;

use super::leader;
use super::metrics::Metrics;
use super::shared::{Shared, answer};
use super::status_source::{Observed, StatusSource};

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

#[derive(Serialize)]
struct Readiness<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    caches_filled: Option<bool>,
    is_leader: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    ready: bool,
    servers: Vec<Server<'a>>,
}

#[derive(Serialize)]
struct Server<'a> {
    address: &'a str,
    problem: Option<&'a str>,
    settled: bool,
    up: bool,
}

async fn readyz(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.status().await.map(|status| {
        let ready = shared.is_ready(&status);
        let servers = status.servers.iter().map(|server| Server {
            address: &server.address,
            problem: server.problem.as_deref(),
            settled: server.settled,
            up: server.up,
        });
        let body = Readiness {
            caches_filled: shared.source.caches_are_filled(),
            is_leader: shared.source.elections().iter().any(Observed::is_leader),
            problem: shared.source.readiness_problem(&status),
            ready,
            servers: servers.collect(),
        };
        answer(ready, body)
    })
}

async fn scrape(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.status().await.map(|status| {
        let text = shared.metrics.render(shared.is_ready(&status), &status, &*shared.source);
        ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
    })
}
