//! Does with a process's outputs what the driver and the program would, and tells the checker.

use std::time::Duration;

use super::process::Process;
use super::trace::{note, process_name};
use super::world::World;
use super::{ELECTION, slot};
use crate::base::names::ElectionName;
use crate::protocol::{
    FollowersWait, Instant, Intent, News, Now, Output, TermEnd, TickOutcome, is_of_followers,
};

impl World {
    pub(super) fn handle_outputs(&mut self, index: usize, now: Now) {
        while let Process { node, callers, .. } = &mut self.processes[index]
            && let Some(output) = callers.poll_output(node, now)
        {
            self.handle_output(index, output, now);
        }
    }

    fn handle_output(&mut self, index: usize, output: Output, now: Now) {
        let has_followers = self.processes.iter().any(|it| it.program.is_follower);
        let (name, process) = (process_name(index), &mut self.processes[index]);
        match output {
            Output::Won { caller, election, term, state, .. } if is_checked(&election) => {
                assert_eq!(process.campaign, Some(caller), "one campaign has won two slots");
                process.campaign.take_if(|_| process.program.period.is_none());
                process.slot = (0..).find(|it| slot(*it) == election).unwrap();
                (process.guard, process.state) = (Some(term), Some(state));
                if has_followers {
                    let wait = FollowersWait::new(ELECTION, process.program.candidacy.site.clone());
                    process.followers_wait = process.add(Intent::OutlastFollowers(wait), now);
                }
                self.lead(index, "is elected");
            }
            Output::Renewed { election, token, deadline, .. } if is_checked(&election) => {
                let state = process.state.as_mut().unwrap();
                (state.token, state.deadline) = (token, deadline);
                self.lead(index, "has renewed");
            }
            Output::Ended { election, end } if is_checked(&election) => {
                process.remove(|it| &mut it.followers_wait, now);
                (process.state, process.has_outlasted_followers) = (None, false);
                // After any other end, its work may take until the deadline to stop.
                let released = process.guard.take_if(|_| matches!(end, TermEnd::Released { .. }));
                released.inspect(|term| self.checker.end(term));
                note!(self, "{name} sees its term end: {end:?}");
            }
            Output::Asked { election, transfer } if is_checked(&election) => {
                process.state.as_mut().unwrap().asked_by = transfer;
            }
            Output::Changed(election) if is_checked(&election) => self.confirm_hold(index),
            Output::Granted { site, grant: Some(grant), .. } => {
                let until = process.clock.reaches(grant.deadline);
                self.checker.run_follower(index, &site, self.now..until);
                note!(self, "{name} may run until {:.4} s", until.as_secs_f64());
            }
            Output::News { news, .. } => {
                note!(self, "{name} is told {news:?}");
                match news {
                    News::Refused(_) => process.campaign = None,
                    News::Transfer(stage) => process.stages.push(stage),
                    News::FailingBack(..) => self.checker.failbacks += 1,
                    News::FollowersOutlasted => process.has_outlasted_followers = true,
                    News::Tick(outcome) => {
                        process.campaign = None;
                        if let TickOutcome::Ours { start_ms } = outcome {
                            self.checker.run_tick(index, start_ms, self.now);
                        }
                    }
                }
            }
            _ => {}
        }
    }

    /// It counts on the shortest lease and delay at its site.
    fn confirm_hold(&mut self, index: usize) {
        let Process { node, program, clock, .. } = &self.processes[index];
        let Some(hold) = node.hold(&slot(0)).filter(|it| it.site == program.candidacy.site) else {
            return;
        };
        let peers = self.processes.iter().filter(|it| it.program.candidacy.site == hold.site);
        let peers = peers.filter(|it| !it.program.is_follower);
        let shortest = peers.map(|peer| peer.config.timing.lease + delay_of(peer)).min();
        if let Some((at, shortest)) = hold.confirmed_at.zip(shortest) {
            self.checker.confirm_hold(
                &hold.site,
                self.now,
                clock.reaches(at) + less_drift(shortest),
            );
        }
    }

    fn lead(&mut self, index: usize, news: &str) {
        let process = &self.processes[index];
        let Process { clock, guard: Some(term), state: Some(state), program, slot, .. } = process
        else {
            unreachable!("it leads");
        };
        let began =
            Instant(state.deadline.since(process.config.timing.deadline(Instant::default())));
        self.last_round_won = self.last_round_won.max(Some(clock.reaches(began)));
        let (until, token, site) =
            (clock.reaches(state.deadline), state.token, &program.candidacy.site);
        let (name, seconds) = (process_name(index), until.as_secs_f64());
        note!(self, "{name} {news} in slot {slot}, until {seconds:.4} s, with token {token}");
        self.checker.hold(index, site, term, self.now, until + less_drift(delay_of(process)));
        let believes = |other: &Process| other.slot == *slot && other.believes_it_leads(self.now);
        let believer =
            (0..self.processes.len()).find(|it| *it != index && believes(&self.processes[*it]));
        self.checker.lead((index, *slot), term, token, self.now..until, believer);
        if process.has_outlasted_followers && self.now < until {
            self.checker.start_site(index, site, self.now);
        }
    }
}

/// The checker knows one election, with its slots.
fn is_checked(election: &ElectionName) -> bool {
    election.starts_with(ELECTION) && !is_of_followers(election)
}

fn delay_of(process: &Process) -> Duration {
    process
        .program
        .candidacy
        .failover
        .map_or(Duration::ZERO, |it| it.delay().unwrap_or(super::NEVER))
}

/// What is left of a time that someone with a fast clock waits out.
fn less_drift(time: Duration) -> Duration {
    time * 99 / 100
}
