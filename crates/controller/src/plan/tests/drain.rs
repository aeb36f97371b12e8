use std::time::Duration;

use tokio::time::Instant;

use super::fixture::observed;
use crate::plan::site::drain::{Step, step};

#[test]
fn a_drain_stops_the_workload_and_waits_until_nothing_could_run() {
    let stop = Instant::now();
    for (text, seconds_since_stop, expected) in [
        ("workload", None, "stop"),
        ("workload replicas=0", None, "stop"),
        ("workload", Some(9), "stop"),
        ("workload paused", None, "wait for Deployment default/web"),
        ("workload replicas=0, pod a terminating", Some(9), "wait for Pod a"),
        ("workload replicas=0, pod a finished, pod b left", Some(0), "verify"),
        ("workload kind=CronJob replicas=0, job terminating", Some(9), "wait for Job tick"),
        ("workload kind=CronJob replicas=0", Some(1), "wait until 2s"),
        ("workload kind=CronJob replicas=0", Some(2), "verify"),
    ] {
        let now = stop + Duration::from_secs(seconds_since_stop.unwrap_or(0));
        let snapshot = observed(&format!("site, {text}")).snapshot;
        let found = match step(&snapshot, seconds_since_stop.map(|_| stop), now) {
            Step::Stop(_) => "stop".to_owned(),
            Step::WaitFor(left) => format!("wait for {left}"),
            Step::WaitUntil(at) => format!("wait until {:?}", at - stop),
            Step::Verify => "verify".to_owned(),
        };
        assert_eq!(found, expected, "{text}");
    }
}
