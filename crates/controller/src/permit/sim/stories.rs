//! For each rule, a story in which the app runs beside its successor without that rule, and not with it.

use std::time::Duration;

use strum::VariantArray;

use super::world::{PERMIT, SERVERS, World};
use crate::permit::rule::{Rule, WITHOUT};
use crate::permit::{Answer, Request, Verdict};

const STEP: Duration = Duration::from_millis(100);
const ALL: &[usize] = &[0, 1, 2];

/// The first controller answers the guard, and the second watches.
impl World {
    fn running() -> Self {
        let mut world = Self::starting();
        world.start_app();
        world.ask_on_pod();
        world
    }

    fn starting() -> Self {
        let mut world = Self::new();
        world.ask_on_pod();
        world.ask_on_pod();
        world.pass_latch();
        world
    }

    fn record(&mut self, request: &Request) -> Answer {
        self.refresh_cache(0);
        let written = self.plan_write(0, request).filter(|it| self.write(it.clone()));
        self.answer(
            0,
            request,
            written.map_or(Verdict::Wait, |(it, _)| it.verdict(request, PERMIT)),
        )
    }

    fn renew(&mut self, request: &Request, servers: &[usize]) -> Answer {
        assert!(self.may_renew(0, request) || !self.app_runs);
        servers.iter().for_each(|server| self.change_version(request.list, *server));
        self.answer(0, request, Verdict::Renewed(PERMIT))
    }

    fn ask_on_pod(&mut self) {
        let request = self.request();
        let answer = self.record(&request);
        self.hear(&answer);
    }

    fn ask_in_redis(&mut self, servers: &[usize]) {
        let request = self.request();
        let answer = self.renew(&request, servers);
        self.hear(&answer);
    }

    /// For so many tenths of a second, while the guard is frozen.
    fn watch(&mut self, steps: u32) {
        self.watch_only(&Vec::from_iter(0..SERVERS), steps);
    }

    fn watch_only(&mut self, servers: &[usize], steps: u32) {
        for _ in 0..steps {
            self.refresh_cache(1);
            self.begin_poll(1);
            for server in servers {
                let reading = self.read(self.controllers[1].list, *server, self.now);
                self.note(1, reading).map(|revocation| self.write(revocation));
            }
            self.pass(STEP);
        }
    }
}

fn story(rule: Rule) -> World {
    let mut world = World::running();
    match rule {
        // An answer takes three seconds, and then the node is cut off.
        Rule::DeadlineFromRequest => {
            let request = world.request();
            let answer = world.renew(&request, ALL);
            world.watch(30);
            world.hear(&answer);
            world.watch(30);
        }
        // The app crashes while only Redis answers, and then the node is cut off.
        Rule::StartOnPod => {
            world.crash_app();
            world.ask_in_redis(ALL);
            world.pass_latch();
            world.watch(60);
            world.start_app();
        }
        // The app crashes, and a second answer arrives for a start that the guard has already used.
        Rule::StartAfterAsking => {
            world.crash_app();
            let request = world.request();
            let answer = world.record(&request);
            world.hear(&answer);
            world.pass_latch();
            world.start_app();
            world.ask_on_pod();
            world.crash_app();
            world.request();
            world.hear(&answer);
            world.pass_latch();
            world.watch(60);
            world.start_app();
        }
        // A claim from before a crash is recorded after the next start.
        Rule::RecordsInOrder => {
            let covered = world.request();
            world.crash_app();
            world.ask_on_pod();
            world.pass_latch();
            world.record(&covered);
            world.watch(60);
            world.start_app();
        }
        // The node comes back just after the revocation.
        Rule::NoStartAfterRevocation => {
            world.watch(60);
            world.ask_on_pod();
            world.ask_on_pod();
            world.pass_latch();
            world.start_app();
        }
        // The node is cut off while its kubelet starts the container.
        Rule::OnlyWhenCovered => {
            world = World::starting();
            world.watch(60);
            world.start_app();
        }
        // An ordinary day.
        Rule::WatchRedis => (0..8).for_each(|_| {
            world.ask_in_redis(&[0, 1]);
            world.watch(12);
        }),
        // Only the watching controller reaches Redis.
        Rule::WatchPod => (0..4).for_each(|_| {
            world.watch(21);
            world.ask_on_pod();
        }),
        // The watcher loses one server, and then the guard's controller loses another.
        Rule::OnePeriod => {
            (0..5).for_each(|_| {
                world.watch_only(&[0], 12);
                world.ask_in_redis(&[1, 2]);
            });
            (0..5).for_each(|_| {
                world.watch_only(&[1], 12);
                world.ask_in_redis(&[0, 2]);
            });
        }
        // The watcher has been given other servers.
        Rule::SameList => {
            world.controllers[1].list = 1;
            (0..8).for_each(|_| {
                world.ask_in_redis(ALL);
                world.watch(12);
            });
        }
        // The guard's controller has been given other servers, and loses the API server after one write.
        Rule::ListRecorded => {
            world.controllers[0].list = 1;
            world.ask_on_pod();
            (0..8).for_each(|_| {
                world.ask_in_redis(ALL);
                world.watch(12);
            });
        }
    }
    world
}

#[test]
fn each_rule_has_a_story_in_which_only_that_rule_keeps_the_app_from_running_twice() {
    for rule in Rule::VARIANTS {
        assert!(!story(*rule).ran_twice, "with {rule:?}");
        WITHOUT.set(Some(*rule));
        assert!(story(*rule).ran_twice, "without {rule:?}");
        WITHOUT.set(None);
    }
}

#[test]
fn a_silent_pod_is_revoked_once_its_permit_has_passed_and_not_before() {
    let mut world = World::running();
    world.watch(50);
    assert!(!world.is_revoked() && !world.app_runs);
    world.watch(1);
    assert!(world.is_revoked());
}

#[test]
fn after_an_outage_of_both_stores_the_app_starts_again_where_it_was() {
    let mut world = World::running();
    world.watch(10);
    world.pass(PERMIT * 3);
    world.watch(10);
    (0..2).for_each(|_| world.ask_on_pod());
    world.pass_latch();
    world.start_app();
    assert!(world.app_runs && !world.is_revoked());
}

#[test]
fn a_guard_that_hears_no_answer_does_not_hold_up_its_successor() {
    let mut world = World::running();
    for _ in 0..60 {
        let request = world.request();
        world.record(&request);
        world.watch(2);
    }
    assert!(world.is_revoked());
}
