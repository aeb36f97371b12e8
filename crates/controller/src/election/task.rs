//! One election's task: it stands by, is elected, leads, and stands by again.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::lifecycle::{campaign_until, until_lapsed};
use redleader_election::{Election, Leadership, Observer};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::double_run::{DoubleRun, Phase};
use super::failback::Failback;
use super::foreign_leader::ForeignLeader;
use super::gatekeeper::Gatekeeper;
use super::leader::Leader;
use super::overlap::Overlap;
use super::recall::Recall;
use super::recorder::{Leading, Recorder};
use super::reports::Reports;
use super::servers::Servers;
use super::single_cluster::SingleCluster;
use super::site::AtSite;
use super::slice_keeper::keep_slices;
use super::state::ElectionState;
use super::variant::Variant;
use crate::k8s::events::{Events, REVIEW_INTERVAL, Reason};
use crate::k8s::health::ApiHealth;
use crate::k8s::limiter::Limiters;
use crate::k8s::requests::ElectionApi;
use crate::model::gate::WebhookState;
use crate::model::hold::Hold;
use crate::model::site::Site;
use crate::model::snapshot::Snapshot;
use crate::model::topology::Topology;
use crate::model::vacancy::Vacancy;
use crate::plan::activity::Facts;
use crate::plan::campaign::CampaignMode;
use crate::plan::failback::FailbackTimer;
use crate::plan::ignored::ignored;
use crate::plan::leader::Exit;
use crate::plan::site::campaign::Campaign;
use crate::plan::site::failback::Timer;
use crate::plan::site::self_fence::SelfFence;
use crate::reconcile::drain::{DrainState, Drainer};
use crate::reconcile::gate::GateWriter;
use crate::reconcile::reconciler::Reconciler;
use crate::reconcile::retry::{Requeue, Retry};
use crate::reconcile::self_fence::SelfFencer;

const LONGEST_LEADER_RETRY: Duration = Duration::from_secs(5);
/// Short, because another site does not wait for a stop that failed.
const LONGEST_STANDBY_RETRY: Duration = Duration::from_millis(500);

/// It owns what the election needs, and lends each part only what that part uses.
pub struct Task {
    pub election: Election,
    pub state: Arc<ElectionState>,
    pub api: ElectionApi,
    pub events: Events,
    pub limiters: Limiters,
    pub health: Arc<ApiHealth>,
    pub auto_pods: Arc<AtomicUsize>,
    pub reports: Arc<Reports>,
    pub servers: Arc<Servers>,
    pub recall: Arc<Recall>,
    pub topology: Topology,
    pub webhook: watch::Receiver<WebhookState>,
    pub identity: String,
    pub lease: Duration,
}

impl Task {
    /// Dropping the future gives the election up, and leaves it reserved for any site. A write that
    /// is on its way then is fenced.
    pub async fn run(self) {
        // A task of its own, so that a probe does not poll all of this one.
        let (mut probing, state) = (JoinSet::new(), self.state.clone());
        probing.spawn(async move { state.prober.run(&state.changed).await });
        tokio::select! {
            () = self.take_part() => {}
            () = self.keep_gate() => {}
            () = keep_slices(&self.state, &self.api, &self.events, &self.limiters.work) => {}
            ended = probing.join_next() => panic!("its probes have died: {ended:?}"),
        }
    }

    async fn keep_gate(&self) {
        let Self { election, state, api, events, limiters, webhook, .. } = self;
        let ElectionState { cache, observer, double_runs, .. } = &**state;
        let writer = GateWriter { api, events, cache };
        let double_run =
            DoubleRun { election, observer, events, count: double_runs, phase: Phase::Joining };
        Gatekeeper::new(state, writer, &limiters.work, webhook, self.lease).run(double_run).await;
    }

    async fn take_part(&self) {
        match &self.topology {
            Topology::SingleCluster => {
                Loop::new(self, SingleCluster { identity: &self.identity }).run().await;
            }
            Topology::Site(site) => Loop::new(self, self.at_site(site)).run().await,
        }
    }

