use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::jiff::Timestamp;
use serde_json::{from_value, json};
use tokio::time::Instant;

use super::fixture::{LEASE, observed};
use crate::objects::gate::{GatePod, GateView};
use crate::objects::opt_in::Mode;
use crate::objects::others::ReplicaSet;
use crate::objects::pod::Pod;
use crate::objects::snapshot::{Member, Snapshot};
use crate::objects::workload::Workload;
use crate::plan::gate::lift::{Cause, LiftStep, step};
use crate::plan::gate::{site, stamp};

/// A pod called `forced` was deleted by force, and so was one called `stopped`, longer ago.
fn view(snapshot: &Snapshot, now: Instant) -> GateView {
    let pod = |member: &Member| {
        let (name, revision) = (format!("set-{}", member.revision()).into(), member.revision());
        let workload = snapshot.workloads.iter().find(|it| member.is_of(it)).cloned();
        let has_set = workload.as_ref().is_some_and(|it| it.kind.may_have_replica_sets());
        GatePod {
            pod: member.pod.clone(),
            replica_set: has_set
                .then(|| Arc::new(ReplicaSet { name, revision, ..ReplicaSet::default() })),
            runs_until: match &*member.pod.name {
                "forced" => Some(now + LEASE),
                name => (name == "stopped").then_some(now),
            },
            workload,
        }
    };
    GateView {
        pods: snapshot.members.iter().map(pod).collect(),
        lost_nodes: vec!["lost".into()],
        ..GateView::default()
    }
}

