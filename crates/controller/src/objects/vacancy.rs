//! Why nobody leads an election. A controller and `redleader status` both ask this.

use std::time::Duration;

use redleader_election::internal::status::{Fault, Problem};
use redleader_election::{Failover, State};

/// What is known of an election that nobody leads.
#[derive(Clone, Copy)]
pub struct Vacancy<'a> {
    /// What the servers show.
    pub state: State,
    /// The site that holds it, and how.
    pub hold: Option<(&'a str, Failover)>,
}

impl Vacancy<'_> {
    /// What is wrong, given whether any candidate is known to live, and whether one at the holding site is.
    pub fn problem(&self, anyone_stands: bool, holder_stands: bool) -> Problem {
        let (fault, first) = match self.state {
            State::NoQuorum => (Fault::NoQuorum, ""),
            _ if !anyone_stands => {
                (Fault::NobodyStands, "No controller or other candidate answers. ")
            }
            _ if self.hold.is_some() && !holder_stands => (Fault::SiteSilent, ""),
            _ => (Fault::Waiting, ""),
        };
        Problem { fault, detail: format!("{first}{}", self.describe()) }
    }

    /// One sentence.
    pub fn describe(&self) -> String {
        match (self.state, self.hold) {
            (State::NoQuorum, _) => {
                "Most servers cannot vote in it, so nobody can lead.".to_owned()
            }
            (State::Settling, _) => {
                "The servers are settling: candidates have not watched them for long enough."
                    .to_owned()
            }
            (State::WaitingOutLease, _) => {
                "The leader has stopped renewing, and its lease is waited out.".to_owned()
            }
            (State::Reserved, Some((site, Failover::After(delay)))) => {
                let delay = humantime::format_duration(Duration::from_secs(delay.as_secs()));
                format!("It is reserved for site {site}; others wait the lease and {delay}.")
            }
            (State::Reserved, Some((site, _))) => {
                format!("It is reserved for site {site}; others need transfer --force.")
            }
            _ => "Nobody holds it.".to_owned(),
        }
    }
}
