//! One election's task: it stands by, is elected, leads, and stands by again.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::internal::term::{Transitions, campaign_until, view_of};
use redleader_election::{Election, Leadership, Observer};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::foreign_leader::ForeignLeader;
use super::gatekeeper::Gatekeeper;
use super::leader::Leader;
use super::participant::{Participant, Review};
use super::servers::Servers;
use super::single_cluster::SingleCluster;
use super::site::AtSite;
use super::site_failback::SiteFailback;
use super::slice_keeper::keep_slices;
use crate::k8s::events::{Events, REVIEW_INTERVAL, Reason};
use crate::k8s::health::ApiHealth;
use crate::k8s::limiter::Limiters;
use crate::k8s::requests::ElectionApi;
use crate::objects::gate::{GateStatus, WebhookState};
use crate::objects::hold::Hold;
use crate::objects::probe::Health;
use crate::objects::site::Site;
use crate::objects::snapshot::{Memory, Snapshot};
use crate::objects::topology::Topology;
use crate::objects::vacancy::Vacancy;
use crate::plan::activity::ReplicaFacts;
use crate::plan::campaign::CampaignMode;
use crate::plan::ignored::ignored;
use crate::plan::leader::Exit;
use crate::plan::pod_failback::PodFailback;
use crate::plan::site::campaign::Campaign;
use crate::plan::site::failback::SiteFailbackTimer;
use crate::plan::site::self_fence::SelfFence;
use crate::probe::prober::Prober;
use crate::reconcile::drain::Drainer;
use crate::reconcile::gate::GateWriter;
use crate::reconcile::reconciler::Reconciler;
use crate::reconcile::retry::{Requeue, Retry};
use crate::reconcile::self_fence::SelfFencer;
use crate::status::double_run::{DoubleRun, Phase};
use crate::status::election::{ElectionHandle, TaskStatus};
use crate::status::history_reader::HistoryReader;
use crate::status::overlap::Overlap;
use crate::status::recorder::{Leading, Recorder, Seen};
use crate::status::site_reports::Reports;

const LONGEST_LEADER_RETRY: Duration = Duration::from_secs(5);
/// Short, because another site does not wait for a stop that failed.
const LONGEST_STANDBY_RETRY: Duration = Duration::from_millis(500);

/// It owns what the election needs, and lends each part only what that part uses.
pub struct Task {
    pub election: Election,
    pub handle: ElectionHandle,
    pub api: ElectionApi,
    pub events: Events,
    pub limiters: Limiters,
    pub health: Arc<ApiHealth>,
    pub auto_pods: Arc<AtomicUsize>,
    pub reports: Arc<Reports>,
    pub servers: Arc<Servers>,
    pub history: HistoryReader,
    pub on_gap: Arc<dyn Fn(Duration) + Send + Sync>,
    pub topology: Topology,
    pub webhook: watch::Receiver<WebhookState>,
    pub can_guard: bool,
    pub identity: String,
    pub lease: Duration,
}

/// What the task's own loops tell each other, and count.
struct Own {
    prober: Arc<Prober>,
    gate: watch::Sender<GateStatus>,
    transitions: Transitions,
    conflicts: AtomicU64,
}

impl Task {
    /// Dropping the future gives the election up, and leaves it reserved for any site. A write that
    /// is on its way then is fenced.
    pub async fn run(self) {
        let (prober, gate, conflicts) = Default::default();
        let own =
            Own { prober, gate, conflicts, transitions: Transitions::new(&self.handle.name()) };
        // A task of its own, so that a probe does not poll all of this one.
        let (prober, wake) = (own.prober.clone(), self.handle.wake.clone());
        let mut probing = JoinSet::from_iter([async move { prober.run(&wake).await }]);
        tokio::select! {
            () = self.take_part(&own) => {}
            () = self.keep_gate(&own.gate) => {}
            () = keep_slices(&self.handle, &self.api, &self.events, &self.limiters.work) => {}
            ended = probing.join_next() => panic!("its probes have died: {ended:?}"),
        }
    }

    async fn keep_gate(&self, status: &watch::Sender<GateStatus>) {
        let Self { election, handle, api, events, limiters, webhook, .. } = self;
        let writer = GateWriter { api, events, cache: &handle.cache };
        let observer = &handle.observer;
        let double_run = DoubleRun { election, observer, events, count: 0, phase: Phase::Joining };
        Gatekeeper::new(handle, writer, &limiters.work, webhook, self.can_guard, self.lease)
            .run(double_run, status)
            .await;
    }

    async fn take_part(&self, own: &Own) {
        match &self.topology {
            Topology::SingleCluster => {
                Loop::new(self, own, SingleCluster { identity: &self.identity }).run().await
            }
            Topology::Site(site) => {
                Loop::new(self, own, self.at_site(site, &own.conflicts)).run().await
            }
        }
    }