    fn at_site<'a>(&'a self, site: &'a Site) -> AtSite<'a> {
        let Self { election, state, api, events, limiters, auto_pods, reports, .. } = self;
        let ElectionState { cache, observer, conflicts, .. } = &**state;
        let lease = self.lease;
        AtSite {
            site,
            lease,
            election,
            state,
            limiter: &limiters.work,
            auto_pods,
            reports,
            servers: &self.servers,
            lack: None,
            failback: Failback {
                site,
                lease,
                election,
                reports,
                events,
                timer: Timer::default(),
                request: None,
            },
            campaign: Campaign::default(),
            drainer: Drainer { api, events, cache, limiters, lease },
            self_fencer: SelfFencer {
                api,
                events,
                cache,
                limiters,
                conflicts,
                observer,
                site,
                lease,
                self_fence: SelfFence::new(lease, Instant::now()),
                was_stop_refused: false,
            },
        }
    }
}

struct Loop<'a, V: Variant> {
    task: &'a Task,
    variant: V,
    mode: CampaignMode<V::Candidacy>,
    observer: Observer,
    drain: watch::Receiver<DrainState>,
    foreign_leader: ForeignLeader<'a>,
    overlap: Overlap,
    recorder: Recorder<'a>,
    failback: FailbackTimer,
    reviews_at: Instant,
}

impl<'a, V: Variant> Loop<'a, V> {
    fn new(task: &'a Task, variant: V) -> Self {
        Self {
            task,
            variant,
            mode: CampaignMode::Done,
            observer: task.state.observer.clone(),
            drain: task.state.drain.subscribe(),
            foreign_leader: ForeignLeader::new(&task.state, &task.events, task.lease),
            overlap: Overlap::default(),
            recorder: Recorder::new(
                &task.election,
                &task.state,
                &task.events,
                &task.recall,
                task.lease,
            ),
            failback: FailbackTimer::default(),
            reviews_at: Instant::now(),
        }
    }

    async fn run(mut self) {
        let Task { election, state, .. } = self.task;
        loop {
            self.review(None);
            let candidacy = match self.mode.clone() {
                CampaignMode::Done => return,
                CampaignMode::Abstain => {
                    self.stand_by().await;
                    continue;
                }
                CampaignMode::Stand(candidacy) => candidacy,
            };
            let election = self.variant.configure(election.clone(), &candidacy);
            let Some(leadership) = campaign_until(&election, self.stand_by()).await else {
                continue;
            };
            state.transitions.note_elected(&leadership);
            let exit = tokio::select! {
                biased;
                () = until_lapsed(&leadership, state.observer.clone()) => None,
                exit = self.lead(&leadership, candidacy) => Some(exit),
            };
            match exit {
                None => state.transitions.note_lost(),
                Some(_) => state.transitions.note_releasing(),
            }
            if exit == Some(Exit::Release) {
                // The work has stopped, so a term that lapsed just now has done no harm.
                let _ = leadership.release().await;
            }
        }
    }

    /// Returns when the campaign mode changes.
    async fn stand_by(&mut self) {
        let mode = self.mode.clone();
        let mut retry = Retry::new(LONGEST_STANDBY_RETRY);
        loop {
            let snapshot = self.review(None);
            if self.mode != mode {
                return;
            }
            match self.variant.stand_by(&snapshot).await {
                Ok(requeue) => {
                    retry.reset();
                    self.wait(requeue).await;
                }
                Err(failure) => retry.after(&self.task.events, &snapshot, failure).await,
            }
        }
    }

    /// Returns when there is a reason to step down.
    async fn lead(&mut self, leadership: &Leadership, candidacy: V::Candidacy) -> Exit {
        let Task { state, api, events, limiters, .. } = self.task;
        let reconciler = Reconciler::new(api, events, &state.cache, &state.conflicts, leadership);
        let mut leader = Leader::new(leadership, reconciler, &limiters.work, state);
        let mut term = self.variant.begin_term(candidacy);
        let mut retry = Retry::new(LONGEST_LEADER_RETRY);
        self.recorder.begin_term();
        loop {
            let snapshot = self.review(Some(&leader));
            let permit = leader.next_permit.take();
            match self.variant.lead(&mut term, &mut leader, &self.mode, &snapshot, permit).await {
                Ok(Break(exit)) => return exit,
                Ok(Continue(requeue)) => {
                    if leader.next_permit.is_none() && leader.reconciler.has_caught_up() {
                        retry.reset();
                    }
                    let overdue_at = leader.review_steps(events, &snapshot, self.task.lease);
                    // The next review shows at once that a refusal has begun or ended.
                    if leader.next_permit.is_some() || !leader.note_outcome(None) {
                        self.wait(requeue.or_at(overdue_at)).await;
                    }
                }
                Err(failure) => {
                    leader.note_outcome(Some(&failure));
                    retry.after(events, &snapshot, failure).await;
                }
            }
        }
    }

