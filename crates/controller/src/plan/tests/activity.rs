use std::time::Duration;

use redleader_election::{Failover, State};

use super::fixture::{Observed, observed};
use crate::objects::vacancy::Vacancy;
use crate::plan::active_period::{Active, ActivePeriod, Causes, Demotion};
use crate::plan::activity::{ReplicaFacts, judge};

fn facts(observed: &Observed, state: State) -> ReplicaFacts<'_> {
    let theirs = observed.hold.as_ref();
    let hold = theirs.map(|hold| (&*hold.site, Failover::Manual));
    let vacancy = Vacancy { state, hold };
    ReplicaFacts {
        theirs,
        vacancy: (state != State::Led).then_some(vacancy),
        ..ReplicaFacts::default()
    }
}

#[test]
fn a_lost_quorum_is_named_as_status_names_it_and_hides_nothing_worse() {
    let lost = "no_quorum: Most servers cannot vote in it, so nobody can lead.";
    for (text, expected) in [
        ("workload strategy=label, pod a active=5", lost.to_owned()),
        ("workload strategy=label, pod a", lost.to_owned()),
        ("site, workload replicas=0", lost.to_owned()),
        (
            "workload, pod a new unready",
            format!("{lost} Deployment default/web has no Ready pod. Pod a is unready on no node."),
        ),
        (
            "workload, pod a running, pod b running",
            "several_active: Deployment default/web has more than one running pod: a, b."
                .to_owned(),
        ),
    ] {
        let observed = observed(text);
        let awaits_transfer = text.starts_with("site");
        let facts = ReplicaFacts { awaits_transfer, ..facts(&observed, State::NoQuorum) };
        let problem = judge(&observed.snapshot, &facts).problem.unwrap();
        assert_eq!(format!("{}: {}", problem.fault.name(), problem.detail), expected, "{text}");
    }
}

#[test]
fn the_history_follows_a_group_as_a_whole_and_no_single_replica() {
    let group = "workload order=1, workload name=db order=2 replicas=2 asks=2";
    for (pods, expected) in [
        ("pod a", None),
        ("pod a, pod b of=db", Some(["a", "deployment/db"])),
        ("pod a, pod b of=db, pod c of=db", Some(["a", "deployment/db"])),
        ("pod a unready, pod b of=db", None),
    ] {
        let holder = Active::here(&observed(&format!("{group}, {pods}")).snapshot);
        assert_eq!(holder, expected.map(|it| Active::Pods(it.map(str::to_owned).into())), "{pods}");
    }
}

#[test]
fn each_state_has_its_active_pods_and_its_problem() {
    for (text, has_leader, expected) in [
        ("workload strategy=label, pod a active=5, pod b", true, "a: well"),
        ("workload strategy=label, pod a active=5, pod b", false, "a: waiting"),
        ("workload strategy=label, pod a active=5 unready, pod b", false, "down: waiting"),
        ("workload strategy=label, pod a active=5 unready", true, "down: no_ready_pod"),
        ("workload strategy=label, pod a excluded", true, "down: no_ready_pod"),
        ("workload strategy=label, pod a active=5, pod b active", false, "a b: several_active"),
        ("workload strategy=label replicas=0", true, ": no_replicas"),
        ("workload strategy=label paused, pod a new", true, "down: paused"),
        ("workload paused replicas=0", true, ": paused"),
        ("workload strategy=lable, pod a new", true, "a: invalid"),
        ("workload replicas=0", true, "down: waiting"),
        ("workload replicas=2 asks=2, pod a new, pod b new", true, "a b: well"),
        ("workload, pod a running terminating, pod b running", true, "b: several_active"),
        (
            "workload paused stamped, pod a new running, pod b new running",
            true,
            "a b: several_active",
        ),
        ("workload overlap=allow, pod a running, pod b running", true, "a b: well"),
        ("workload kind=CronJob", true, "cronjob/web: well"),
        ("workload, pod a new, stale", true, "down a: cannot_see_cluster"),
        ("site, workload replicas=0, hold west", true, ": well"),
        ("site, workload replicas=0, hold west", false, "down: site_silent"),
    ] {
        let observed = observed(text);
        let state = if has_leader { State::Led } else { State::Free };
        let diagnosis = judge(&observed.snapshot, &facts(&observed, state));
        let words =
            diagnosis.is_down.then(|| "down".to_owned()).into_iter().chain(diagnosis.active);
        let problem = diagnosis.problem.map_or("well", |problem| problem.fault.name());
        assert_eq!(format!("{}: {problem}", Vec::from_iter(words).join(" ")), expected, "{text}");
    }
}

#[test]
fn a_move_that_the_cache_shows_all_at_once_still_has_its_gap_and_its_cause() {
    let [began, demoted, now] = [1, 5, 7].map(Duration::from_secs);
    let pods = |name: &str| Active::Pods(vec![name.to_owned()]);
    let snapshot = observed("workload strategy=label, pod a, pod b active=6").snapshot;
    let demotion = Demotion { pod: "a".to_owned(), at: demoted, cause: "asked".to_owned() };
    let causes = Causes { demotion: Some(&demotion), ..Causes::default() };
    let turns = ActivePeriod::first(pods("a"), began).next(pods("b"), &snapshot, &causes, now);
    assert_eq!((turns[0].gap_until(&turns[1]), &*turns[1].why), (Some(now - demoted), "asked"));

    // That demotion says nothing of the pod's next turn.
    let turns = ActivePeriod::first(pods("a"), now).next(pods("b"), &snapshot, &causes, now);
    assert_eq!((turns.len(), &*turns[0].why), (1, "a was replaced"));
}

#[test]
fn a_self_fence_is_the_cause_whichever_watch_shows_it_first() {
    let fenced = "its site lost the election, or could not confirm its hold";
    let west = Active::OtherSite("west".to_owned());
    for (text, holder, leads, expected) in [
        ("workload replicas=0 fence=stopped-1, pod a terminating", Active::Nobody, false, fenced),
        ("workload asked=1, pod a terminating", Active::Nobody, false, fenced),
        ("workload strategy=label asked=1, pod a", Active::Nobody, false, fenced),
        ("workload, pod a terminating", west, false, fenced),
        ("workload asked=1, pod a unready", Active::Nobody, false, "a stopped being Ready"),
        ("workload asked=1, pod a terminating", Active::Nobody, true, "a was deleted"),
        ("workload confirmed=1, pod a terminating", Active::Nobody, false, "a was deleted"),
    ] {
        let snapshot = observed(&format!("site, {text}")).snapshot;
        let (causes, now) = (Causes { leads, ..Causes::default() }, Duration::ZERO);
        let active = ActivePeriod::first(Active::Pods(vec!["a".to_owned()]), now);
        assert_eq!(active.next(holder, &snapshot, &causes, now)[0].why, expected, "{text}");
    }
}

#[test]
fn no_active_pod_is_desired_of_a_workload_that_is_paused_or_scaled_to_nothing() {
    for (words, desired) in [("paused", None), ("replicas=0", Some(0)), ("strategy=x", Some(1))] {
        let snapshot = observed(&format!("workload strategy=label {words}")).snapshot;
        assert_eq!(snapshot.pod_counts(&snapshot.workloads[0]).desired, desired, "{words}");
    }
}
