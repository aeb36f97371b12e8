//! What an election's task shares with the supervisor and the monitor.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use redleader_election::Observer;
use redleader_election::lifecycle::Transitions;
use tokio::sync::Notify;

use crate::cache::shared::SharedCache;
use crate::model::id::ElectionId;
use crate::model::standing::Standing;
use crate::probe::prober::Prober;

pub struct ElectionState {
    pub id: ElectionId,
    pub cache: Arc<SharedCache>,
    pub observer: Observer,
    /// Wakes its task.
    pub changed: Notify,
    pub prober: Prober,
    pub transitions: Transitions,
    pub conflicts: AtomicU64,
    pub held_by_other_cluster: AtomicBool,
    pub is_draining: AtomicBool,
    /// Whether its workload runs while another site holds it.
    pub overlaps: AtomicBool,
    /// Whether this replica has waited too long for a step of a group to be Ready.
    pub is_stuck: AtomicBool,
    /// What other sites are told.
    pub standing: Mutex<Option<Standing>>,
}

impl ElectionState {
    pub fn new(id: ElectionId, cache: Arc<SharedCache>, observer: Observer) -> Self {
        Self {
            transitions: Transitions::new(&id.to_string()),
            id,
            cache,
            observer,
            changed: Notify::new(),
            prober: Prober::default(),
            conflicts: AtomicU64::new(0),
            held_by_other_cluster: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            overlaps: AtomicBool::new(false),
            is_stuck: AtomicBool::new(false),
            standing: Mutex::default(),
        }
    }
}
