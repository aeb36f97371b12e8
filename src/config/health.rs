//! `--health-url` and `--health-timeout`.

use std::time::Duration;

use axum::http::Uri;

use super::error::UsageError;
use super::layer::{Key, Layer};
use super::parse;
use crate::support::health::Health;

const MIN_HEALTH_TIMEOUT: Duration = Duration::from_millis(500);

pub fn read(layer: &Layer, default_timeout: Duration) -> Result<Option<Health>, UsageError> {
    let timeout = layer.read(Key::HealthTimeout, health_timeout)?.unwrap_or(default_timeout);
    Ok(layer.read(Key::HealthUrl, health_url)?.map(|url| Health::new(url, timeout)))
}

fn health_url(text: &str) -> Result<Uri, &'static str> {
    let is_plain = |url: &url::Url| {
        url.scheme() == "http" && url.username().is_empty() && url.password().is_none()
    };
    let url = url::Url::parse(text).ok().filter(is_plain);
    url.and_then(|url| url.as_str().parse().ok()).ok_or(
        "expected an http:// URL with no user or password, such as http://127.0.0.1:8080/healthz",
    )
}

fn health_timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse::duration(text)?;
    if timeout < MIN_HEALTH_TIMEOUT {
        return Err(format!("it must be at least {MIN_HEALTH_TIMEOUT:?}, for example 30s"));
    }
    Ok(timeout)
}
