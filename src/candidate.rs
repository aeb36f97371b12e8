//! A process's part in one election: the sidecar's, and `exec`'s.

use std::sync::Arc;
use std::time::Duration;

use redleader::{Client, Error, Leadership, Lock, Observer};
use redleader_election::follower::Follower;
use redleader_election::lifecycle::{Transitions, lock_of};

use crate::server::status_source::{ElectionStatus, StatusSource};

pub struct Candidate {
    name: String,
    lease: Duration,
    lock: Lock,
    /// With one, it stands for nothing, and has a term while its site holds the election.
    follower: Option<Follower>,
    pub observer: Observer,
    pub transitions: Transitions,
}

impl Candidate {
    pub fn new(client: &Client, name: &str, site: Option<&str>) -> Result<Arc<Self>, Error> {
        let election = client.election(name)?;
        let follower = site.map(|site| Follower::start(election.clone(), site)).transpose()?;
        Ok(Arc::new(Self {
            name: name.to_owned(),
            lease: client.lease(),
            lock: lock_of(election.clone()),
            observer: follower.as_ref().map_or_else(|| election.observe(), Follower::observe),
            follower,
            transitions: Transitions::new(name),
        }))
    }

    pub async fn next_term(&self) -> Result<Leadership, Error> {
        match &self.follower {
            Some(follower) => follower.next_term().await,
            None => self.lock.lock().await,
        }
    }

    /// `None` once `timeout` has passed. Zero tries once.
    pub async fn next_term_within(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        match (&self.follower, timeout) {
            // It must first see its site renew.
            (Some(follower), _) => {
                tokio::time::timeout(timeout.max(self.lease), follower.next_term())
                    .await
                    .ok()
                    .transpose()
            }
            (None, Duration::ZERO) => match self.lock.try_lock().await {
                Err(Error::NoQuorum) => Ok(None),
                tried => tried,
            },
            (None, timeout) => self.lock.lock_timeout(timeout).await,
        }
    }

    /// Call it before the client stops.
    pub async fn stop(&self) {
        if let Some(follower) = &self.follower {
            follower.stop().await;
        }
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
