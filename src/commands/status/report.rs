//! What the table and the JSON both show.

use std::time::Duration;

use redleader::{ElectionSurvey, ServerSurvey};
use redleader_controller::named_site;

pub fn problem(server: &ServerSurvey) -> Option<String> {
    let unreadable = (!server.unreadable.is_empty()).then(|| server.unreadable.join("; "));
    server.round_trip.clone().err().or(unreadable)
}

pub fn site(election: &ElectionSurvey) -> Option<&str> {
    election.site.as_deref().and_then(named_site)
}

pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
