//! What the program's candidates all do with their terms.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing::{info, warn};

pub use crate::handles::term_view::TermView;
use crate::protocol::{Call, Timing};
use crate::redis::fan_out::{Wait, fan_out};
use crate::redis::voter::Voter;
use crate::telemetry::history::term;
use crate::{ClientBuilder, Election, Leadership, Lock, TransferRequest};

pub fn view_of(leadership: &Leadership) -> &TermView {
    &leadership.view
}

/// The term's random value, which is all that `release_orphaned` needs.
pub fn id_of(leadership: &Leadership) -> &str {
    &leadership.guard.term
}

/// Turn it off while the term's work is in another process, which a panic here would not stop.
pub fn set_release_on_drop(leadership: &mut Leadership, releases: bool) {
    leadership.guard.releases_on_drop = releases;
}

/// Its `campaign_within` tells a lock that is held from servers that are down.
pub fn election_of(lock: &Lock) -> &Election {
    &lock.election
}

/// Campaigns until `end`. Dropping a campaign would release a term that was won in that moment, and
/// the next term would not know of the transfer that this one has closed.
pub async fn campaign_until(
    election: &Election,
    end: impl Future<Output = ()>,
) -> Option<Leadership> {
    let (mut campaign, mut end) = (election.stand(vec![election.name.clone()], None), pin!(end));
    tokio::select! {
        biased;
        // After an error the client has died, and the process is about to exit.
        Ok(leadership) = campaign.won() => return Some(leadership),
        () = &mut end => {}
    }
    campaign.subscription.registration.remove();
    campaign.won().await.ok()
}

/// Only for a process that has seen both the term's holder and its work die. It tries once on each
/// server, and the error says why no majority was told.
pub async fn release_orphaned(
    client: &ClientBuilder,
    election: &str,
    term: &str,
) -> Result<(), String> {
    let patience = Timing { lease: client.settings.lease }.reply_timeout();
    let release_on = async |(index, voter): (usize, &Voter)| {
        let connection = voter.dial(patience).await?;
        let call = Call::lone_release(&election.into(), &term.into(), index);
        connection.direct().query::<()>(&connection.keyspace.encode(&call)).await
    };
    let voters = client.settings.voters(patience);
    let answers = fan_out(Wait::ForAll, voters.iter().enumerate().map(release_on)).await;
    let problems =
        answers.problems(&voters).into_iter().map(|(server, it)| format!("{server}: {it}"));
    if answers.has_quorum() { Ok(()) } else { Err(Vec::from_iter(problems).join("; ")) }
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

    pub fn note_elected(&self, view: &TermView) {
        self.count.fetch_add(1, Relaxed);
        let cause = Some(term::cause(&view.0.borrow().origin)).filter(|it| !it.is_empty());
        info!(election = self.election, token = view.token(), cause, "elected");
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
