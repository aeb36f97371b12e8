//! Work that runs while its site holds an election (rule 14).

use std::time::Duration;

use tokio::time::timeout;

use super::term_view::TermView;
use crate::base::limits;
use crate::base::names::Site;
use crate::driver::Command;
use crate::protocol::{self, Intent};
use crate::{Election, Error, Observer, clock};

pub struct Follower {
    site: Site,
    observer: Observer,
}

impl Follower {
    pub fn start(election: &Election, site: &str) -> Result<Self, Error> {
        limits::check_name("site", site)?;
        let intent = Intent::Follow(protocol::Follower::new(&election.name, site.into()));
        Ok(Self {
            site: site.into(),
            observer: Observer::start(&election.driver, &election.name, intent),
        })
    }

    /// It shows this process as the leader while it may run.
    pub fn observe(&self) -> Observer {
        self.observer.clone()
    }

    /// Waits until it may run for longer than any grace for a stop.
    pub async fn next_term(&self) -> Result<TermView, Error> {
        let (driver, mut observed) =
            (&self.observer.registration.driver, self.observer.observed.clone());
        loop {
            let view = observed.borrow_and_update().own.clone().map(|(_, state)| TermView(state));
            if let Some(view) = view.filter(|it| it.remaining() > driver.lease() / 2) {
                return Ok(view);
            }
            observed.changed().await.map_err(|_| Error::Closed)?;
        }
    }

    /// `None` if its site does not hold the election once `wait` has passed.
    pub async fn next_term_within(&self, wait: Duration) -> Result<Option<TermView>, Error> {
        let driver = &self.observer.registration.driver;
        // It must first see its site renew.
        let mut wait = wait.max(driver.lease());
        loop {
            if let Ok(term) = timeout(wait, self.next_term()).await {
                return term.map(Some);
            }
            if !driver.ask(Command::Status).await?.has_quorum {
                return Err(Error::NoQuorum);
            }
            // If its site holds the election, it is only waiting out a follower that has died.
            let hold = self.observer.observed.borrow().hold.clone();
            if hold.and_then(|it| it.covers(&self.site, clock::instant())).is_none() {
                return Ok(None);
            }
            wait = driver.lease() / 16;
        }
    }

    /// Lets another follower keep up the followers' hold at once. Call it before the client's shutdown.
    pub fn stop(&self) {
        self.observer.registration.remove();
    }
}
