//! Rule 14: processes that run a copy of their site's work, and leaders that wait for those.

use std::time::Duration;

use super::ELECTION;
use super::process::{Clock, Process};
use super::trace::{note, process_name};
use super::world::World;
use crate::protocol::{Candidacy, Config, Follower, Now, Output, Timing, copies_of};

impl World {
    /// Returns its index. From then on, each leader waits for other sites' copies.
    pub(super) fn add_copy(&mut self, site: &str, clock: Clock) -> usize {
        self.add_copy_with_lease(site, clock, self.processes[0].config.timing.lease)
    }

    pub(super) fn add_copy_with_lease(
        &mut self,
        site: &str,
        clock: Clock,
        lease: Duration,
    ) -> usize {
        let index = self.processes.len();
        let identity = process_name(index).to_string().into();
        let config = Config {
            identity,
            timing: Timing { lease },
            seed: self.rng.u128(..),
            ..self.processes[0].config.clone()
        };
        let candidacy = Candidacy::of_copy(&site.into(), lease);
        let process = Process::new(config, clock, self.servers.len());
        self.processes.push(Process { candidacy, is_copy: true, ..process });
        self.groups.iter_mut().for_each(|group| group.add_process());
        index
    }

    /// Gives back an output that is about the site's election.
    pub(super) fn take_output_of_copies(&mut self, index: usize, output: Output) -> Option<Output> {
        let copies = &mut self.processes[index].copies;
        match output {
            Output::HoldChanged { election, hold } if *election != *ELECTION => {
                copies.of_copies = hold;
            }
            Output::Elected { election, term, .. } if *election != *ELECTION => {
                copies.term = Some(term);
            }
            Output::Expired { election } | Output::Outranked { election }
                if *election != *ELECTION =>
            {
                copies.term = None;
            }
            Output::Renewed { election, .. } if *election != *ELECTION => {}
            Output::HoldChanged { ref hold, .. } => {
                copies.of_site.clone_from(hold);
                return Some(output);
            }
            output => return Some(output),
        }
        None
    }

    pub(super) fn review_copies(&mut self, index: usize, now: Now) {
        if self.processes[index].is_copy {
            self.follow_site(index, now);
        } else if self.processes.iter().any(|process| process.is_copy) {
            self.outlast_copies(index, now);
        }
    }

    /// As `follower::follow` does.
    fn follow_site(&mut self, index: usize, now: Now) {
        let Process { node, copies, candidacy, clock, .. } = &mut self.processes[index];
        let (election, own) = (ELECTION.into(), copies_of(ELECTION));
        let follower = copies.follower.get_or_insert_with(|| Follower::new(candidacy.site.clone()));
        let verdict =
            follower.review(copies.of_site.as_ref(), copies.of_copies.as_ref(), now.instant);
        node.follow(&election, None, now);
        if verdict.polls {
            node.poll(&election, now);
        }
        if let Some(term) = copies.term.take_if(|_| !verdict.stands) {
            node.release(&own, &term, true, now);
        }
        node.follow(
            &own,
            (verdict.stands && copies.term.is_none()).then(|| candidacy.clone()),
            now,
        );
        if let Some(grant) = verdict.grant {
            let (site, until) = (candidacy.site.clone(), clock.reaches(grant.deadline));
            if self.checker.run_copy(index, &site, self.now..until) {
                note!(self, "{} may run until {:.4} s", process_name(index), until.as_secs_f64());
            }
        }
    }

    /// As `follower::outlast_copies` does, once in each term.
    fn outlast_copies(&mut self, index: usize, now: Now) {
        let Process { node, copies, candidacy, config, guard, .. } = &mut self.processes[index];
        let election = copies_of(ELECTION);
        let won = copies.term.take().inspect(|term| node.release(&election, term, true, now));
        let ours = copies.of_copies.as_ref().and_then(|it| it.covers(&candidacy.site, now.instant));
        if won.is_some() || ours.is_some() {
            copies.outlasted_in.clone_from(guard);
        }
        if guard.is_some() && copies.outlasted_in != *guard {
            node.follow(&election, Some(Candidacy::after_copies(config.timing.lease)), now);
        } else {
            node.forget(&election, now);
            copies.of_copies = None;
        }
    }
}
