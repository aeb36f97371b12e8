//! One seed's run: processes contend under faults, the faults heal, and someone must lead.

use std::time::Duration;

use fastrand::Rng;

use super::checker::Violation;
use super::mix::{Fault, Kind, Mix, pick};
use super::process::Process;
use super::trace::note;
use super::world::World;
use super::{NEVER, Time};
use crate::protocol::Rule;

/// Someone leads within this many leases of the faults' end, each with any delay. A transfer may add
/// its window. `docs/safety.md` states it.
pub(super) const LEASES_TO_RECOVER: u32 = 5;
/// Faults go on for no longer.
const MOST_LEASES: u32 = 6;

pub(super) struct RandomRun {
    pub(super) mix: Mix,
    pub(super) world: World,
    /// How many leases it took for someone to lead again.
    pub(super) recovery: f64,
    pub(super) faults: u64,
    rng: Rng,
    fault_at: Time,
    /// When each process's program next does something.
    acts_at: Vec<Time>,
    terms_seen: usize,
}

impl RandomRun {
    pub(super) fn run(kind: Kind, seed: u64, without: Option<Rule>, traces: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mix = Mix::draw(&mut rng, kind, without);
        let mut world = World::new(mix.setup.clone(), rng.fork());
        (world.trace.text, world.checker.last_slot) =
            (traces.then(String::new), usize::from(mix.slots - 1));
        for Process { program, .. } in &mut world.processes {
            (program.observes, program.period) = (rng.bool(), mix.period);
            program.names_ticks = mix.period.is_some() && rng.bool();
            program.candidacy.declared.slots = (mix.slots - pick(&mut rng, &[0, 0, 0, 1])).max(1);
            if mix.has_priorities {
                program.candidacy.declared.priority = pick(&mut rng, &[0, 1, 255]);
                program.fails_back_after =
                    pick(&mut rng, &[None, Some(Duration::ZERO), Some(mix.tempo)]);
            }
        }
        let acts_at = vec![Time::ZERO; world.processes.len()];
        for follower in 0..mix.followers {
            let (_, clock) = pick(&mut rng, &mix.setup.processes);
            world.add_follower(["east", "west"][follower % 2], clock, mix.lease);
        }
        let fault_at = Time::ZERO;
        let mut run =
            Self { mix, world, recovery: 0.0, faults: 0, rng, fault_at, acts_at, terms_seen: 0 };
        run.contend();
        run.recover();
        for violation in &run.world.checker.violations {
            note!(run.world, "FAILED: {violation}");
        }
        run
    }

    pub(super) fn has_failed(&self) -> bool {
        let checker = &self.world.checker;
        // Without a rule, tokens may fall long before two lead.
        match self.mix.setup.without {
            Some(_) => checker.saw_overlap(),
            None => !checker.violations.is_empty(),
        }
    }

    fn contend(&mut self) {
        let ends_at = (self.mix.lease + self.mix.delay) * MOST_LEASES;
        while self.world.now < ends_at
            && self.world.calls_run < self.mix.most_calls
            && !self.has_failed()
        {
            let thawed = self.world.processes.iter().zip(&self.acts_at);
            let thawed = thawed.map(|(process, acts_at)| process.frozen_until.max(*acts_at));
            let (acts_at, actor) = thawed.zip(0..).min().unwrap();
            if !self.world.step(acts_at.min(self.fault_at)) {
                if self.fault_at < acts_at { self.inject_fault() } else { self.act(actor) }
            }
            self.trouble_calls();
            for &leader in &self.world.checker.elected[self.terms_seen..] {
                self.acts_at[leader] = self.world.now + self.mix.tempo.mul_f64(self.rng.f64());
                self.terms_seen += 1;
            }
        }
    }

    fn recover(&mut self) {
        if self.has_failed() {
            return;
        }
        self.world.heal();
        let healed_at = self.world.now;
        let lease = self.mix.lease + self.mix.delay;
        let target_window = self.mix.lease * if self.mix.transfers > 0.0 { 2 } else { 0 };
        let period = self.mix.period.unwrap_or_default();
        let gives_up_at = healed_at + lease * LEASES_TO_RECOVER + target_window + period * 2;
        // Only what began after the healing counts: an older term may be about to expire.
        let has_recovered = |world: &World| match self.mix.period {
            Some(_) => world.checker.ticks.values().any(|(_, at)| *at > healed_at),
            None => world.last_round_won >= Some(healed_at),
        };
        let mut stands_at = healed_at;
        while !has_recovered(&self.world) && !self.has_failed() {
            for index in 0..self.acts_at.len() {
                let process = &self.world.processes[index];
                match (&process.guard, process.campaign) {
                    (Some(_), None) if !process.is_renewing() || self.mix.period.is_some() => {
                        self.world.release(index)
                    }
                    (None, None) if stands_at <= self.world.now => self.world.stand(index),
                    _ => {}
                }
            }
            // A claim of a tick that has run ends at once, so the next comes after a pause.
            if stands_at <= self.world.now {
                stands_at = self.world.now + (period / 8).max(lease / 16);
            }
            if !self.world.step(stands_at) && self.world.now >= gives_up_at {
                self.world.checker.violations.push(Violation::NoLeaderInTime);
                break;
            }
        }
        self.recovery =
            (self.world.now - healed_at).saturating_sub(period * 2).div_duration_f64(lease);
    }

