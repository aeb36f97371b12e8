use std::time::Duration;

use tokio::time::Instant;

use super::fixture::observed;
use crate::plan::ignored::ignored;
use crate::plan::pod_failback::PodFailback;
use crate::plan::workload::plan;
use crate::plan::writes::Plan;

fn text(wishes: &str, pods: &str) -> String {
    format!("workload strategy=label {wishes}, pod {}", pods.replace(", ", ", pod "))
}

#[track_caller]
fn assert_moves(wishes: &str, table: &[(&str, &str)]) {
    for (pods, expected) in table {
        let planned = match plan(&observed(&text(wishes, pods)).snapshot) {
            Plan::Promote { chosen, cause, .. } => format!("{} {cause:?}", chosen.name),
            Plan::StandBy(pods) => format!("mark {}", pods.len()),
            other => format!("{other:?}"),
        };
        assert!(planned.starts_with(expected), "{wishes}; {pods}: {planned}");
    }
}

#[test]
fn a_silent_pod_gives_way_only_to_one_that_answers() {
    assert_moves(
        "probe-timeout=3s",
        &[
            ("a active=5 answering, b answering", "Idle"),
            ("a active=5 silent, b failing, c answering", "c Silence"),
            ("a active=5 silent, b failing, c unknown, d", "Idle"),
            ("a active=5 silent, b answering excluded", "Idle"),
            ("a active=5 silent, b answering cordoned, c answering", "c Silence"),
            ("a active=5 silent, b answering cordoned", "b Silence"),
            ("a active=5 silent by-hand, b answering", "b Silence"),
            ("a active=5 unready, b failing, c unknown", "c Vacancy"),
            ("a active=5 unready, b failing", "b Vacancy"),
            ("a active=5 answering, b failing asked", "b ByHand"),
        ],
    );
    assert_moves("", &[("a active=5 silent, b answering", "Idle")]);
}

#[test]
fn an_early_handover_follows_a_cordon_and_a_rollout() {
    assert_moves(
        "handover=early",
        &[
            ("a active=5 cordoned, b cordoned, c", "c Cordon"),
            ("a active=5 cordoned, b cordoned", "Idle"),
            ("a active=5 cordoned by-hand, b", "b Cordon"),
            ("a active=5 cordoned by-hand=cordon, b", "Idle"),
            ("a active=5, b, c revision=2", "c Rollout"),
            ("a active=5, b revision=2 unready", "Idle"),
            ("a active=5, b revision=2 cordoned", "Idle"),
            ("a active=5, b revision=2, c revision=3 unready", "Idle"),
            ("a active=5 revision=2, b revision=2, c", "Idle"),
            ("a active=5 by-hand, b revision=2", "b Rollout"),
            ("a active=5 by-hand=rollout, b revision=2", "Idle"),
            (
                "a asked cordoned, b active=5 revision=2",
                "a ByHand(ByHand { despite_cordon: true, despite_rollout: true })",
            ),
        ],
    );
    let rolling = "web-1 active=5, web-2 revision=2";
    for (wishes, expected) in [
        ("handover=early rollout-paused", "Idle"),
        ("handover=early kind=StatefulSet partition=1", "web-2 Rollout"),
        ("handover=early kind=StatefulSet partition=2", "Idle"),
        ("handover=early kind=StatefulSet on-delete", "Idle"),
        ("", "Idle"),
    ] {
        assert_moves(wishes, &[(rolling, expected)]);
    }
    assert_moves(
        "handover=early probe-timeout=3s",
        &[
            ("a active=5 answering cordoned, b unknown, c failing", "Idle"),
            ("a active=5 answering cordoned, b unknown, c answering", "c Cordon"),
        ],
    );
    assert_moves(
        "",
        &[
            ("a active=5 cordoned, b", "Idle"),
            ("a cordoned revision=2, b", "b Vacancy"),
            ("a cordoned", "a Vacancy"),
        ],
    );
}

