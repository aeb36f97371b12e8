//! Passes the protocol's outputs on: to the callers, the observers, the history and the log.

use tokio::sync::watch;
use tracing::{info, warn};

use super::handle::{Delivery, Subscriber, TermGuard};
use super::published::OwnTerm;
use super::{Driver, health};
use crate::base::names::ElectionName;
use crate::protocol::{CallerId, Grant, Instant, Output, TermEnd, TermState};
use crate::telemetry::history::term;
use crate::{Renewal, clock};

impl Driver {
    pub(super) fn handle_outputs(&mut self) {
        let now = clock::now();
        while let Some(output) = self.callers.poll_output(&mut self.node, now) {
            self.handle_output(output);
        }
    }

    fn handle_output(&mut self, output: Output) {
        match output {
            Output::Won { caller, election, candidacy, term, state } => {
                if candidacy.keeps_history {
                    self.history
                        .add(&election, term::beginning(self.node.identity(), &candidacy, &state));
                }
                let (sender, state) = watch::channel(state);
                self.published.terms.insert(election.clone(), OwnTerm { candidacy, state: sender });
                self.published.publish(&self.node, &election, true);
                self.deliver(caller, |driver| {
                    let (driver, releases_on_drop) = (driver.clone(), true);
                    Delivery::Term(TermGuard { driver, election, term, state, releases_on_drop })
                });
            }
            Output::News { caller, news } => self.deliver(caller, |_| Delivery::News(news)),
            Output::Renewed { election, term, token, deadline, took } => {
                if self.published.terms.contains_key(&election)
                    && !self.published.extend(&election, |_| Grant { token, deadline })
                {
                    self.node.abandon(&election, &term, clock::now());
                }
                (self.settings.on_renewal)(Renewal::Succeeded(took));
            }
            Output::RenewalFailed => (self.settings.on_renewal)(Renewal::Failed),
            Output::Ended { election, end } => self.end_term(&election, end),
            Output::Released { term } => {
                _ = self.releases.remove(&term).map(|reply| reply.send(()))
            }
            Output::Asked { election, transfer } => {
                self.change_term(&election, |it| it.asked_by = transfer)
            }
            Output::SiteNamed { election, transfer } => {
                self.change_term(&election, |state| state.origin.transfer = transfer);
            }
            Output::Granted { election, site, grant } => {
                self.published.grant(&election, site, grant);
                self.published.publish(&self.node, &election, true);
            }
            Output::Following { election, site, holder } => {
                let holder = holder.as_deref().unwrap_or("none is known");
                info!(election = &*election, site = &*site, holder, "following a site");
            }
            Output::Changed(election) => self.published.publish(&self.node, &election, false),
            Output::SlotsDiffer { election, rival, ours } => {
                let (leader, theirs) = (&*rival.identity, rival.declared().slots);
                let message = "candidates disagree on the number of slots, and the highest counts";
                warn!(election = &*election, leader, theirs, ours, "{message}");
            }
            Output::Unreadable { server, field } => self.links.log_unreadable(server, &field),
            Output::OtherList { election, other } => health::log_other_list(&election, &other),
            Output::HealthChanged { server, health } => self.links.log_health(server, &health),
            Output::Removed { server } => {
                let server = self.links.stop(server).map(tracing::field::display);
                info!(server, "Redis server has left the list");
                self.history.set_connections(self.links.connections());
            }
            // `Callers` has used these up.
            Output::Elected { .. }
            | Output::Refused { .. }
            | Output::TransferAdvanced { .. }
            | Output::Marked { .. } => {}
        }
    }

    /// If the caller was dropped just now, so is the delivery, which releases any term in it.
    fn deliver(&self, caller: CallerId, delivery: impl FnOnce(&super::Handle) -> Delivery) {
        if let Some(Subscriber::Inbox(inbox, driver)) = self.subscribers.get(&caller) {
            let _ = inbox.send(Box::new(delivery(driver)));
        }
    }

    fn change_term(&self, election: &ElectionName, change: impl FnOnce(&mut TermState)) {
        if let Some(term) = self.published.terms.get(election) {
            term.state.send_modify(change);
            self.published.publish(&self.node, election, true);
        }
    }

    fn end_term(&mut self, election: &ElectionName, end: TermEnd) {
        let Some(OwnTerm { candidacy, state }) = self.published.terms.remove(election) else {
            return;
        };
        if candidacy.keeps_history {
            self.history.add(election, term::ending(&candidacy, &state.borrow(), end));
        }
        if end == TermEnd::Outranked {
            warn!(
                election = &**election,
                "stepping down: a higher token holds the servers, so two have led; \
                 check that every candidate lists the same servers, and reaches the same ones"
            );
            // It loses the time that it had left.
            state.send_modify(|state| state.deadline = Instant::default());
        }
        self.published.publish(&self.node, election, true);
    }
}
