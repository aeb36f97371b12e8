//! What every route reads, and how it answers.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use redleader::{Client, Status};
use serde::Serialize;

use super::metrics::Metrics;
use super::status_source::StatusSource;

/// The driver answers from memory, so one that takes this long is stuck.
const DRIVER_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Shared {
    pub client: Client,
    pub source: Arc<dyn StatusSource>,
    pub metrics: Metrics,
}

impl Shared {
    pub fn is_ready(&self, status: &Status) -> bool {
        status.has_quorum && self.source.readiness_problem(status).is_none()
    }

    pub async fn status(&self) -> Result<Status, (StatusCode, &'static str)> {
        match tokio::time::timeout(DRIVER_TIMEOUT, self.client.status()).await {
            Ok(Ok(status)) => Ok(status),
            _ => Err((StatusCode::SERVICE_UNAVAILABLE, "the election's loop has stopped\n")),
        }
    }
}

/// 200 for yes, and 503 for no.
pub fn answer(yes: bool, body: impl Serialize) -> Response {
    let status = if yes { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}