#[test]
fn one_pod_is_lifted_once_no_other_may_run() {
    let names = |pods: Vec<&Pod>| Vec::from_iter(pods.iter().map(|it| &*it.name)).join(" ");
    for (text, expected) in [
        ("workload, pod a", "idle"),
        ("workload, pod a gated", "lift a, fence "),
        ("workload, pod a gated terminating", "idle"),
        ("workload, pod a gated created=2, pod b gated created=1", "lift b, fence a"),
        ("workload, pod a gated, pod b gated revision=2", "lift b, fence a"),
        ("workload replicas=3, pod a unready, pod b gated", "wait for a"),
        ("workload, pod a terminating, pod b gated revision=2", "wait for a"),
        ("workload, pod a, pod b gated revision=2", "scale set-1 to 0"),
        ("workload rollout-paused, pod a, pod b gated revision=2", "wait for a"),
        ("workload, pod a revision=3, pod b gated revision=2", "wait for a"),
        ("workload, pod forced, pod b gated revision=2", "wait out forced"),
        ("workload, pod stopped, pod b gated", "lift b, fence "),
        ("workload, pod a unowned, pod b gated", "wait for a"),
        ("workload, pod a unowned gated, pod b gated", "lift b, fence a"),
        (
            "workload order=1, workload name=api order=1, pod api-1 unowned, pod b gated",
            "lift b, fence ",
        ),
        (
            "workload order=1, workload name=api order=1, pod web-1 unowned, pod b gated",
            "wait for web-1",
        ),
        ("workload kind=StatefulSet replicas=2, pod web-1 gated", "idle"),
        ("workload kind=StatefulSet, pod web-0 gated, pod web-1, pod web-2", "delete web-2"),
        (
            "workload kind=StatefulSet, pod web-0 gated, pod web-1, pod web-2 terminating",
            "wait for web-1",
        ),
        ("workload kind=StatefulSet replicas=2, pod web-0 gated, pod web-1", "wait for web-1"),
        ("workload overlap=Allow, pod a, pod b gated", "lift all of b"),
        ("workload overlap=alow, pod a, pod b gated", "wait for a"),
        ("workload asks=2, pod a gated, pod b gated", "lift all of a b"),
        ("workload asks=1, autoscaler, pod a, pod b gated", "lift all of b"),
        ("workload asks=1, autoscaler 1, pod a, pod b gated", "wait for a"),
        ("workload paused stamped, pod a, pod b gated", "wait for a"),
        ("workload paused stamped replicas=2, pod a, pod b gated", "lift all of b"),
        // Guarded pods. It is second 100.
        ("workload, pod a, pod b gated guard=unscheduled revision=2", "schedule b"),
        ("workload, pod a, pod b gated guard=pulling revision=2", "let b prepare"),
        ("workload, pod a, pod b gated guard=waiting revision=2", "scale set-1 to 0"),
        ("workload, pod a, pod b gated guard=unschedulable revision=2", "scale set-1 to 0"),
        (
            "workload, pod a, pod b gated guard=attaching on=x created=90 revision=2",
            "let b prepare",
        ),
        (
            "workload, pod a, pod b gated guard=attaching on=x created=60 revision=2",
            "scale set-1 to 0",
        ),
        ("workload, pod b gated guard=unschedulable", "let b prepare"),
        ("workload, pod a guard=granted terminating, pod b gated guard=waiting", "wait for a"),
        ("workload, pod a guard=revoked, pod b gated guard=waiting", "lift b, fence "),
        ("workload, pod a gated guard=pulling, pod b gated guard=unscheduled", "let a prepare"),
        (
            "workload, pod a gated guard=unscheduled, pod b gated guard=pulling revision=2",
            "schedule a",
        ),
        (
            "workload, pod a gated guard=waiting, pod b gated guard=pulling revision=2",
            "lift a, fence b",
        ),
        ("workload, pod a gated guard=pulling on=lost", "discard a"),
        ("workload, pod a gated guard=waiting on=lost", "lift a, fence "),
        ("workload, pod a gated guard=waiting on=x terminating overdue", "discard a"),
        ("workload, pod a guard=granted on=lost terminating overdue", "idle"),
        ("workload, pod a gated guard=avoiding created=50", "let a prepare"),
        ("workload, pod a gated guard=avoiding created=30", "discard a"),
    ] {
        let (snapshot, now) = (observed(text).snapshot, Instant::now());
        let (view, wall) = (view(&snapshot, now), Timestamp::from_second(100).unwrap());
        let found = match step(&snapshot, &view, &snapshot.workloads[0], (now, wall)) {
            LiftStep::Idle => "idle".to_owned(),
            LiftStep::LiftAll(pods) => format!("lift all of {}", names(pods)),
            LiftStep::LiftOne { next, others } => {
                format!("lift {}, fence {}", next.pod.name, names(others))
            }
            LiftStep::ScaleToZero(set) => format!("scale {} to 0", set.name),
            LiftStep::Schedule(pod) => format!("schedule {}", pod.name),
            LiftStep::Discard(pod, _) => format!("discard {}", pod.name),
            LiftStep::Wait { next, cause: Cause::Unprepared } => {
                format!("let {} prepare", next.name)
            }
            LiftStep::Delete(pod) => format!("delete {}", pod.name),
            LiftStep::Wait { cause: Cause::Running(pod), .. } => format!("wait for {}", pod.name),
            LiftStep::Wait { cause: Cause::Forced(pod, _), .. } => format!("wait out {}", pod.name),
            other @ LiftStep::Wait { .. } => format!("{other:?}"),
        };
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn only_the_site_that_holds_the_election_starts_pods() {
    for (text, is_new, expected) in [
        ("workload", true, true),
        ("site, workload noted=east:auto:7, hold east", true, true),
        ("site, workload, hold east", false, false),
        ("site, workload noted=east:auto:7, hold east unconfirmed", false, false),
        ("site, workload noted=east:auto:7", false, false),
        ("site, workload noted=east:manual:7", false, true),
        ("site, workload noted=east:manual:7", true, false),
        ("site, workload noted=east:manual:7, hold east manual past unconfirmed", true, true),
        ("site, workload noted=east:manual:5 fence=5, hold west", false, false),
        ("site, workload noted=east:manual:9 fence=9, hold west", false, true),
        ("site, workload noted=old:manual:7, hold old manual", false, true),
        ("site, workload paused, hold west", false, true),
        ("site, workload strategy=scael, hold west", false, false),
    ] {
        let observed = observed(text);
        let (snapshot, hold) = (&observed.snapshot, observed.hold.as_ref());
        let watched_for = if is_new { Duration::ZERO } else { LEASE * 2 };
        assert_eq!(
            site::may_start(snapshot, &snapshot.workloads[0], hold, LEASE, watched_for),
            expected,
            "{text}"
        );
    }
}

#[test]
fn upkeep_waits_for_the_end_of_a_site_s_stop() {
    for (text, expected) in [
        ("workload replicas=0, pod a", false),
        ("site, workload, pod a", false),
        ("site, workload replicas=0", false),
        ("site, workload replicas=0 fence=7, pod a terminating, hold east", true),
        ("site, workload replicas=0 fence=stopped-1, hold east unconfirmed", true),
        ("site, workload replicas=0 fence=stopped-1, hold west", false),
    ] {
        let observed = observed(text);
        let (snapshot, hold) = (&observed.snapshot, observed.hold.as_ref());
        assert_eq!(
            site::is_stopping(snapshot, &snapshot.workloads[0], hold, LEASE),
            expected,
            "{text}"
        );
    }
}

#[test]
fn only_a_singleton_is_restarted_for_the_stamp() {
    // Whether it has the stamp after a write that replaces no pod, and after one that does.
    for (text, expected) in [
        ("workload", [true, true]),
        ("workload kind=StatefulSet replicas=3", [true, true]),
        ("workload stamped overlap=allow", [false, false]),
        ("workload stamped strategy=label", [false, false]),
        ("workload stamped asks=2", [false, false]),
        ("workload kind=CronJob", [false, false]),
        ("workload, autoscaler", [false, true]),
        ("workload paused", [false, false]),
        ("workload stamped paused", [true, true]),
        ("workload stamped strategy=lable", [true, true]),
        ("site, workload asks=2", [false, true]),
        ("site, workload overlap=allow", [false, true]),
        ("site, workload asks=2 replicas=0", [true, true]),
        ("site, workload kind=CronJob", [true, true]),
        ("site, workload strategy=label", [false, false]),
    ] {
        let snapshot = observed(text).snapshot;
        let workload = &snapshot.workloads[0];
        let has_stamp =
            |it| stamp::wanted(&snapshot, workload, workload.stamp.as_ref(), it).is_some();
        assert_eq!([false, true].map(has_stamp), expected, "{text}");
    }
}

#[test]
fn a_slip_in_a_setting_that_prevents_a_scale_down_makes_the_workload_invalid() {
    for (labels, annotations, is_invalid) in [
        (json!({ "redleader.io/strategy": "label" }), json!({}), true),
        (
            json!({ "redleader.io/paused": "true" }),
            json!({ "redleader.io/strategy": "scale" }),
            true,
        ),
        (json!({}), json!({ "redleader.io/Stratgey": "label" }), true),
        (json!({}), json!({ "readleader.io/strategy": "label" }), true),
        (json!({}), json!({ "redleader.com/strategy": "label" }), true),
        (json!({}), json!({ "redleader.io/mode": "label" }), true),
        (json!({}), json!({ "redleader.io/replica": "3" }), true),
        (json!({}), json!({ "redleader.io/pause": "true" }), true),
        (
            json!({}),
            json!({ "redleader.io/pause": "true", "redleader.io/strategy": "label" }),
            false,
        ),
        (
            json!({ "redleader.io/strategy": "scale" }),
            json!({ "redleader.io/strategy": "scale" }),
            false,
        ),
        (json!({}), json!({ "redleader.io/oder": "1", "example.com/strategy": "label" }), false),
    ] {
        let mut metadata = json!({ "labels": labels, "annotations": annotations });
        metadata["labels"]["redleader.io/election"] = json!("label");
        let manifest = json!({ "metadata": metadata, "spec": { "selector": {}, "template": {} } });
        let workload = Workload::read(&from_value::<Deployment>(manifest).unwrap()).unwrap();
        assert_eq!(
            matches!(workload.opt_in.unwrap().mode, Mode::Invalid(_)),
            is_invalid,
            "{metadata}"
        );
    }
}
