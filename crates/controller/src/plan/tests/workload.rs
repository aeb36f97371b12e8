use super::fixture::{describe, observed};
use crate::plan::workload::plan;

#[track_caller]
fn assert_plans(table: &[(&str, &str)]) {
    for (text, expected) in table {
        assert_eq!(describe(&plan(&observed(text).snapshot)), *expected, "{text}");
    }
}

#[test]
fn the_scale_strategy_keeps_one_replica_and_at_a_site_a_fence() {
    assert_plans(&[
        ("workload", "idle"),
        ("workload replicas=0", "scale to 1"),
        ("workload replicas=3 fence=5", "scale to 1"),
        ("workload kind=StatefulSet replicas=2", "scale to 1"),
        ("workload kind=CronJob replicas=0", "scale to 1"),
        ("workload kind=CronJob", "idle"),
        ("site, workload", "scale to 1"),
        ("site, workload fence=stopped-1", "scale to 1"),
        ("site, workload fence=5", "idle"),
    ]);
}

#[test]
fn a_workload_that_is_paused_or_invalid_gets_no_write() {
    for (text, problem) in [
        ("workload replicas=3 paused, pod a active=5 unready, pod b", None),
        ("workload replicas=3 strategy=big", Some(r#"set it to "scale" or "label"."#)),
        ("workload replicas=3 failover=soon", Some(r#"set it to "auto" or "manual"."#)),
        ("workload kind=CronJob replicas=0 strategy=label", Some(r#"set it to "scale"."#)),
        ("workload kind=StatefulSet replicas=3 deletes-claims", Some("would delete its volumes")),
        ("workload replicas=3, autoscaler", Some("would undo the scale strategy")),
        ("workload replicas=3, workload name=twin, pod a", Some("Deployment default/twin is in")),
        ("workload replicas=3 asks=0", Some("a whole number from 1 to 10000")),
        ("workload replicas=3 order=first", Some("redleader.io/order is \"first\"")),
        ("workload replicas=3 order=1, workload name=twin", Some("default/twin lacks")),
        ("workload replicas=3 order=1, workload name=db order=2 asks=x", Some("in the same group")),
        ("workload replicas=3 order=1, workload name=db order=2 paused", None),
        (
            "workload order=1 strategy=label, workload name=db order=2 strategy=label, pod a",
            Some("one active pod"),
        ),
        ("workload kind=DaemonSet, pod a", Some("has no /scale")),
        ("workload replicas=3 paused=yes", Some("redleader.io/paused is \"yes\"")),
        ("workload strategy=label selects-role, pod a", Some("Its selector has the label")),
        ("workload strategy=label template-role, pod a", Some("Its pod template has the label")),
        ("workload strategy=label template-asked, pod a", Some("which is for one pod")),
    ] {
        let snapshot = observed(text).snapshot;
        assert_eq!(describe(&plan(&snapshot)), "idle", "{text}");
        let found = snapshot.problem(&snapshot.workloads[0]);
        assert_eq!(found.is_some(), problem.is_some(), "{text}: {found:?}");
        assert!(found.iter().zip(problem).all(|(it, part)| it.contains(part)), "{text}: {found:?}");
    }
}

#[test]
fn what_only_harms_scaling_is_no_problem_for_the_label_strategy() {
    assert_plans(&[
        ("workload strategy=label, autoscaler, pod a, pod b", "fence b, promote a"),
        ("workload kind=StatefulSet strategy=label deletes-claims, pod a new", "stand by a"),
    ]);
}

#[test]
fn marks_come_off_what_has_left_once_the_strategy_has_nothing_to_do() {
    assert_plans(&[
        ("", "idle"),
        ("former", "clean up web"),
        ("former, pod a active=5 left, pod b left, pod c left mark=other", "clean up a b web"),
        ("workload, pod a active=5, pod b new", "clean up a"),
        ("workload replicas=3, pod a active=5", "scale to 1"),
        ("workload replicas=0, former name=old", "scale to 1"),
        ("workload, former name=old", "clean up old"),
        ("workload paused, pod a active=5, pod b left", "clean up b"),
        ("workload strategy=label, pod a active=5, pod b left", "clean up b"),
        ("workload strategy=label, pod a active=5 left, pod b", "fence a, promote b"),
    ]);
}

#[test]
fn a_workload_has_the_replicas_that_it_asks_for_and_an_autoscaler_may_change_them() {
    assert_plans(&[
        ("workload asks=3", "scale to 3"),
        ("workload replicas=3 asks=+3", "idle"),
        ("workload replicas=0 asks=3, autoscaler", "scale to 3"),
        ("workload replicas=7 asks=3, autoscaler", "idle"),
        ("site, workload replicas=7 asks=3, autoscaler", "scale to 7"),
        ("workload kind=CronJob replicas=0 asks=3", "scale to 1"),
    ]);
}

#[test]
fn a_site_notes_its_start_before_it_promotes_and_starts_nothing_beside_another_site_s_followers() {
    assert_plans(&[
        ("site, workload strategy=label, pod a", "start web"),
        ("site, workload strategy=label noted=east:auto:7, pod a, pod b", "fence b, promote a"),
        ("site, followers, workload strategy=label, pod a", "idle"),
        ("site, followers, workload replicas=0", "idle"),
        ("site, followers, workload replicas=2", "scale to 1"),
    ]);
}

#[test]
fn a_step_starts_once_those_before_it_are_ready_and_what_runs_waits_for_nothing() {
    let db = |rest: &str| format!("workload name=db order=-1 asks=2 {rest}");
    let table = [
        ("replicas=0, workload order=2 replicas=0", "scale db to 2"),
        (
            "replicas=2, workload order=2 replicas=0, pod a new of=db, pod b new of=db unready",
            "idle",
        ),
        ("replicas=2, workload order=2 replicas=0, pod a new of=db, pod b new of=db", "scale to 1"),
        ("replicas=2, workload order=-1 replicas=0", "scale to 1"),
        ("replicas=2, workload order=2 replicas=5", "scale to 1"),
        ("replicas=2, workload order=2 strategy=label, pod a, pod x new beside=db", "idle"),
        (
            "replicas=2, workload order=2 strategy=label, pod a, pod x new beside=db, pod y new beside=db",
            "fence , promote a",
        ),
        (
            "replicas=2, workload order=2 strategy=label, pod a active=5 unready, pod b",
            "fence a, promote b",
        ),
    ];
    for (rest, expected) in table {
        assert_plans(&[(&db(rest), expected)]);
    }
}
