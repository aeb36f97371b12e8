//! Copies of some work that run while their site holds an election (rule 14). `redleader` does not
//! re-export it.

use std::convert::Infallible;
use std::pin::Pin;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tracing::info;

use crate::driver::{Command, Holder, Observed, Registration, TermGuard};
use crate::lifecycle::until_lapsed;
use crate::protocol::{self, Candidacy, Grant, Name, TermState, Transfer, copies_of};
use crate::{Election, Error, Leadership, Observer, clock, limits};

/// An observer is not woken by a renewal, so a follower looks this many times a lease.
const LOOKS_PER_LEASE: u32 = 16;

/// One copy's leave to run. To its user, each stretch of that is a term.
pub struct Follower {
    election: Election,
    site: Name,
    observer: Observer,
    task: Mutex<JoinSet<Infallible>>,
}

impl Follower {
    pub fn start(election: Election, site: &str) -> Result<Self, Error> {
        limits::check_name("site", site)?;
        let (published, observed) = watch::channel(Observed::default());
        let observer = Observer::new(observed, Registration::new(&election.driver, &election.name));
        let task = JoinSet::from_iter([follow(election.clone(), site.into(), published)]);
        Ok(Self { election, site: site.into(), observer, task: task.into() })
    }

    /// It shows this process as the leader while it may run.
    pub fn observe(&self) -> Observer {
        self.observer.clone()
    }

    /// Waits until it may run for longer than any grace for a stop. Dropping the term frees nothing.
    pub async fn next_term(&self) -> Result<Leadership, Error> {
        let (driver, mut observed) = (&self.election.driver, self.observer.observed.clone());
        loop {
            if let Holder::Us { state, .. } = &observed.borrow_and_update().holder
                && state.borrow().remaining(clock::instant()) > driver.lease() / 2
            {
                let name = self.election.name.clone();
                let mut guard =
                    TermGuard::new(driver.clone(), name, Name::default(), state.clone());
                guard.releases_on_drop = false;
                return Ok(Leadership::new(guard));
            }
            observed.changed().await.map_err(|_| Error::Closed)?;
        }
    }

    /// `None` if its site does not hold the election once `timeout` has passed.
    pub async fn next_term_within(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        let driver = &self.election.driver;
        // It must first see its site renew.
        let mut wait = timeout.max(driver.lease());
        loop {
            if let Ok(term) = tokio::time::timeout(wait, self.next_term()).await {
                return term.map(Some);
            }
            if !driver.ask(Command::Status).await.ok_or(Error::Closed)?.has_quorum {
                return Err(Error::NoQuorum);
            }
            // If it does, this copy is only waiting out one that has died.
            let hold = self.observer.observed.borrow().hold.clone();
            if hold.and_then(|it| it.covers(&self.site, clock::instant())).is_none() {
                return Ok(None);
            }
            wait = driver.lease() / LOOKS_PER_LEASE;
        }
    }

    /// Lets another copy keep up the copies' hold at once. Call it before the client's shutdown.
    pub async fn stop(&self) {
        self.task.lock().await.shutdown().await;
    }
}

/// Returns once no copy runs at another site than `site`. None starts while `site` holds the election.
pub async fn outlast_copies(election: &Election, site: &str) -> Result<(), Error> {
    let copies = election_of_copies(election, Candidacy::after_copies(election.driver.lease()));
    let mut observer = copies.observe();
    let until_ours = async {
        let is_ours = |it: &Observed| it.hold.as_ref()?.covers(site, clock::instant());
        while is_ours(&observer.observed.borrow()).is_none() {
            until_next_look(election, &mut observer).await;
        }
    };
    let log_wait = async {
        tokio::time::sleep(election.driver.lease() / 2).await;
        info!(election = &*election.name, "waiting out the copies that follow another site");
        std::future::pending().await
    };
    tokio::select! {
        won = copies.campaign() => won.map(drop),
        () = until_ours => Ok(()),
        never = log_wait => never,
    }
}

fn election_of_copies(election: &Election, candidacy: Candidacy) -> Election {
    Election {
        candidacy,
        keeps_history: false,
        ..Election::new(election.driver.clone(), &copies_of(&election.name))
    }
}

async fn until_next_look(election: &Election, observer: &mut Observer) {
    let pause = election.driver.lease() / LOOKS_PER_LEASE;
    let _ = tokio::time::timeout(pause, observer.changed()).await;
}

async fn follow(election: Election, site: Name, published: watch::Sender<Observed>) -> Infallible {
    let copies = election_of_copies(&election, Candidacy::of_copy(&site, election.driver.lease()));
    let (mut of_site, mut of_copies) = (election.observe(), copies.observe());
    let (mut rules, mut term) = (protocol::Follower::new(site.clone()), None);
    let mut standing: Option<Pin<Box<_>>> = None;
    let mut logged = None;
    loop {
        let mut seen = of_site.observed.borrow().clone();
        let holder =
            seen.hold.as_ref().filter(|hold| hold.is_current).map(|hold| hold.site.clone());
        if logged.replace(holder.clone()).as_ref() != Some(&holder) {
            let holder = holder.as_deref().unwrap_or("none is known");
            info!(election = &*election.name, site = &*site, holder, "following a site");
        }
        let copies_hold = of_copies.observed.borrow().hold.clone();
        let verdict = rules.review(seen.hold.as_ref(), copies_hold.as_ref(), clock::instant());
        if verdict.polls {
            election.driver.send(Command::Poll(election.name.clone()));
        }
        standing = standing.filter(|_| verdict.stands);
        if verdict.stands {
            standing.get_or_insert_with(|| Box::pin(keep_standing(&copies)));
        }
        term = next_state(term, verdict.grant);
        if let Some(term) = &term {
            seen.holder = Holder::Us { site: site.clone(), state: term.subscribe() };
        }
        published.send_replace(seen);
        tokio::select! {
            () = until_next_look(&election, &mut of_site) => {}
            () = of_copies.changed() => {}
            Some(never) = OptionFuture::from(standing.as_mut()) => return never,
        }
    }
}

/// Its token stays as it began.
fn next_state(
    term: Option<watch::Sender<TermState>>,
    grant: Option<Grant>,
) -> Option<watch::Sender<TermState>> {
    let Some(Grant { token, deadline }) = grant else {
        // The site has let go. The work may use the time that it has left to stop.
        term?.send_modify(|state| {
            let has_time = !state.remaining(clock::instant()).is_zero();
            state.asked_by = has_time.then(Transfer::default);
        });
        return None;
    };
    let extend = |state: &mut TermState| state.extend(state.token, deadline, clock::instant());
    let extended = term.filter(|term| term.send_if_modified(extend));
    extended.or_else(|| Some(watch::Sender::new(TermState::until(token, deadline))))
}

/// Dropping it leaves the election reserved for the site.
async fn keep_standing(copies: &Election) -> Infallible {
    while let Ok(leadership) = copies.campaign().await {
        until_lapsed(&leadership, copies.observe()).await;
    }
    std::future::pending().await
}
