//! Random faults from a seed: messages that are lost, late or doubled, stale caches, lost data,
//! changed lists, and guards that freeze or die.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::world::{PERMIT, SERVERS, Stored, World};
use crate::permit::{Answer, Moment, Reading, Request, Verdict};

const TICK: Duration = Duration::from_millis(50);

#[derive(Clone)]
enum Message {
    Request(usize, Request),
    /// To these servers in turn. After a majority comes the answer.
    Renew(Vec<usize>, Answer),
    Write(Stored, Option<Answer>),
    Answer(Answer),
    Cache(usize, Stored),
    Read(usize, u32, usize, Moment),
    Reading(usize, Reading),
}

/// What is broken for now.
#[derive(Clone, Copy, Default)]
struct Faults {
    is_guard_frozen: bool,
    /// By controller.
    loses_requests: [bool; 2],
    loses_answers: [bool; 2],
    lacks_api: [bool; 2],
    lacks_server: [[bool; SERVERS]; 2],
    /// The share of messages that take up to two permits.
    late: f64,
}

impl Faults {
    fn draw(rng: &mut Rng) -> Self {
        let (odds, late) = ([0.0, 0.1, 0.3, 0.7][rng.usize(..4)], [0.0, 0.02, 0.3][rng.usize(..3)]);
        let mut is_broken = || rng.f64() < odds;
        Self {
            is_guard_frozen: is_broken() && is_broken(),
            loses_requests: [is_broken(), is_broken()],
            loses_answers: [is_broken(), is_broken()],
            lacks_api: [is_broken(), is_broken()],
            lacks_server: [(); 2].map(|()| [(); SERVERS].map(|()| is_broken())),
            late,
        }
    }
}

struct Run {
    world: World,
    rng: Rng,
    faults: Faults,
    queue: BTreeMap<(Moment, u64), Message>,
    ticks: u32,
}

impl Run {
    fn new(seed: u64) -> Self {
        let (mut world, mut rng) = (World::new(), Rng::with_seed(seed));
        world.rate = 0.99 + rng.f64() * 0.02;
        Self { world, rng, faults: Faults::default(), queue: BTreeMap::new(), ticks: 0 }
    }

    fn send(&mut self, message: Message) {
        let most = if self.rng.f64() < self.faults.late { PERMIT * 2 } else { TICK / 2 };
        self.queue
            .insert((self.world.now + most.mul_f64(self.rng.f64()), self.rng.u64(..)), message);
    }

    fn go_on(&mut self, time: Duration) {
        let end = self.world.now + time;
        while self.world.now < end {
            self.tick();
            let next = self.world.now + TICK;
            while let Some(entry) = self.queue.first_entry().filter(|it| it.key().0 < next) {
                let ((at, _), message) = entry.remove_entry();
                self.world.pass(at.saturating_sub(self.world.now));
                self.deliver(message);
            }
            self.world.pass(next.saturating_sub(self.world.now));
        }
    }

    fn tick(&mut self) {
        self.ticks += 1;
        self.world.pass_latch();
        if self.rng.f64() >= self.faults.late * 3.3 {
            self.world.start_app();
        }
        if !self.faults.is_guard_frozen {
            self.world.look();
        }
        let request = (!self.faults.is_guard_frozen && self.world.is_request_due())
            .then(|| self.world.request());
        for controller in 0..2 {
            if let Some(request) = request.filter(|_| !self.faults.loses_requests[controller]) {
                self.send(Message::Request(controller, request));
            }
            if !self.faults.lacks_api[controller]
                && self.world.controllers[controller].cache.1 < self.world.pod.1
            {
                self.send(Message::Cache(controller, self.world.pod.clone()));
            }
            if self.ticks.is_multiple_of(3) {
                self.world.begin_poll(controller);
                for server in self.servers_of(controller) {
                    self.send(Message::Read(
                        controller,
                        self.world.controllers[controller].list,
                        server,
                        self.world.now,
                    ));
                }
            }
        }
    }

    fn servers_of(&mut self, controller: usize) -> Vec<usize> {
        let mut servers =
            Vec::from_iter((0..SERVERS).filter(|it| !self.faults.lacks_server[controller][*it]));
        self.rng.shuffle(&mut servers);
        servers
    }

