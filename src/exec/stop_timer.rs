//! When the watchdog signals the command. It has no I/O and reads no clock.

use std::time::Duration;

use rustix::process::Signal;

use super::clock::Moment;
use super::ipc::Ending;
use super::process_tree::pause_between_kills;

pub const MIN_STOP_GRACE: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    Terminate,
    Kill,
}

impl Step {
    /// `None` if there is nothing to send.
    pub fn signals(&self) -> Option<&'static [Signal]> {
        match self {
            Self::Wait => None,
            // A stopped process runs no handler.
            Self::Terminate => Some(&[Signal::TERM, Signal::CONT]),
            Self::Kill => Some(&[Signal::KILL]),
        }
    }
}

pub struct StopTimer {
    deadline: Moment,
    grace: Duration,
    stop: Option<Stop>,
}

struct Stop {
    ending: Ending,
    is_terminated: bool,
    kills_at: Moment,
}

impl StopTimer {
    pub fn new(deadline: Moment, grace: Duration) -> Self {
        Self { deadline, grace, stop: None }
    }

    /// A stop that has begun goes on: the command has been told, and may be half shut down.
    pub fn extend(&mut self, deadline: Moment) {
        self.deadline = self.deadline.max(deadline);
    }

    /// The first cause stands. Once the deadline is close that is the cause, whatever else
    /// happened, because a watchdog that was paused cannot tell when it did.
    pub fn stop(&mut self, ending: Ending, now: Moment) {
        let ending = if self.is_lapsing(now) { Ending::Lapsed } else { ending };
        // For a watchdog that is woken late, and for the KILL to take effect.
        let margin = (self.grace / 5).max(MIN_STOP_GRACE / 2);
        let kills_at = self.deadline.min(now + self.grace).saturating_sub(margin);
        self.stop.get_or_insert(Stop { ending, is_terminated: false, kills_at });
    }

    pub fn is_lapsing(&self, now: Moment) -> bool {
        now + self.grace >= self.deadline
    }

    pub fn ending(&self) -> Option<Ending> {
        self.stop.as_ref().map(|stop| stop.ending)
    }

    /// What to do now, and when to ask again.
    pub fn poll(&mut self, now: Moment) -> (Step, Moment) {
        if self.is_lapsing(now) {
            self.stop(Ending::Lapsed, now);
        }
        let Some(stop) = &mut self.stop else { return (Step::Wait, self.deadline - self.grace) };
        if now >= stop.kills_at {
            (Step::Kill, now + pause_between_kills(now - stop.kills_at))
        } else if std::mem::replace(&mut stop.is_terminated, true) {
            (Step::Wait, stop.kills_at)
        } else {
            (Step::Terminate, stop.kills_at)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn term_comes_a_grace_before_the_deadline_and_kill_a_fifth_of_one_before_it() {
        let mut stop_timer = StopTimer::new(ms(5000), ms(1000));
        assert_eq!(stop_timer.poll(ms(0)), (Step::Wait, ms(4000)));
        stop_timer.extend(ms(6000));
        assert_eq!(stop_timer.poll(ms(4999)), (Step::Wait, ms(5000)));
        assert_eq!(stop_timer.poll(ms(5000)), (Step::Terminate, ms(5800)));
        assert_eq!(stop_timer.poll(ms(5001)), (Step::Wait, ms(5800)));
        assert_eq!(stop_timer.poll(ms(5800)), (Step::Kill, ms(5801)));
        assert_eq!(stop_timer.ending(), Some(Ending::Lapsed));
    }

    #[test]
    fn the_shortest_grace_still_leaves_50_ms_to_kill_in() {
        let mut stop_timer = StopTimer::new(ms(500), MIN_STOP_GRACE);
        assert_eq!(stop_timer.poll(ms(400)), (Step::Terminate, ms(450)));
    }

    #[test]
    fn a_renewal_after_term_does_not_put_off_the_kill() {
        let mut stop_timer = StopTimer::new(ms(5000), ms(1000));
        stop_timer.poll(ms(4000));
        stop_timer.extend(ms(9000));
        assert_eq!(stop_timer.poll(ms(4800)).0, Step::Kill);
    }

    #[test]
    fn what_a_command_leaves_behind_gets_the_same_grace_and_its_status_stands() {
        let mut stop_timer = StopTimer::new(ms(5000), ms(1000));
        stop_timer.stop(Ending::Exited(3), ms(100));
        assert_eq!(stop_timer.poll(ms(100)), (Step::Terminate, ms(900)));
        assert_eq!(stop_timer.poll(ms(9000)), (Step::Kill, ms(9250)));
        assert_eq!(stop_timer.ending(), Some(Ending::Exited(3)));
    }

    #[test]
    fn a_watchdog_that_wakes_late_kills_at_once_and_reports_no_success() {
        let mut stop_timer = StopTimer::new(ms(5000), ms(1000));
        stop_timer.stop(Ending::Exited(0), ms(7000));
        assert_eq!(stop_timer.poll(ms(7000)).0, Step::Kill);
        assert_eq!(stop_timer.ending(), Some(Ending::Lapsed));
    }
}
