//! What other threads read without asking the driver: each term's deadline, and who leads.

use foldhash::HashMap;
use tokio::sync::watch;

use crate::base::names::{ElectionName, Site};
use crate::clock;
use crate::protocol::{CallerId, Candidacy, Grant, Hold, Node, Rival, TermState, TransferRecord};

/// One election, as the driver last knew it. Readers check each expiry themselves.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    /// This process's term, or its leave to run as a follower.
    pub(crate) own: Option<(Site, watch::Receiver<TermState>)>,
    pub(crate) rival: Option<Rival>,
    pub(crate) hold: Option<Hold>,
}

impl Observed {
    /// What an observer is woken for. A renewal changes none of it.
    fn outline(&self) -> impl PartialEq {
        let hold = self.hold.as_ref().map(|it| (&it.site, it.is_current, it.failover));
        (self.rival.as_ref().map(|it| &it.claim.value), hold)
    }
}

pub(super) struct OwnTerm {
    pub(super) candidacy: Candidacy,
    /// Dropping it tells the holder that the term is ending.
    pub(super) state: watch::Sender<TermState>,
}

#[derive(Default)]
pub(super) struct Published {
    pub(super) terms: HashMap<ElectionName, OwnTerm>,
    pub(super) observers: HashMap<ElectionName, HashMap<CallerId, watch::Sender<Observed>>>,
}

impl Published {
    /// Brings an election's observers up to date. `wakes` wakes them even if only our own term has changed.
    pub(super) fn publish(&self, node: &Node, election: &ElectionName, wakes: bool) {
        let Some(observers) = self.observers.get(election) else { return };
        let own =
            self.terms.get(election).map(|it| (it.candidacy.site.clone(), it.state.subscribe()));
        let (rival, hold) = (node.rival(election).cloned(), node.hold(election).cloned());
        let new = Observed { own, rival, hold };
        for observer in observers.values() {
            observer.send_if_modified(|old| {
                std::mem::replace(old, new.clone()).outline() != new.outline() || wakes
            });
        }
    }

    /// False when the holder may already have seen the old deadline pass. The clock is read under the
    /// lock that readers take, so nobody sees a term end and then resume.
    pub(super) fn extend(
        &self,
        election: &ElectionName,
        extend: impl FnOnce(&TermState) -> Grant,
    ) -> bool {
        self.terms.get(election).is_some_and(|term| {
            term.state.send_if_modified(|state| {
                let Grant { token, deadline } = extend(state);
                state.extend(token, deadline, clock::instant())
            })
        })
    }

    /// A follower's token stays as it began, until its leave to run has a gap.
    pub(super) fn grant(&mut self, election: &ElectionName, site: Site, grant: Option<Grant>) {
        let Some(grant) = grant else {
            // The site has let go. The work may use the time that it has left to stop.
            return self.terms.remove(election).into_iter().for_each(|term| {
                term.state.send_modify(|state| {
                    let has_time = !state.remaining(clock::instant()).is_zero();
                    state.asked_by = has_time.then(TransferRecord::default);
                });
            });
        };
        if !self.extend(election, |state| Grant { token: state.token, ..grant }) {
            let state = watch::Sender::new(TermState::until(grant.token, grant.deadline));
            let candidacy = Candidacy { site, ..Candidacy::default() };
            self.terms.insert(election.clone(), OwnTerm { candidacy, state });
        }
    }
}
