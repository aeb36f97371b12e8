//! One guarded pod with one container, two controllers, the API server and two lists of Redis servers.
//! Nothing happens unless a story or a seed says so.

use std::sync::LazyLock;
use std::time::Duration;

use crate::permit::{
    Answer, Claim, Holder, Moment, PublicKey, Reading, Record, Renewal, Request, SecretKey, State,
    Stillness, Verdict, stop_grace,
};

pub const PERMIT: Duration = Duration::from_secs(5);
pub const SERVERS: usize = 3;
static KEY: LazyLock<PublicKey> = LazyLock::new(|| SecretKey::generate().public());

/// A pod's record, with its resourceVersion.
pub type Stored = (Record, u64);

pub struct Controller {
    pub list: u32,
    pub cache: Stored,
    pub watch: Option<Stillness>,
}

pub struct World {
    /// By the controllers' clocks.
    pub now: Moment,
    /// Of the guard's clock.
    pub rate: f64,
    pub pod: Stored,
    /// Each server's version of the pod's key, in each list.
    redis: [[u64; SERVERS]; 2],
    last_version: u64,
    pub controllers: [Controller; 2],
    holder: Holder,
    is_latch_open: bool,
    /// The kubelet is past the latch, and the container is yet to run.
    is_start_pending: bool,
    pub app_runs: bool,
    /// Whether the guard has found the app, so that the kernel kills it with the guard.
    is_tied: bool,
    /// Whether the app ever ran once its successor could.
    pub ran_twice: bool,
}

impl World {
    /// The pod has been granted its permit, and has yet to ask for it.
    pub fn new() -> Self {
        let pod = (Record::default().in_state(State::Granted), 0);
        Self {
            now: Duration::from_secs(1),
            rate: 1.0,
            controllers: [(); 2].map(|()| Controller { list: 0, cache: pod.clone(), watch: None }),
            pod,
            redis: Default::default(),
            last_version: 0,
            holder: Holder::new(0, PERMIT),
            is_latch_open: false,
            is_start_pending: false,
            app_runs: false,
            is_tied: false,
            ran_twice: false,
        }
    }

    pub fn is_revoked(&self) -> bool {
        self.pod.0.state == State::Revoked
    }

    fn guard_clock(&self) -> Moment {
        self.now.mul_f64(self.rate)
    }

    /// At the deadline the kernel kills the guard, however it fares.
    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        if self.holder.deadline().is_some_and(|it| it <= self.guard_clock()) {
            self.kill_guard();
        }
        self.check();
    }

    fn check(&mut self) {
        self.ran_twice |= self.app_runs && self.is_revoked();
    }

    /// The kubelet starts another, whose first look closes the latch.
    pub fn kill_guard(&mut self) {
        self.app_runs &= !std::mem::take(&mut self.is_tied);
        self.holder = Holder::new(0, PERMIT);
    }

    /// One turn of the guard's loop, as `src/guard` has it.
    pub fn look(&mut self) {
        let now = self.guard_clock();
        if self.holder.deadline().is_none_or(|it| it <= now + stop_grace(PERMIT)) {
            self.holder.give_up();
            (self.is_latch_open, self.app_runs, self.is_tied) = (false, false, false);
        } else if self.app_runs && !self.is_tied {
            (self.app_runs, self.is_tied) = (self.is_latch_open, self.is_latch_open);
            self.is_latch_open = false;
        }
        self.holder.claim(match (self.is_tied, self.is_latch_open) {
            (true, _) => Claim::Covered,
            (_, true) => Claim::Nothing,
            _ => Claim::Start,
        });
    }

    pub fn is_request_due(&self) -> bool {
        self.holder.due_at() <= self.guard_clock()
    }

    pub fn request(&mut self) -> Request {
        self.pass(Duration::from_millis(1));
        self.look();
        self.holder.request(self.guard_clock(), 0)
    }

    pub fn hear(&mut self, answer: &Answer) {
        self.is_latch_open |= self.holder.handle(answer, self.guard_clock());
    }

    pub fn pass_latch(&mut self) {
        self.is_start_pending |= self.is_latch_open && !self.app_runs;
    }

    pub fn start_app(&mut self) {
        self.app_runs |= std::mem::take(&mut self.is_start_pending);
        self.check();
    }

    pub fn crash_app(&mut self) {
        (self.app_runs, self.is_tied) = (false, false);
    }

    /// A loss of data does that too.
    pub fn change_version(&mut self, list: u32, server: usize) {
        self.last_version += 1;
        self.redis[list as usize][server] = self.last_version;
    }

    pub fn answer(&self, controller: usize, request: &Request, verdict: Verdict) -> Answer {
        let list = self.controllers[controller].list;
        Answer { sent_at: request.sent_at, verdict, list, roster: None }
    }

    pub fn may_renew(&self, controller: usize, request: &Request) -> bool {
        request.renewal != Renewal::None && request.list == self.controllers[controller].list
    }

    /// The write that this controller would make for the request, with the version that it needs.
    pub fn plan_write(&self, controller: usize, request: &Request) -> Option<Stored> {
        let Controller { list, cache: (record, version), .. } = &self.controllers[controller];
        Some((record.after(&request.at_controller(*list, false), *KEY)?, *version))
    }

    pub fn write(&mut self, (record, version): Stored) -> bool {
        let is_current = version == self.pod.1;
        if is_current {
            self.pod = (record, version + 1);
        }
        self.check();
        is_current
    }

    pub fn refresh_cache(&mut self, controller: usize) {
        self.controllers[controller].cache = self.pod.clone();
    }

    /// As the revoker's poll does.
    pub fn begin_poll(&mut self, controller: usize) {
        let Controller { list, cache: (record, _), watch } = &mut self.controllers[controller];
        watch.take_if(|it| !it.is_of(record, *list));
        watch.get_or_insert_with(|| Stillness::new(PERMIT, record, *list, SERVERS, self.now));
    }

    pub fn read(&self, list: u32, server: usize, asked_at: Moment) -> Reading {
        let version = self.redis[list as usize][server];
        Reading { list, server, version, asked_at, answered_at: self.now }
    }

    /// Returns the revocation that it would write.
    pub fn note(&mut self, controller: usize, reading: Reading) -> Option<Stored> {
        let Controller { cache: (record, version), watch, .. } = &mut self.controllers[controller];
        let watch = watch.as_mut()?;
        watch.note(Reading { answered_at: self.now, ..reading });
        watch.has_lapsed(record, self.now).then(|| (record.in_state(State::Revoked), *version))
    }
}
