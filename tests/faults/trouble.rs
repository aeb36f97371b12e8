//! Every kind of real fault at once, for as long as asked.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use rustix::process::Signal;
use strum::VariantArray;
use tokio::time::{Instant, sleep};

use super::fixture::{Fixture, Lock, evict, lagging_replica};
use testkit::process::Process;
use testkit::redis_server::Redis;
use testkit::setting::setting;
use testkit::wait::until;

pub const LEASE: Duration = Duration::from_millis(500);
/// A fifth of `--stop-grace` is all the time that a busy machine has to run the watchdog.
pub const EXEC_LEASE: Duration = Duration::from_secs(3);
pub const CONTENDERS: usize = 4;
/// Faults can leave no room for a term of `exec` for a while. The run then goes on, this long at most.
const LONGEST_OVERTIME: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, VariantArray)]
enum ServerFault {
    KillServer,
    RestartFromSnapshot,
    StopServer,
    Flush,
    EvictKey,
    EvictAll,
    JumpClock,
    Promote,
}

#[derive(Clone, Copy, Debug, VariantArray)]
enum ContenderFault {
    Kill,
    Stop,
    DelayCalls,
    DelayReplies,
    Cut,
    Silence,
}

pub struct Trouble<'a> {
    fixture: &'a Fixture,
    start: &'a dyn Fn(usize) -> Process,
    has_enough_terms: &'a dyn Fn() -> bool,
    ends_at: Instant,
    counts: Mutex<BTreeMap<String, u64>>,
}

impl<'a> Trouble<'a> {
    /// `start` starts a contender, by its index.
    pub fn new(
        fixture: &'a Fixture,
        start: &'a dyn Fn(usize) -> Process,
        has_enough_terms: &'a dyn Fn() -> bool,
    ) -> Self {
        let ends_at = Instant::now() + Duration::from_secs(setting("FAULT_SECONDS", 20));
        Self { fixture, start, has_enough_terms, ends_at, counts: Mutex::default() }
    }

    /// Returns the contenders, once all is mended.
    pub async fn everywhere(&self, servers: &mut [Redis]) -> Vec<Process> {
        let mut rng = Rng::with_seed(setting("FAULT_SEED", 0));
        let contenders = self.of_contenders(&mut rng);
        let troubled = servers.iter_mut().enumerate();
        let troubled =
            troubled.map(|(index, server)| self.trouble_server(index, server, rng.fork()));
        tokio::join!(contenders, join_all(troubled)).0
    }

    /// As `everywhere`, but to one server at a time, with this long between two.
    pub async fn in_a_minority(&self, servers: &mut [Redis], pause: Duration) -> Vec<Process> {
        let mut rng = Rng::with_seed(setting("FAULT_SEED", 0));
        let contenders = self.of_contenders(&mut rng);
        let in_turn = async {
            for fault in self.deal(ServerFault::VARIANTS, rng.fork()) {
                let index = rng.usize(..servers.len());
                self.strike_server(fault, index, &mut servers[index], &mut rng).await;
                sleep(pause).await;
            }
        };
        tokio::join!(contenders, in_turn).0
    }

    pub fn summary(&self) -> String {
        format!("{:?}", self.counts.lock().unwrap())
    }

    fn of_contenders(&self, rng: &mut Rng) -> impl Future<Output = Vec<Process>> + use<'_, 'a> {
        join_all(
            (0..self.fixture.proxies.len()).map(|index| self.trouble_contender(index, rng.fork())),
        )
    }

    /// Each fault once, in a random order; and again until the time is up.
    fn deal<F: Copy + std::fmt::Debug>(
        &self,
        faults: &[F],
        mut rng: Rng,
    ) -> impl Iterator<Item = F> {
        let shuffled = std::iter::repeat_with(move || {
            let mut faults = faults.to_vec();
            rng.shuffle(&mut faults);
            faults
        });
        let dealt = shuffled.flatten().enumerate();
        let dealt = dealt.take_while(|(index, _)| *index < faults.len() || !self.is_over());
        dealt.map(|(_, fault)| fault).inspect(|fault| self.count(&format!("{fault:?}"), 1))
    }