    /// Takes a snapshot, reports its problems, and decides how to campaign. Every replica does.
    fn review(&mut self, leader: Option<&Leader<'_>>) -> Snapshot {
        let Task { state, events, health, topology, .. } = self.task;
        let none = BTreeSet::new();
        let remembered = leader.map_or(&none, |leader| &leader.reconciler.remembered);
        let mut snapshot = state.cache.read().snapshot(&state.id, remembered);
        state.prober.review(&mut snapshot);
        let (steady, fails_back_at) = self.failback.review(&snapshot, Instant::now());
        snapshot.steady = steady;
        if !snapshot.is_stale {
            for (workload, note) in ignored(&snapshot) {
                events.lasts(workload, Reason::SettingIgnored, &note);
            }
        }
        for workload in &snapshot.workloads {
            if let Some(problem) = snapshot.problem(workload) {
                let note = format!("{problem} Until then, redleader leaves it alone.");
                events.lasts(workload, Reason::InvalidConfig, &note);
            }
        }
        let theirs = Hold::seen_by(&self.observer).filter(|it| it.is_current && !topology.has(it));
        self.mode = self.variant.campaign_mode(&snapshot, &self.mode, health.is_cut_off());
        state.is_standing.store(matches!(self.mode, CampaignMode::Stand(_)), Relaxed);
        let soon = [
            fails_back_at,
            self.foreign_leader.review(&self.variant, &snapshot, theirs.as_ref()),
            self.overlap.review(events, &state.overlaps, &snapshot, theirs.as_ref()),
            self.record(&snapshot, theirs.as_ref(), leader),
        ];
        self.reviews_at =
            soon.into_iter().flatten().fold(Instant::now() + REVIEW_INTERVAL, Instant::min);
        snapshot
    }

    fn record(
        &mut self,
        snapshot: &Snapshot,
        theirs: Option<&Hold>,
        leader: Option<&Leader<'_>>,
    ) -> Option<Instant> {
        let Task { state, health, servers, .. } = self.task;
        let leading = leader.map(|leader| Leading {
            leadership: leader.leadership,
            demotion: leader.reconciler.last_demotion(),
            stop_cause: leader.leadership.asked().and_then(|_| self.variant.stop_cause()),
        });
        let (gate, drain) = (state.gate(), self.drain.borrow_and_update().clone());
        let hold = self.observer.site_hold().filter(|hold| hold.is_current);
        let vacancy = self.observer.leader().is_none().then(|| Vacancy {
            state: servers.state(hold.is_some()),
            hold: hold.as_ref().map(|hold| (&*hold.site, hold.failover)),
            anyone_stands: true,
            holder_stands: theirs.is_none(),
        });
        let facts = Facts {
            gate: gate.problem.as_ref(),
            theirs,
            vacancy,
            lack: self.variant.lack(),
            is_cut_off: health.is_cut_off(),
            awaits_transfer: matches!(&self.mode, CampaignMode::Stand(it) if V::awaits_transfer(it)),
            is_leaving: leading.as_ref().is_some_and(|it| it.stop_cause.is_some()),
            drain: if let DrainState::WaitsFor(note) = &drain { Some(note) } else { None },
            is_held_by_other_cluster: state.held_by_other_cluster.load(Relaxed),
            overlaps: state.overlaps.load(Relaxed),
            refusal: leader.and_then(|leader| leader.refusal.as_deref()),
        };
        self.recorder.review(snapshot, &facts, leading.as_ref())
    }

    async fn wait(&mut self, requeue: Requeue) {
        match requeue {
            Requeue::Now => return,
            Requeue::At(at) => self.reviews_at = self.reviews_at.min(at),
            Requeue::OnChange => {}
        }
        tokio::select! {
            () = self.task.state.changed.notified() => {}
            () = self.observer.changed() => {}
            _ = self.drain.changed() => {}
            () = sleep_until(self.reviews_at) => {}
        }
    }
}