#[test]
fn preferences_choose_and_only_a_failback_moves() {
    assert_moves(
        "prefer=zone=a",
        &[
            ("a, b zone=a", "b Vacancy"),
            ("a, b node-zone=a", "b Vacancy"),
            ("a node-zone=a zone=b, b zone=a", "b Vacancy"),
            ("a revision=2, b zone=a", "b Vacancy"),
            ("a, b zone=a cordoned", "a Vacancy"),
            ("a, b zone=a excluded", "a Vacancy"),
            ("a new, b new", "mark 2"),
            ("a active=5, b zone=a steady", "Idle"),
        ],
    );
    assert_moves(
        "prefer=zone=a failback=2m",
        &[
            ("a active=5, b zone=a", "Idle"),
            ("a active=5, b zone=a steady", "b Failback"),
            ("a active=5 zone=a, b zone=a steady", "Idle"),
            ("a active=5 by-hand, b zone=a steady", "Idle"),
            ("a active=5, b zone=a steady cordoned", "Idle"),
            ("a active=5 revision=2, b zone=a steady", "Idle"),
            ("a active=5, b zone=a steady revision=2", "b Failback"),
        ],
    );
    let canary = ("a active=5, b zone=a steady revision=2", "Idle");
    assert_moves("prefer=zone=a failback=2m rollout-paused", &[canary]);
    assert_moves("prefer=zone=a handover=early", &[("a revision=2, b zone=a", "a Vacancy")]);
}

#[test]
fn an_excluded_pod_is_never_chosen_and_keeps_the_role_only_for_want_of_another() {
    assert_moves(
        "",
        &[
            ("a excluded", "Idle"),
            ("a active=5, b excluded asked", "Idle"),
            ("a active=5 excluded, b", "b Exclusion"),
            ("a active=5 excluded, b unready", "Idle"),
        ],
    );
}

#[test]
fn the_time_for_a_failback_starts_again_after_any_lapse() {
    let (mut timer, start) = (PodFailback::default(), Instant::now());
    for (minute, pod, is_steady, wakes_at) in [
        (0, "answering", false, Some(2)),
        (1, "failing", false, None),
        (2, "answering", false, Some(4)),
        (3, "answering ready-since=1", false, Some(5)),
        (5, "answering ready-since=1", true, None),
        (6, "answering unready", false, None),
    ] {
        let at = |minute| start + Duration::from_mins(minute);
        let wishes = "prefer=zone=a failback=2m probe-timeout=3s";
        let snapshot = observed(&text(wishes, &format!("a active=5, b zone=a {pod}"))).snapshot;
        let (steady, next) = timer.review(&snapshot, at(minute));
        assert_eq!((steady.contains("b"), next), (is_steady, wakes_at.map(at)), "{minute}");
    }
}

#[test]
fn a_setting_with_no_effect_is_named_and_costs_no_failover() {
    let long = format!("prefer={}", "a".repeat(1025));
    for (wishes, expected) in [
        ("probe-timeout=3", "probe-timeout is \"3\"; set it to a duration from 500ms to 5m"),
        ("probe-timeout=499ms", "from 500ms to 5m"),
        ("probe-timeout=3S", "finds no readiness probe"),
        ("handover=true", "handover is \"true\"; set it to \"early\""),
        ("handover=Early", "sees no cordon; start the controller with --watch-nodes"),
        ("prefer=zone:a", "set it to a label selector"),
        ("prefer=zone=a", "matches no pod"),
        (&long, "past the limit of 1024 bytes"),
        ("failback=2M", "has no pod to return to, and no site"),
        ("oder=1", "redleader.io/oder is not an annotation that redleader knows"),
        ("asks=3", "replicas has no effect"),
        ("prefer-site=east failback=2m", "needs a controller with --site"),
        ("failback=99999years", "from 1s to 24h"),
        ("strategy=scale handover=early", "needs redleader.io/strategy: label"),
    ] {
        let snapshot = observed(&text(wishes, "a active=5")).snapshot;
        let notes = ignored(&snapshot);
        assert!(
            matches!(&notes[..], [(_, note)] if note.contains(expected)),
            "{wishes}: {notes:?}"
        );
        assert!(snapshot.is_managed());
    }
}
