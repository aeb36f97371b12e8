//! One election's probes. Every replica sends its own, so that a new leader need not start over.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::open::OpenProbes;
use crate::objects::id::Text;
use crate::objects::probe::Health;
use crate::objects::snapshot::Snapshot;
use crate::plan::probe_log::ProbeLog;

/// All elections wake on one grid, because a wake-up costs as much as a probe.
const GRID: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct Prober {
    log: Mutex<ProbeLog>,
    health: Mutex<BTreeMap<Text, Health>>,
    has_new_pods: Notify,
}

impl Prober {
    /// Probes the snapshot's pods from now on, and returns what the probes have shown, by uid.
    pub fn follow(&self, snapshot: &Snapshot) -> BTreeMap<Text, Health> {
        let mut log = lock(&self.log);
        if log.follow(snapshot) {
            *lock(&self.health) = log.health(Instant::now());
            self.has_new_pods.notify_one();
        }
        lock(&self.health).clone()
    }

    /// It never ends. It wakes the election whenever a pod's health does.
    pub async fn run(&self, wake: &watch::Sender<()>) {
        let mut open = OpenProbes::default();
        loop {
            let wakes_at = {
                let (mut log, now) = (lock(&self.log), Instant::now());
                for pod in log.poll(now) {
                    if !open.send(pod.clone(), log.timeout, now) {
                        log.note_unsent(&pod.uid);
                    }
                }
                let health = log.health(now);
                open.keep_only(|uid| health.contains_key(uid));
                if std::mem::replace(&mut *lock(&self.health), health.clone()) != health {
                    wake.send_replace(());
                }
                log.wakes_at(now).map(on_grid)
            };
            tokio::select! {
                // Answers first: after a stall of ours, they have been waiting.
                biased;
                Some((uid, result)) = open.next() => {
                    let result = result.map_err(|error| error.root_cause().to_string().into());
                    lock(&self.log).note(&uid, result, Instant::now());
                }
                () = self.has_new_pods.notified() => {}
                Some(()) = async { sleep_until(wakes_at?).await; Some(()) } => {}
            }
        }
    }
}

fn on_grid(time: Instant) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let since = time.saturating_duration_since(*START).as_nanos();
    *START + Duration::from_nanos_u128(since.next_multiple_of(GRID.as_nanos()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a task that panics ends the process")
}
