//! What the program's candidates all do with their terms. `redleader` does not re-export it.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tracing::{info, warn};

use crate::driver::Registration;
use crate::protocol::{Precedence, TermState};
use crate::records::term;
pub use crate::slots::{check_slots, slot_name};
pub use crate::tick::check_period;
use crate::{
    ClientBuilder, Election, Error, Leadership, Observer, Transfer, TransferRequest, orphan,
};

/// The term's random value, which is all that its release needs. A follower has nothing to release.
pub fn term_of(leadership: &Leadership) -> Option<&str> {
    Some(&*leadership.guard.term).filter(|term| !term.is_empty())
}

/// How a site's term came about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The last site that was seen to hold the election. It may be this one.
    pub previous: Option<String>,
    /// Whether that site released it.
    pub was_released: bool,
    /// The id of the newest transfer that has named this site, before the term or during it.
    pub transfer: Option<u64>,
}

pub fn origin_of(leadership: &Leadership) -> Origin {
    let origin = &leadership.guard.state.borrow().origin;
    Origin {
        previous: origin.after.as_ref().map(|hold| hold.site.to_string()),
        was_released: origin.after.as_ref().is_some_and(|hold| hold.was_released),
        transfer: Some(origin.transfer).filter(|id| *id > 0),
    }
}

/// The identity of another process that leads, and how many slots it takes the election to have.
pub fn slots_of_rival(observer: &Observer) -> Option<(String, usize)> {
    observer.rival().map(|claim| (claim.identity.to_string(), claim.declared().slots.into()))
}

/// Makes a candidate leave an election that nobody holds to others for this long, unless a transfer
/// names it.
pub fn yielding(mut election: Election, time: Duration) -> Election {
    election.candidacy.yields_for = time;
    election
}

/// Campaigns until `end`. Dropping a campaign would release a term that was won in that moment, and
/// the next term would not know of the transfer that this one has closed.
pub async fn campaign_until(
    election: &Election,
    end: impl Future<Output = ()>,
) -> Option<Leadership> {
    let registration = Registration::new(&election.driver, &election.name);
    let (mut won, mut end) = (pin!(election.stand_as(registration.id(), false)), pin!(end));
    tokio::select! {
        biased;
        won = &mut won => match won {
            Ok(leadership) => leadership,
            // The client has died, and the process is about to exit.
            Err(_) => end.map(|()| None).await,
        },
        () = &mut end => {
            drop(registration);
            won.await.ok().flatten()
        }
    }
}

/// As `Election::transfer`, but it ends if anyone else has asked for one.
pub fn transfer_unless_asked(election: &Election, to: &str) -> Result<Transfer, Error> {
    Transfer::start(&election.driver, &election.name, Some(to), Precedence::Yields)
}

/// Tells when a term's deadline may have moved.
pub struct Extensions(watch::Receiver<TermState>);

impl Extensions {
    pub fn of(leadership: &Leadership) -> Self {
        Self(leadership.guard.state.clone())
    }

    /// False once it never will again.
    pub async fn wait(&mut self) -> bool {
        self.0.changed().await.is_ok()
    }
}

/// Only for one who has seen both the term's holder and its work die.
pub async fn release_orphaned(
    client: &ClientBuilder,
    election: &str,
    term: &str,
) -> Result<(), String> {
    orphan::release(&client.settings, election.into(), term.into()).await
}

/// Unlike `Leadership::ending`, it goes on waiting after a transfer has asked.
pub async fn until_lapsed(leadership: &Leadership, mut observer: Observer) {
    while !leadership.remaining().is_zero() {
        // A leader that is outranked loses the time that it had left.
        let _ = tokio::time::timeout(leadership.remaining(), observer.changed()).await;
    }
}

/// Counts and logs each time that this process gains or loses an election.
pub struct Transitions {
    election: String,
    count: AtomicU64,
}

impl Transitions {
    pub fn new(election: &str) -> Self {
        Self { election: election.to_owned(), count: AtomicU64::new(0) }
    }

    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub fn note_elected(&self, leadership: &Leadership) {
        self.count.fetch_add(1, Relaxed);
        let cause = term::cause(&leadership.guard.state.borrow().origin);
        let (token, cause) = (leadership.token(), Some(cause).filter(|it| !it.is_empty()));
        info!(election = self.election, token, cause, "elected");
    }

    pub fn note_asked(&self, request: &TransferRequest) {
        info!(
            election = self.election,
            to = request.to,
            "a transfer asks this leader to step down"
        );
    }

    pub fn note_releasing(&self) {
        self.count.fetch_add(1, Relaxed);
        info!(election = self.election, "releasing the election");
    }

    pub fn note_lost(&self) {
        self.count.fetch_add(1, Relaxed);
        warn!(election = self.election, "lost the election: no majority renewed it in time");
    }
}