    fn at_site<'a>(&'a self, site: &'a Site, conflicts: &'a AtomicU64) -> AtSite<'a> {
        let Self { election, handle, api, events, limiters, auto_pods, reports, .. } = self;
        let ElectionHandle { cache, observer, .. } = handle;
        let lease = self.lease;
        AtSite {
            site,
            lease,
            election,
            handle,
            limiter: &limiters.work,
            auto_pods,
            reports,
            servers: &self.servers,
            failback: SiteFailback {
                site,
                lease,
                election,
                reports,
                events,
                timer: SiteFailbackTimer::default(),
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

struct Loop<'a, P: Participant> {
    task: &'a Task,
    own: &'a Own,
    participant: P,
    mode: CampaignMode<P::Candidacy>,
    memory: Memory,
    woken: watch::Receiver<()>,
    gate: watch::Receiver<GateStatus>,
    observer: Observer,
    foreign_leader: ForeignLeader<'a>,
    overlap: Overlap,
    recorder: Recorder<'a>,
    failback: PodFailback,
    reviews_at: Instant,
}

/// The present term: what every leader has, and what this kind of participant keeps for it.
type OwnTerm<'t, 'l, P> = Option<(&'t Leader<'l>, &'t <P as Participant>::Term)>;

impl<'a, P: Participant> Loop<'a, P> {
    fn new(task: &'a Task, own: &'a Own, participant: P) -> Self {
        let Task { election, handle, events, history, on_gap, lease, .. } = task;
        let (on_gap, lease, seen) = (&**on_gap, *lease, Seen::default());
        Self {
            task,
            own,
            participant,
            mode: CampaignMode::Done,
            memory: Memory::default(),
            woken: handle.wake.subscribe(),
            gate: own.gate.subscribe(),
            observer: handle.observer.clone(),
            foreign_leader: ForeignLeader::new(handle, events, lease),
            overlap: Overlap::default(),
            recorder: Recorder { election, handle, events, history, on_gap, lease, seen },
            failback: PodFailback::default(),
            reviews_at: Instant::now(),
        }
    }

    async fn run(mut self) {
        let transitions = &self.own.transitions;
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
            let election = self.participant.configure(self.task.election.clone(), &candidacy);
            let Some(leadership) = campaign_until(&election, self.stand_by()).await else {
                continue;
            };
            transitions.note_elected(view_of(&leadership));
            let exit = tokio::select! {
                biased;
                () = view_of(&leadership).lapsed(self.observer.clone()) => None,
                exit = self.lead(&leadership, candidacy) => Some(exit),
            };
            match exit {
                None => transitions.note_lost(),
                Some(_) => transitions.note_releasing(),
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
            match self.participant.stand_by(&snapshot).await {
                Ok(requeue) => {
                    retry.reset();
                    self.wait(requeue).await;
                }
                Err(failure) => retry.after(&self.task.events, &snapshot, failure).await,
            }
        }
    }

    /// Returns when there is a reason to step down.
    async fn lead(&mut self, leadership: &Leadership, candidacy: P::Candidacy) -> Exit {
        let (Task { handle, api, events, limiters, .. }, own) = (self.task, self.own);
        let reconciler = Reconciler::new(api, events, &handle.cache, &own.conflicts, leadership);
        let mut leader = Leader::new(leadership, reconciler, &limiters.work, &own.transitions);
        let mut term = self.participant.begin_term(candidacy);
        let mut retry = Retry::new(LONGEST_LEADER_RETRY);
        self.recorder.begin_term();
        // What a step can change of the status. The next review publishes such a change at once.
        let shown = |leader: &Leader<'_>, term: &P::Term| {
            let drain = P::drain(term).map(|it| it.awaited.clone());
            (leader.refusal.clone(), leader.is_stuck, drain, own.conflicts.load(Relaxed))
        };
        loop {
            let (snapshot, before) = (self.review(Some((&leader, &term))), shown(&leader, &term));
            let permit = leader.next_permit.take();
            match self.participant.lead(&mut term, &mut leader, &self.mode, &snapshot, permit).await
            {
                Ok(Break(exit)) => return exit,
                Ok(Continue(_)) if leader.next_permit.is_some() => {}
                Ok(Continue(requeue)) => {
                    if leader.reconciler.has_caught_up() {
                        retry.reset();
                    }
                    let overdue_at = leader.review_steps(events, &snapshot, self.task.lease);
                    leader.note_outcome(None);
                    if shown(&leader, &term) == before {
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

    /// The probes and the failback each follow from a snapshot. So if either has news, it takes another.
    fn take_snapshot(&mut self, term: OwnTerm<'_, '_, P>) -> (Snapshot, Option<Instant>) {
        let (handle, memory) = (&self.task.handle, &mut self.memory);
        memory.opted_in = term.map(|(it, _)| it.reconciler.remembered.clone()).unwrap_or_default();
        memory.awaits_followers = term.is_some_and(|(_, term)| P::awaits_followers(term));
        let cache = handle.cache.read();
        let take = |memory: &Memory| cache.snapshot_remembering(&handle.id, memory.clone());
        let mut snapshot = take(memory);
        memory.health = self.own.prober.follow(&snapshot);
        if memory.health != snapshot.memory.health {
            snapshot = take(memory);
        }
        let fails_back_at;
        (memory.steady, fails_back_at) = self.failback.review(&snapshot, Instant::now());
        let has_news = memory.steady != snapshot.memory.steady;
        (if has_news { take(memory) } else { snapshot }, fails_back_at)
    }

    /// Takes a snapshot, decides how to campaign, and publishes the status. Every replica does.
    fn review(&mut self, term: OwnTerm<'_, '_, P>) -> Snapshot {
        let Task { handle, events, health, topology, servers, reports, .. } = self.task;
        let (snapshot, fails_back_at) = self.take_snapshot(term);
        report_settings(events, &snapshot);
        let (hold, is_cut_off) =
            (self.observer.site_hold().filter(|it| it.is_current), health.is_cut_off());
        let theirs = Hold::seen_by(&self.observer).filter(|it| it.is_current && !topology.has(it));
        let (theirs, gate) = (theirs.as_ref(), self.gate.borrow_and_update().clone());
        let Review { mode, awaits_transfer, lack, readiness } =
            self.participant.review(&snapshot, &self.mode, is_cut_off);
        self.mode = mode;
        let conflict_at =
            self.foreign_leader.review(&self.participant, &snapshot, theirs, &self.own.conflicts);
        let overlap_at = self.overlap.review(events, &snapshot, theirs);

        let (leader, drain) =
            (term.map(|(leader, _)| leader), term.and_then(|(_, term)| P::drain(term)));
        let leading = leader.map(|leader| Leading {
            leadership: leader.leadership,
            demotion: leader.reconciler.last_demotion(),
            stop_cause: leader.leadership.asked().and_then(|_| self.participant.stop_cause()),
        });
        let facts = ReplicaFacts {
            gate: gate.problem.as_ref(),
            theirs,
            vacancy: self.observer.leader().is_none().then(|| Vacancy {
                state: servers.state(hold.is_some()),
                hold: hold.as_ref().map(|hold| (&*hold.site, hold.failover)),
            }),
            lack: lack.as_deref(),
            is_cut_off,
            awaits_transfer,
            is_leaving: leading.as_ref().is_some_and(|it| it.stop_cause.is_some()),
            drain: drain.and_then(|it| it.awaited.as_deref()),
            is_held_by_other_cluster: self.foreign_leader.is_certain,
            overlaps: self.overlap.is_certain,
            refusal: leader.and_then(|leader| leader.refusal.as_deref()),
        };
        let warns_at = self.recorder.review(&snapshot, &facts, leading.as_ref());
        let soon = [fails_back_at, conflict_at, overlap_at, warns_at].into_iter().flatten();
        self.reviews_at = soon.fold(Instant::now() + REVIEW_INTERVAL, Instant::min);

        let old = handle.status.send_replace(TaskStatus {
            activity: self.recorder.activity(),
            transitions: self.own.transitions.count(),
            conflicts: self.own.conflicts.load(Relaxed),
            double_runs: gate.double_runs,
            lost_pod: gate.lost_pod.clone(),
            is_candidate: matches!(self.mode, CampaignMode::Stand(_)),
            is_held_by_other_cluster: facts.is_held_by_other_cluster,
            is_draining: drain.is_some(),
            overlaps: facts.overlaps,
            is_probe_failing: self.memory.health.values().any(|it| matches!(it, Health::Silent(_))),
            is_stuck: leader.is_some_and(|leader| leader.is_stuck),
            readiness: readiness.clone(),
        });
        if old.readiness != readiness {
            reports.note_change();
        }
        snapshot
    }

    async fn wait(&mut self, requeue: Requeue) {
        match requeue {
            Requeue::Now => return,
            Requeue::At(at) => self.reviews_at = self.reviews_at.min(at),
            Requeue::OnChange => {}
        }
        tokio::select! {
            _ = self.woken.changed() => {}
            _ = self.gate.changed() => {}
            () = self.observer.changed() => {}
            () = sleep_until(self.reviews_at) => {}
        }
    }
}

fn report_settings(events: &Events, snapshot: &Snapshot) {
    if !snapshot.is_stale {
        for (workload, note) in ignored(snapshot) {
            events.lasts(workload, Reason::SettingIgnored, &note);
        }
    }
    for workload in &snapshot.workloads {
        if let Some(problem) = snapshot.problem(workload) {
            let note = format!("{problem} Until then, redleader leaves it alone.");
            events.lasts(workload, Reason::InvalidConfig, &note);
        }
    }
}
