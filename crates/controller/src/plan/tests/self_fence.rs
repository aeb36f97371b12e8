use std::time::Duration;

use tokio::time::Instant;

use super::fixture::{LEASE, Observed, east, observed};
use crate::objects::hold::{FailoverMode, HoldCheck, LastHold};
use crate::objects::workload::Workload;
use crate::plan::site::self_fence::{Cause, FenceFacts, Order, SelfFence, may_clean_up};

/// What a new replica orders at once, and then after a minute in which Redis has shown nothing.
#[test]
fn a_standby_stops_the_workload_for_another_site_s_hold_or_in_auto_for_silence() {
    for (text, expected) in [
        ("workload", ["wait", "stop"]),
        ("workload, hold east", ["wait", "stop"]),
        ("workload replicas=0", ["wait", "wait"]),
        ("workload kind=CronJob replicas=0, job", ["wait", "stop"]),
        ("workload kind=CronJob replicas=0, job terminating", ["wait", "wait"]),
        ("workload failover=manual", ["wait", "wait"]),
        // Another site's hold, unless it is stale, or ours under an old name.
        ("workload failover=manual fence=5, hold west", ["stop for west", "stop for west"]),
        ("workload failover=manual fence=9, hold west", ["wait", "wait"]),
        ("workload failover=manual fence=5, hold west past", ["wait", "wait"]),
        ("workload fence=5 noted=old:manual:5, hold old", ["wait", "wait"]),
        // A change of mode counts only once Redis has confirmed it.
        ("workload failover=manual noted=east:auto:7", ["wait", "stop"]),
        ("workload paused noted=east:auto:7", ["wait", "stop"]),
        ("former fence=7 noted=east:auto:7", ["wait", "stop"]),
        ("workload noted=east:manual:7", ["wait", "wait"]),
        ("workload noted=east:auto:7, hold east manual", ["wait", "stop"]),
        ("workload noted=east:auto:7, hold east manual token=8", ["wait", "wait"]),
        // Under `label`, what runs is the active pod.
        ("workload strategy=label, pod a", ["wait", "wait"]),
        ("workload strategy=label, pod a active=5", ["wait", "stop"]),
        ("workload strategy=label noted=east:auto:7 paused", ["wait", "stop"]),
        ("workload strategy=label, pod a active=5, hold west", ["stop for west", "stop for west"]),
        // What it may never stop.
        ("workload paused noted=east:manual:7, hold west", ["leave", "leave"]),
        ("workload kind=StatefulSet deletes-claims noted=east:auto:7", ["leave", "leave"]),
    ] {
        let Observed { snapshot, mut hold, .. } = observed(&format!("site, {text}"));
        let start = Instant::now();
        let mut self_fence = SelfFence::new(LEASE, start);
        let found = [0, 60].map(Duration::from_secs).map(|elapsed| {
            hold.iter_mut().for_each(|hold| hold.age = Some(elapsed));
            let facts = FenceFacts::of(&east(), &snapshot, hold.as_ref(), start + elapsed);
            match facts.map(|facts| self_fence.order(&facts, start + elapsed)) {
                None => "leave".to_owned(),
                Some(Order::Wait(_)) => "wait".to_owned(),
                Some(Order::Ask { .. }) => "ask".to_owned(),
                Some(Order::Stop(Cause::Unconfirmed)) => "stop".to_owned(),
                Some(Order::Stop(Cause::HeldBy(site))) => format!("stop for {site}"),
            }
        });
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn a_standby_takes_marks_off_only_what_its_site_neither_holds_nor_runs() {
    for (text, expected) in [
        ("former replicas=0 fence=5, hold west", true),
        ("former replicas=0 fence=5, hold east", false),
        ("former fence=5, hold west", false),
        ("former replicas=0 fence=5, stale", false),
    ] {
        let Observed { snapshot, hold, .. } = observed(text);
        assert_eq!(may_clean_up(&east(), &snapshot, hold.as_ref()), expected, "{text}");
    }
}

/// One replica, with a lease of 10 s, which started at second 0. Its workload runs.
struct Replica {
    self_fence: SelfFence,
    start: Instant,
    workload: Workload,
    is_auto: bool,
    confirmed_s: Option<u64>,
    elsewhere: Option<(&'static str, u64)>,
}

impl Replica {
    fn new(is_auto: bool) -> Self {
        let workload = Workload::clone(&observed("workload fence=100").snapshot.workloads[0]);
        let start = Instant::now();
        let self_fence = SelfFence::new(LEASE, start);
        Self { self_fence, start, workload, is_auto, confirmed_s: None, elsewhere: None }
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn order(&mut self, second: u64) -> Order {
        let facts = FenceFacts {
            workloads: vec![&self.workload],
            has_seen_hold: self.confirmed_s.is_some(),
            is_working: self.workload.replicas > 0,
            is_auto: self.is_auto,
            confirmed_at: self.confirmed_s.map(|second| self.at(second)),
            elsewhere: self.elsewhere,
        };
        let now = self.at(second);
        self.self_fence.order(&facts, now)
    }

    #[track_caller]
    fn assert_waits(&mut self, second: u64, until: Option<u64>) {
        assert_eq!(self.order(second), Order::Wait(until.map(|second| self.at(second))));
    }

    #[track_caller]
    fn question(&mut self, second: u64) -> u64 {
        let Order::Ask { nonce, .. } = self.order(second) else { panic!("it did not ask") };
        self.workload.hold_check = Some(HoldCheck::Asked(nonce));
        nonce
    }
}

#[test]
fn auto_asks_after_two_leases_without_a_confirmation_and_stops_after_three() {
    let mut replica = Replica::new(true);
    replica.assert_waits(0, Some(20));
    replica.confirmed_s = Some(15);
    replica.assert_waits(20, Some(35));
    replica.question(35);
    replica.assert_waits(36, Some(45));
    assert_eq!(replica.order(45), Order::Stop(Cause::Unconfirmed));
}

#[test]
fn only_the_answer_to_its_own_question_confirms_and_as_of_the_question() {
    let mut replica = Replica::new(true);
    replica.order(0);
    let nonce = replica.question(20);
    replica.workload.hold_check = Some(HoldCheck::Confirmed(nonce ^ 1));
    assert_eq!(replica.question(22), nonce);
    replica.workload.hold_check = Some(HoldCheck::Confirmed(nonce));
    replica.assert_waits(25, Some(40));
    assert_ne!(replica.question(40), nonce);
}

#[test]
fn work_that_begins_long_after_the_last_confirmation_gets_one_question() {
    let mut replica = Replica::new(true);
    replica.workload.replicas = 0;
    replica.assert_waits(500, None);
    replica.workload.replicas = 1;
    replica.question(600);
    assert_eq!(replica.order(610), Order::Stop(Cause::Unconfirmed));
}

#[test]
fn manual_stops_only_for_another_site_s_hold_that_is_no_older_than_the_workload_s_start() {
    let mut replica = Replica::new(false);
    replica.assert_waits(500, None);
    replica.elsewhere = Some(("west", 99));
    replica.assert_waits(501, None);
    replica.elsewhere = Some(("west", 100));
    assert_eq!(replica.order(502), Order::Stop(Cause::HeldBy("west".to_owned())));
}

#[test]
fn a_lost_hold_is_fenced_once_with_nothing_running_and_a_restart_at_most_once_a_second() {
    let mut replica = Replica::new(true);
    (replica.workload.replicas, replica.confirmed_s) = (0, Some(5));
    replica.assert_waits(30, Some(35));
    assert_eq!(replica.order(35), Order::Stop(Cause::Unconfirmed));
    assert!(!replica.self_fence.note_stop(replica.at(35)));
    replica.assert_waits(35, None);

    (replica.workload.replicas, replica.elsewhere) = (1, Some(("west", 200)));
    replica.assert_waits(35, Some(36));
    assert_eq!(replica.order(36), Order::Stop(Cause::HeldBy("west".to_owned())));
    assert!(replica.self_fence.note_stop(replica.at(36)));
}

#[test]
fn a_replica_that_starts_during_an_outage_asks_once_and_stops() {
    let mut replica = Replica::new(true);
    let hold = LastHold::of(
        Some(("east", FailoverMode::Auto)),
        &replica.workload.uid,
        replica.workload.stops_by,
        100,
    );
    replica.workload.last_hold = hold.map(Box::new);
    assert!(matches!(replica.order(0), Order::Wait(Some(_))));
    replica.question(3);
    assert_eq!(replica.order(13), Order::Stop(Cause::Unconfirmed));
}

#[test]
fn a_workload_that_another_replica_has_stopped_gets_no_second_fence() {
    let mut replica = Replica::new(true);
    replica.confirmed_s = Some(5);
    replica.assert_waits(5, Some(25));
    (replica.workload.replicas, replica.workload.is_self_fenced) = (0, true);
    replica.assert_waits(35, None);
}

#[test]
fn a_group_stops_whole_but_for_what_would_lose_data() {
    let text = "site, workload name=db order=1 noted=east:auto:7, workload order=2 replicas=0";
    for (more, expected) in [
        ("", &["db", "web"][..]),
        (
            ", workload name=store kind=StatefulSet order=3 deletes-claims noted=east:auto:7",
            &["db"],
        ),
    ] {
        let snapshot = observed(&format!("{text}{more}")).snapshot;
        let facts = FenceFacts::of(&east(), &snapshot, None, Instant::now()).unwrap();
        assert_eq!(Vec::from_iter(facts.workloads.iter().map(|it| &*it.name)), expected);
    }
}
