use std::time::Duration;

use tokio::time::Instant;

use super::fixture::observed;
use crate::plan::site::drain::{DrainStep, step};

fn describe<'a>(
    text: &str,
    stopped: impl IntoIterator<Item = &'a str>,
    stop: Instant,
    now: Instant,
) -> String {
    let snapshot = observed(&format!("site, {text}")).snapshot;
    match step(&snapshot, &stopped.into_iter().map(|uid| (uid.into(), stop)).collect(), now) {
        DrainStep::Stop(workload) => format!("stop {}", workload.name),
        DrainStep::WaitFor(_, left) => format!("wait for {}", left.name),
        DrainStep::WaitUntil(at) => format!("wait until {:?}", at - stop),
        DrainStep::Verify => "verify".to_owned(),
    }
}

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
        ("workload strategy=label, pod a", None, "stop"),
        ("workload strategy=label, pod a active=5", Some(0), "stop"),
        ("workload strategy=label, pod a", Some(0), "verify"),
        ("workload kind=CronJob replicas=0, job terminating", Some(9), "wait for Job tick"),
        ("workload kind=CronJob replicas=0", Some(1), "wait until 2s"),
        ("workload kind=CronJob replicas=0", Some(2), "verify"),
    ] {
        let now = stop + Duration::from_secs(seconds_since_stop.unwrap_or(0));
        let found = describe(text, seconds_since_stop.map(|_| "web"), stop, now)
            .replace("stop web", "stop");
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn a_group_stops_from_its_last_step_on() {
    let db = "workload name=db order=1";
    for (rest, stopped, expected) in [
        ("workload order=2, workload name=api order=2", "", "stop web"),
        ("workload order=2 replicas=0, workload name=api order=2, pod a", "web", "stop api"),
        ("workload order=2 replicas=0, pod a terminating", "web", "wait for Pod a"),
        ("workload order=2 replicas=0, pod a of=db", "web", "stop db"),
        ("workload order=2 paused", "", "wait for Deployment default/web"),
    ] {
        let (text, now) = (format!("{db}, {rest}"), Instant::now());
        assert_eq!(describe(&text, stopped.split(' '), now, now), expected, "{text}");
    }
}
