use super::*;
use crate::controller::site::{FailoverMode, last_hold};
use crate::controller::workload::Kind;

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
        let workload = Workload {
            kind: Kind::Deployment,
            namespace: "default".into(),
            name: "web".into(),
            uid: "web".into(),
            resource_version: "1".into(),
            mark: None,
            replicas: 1,
            fence_token: Some(100),
            is_self_fenced: false,
            hold_check: None,
            last_hold: None,
            deletes_claims: false,
            opt_in: None,
        };
        let start = Instant::now();
        let self_fence = SelfFence::new(Duration::from_secs(10), start);
        Self { self_fence, start, workload, is_auto, confirmed_s: None, elsewhere: None }
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn order(&mut self, second: u64) -> Order {
        let facts = Facts {
            workload: &self.workload,
            has_seen_hold: self.confirmed_s.is_some(),
            has_jobs: false,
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
    let hold = last_hold::of(Some(("east", FailoverMode::Auto)), &replica.workload, 100);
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
