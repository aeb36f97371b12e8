use std::time::Duration;

use redleader_election::internal::sites::Takeover;
use tokio::time::Instant;

use super::fixture::{east, observed};
use crate::plan::site::activation::note;
use crate::plan::site::failback::{Overruled, SiteFailbackTimer, target};

const WAIT: Duration = Duration::from_mins(10);
const PREFERS_WEST: &str = "site, workload prefer-site=west failback=10m";

/// Such as `west released named`.
fn takeover(text: &str) -> Takeover {
    Takeover {
        previous: ["east", "west"].into_iter().find(|it| text.contains(it)).map(str::to_owned),
        was_released: text.contains("released"),
        transfer: text.contains("named").then_some(1),
        ..Takeover::default()
    }
}

#[test]
fn a_site_fails_back_unless_an_operator_may_have_sent_the_workload_there() {
    for (how, words, fails_back) in [
        ("", "replicas=0", true),
        ("west", "replicas=0", true),
        ("west", "replicas=0 no-failback-to=west", true),
        ("west released named", "replicas=0", false),
        ("west named", "replicas=0", false),
        ("east", "", true),
        ("east", "no-failback-to=west", false),
        ("east", "no-failback-to=north", true),
        ("east", "replicas=0 fence=stopped-1", true),
        ("east", "replicas=0 fence=stopped-1 no-failback-to=west", false),
        ("east released", "replicas=0", true),
        ("east", "replicas=0", false),
    ] {
        let snapshot = observed(&format!("{PREFERS_WEST} {words}")).snapshot;
        let mut overruled = Overruled::default();
        overruled.review(&east(), &snapshot, &takeover(how));
        let expected = fails_back.then_some(("west", WAIT));
        assert_eq!(target(&east(), &snapshot, &overruled), expected, "{how}: {words}");
    }
}

#[test]
fn the_wait_starts_again_after_any_doubt_and_doubles_with_each_further_loss_in_a_day() {
    let (snapshot, mut timer, start) =
        (observed(PREFERS_WEST).snapshot, SiteFailbackTimer::default(), Instant::now());
    let (healthy, at) = (Some(("west", WAIT)), |minutes| start + Duration::from_mins(minutes));
    assert_eq!([0, 5].map(|now| timer.review(healthy, at(now))), [Some(at(10)); 2]);
    assert_eq!(timer.review(None, at(6)), None);
    assert_eq!(timer.review(healthy, at(7)), Some(at(17)));

    let waits = [100, 200, 300, 2000].map(|now| {
        for holder in ["west", "east"] {
            timer.note_holder(&east(), &snapshot, holder, at(now));
        }
        timer.review(None, at(now));
        (timer.review(healthy, at(now)).unwrap() - at(now)).as_secs() / 60
    });
    assert_eq!(waits, [10, 20, 40, 10]);
}

#[test]
fn an_activation_says_whether_it_was_planned() {
    for (how, expected) in [
        ("west released named", "was planned"),
        ("named", "was planned"),
        ("west named", "was unplanned"),
        ("west", "was unplanned"),
        ("east", "has not moved"),
        ("", "has not moved"),
    ] {
        assert!(note("east", 7, &takeover(how)).contains(expected), "{how}");
    }
}
