//! What an election's task shares with the supervisor and the monitor.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use redleader_election::Observer;
use redleader_election::lifecycle::Transitions;
use tokio::sync::{Notify, watch};

use crate::cache::shared::SharedCache;
use crate::cache::store::NOT_POISONED;
use crate::model::activity::{Activity, Problem, millis};
use crate::model::gate::GateStatus;
use crate::model::group::Group;
use crate::model::id::ElectionId;
use crate::model::standing::Standing;
use crate::plan::turn::Turn;
use crate::probe::prober::Prober;
use crate::reconcile::drain::DrainState;

pub struct ElectionState {
    pub id: ElectionId,
    pub cache: Arc<SharedCache>,
    pub observer: Observer,
    /// Wakes its task.
    pub changed: Notify,
    /// Wakes its gatekeeper.
    pub gate_changed: Notify,
    /// Wakes its slice keeper.
    pub slices_changed: Notify,
    gate: Mutex<GateStatus>,
    /// How often a singleton has begun to run two pods.
    pub double_runs: AtomicU64,
    pub prober: Prober,
    pub transitions: Transitions,
    pub conflicts: AtomicU64,
    pub held_by_other_cluster: AtomicBool,
    pub is_standing: AtomicBool,
    pub drain: watch::Sender<DrainState>,
    /// Whether its workload runs while another site holds it.
    pub overlaps: AtomicBool,
    /// Whether this replica has waited too long for a step of a group to be Ready.
    pub is_stuck: AtomicBool,
    /// What other sites are told.
    pub standing: Mutex<Option<(Standing, Group)>>,
    shown: Mutex<Shown>,
}

/// What its task last concluded about the workload.
#[derive(Default)]
pub struct Shown {
    pub turn: Option<Turn>,
    pub active: Vec<String>,
    pub is_down: bool,
    pub problem: Option<Problem>,
    /// How many more times the history is searched for the turn.
    pub recalls_left: u8,
    /// The part of an outage that this replica saw, until the history gives the whole.
    pub owed_gap: Option<Duration>,
}

impl ElectionState {
    pub fn new(id: ElectionId, cache: Arc<SharedCache>, observer: Observer) -> Self {
        Self {
            transitions: Transitions::new(&id.to_string()),
            id,
            cache,
            observer,
            changed: Notify::new(),
            gate_changed: Notify::new(),
            slices_changed: Notify::new(),
            gate: Mutex::default(),
            double_runs: AtomicU64::new(0),
            prober: Prober::default(),
            conflicts: AtomicU64::new(0),
            held_by_other_cluster: AtomicBool::new(false),
            is_standing: AtomicBool::new(false),
            drain: watch::Sender::default(),
            overlaps: AtomicBool::new(false),
            is_stuck: AtomicBool::new(false),
            standing: Mutex::default(),
            shown: Mutex::default(),
        }
    }

    pub fn wake(&self) {
        self.changed.notify_one();
        self.gate_changed.notify_one();
        self.slices_changed.notify_one();
    }

    pub fn gate(&self) -> GateStatus {
        self.gate.lock().expect(NOT_POISONED).clone()
    }

    pub fn set_gate(&self, status: GateStatus) {
        let mut known = self.gate.lock().expect(NOT_POISONED);
        if *known != status {
            *known = status;
            self.changed.notify_one();
        }
    }

    pub fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.lock().expect(NOT_POISONED)
    }

    /// `None` while it has no workload.
    pub fn activity(&self) -> Option<Activity> {
        let Shown { turn, active, is_down, problem, .. } = &*self.shown();
        let activity =
            Activity { is_down: *is_down, problem: problem.clone(), ..Activity::default() };
        let Some(Turn { since, why, .. }) = turn else {
            return problem.is_some().then_some(activity);
        };
        let (active, since_ms, why) = (active.clone(), millis(*since), why.clone());
        Some(Activity { active, since_ms, why, ..activity })
    }
}
