use std::time::Duration;

use tokio::time::Instant;

use super::fixture::observed;
use crate::objects::probe::Health;
use crate::plan::probe_log::ProbeLog;

const A_LEADS: &str = "pod a active=5 unknown, pod b unknown";
const B_LEADS: &str = "pod a unknown, pod b active=6 unknown";
const STEP: Duration = Duration::from_millis(50);

struct Run {
    log: ProbeLog,
    now: Instant,
}

impl Run {
    fn new() -> Self {
        let mut run = Self { log: ProbeLog::default(), now: Instant::now() };
        run.follow(A_LEADS);
        run
    }

    fn follow(&mut self, pods: &str) {
        let text = format!("workload strategy=label probe-timeout=3s, {pods}");
        self.log.follow(&observed(&text).snapshot);
    }

    /// The pods named in `answering` answer at once. Returns the names of those that were probed.
    fn pass(&mut self, millis: u64, answering: &str) -> String {
        let (until, mut probed) = (self.now + Duration::from_millis(millis), String::new());
        while self.now < until {
            for pod in self.log.poll(self.now) {
                probed += &pod.name;
                if answering.contains(&*pod.name) {
                    self.log.note(&pod.uid, Ok(()), self.now);
                }
            }
            self.now += STEP;
        }
        probed
    }

    fn health(&self) -> [Option<Health>; 2] {
        ["a", "b"].map(|uid| self.log.health(self.now - STEP).remove(uid))
    }

    fn would_move(&self) -> bool {
        matches!(self.health(), [Some(Health::Silent(_)), Some(Health::Answering)])
    }
}

#[test]
fn standbys_are_probed_from_the_first_miss_and_a_move_is_due_a_timeout_after_the_last_answer() {
    let mut run = Run::new();
    assert_eq!(run.pass(2050, "ab"), "aaa");
    assert_eq!(run.pass(2950, "b"), "aab");
    assert!(!run.would_move());
    run.pass(50, "b");
    assert!(run.would_move());
}

#[test]
fn a_pod_that_answers_every_other_probe_is_never_silent() {
    let mut run = Run::new();
    for step in 0..400 {
        run.pass(50, if step % 40 == 0 { "ab" } else { "b" });
        assert!(!run.would_move());
    }
}

#[test]
fn a_replica_that_was_frozen_blames_no_pod() {
    let mut run = Run::new();
    run.pass(50, "");
    run.now += Duration::from_secs(60);
    run.pass(950, "b");
    assert!(!run.would_move());
}

#[test]
fn when_our_network_returns_the_first_answer_wins_nothing() {
    let mut run = Run::new();
    run.pass(10_000, "");
    assert!(matches!(run.health(), [Some(Health::Silent(_)), Some(Health::Failing)]));
    run.pass(400, "b");
    assert!(!run.would_move());
    run.pass(200, "b");
    assert!(run.would_move());
}

#[test]
fn a_pod_that_went_silent_is_healthy_again_after_three_timeouts_without_a_miss() {
    let mut run = Run::new();
    run.pass(4000, "b");
    run.follow(B_LEADS);
    run.pass(8000, "ab");
    run.pass(1000, "b");
    run.pass(8500, "ab");
    assert_eq!(run.health()[0], Some(Health::Failing));
    run.pass(1000, "ab");
    assert_eq!(run.pass(2000, "ab"), "bb");
}
