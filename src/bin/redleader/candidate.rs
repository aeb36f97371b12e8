//! A process that stands in one election: the sidecar, and `exec`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redleader::{Client, Election, Observer};
use tracing::{info, warn};

use crate::role::{Role, Standing};

pub struct Candidate {
    pub name: String,
    pub election: Election,
    observer: Observer,
    transitions: AtomicU64,
}

impl Candidate {
    pub fn new(client: &Client, name: &str) -> Result<Arc<Self>, redleader::Error> {
        let election = client.election(name)?;
        let (name, observer) = (name.to_owned(), election.observe());
        Ok(Arc::new(Self { name, election, observer, transitions: AtomicU64::new(0) }))
    }

    pub fn note_elected(&self, token: u64) {
        self.transitions.fetch_add(1, Relaxed);
        info!(election = self.name, token, "elected");
    }

    pub fn note_releasing(&self) {
        self.transitions.fetch_add(1, Relaxed);
        info!(election = self.name, "releasing the election");
    }

    pub fn note_lost(&self) {
        self.transitions.fetch_add(1, Relaxed);
        warn!(election = self.name, "lost the election: no majority renewed it in time");
    }
}

impl Role for Candidate {
    fn standings(&self) -> Vec<Standing> {
        vec![Standing {
            election: self.name.clone(),
            observer: self.observer.clone(),
            transitions: self.transitions.load(Relaxed),
        }]
    }

    fn observer(&self, election: &str) -> Option<Observer> {
        (election == self.name).then(|| self.observer.clone())
    }

    fn only_election(&self) -> Option<&str> {
        Some(&self.name)
    }
}
