//! The settings that only `exec` has.

use std::ffi::OsString;
use std::time::Duration;

use axum::http::Uri;

use super::layer::{Key, Layer};
use super::{UsageError, election, values};
use crate::exec::{Health, MIN_STOP_GRACE, OnLoss, Options};

const DEFAULT_HEALTH_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_HEALTH_TIMEOUT: Duration = Duration::from_millis(500);

pub fn options(
    layer: &Layer,
    lease: Duration,
    command: Vec<OsString>,
) -> Result<Options, UsageError> {
    let health_timeout = layer.read(Key::HealthTimeout, health_timeout)?;
    let health = |url| Health { url, timeout: health_timeout.unwrap_or(DEFAULT_HEALTH_TIMEOUT) };
    Ok(Options {
        command,
        election: election(layer)?,
        listen: layer.read(Key::Listen, values::listen)?,
        stop_grace: layer
            .read(Key::StopGrace, |text| stop_grace(text, lease))?
            .unwrap_or(lease / 3),
        timeout: layer.read(Key::Timeout, values::duration)?,
        on_loss: layer.read(Key::OnLoss, on_loss)?.unwrap_or(OnLoss::Exit),
        health: layer.read(Key::HealthUrl, health_url)?.map(health),
    })
}

/// Just before a renewal, three quarters of the lease are left. Half leaves a quarter for it.
fn stop_grace(text: &str, lease: Duration) -> Result<Duration, String> {
    let (grace, longest) = (values::duration(text)?, lease / 2);
    if (MIN_STOP_GRACE..=longest).contains(&grace) {
        return Ok(grace);
    }
    Err(format!(
        "it must be from {MIN_STOP_GRACE:?} to half the lease, which is {longest:?}; \
         a longer one needs a longer --lease"
    ))
}

fn on_loss(text: &str) -> Result<OnLoss, &'static str> {
    match text.to_lowercase().as_str() {
        "exit" => Ok(OnLoss::Exit),
        "restart" => Ok(OnLoss::Restart),
        _ => Err("expected exit or restart"),
    }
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
    let timeout = values::duration(text)?;
    if timeout < MIN_HEALTH_TIMEOUT {
        return Err(format!("it must be at least {MIN_HEALTH_TIMEOUT:?}, for example 30s"));
    }
    Ok(timeout)
}