    fn is_over(&self) -> bool {
        Instant::now()
            .checked_duration_since(self.ends_at)
            .is_some_and(|overtime| (self.has_enough_terms)() || overtime > LONGEST_OVERTIME)
    }

    fn count(&self, what: &str, more: u64) {
        *self.counts.lock().unwrap().entry(what.to_owned()).or_default() += more;
    }

    async fn trouble_server(&self, index: usize, server: &mut Redis, mut rng: Rng) {
        for fault in self.deal(ServerFault::VARIANTS, rng.fork()) {
            sleep(LEASE.mul_f64(rng.f64() * 8.0)).await;
            self.strike_server(fault, index, server, &mut rng).await;
        }
    }

    async fn strike_server(
        &self,
        fault: ServerFault,
        index: usize,
        server: &mut Redis,
        rng: &mut Rng,
    ) {
        use ServerFault::*;
        let lasts = sleep(LEASE.mul_f64(rng.f64() * 1.5));
        match fault {
            KillServer => {
                server.kill();
                let _ = std::fs::remove_file(server.directory.path().join("dump.rdb"));
                lasts.await;
                server.restart().await;
            }
            RestartFromSnapshot => {
                server.run(&["SAVE"]);
                lasts.await;
                server.restart().await;
            }
            StopServer => {
                server.freeze();
                lasts.await;
                server.thaw();
            }
            Flush => server.run(&["FLUSHALL"]),
            EvictKey => self.count("keys evicted", evict(server, "volatile-ttl").await),
            EvictAll => self.count("keys evicted", evict(server, "allkeys-random").await),
            JumpClock => server.set_clock(&format!("{:+}", rng.i32(-3600..3600))),
            Promote => {
                let replica = lagging_replica(server).await;
                sleep(LEASE.mul_f64(rng.f64())).await;
                self.fixture.promote(replica, index, server);
            }
        }
    }

    /// Only `exec` may have ended.
    pub fn keep_running(&self, index: usize, process: &mut Process) {
        if self.fixture.lock != Lock::Exec {
            process.assert_running();
        } else if process.status().is_some() {
            *process = (self.start)(index);
        }
    }

    async fn trouble_contender(&self, index: usize, mut rng: Rng) -> Process {
        use ContenderFault::*;
        let mut process = (self.start)(index);
        for fault in self.deal(ContenderFault::VARIANTS, rng.fork()) {
            let strikes_at = Instant::now() + LEASE.mul_f64(rng.f64() * 3.0);
            until("a fault is due", async || {
                self.keep_running(index, &mut process);
                Instant::now() >= strikes_at
            })
            .await;
            let (lasts, lag) =
                (LEASE.mul_f64(rng.f64() * 3.0), LEASE.mul_f64(rng.f64().powi(2) * 2.0));
            let some = rng.usize(1..=3);
            let proxies = rng.choose_multiple(&self.fixture.proxies[index], some);
            match fault {
                Kill => process.kill(),
                Stop => process.signal(Signal::STOP),
                DelayCalls => proxies.iter().for_each(|proxy| proxy.set_lag(lag, Duration::ZERO)),
                DelayReplies => proxies.iter().for_each(|proxy| proxy.set_lag(Duration::ZERO, lag)),
                Cut => proxies.iter().for_each(|proxy| proxy.cut()),
                Silence => proxies.iter().for_each(|proxy| proxy.silence_connections()),
            }
            sleep(lasts).await;
            for proxy in proxies {
                proxy.set_lag(Duration::ZERO, Duration::ZERO);
                proxy.mend();
            }
            match fault {
                Kill => process = (self.start)(index),
                _ => process.signal(Signal::CONT),
            }
        }
        process
    }
}
