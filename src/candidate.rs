//! A process that stands in one election: the sidecar, and `exec`.

use std::sync::Arc;

use redleader::{Client, Election, Observer};

use crate::server::status_source::{ElectionStatus, StatusSource};
use redleader_election::lifecycle::Transitions;

pub struct Candidate {
    name: String,
    pub election: Election,
    pub observer: Observer,
    pub transitions: Transitions,
}

impl Candidate {
    pub fn new(client: &Client, name: &str) -> Result<Arc<Self>, redleader::Error> {
        let election = client.election(name)?;
        let (observer, transitions) = (election.observe(), Transitions::new(name));
        Ok(Arc::new(Self { name: name.to_owned(), election, observer, transitions }))
    }
}

impl StatusSource for Candidate {
    fn elections(&self) -> Vec<ElectionStatus> {
        vec![ElectionStatus {
            election: self.name.clone(),
            observer: self.observer.clone(),
            transitions: self.transitions.count(),
        }]
    }

    fn observer(&self, election: &str) -> Option<Observer> {
        (election == self.name).then(|| self.observer.clone())
    }

    fn only_election(&self) -> Option<&str> {
        Some(&self.name)
    }
}
