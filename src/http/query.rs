//! The parameters that several routes take.

use std::time::Duration;

use axum::http::Uri;
use url::form_urlencoded::{self, Parse};

use crate::config::parse::duration;

const LONGEST_WAIT: Duration = Duration::from_mins(5);
const MAX_HOLDER_BYTES: usize = 64;

pub fn pairs(uri: &Uri) -> Parse<'_> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
}

pub fn wait(text: &str) -> Result<Duration, &'static str> {
    let wait = duration(text).ok().filter(|wait| *wait <= LONGEST_WAIT);
    wait.ok_or("wait: expected a duration up to 5m, such as 30s")
}

pub fn holder(text: &str) -> Result<String, &'static str> {
    let holder = (text.len() <= MAX_HOLDER_BYTES).then(|| text.to_owned());
    holder.ok_or("holder: expected a name of up to 64 bytes")
}
