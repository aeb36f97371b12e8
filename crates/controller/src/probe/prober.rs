//! One election's probes. Every replica sends its own, so that a new leader need not start over.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::open::OpenProbes;
use crate::model::id::Text;
use crate::model::probe::Health;
use crate::model::snapshot::Snapshot;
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
    /// Adds what the probes have shown to the snapshot, and probes its pods from now on.
    pub fn review(&self, snapshot: &mut Snapshot) {
        snapshot.health = lock(&self.health).clone();
        let mut log = lock(&self.log);
        if log.follow(snapshot) {
            snapshot.health = log.health(Instant::now());
            self.has_new_pods.notify_one();
        }
    }

    /// Whether the active pod has been silent for its timeout.
    pub fn is_failing(&self) -> bool {
        lock(&self.health).values().any(|health| matches!(health, Health::Silent(_)))
    }

    /// It never ends. It notifies `changed` whenever a pod's health does.
    pub async fn run(&self, changed: &Notify) {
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
                    changed.notify_one();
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