    fn deliver(&mut self, message: Message) {
        let world = &mut self.world;
        let next = match message {
            Message::Request(controller, request) => return self.serve(controller, &request),
            Message::Renew(mut servers, answer) => {
                world.change_version(answer.list, servers.pop().expect("it has a majority"));
                Some(if servers.is_empty() {
                    Message::Answer(answer)
                } else {
                    Message::Renew(servers, answer)
                })
            }
            Message::Write(stored, answer) => {
                world.write(stored).then_some(answer).flatten().map(Message::Answer)
            }
            Message::Answer(answer) if self.faults.is_guard_frozen => Some(Message::Answer(answer)),
            Message::Answer(answer) => {
                world.hear(&answer);
                (self.rng.f64() < self.faults.late).then_some(Message::Answer(answer))
            }
            Message::Cache(controller, stored) => {
                let cache = &mut world.controllers[controller].cache;
                *cache = std::cmp::max_by_key(cache.clone(), stored, |it| it.1);
                None
            }
            Message::Read(controller, list, server, at) => {
                Some(Message::Reading(controller, world.read(list, server, at)))
            }
            Message::Reading(controller, reading) => {
                let revocation =
                    world.note(controller, reading).filter(|_| !self.faults.lacks_api[controller]);
                revocation.map(|it| Message::Write(it, None))
            }
        };
        next.into_iter().for_each(|it| self.send(it));
    }

    fn serve(&mut self, controller: usize, request: &Request) {
        let is_heard = !self.faults.loses_answers[controller];
        let mut servers = self.servers_of(controller);
        servers.truncate(SERVERS / 2 + 1);
        if self.world.may_renew(controller, request) && servers.len() > SERVERS / 2 {
            let verdict = if is_heard { Verdict::Renewed(PERMIT) } else { Verdict::Wait };
            let answer = self.world.answer(controller, request, verdict);
            // An answer that is lost is one to a request from long ago.
            let sent_at = if is_heard { answer.sent_at } else { Moment::ZERO };
            self.send(Message::Renew(servers, Answer { sent_at, ..answer }));
        }
        match self
            .world
            .plan_write(controller, request)
            .filter(|_| !self.faults.lacks_api[controller])
        {
            Some(stored) => {
                let answer =
                    self.world.answer(controller, request, stored.0.verdict(request, PERMIT));
                self.send(Message::Write(stored, is_heard.then_some(answer)));
            }
            None if is_heard => {
                self.send(Message::Answer(self.world.answer(controller, request, Verdict::Wait)))
            }
            None => {}
        }
    }

    fn have_an_accident(&mut self) {
        let (world, rng) = (&mut self.world, &mut self.rng);
        match rng.u8(..10) {
            0 | 1 => world.crash_app(),
            2 => world.kill_guard(),
            3 => world.change_version(rng.u32(..2), rng.usize(..SERVERS)),
            4 => world.controllers[rng.usize(..2)].list = rng.u32(..2),
            5 => world.controllers[rng.usize(..2)].watch = None,
            _ => {}
        }
    }
}

fn seeds() -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = setting("FIRST_SEED", 0);
    first..first + setting("SEEDS", 300)
}

#[test]
fn no_seed_runs_an_app_once_its_permit_is_revoked_or_leaves_it_down_once_faults_end() {
    let mut revoked = 0;
    for seed in seeds() {
        let mut run = Run::new(seed);
        for _ in 0..10 {
            let time = PERMIT.mul_f64(run.rng.f64() * 2.0);
            run.go_on(time);
            run.faults = Faults::draw(&mut run.rng);
            run.have_an_accident();
        }
        run.faults = Faults::default();
        run.world.controllers.iter_mut().for_each(|it| it.list = 0);
        run.go_on(PERMIT * 4);
        assert!(!run.world.ran_twice, "seed {seed}");
        assert!(run.world.app_runs || run.world.is_revoked(), "seed {seed} is stuck");
        revoked += u64::from(run.world.is_revoked());
    }
    println!("{revoked} of {:?} were revoked", seeds());
    assert!(seeds().count() < 100 || (1..seeds().count() as u64).contains(&revoked));
}

#[test]
fn no_seed_stops_an_app_for_one_fault_at_a_time() {
    let single = [
        Faults { loses_requests: [true, false], ..Faults::default() },
        Faults { loses_answers: [false, true], ..Faults::default() },
        Faults { lacks_api: [true; 2], ..Faults::default() },
        Faults { lacks_server: [[true; SERVERS]; 2], ..Faults::default() },
    ];
    for seed in seeds() {
        let mut run = Run::new(seed);
        run.go_on(PERMIT);
        for _ in 0..6 {
            run.faults = run.rng.choice(single).unwrap();
            for _ in 0..run.rng.u32(..100) {
                run.go_on(TICK * 2);
                assert!(run.world.app_runs, "seed {seed}");
            }
            run.faults = Faults::default();
            run.go_on(PERMIT / 4);
        }
    }
}
