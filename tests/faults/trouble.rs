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

const LEASE: Duration = Duration::from_millis(500);
/// A fifth of `--stop-grace` is all the time that a busy machine has to run the watchdog.
const EXEC_LEASE: Duration = Duration::from_secs(3);
const CONTENDERS: usize = 4;
/// Faults can leave no room for a term of `exec` for a while. The run then goes on, this long at most.
const LONGEST_OVERTIME: Duration = Duration::from_mins(5);
const LEAST_TERMS: usize = 2;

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

struct RandomRun {
    fixture: Fixture,
    ends_at: Instant,
    counts: Mutex<BTreeMap<String, u64>>,
}

impl RandomRun {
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
        Instant::now().checked_duration_since(self.ends_at).is_some_and(|overtime| {
            self.fixture.resource.history().terms.len() >= LEAST_TERMS
                || overtime > LONGEST_OVERTIME
        })
    }

    fn count(&self, what: &str, more: u64) {
        *self.counts.lock().unwrap().entry(what.to_owned()).or_default() += more;
    }

    async fn trouble_server(&self, index: usize, server: &mut Redis, mut rng: Rng) {
        use ServerFault::*;
        for fault in self.deal(ServerFault::VARIANTS, rng.fork()) {
            sleep(LEASE.mul_f64(rng.f64() * 8.0)).await;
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
    }

    /// Only `exec` may have ended.
    fn keep_running(&self, index: usize, process: &mut Process) {
        if self.fixture.lock != Lock::Exec {
            process.assert_running();
        } else if process.status().is_some() {
            *process = self.fixture.contend(index, false);
        }
    }

    async fn trouble_contender(&self, index: usize, mut rng: Rng) -> Process {
        use ContenderFault::*;
        let mut process = self.fixture.contend(index, false);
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
                Kill => process = self.fixture.contend(index, false),
                _ => process.signal(Signal::CONT),
            }
        }
        process
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_every_fault_at_once_holders_never_overlap_and_no_stale_write_is_taken() {
    run(Lock::Redleader, LEASE).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nor_do_the_commands_of_an_exec_that_is_killed_in_every_term() {
    run(Lock::Exec, EXEC_LEASE).await;
}

async fn run(lock: Lock, lease: Duration) {
    let mut rng = Rng::with_seed(setting("FAULT_SEED", 0));
    let (fixture, mut servers) = Fixture::start(lock, CONTENDERS, lease, LEASE * 2).await;
    let ends_at = Instant::now() + Duration::from_secs(setting("FAULT_SECONDS", 20));
    let run = RandomRun { fixture, ends_at, counts: Mutex::default() };

    let contenders =
        join_all((0..CONTENDERS).map(|index| run.trouble_contender(index, rng.fork())));
    let troubled = servers.iter_mut().enumerate();
    let troubled = troubled.map(|(index, server)| run.trouble_server(index, server, rng.fork()));
    let (mut contenders, _) = tokio::join!(contenders, join_all(troubled));

    let history = || run.fixture.resource.history();
    let terms_under_faults = history().terms.len();
    until("each contender gets the lock again", async || {
        contenders.iter_mut().enumerate().for_each(|(index, it)| run.keep_running(index, it));
        let later = &history().terms[terms_under_faults..];
        let has_led = |it: &Process| later.iter().any(|term| term.pid == it.pid().as_raw_pid());
        // Each of `exec`'s terms is a new process.
        if lock == Lock::Exec { later.len() >= CONTENDERS } else { contenders.iter().all(has_led) }
    })
    .await;

    let history = history();
    println!("{lock:?}, under {:?}", run.counts.lock().unwrap());
    let (taken, refused) = (history.writes.len(), history.refused_writes);
    println!("{terms_under_faults} terms; {taken} writes taken, {refused} refused as stale");
    assert!(terms_under_faults >= LEAST_TERMS, "the faults let nobody contend");
    assert!(history.overlaps().is_empty(), "{:?}", history.overlaps());
    assert!(history.tokens_rise(), "{:?}", history.terms);
    assert_eq!(history.stale_writes(), 0);
}