    fn act(&mut self, index: usize) {
        let Self { world, rng, mix, .. } = self;
        let process = &world.processes[index];
        if rng.f64() < mix.transfers {
            match process.transfer.is_some() {
                true => world.stop_transfer(index),
                false => world.transfer(index, pick(rng, &["", "X", "Y", "west", "nobody"]), false),
            }
        } else if process.is_renewing() && rng.f64() < mix.mints {
            world.mint(index);
        } else if process.guard.is_some() && process.campaign.is_some() {
            // It is marking its tick.
        } else if process.guard.is_some() && !process.is_asked() && rng.u8(..4) > 0 {
            world.shut_down(index);
        } else if process.guard.is_some() {
            world.release(index);
        } else {
            match (process.campaign.is_some(), rng.u8(..16)) {
                (true, 0) => world.withdraw(index),
                (true, _) => {}
                (false, 0) => world.try_once(index),
                (false, _) => world.stand(index),
            }
        }
        let pause = if world.processes[index].guard.is_some() { mix.tempo } else { mix.rest };
        self.acts_at[index] = world.now + pause.mul_f64(rng.f64());
    }

    /// Each order of size is as likely as the next.
    fn some_time(&mut self) -> Duration {
        let shortest = (self.mix.tempo / 4).as_secs_f64();
        let longest = self.mix.longest_fault.as_secs_f64();
        Duration::from_secs_f64(shortest * (longest / shortest).powf(self.rng.f64()))
    }

    fn trouble_calls(&mut self) {
        for (process, server, step) in std::mem::take(&mut self.world.sent) {
            let chance = self.mix.delays.iter().find(|(delayed, _)| *delayed == step);
            if chance.is_some_and(|(_, chance)| self.rng.f64() < *chance) {
                let time = self.some_time();
                self.world.delay_call(process, server, step, time);
                self.faults += 1;
            }
            if self.world.processes[process].guard.is_some() && self.rng.f64() < self.mix.stumbles {
                // For about a lease, and the call arrives towards the end.
                let time = self.mix.lease.mul_f64(0.7 + self.rng.f64());
                self.world.freeze(process, time);
                self.world.delay_call(
                    process,
                    server,
                    step,
                    time.mul_f64(0.8 + self.rng.f64() / 4.0),
                );
                self.faults += 1;
            }
        }
    }

    fn inject_fault(&mut self) {
        let time = self.some_time();
        let Self { world, rng, mix, .. } = self;
        self.fault_at = world.now + mix.tempo.mul_f64(rng.f64() * 2.0);
        let Some(fault) = rng.choice(&mix.faults) else { return };
        let (process, server) =
            (rng.usize(..world.processes.len()), rng.usize(..mix.setup.servers));
        let group = server.min(mix.setup.groups.len().saturating_sub(1));
        let witnesses = mix.setup.groups.get(group).copied().unwrap_or_default();
        self.faults += 1;
        match fault {
            Fault::CutCalls => world.cut_calls(process, server, time),
            Fault::CutReplies => world.cut_replies(process, server, time),
            Fault::Cut => world.cut(process, server, time),
            Fault::Reset => world.reset(process, server),
            Fault::JumpClock => {
                // `docs/scheduled-jobs.md`: a server that has lost a mark must not then overstate its uptime.
                let signs =
                    if mix.period.is_some() && mix.loses_data() { &[-1][..] } else { &[1, -1] };
                world.jump_clock(
                    server,
                    time.as_millis() as i64 * pick(rng, signs) * pick(rng, &[1, 1000]),
                );
            }
            Fault::EvictKey => world.evict_key(server),
            Fault::Freeze => world.freeze(process, time),
            Fault::Crash => world.crash(process, time),
            Fault::Kill => {
                let lags: Vec<_> =
                    (0..mix.setup.servers).map(|_| time.mul_f64(rng.f64().powi(4))).collect();
                world.kill_with_lags(
                    world.checker.leader(world.now).unwrap_or(process),
                    time,
                    &lags,
                );
            }
            Fault::Flush => world.flush(server),
            Fault::EvictHash => world.evict_hash(server),
            Fault::RestartEmpty => world.restart_empty(server, time / 4),
            Fault::RestartFromSnapshot | Fault::Promote if rng.bool() => world.save(server),
            Fault::RestartFromSnapshot => world.restart_from_snapshot(server, time / 4),
            Fault::Promote => world.demote_and_promote(server, time / 4),
            // Each costs standbys a lease, so most are passed over.
            Fault::FailOver | Fault::MoveSlot | Fault::MoveAddress | Fault::RestartWitness
                if rng.f64() > mix.tempo.div_duration_f64(mix.lease) * 2.0 =>
            {
                world.save(group);
            }
            Fault::FailOver | Fault::MoveSlot => {
                let lags: Vec<_> =
                    (0..witnesses).map(|_| time.mul_f64(rng.f64().powi(4))).collect();
                match fault {
                    Fault::MoveSlot => world.fail_over(group, true, Time::ZERO, &lags),
                    _ => world.fail_over(group, rng.bool(), pick(rng, &[time, NEVER]), &lags),
                }
            }
            Fault::MoveAddress => {
                // Only a promoted server is given time, because a new one must stay quick.
                let is_promoted = rng.u8(..4) > 0;
                let longest = mix.lease * 99 / 100 * is_promoted.into();
                let lags = Vec::from_iter((0..5).map(|_| longest * pick(rng, &[0, 0, 1, 4]) / 4));
                world.move_address(server, is_promoted, &lags);
            }
            Fault::RestartWitness => world.restart_witness(group, rng.usize(..witnesses), time * 2),
            Fault::LoseWitness => {
                let witness = rng.usize(..witnesses);
                (0..world.processes.len())
                    .for_each(|it| world.cut_witness(it, group, witness, time));
            }
            Fault::CutWitnesses => {
                let cut = (0..witnesses).filter(|_| rng.bool());
                cut.for_each(|witness| world.cut_witness(process, group, witness, time));
            }
        }
    }
}
