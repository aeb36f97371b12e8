//! Asks the planner for one election's next writes, pretends to make them, and asks again.

use std::sync::Arc;

use redleader_election::internal::status::Fault;
use redleader_election::{Client, ElectionSurvey, State};
use tokio::time::Instant;

use super::finding::{Finding, Level};
use crate::objects::by_hand::ByHand;
use crate::objects::hold::{FailoverMode, HeldAs, Hold, LastHold};
use crate::objects::labels::{ACTIVE, LAST_HOLD, MEMBER_OF, ROLE, STANDBY};
use crate::objects::pod::{Pod, Role, labelled};
use crate::objects::site::Site;
use crate::objects::snapshot::{Membership, Snapshot};
use crate::objects::vacancy::Vacancy;
use crate::objects::workload::Workload;
use crate::plan::activity::{ReplicaFacts, judge};
use crate::plan::campaign::CampaignMode;
use crate::plan::ignored::ignored;
use crate::plan::leader::with_outdated_hold;
use crate::plan::order::first_wait;
use crate::plan::site::campaign::{Campaign, CampaignFacts};
use crate::plan::site::failover::wanted;
use crate::plan::site::self_fence::{FenceFacts, may_clean_up, to_stand_by};
use crate::plan::slices::{Change, changes};
use crate::plan::workload::{cleanup, plan};
use crate::plan::writes::Plan;

/// A made-up token, above every real one.
const TOKEN: u64 = u64::MAX;

struct Rehearsal {
    snapshot: Snapshot,
    findings: Vec<Finding>,
    /// What the writes from here on wait for.
    condition: &'static str,
}

/// It adds to `findings`, and also returns how the election would then stand.
pub fn plan_for(
    snapshot: &Snapshot,
    survey: Option<&ElectionSurvey>,
    findings: Vec<Finding>,
) -> (Vec<Finding>, Snapshot) {
    let mut run = Rehearsal { snapshot: snapshot.clone(), findings, condition: "" };
    for workload in &snapshot.workloads {
        if let Some(problem) = snapshot.problem(workload) {
            run.say(Level::Error, format!("{workload} is invalid, and gets no write. {problem}"));
        }
    }
    for (workload, note) in ignored(snapshot) {
        run.say(Level::Warning, format!("{workload}: {note}"));
    }
    let hold = survey.and_then(hold);
    let theirs = hold.as_ref().filter(|hold| !snapshot.topology.has(hold));
    let vacancy = Vacancy {
        state: survey.map_or(State::Free, |it| it.state),
        hold: survey.and_then(|it| it.site.as_deref().zip(it.failover)),
    };
    let mut facts = ReplicaFacts { theirs, ..Default::default() };
    match snapshot.topology.site() {
        None => run.lead(None),
        Some(site) if theirs.is_some() => {
            facts.vacancy = Some(vacancy).filter(|it| it.state != State::Led);
            run.stand_by(site, hold.as_ref());
        }
        Some(site) if awaits_transfer(site, snapshot, hold.as_ref()) => {
            (facts.awaits_transfer, facts.vacancy) = (true, Some(vacancy));
        }
        Some(site) => {
            if hold.is_none() {
                run.condition = "If this site wins the election: ";
            }
            run.lead(Some((&site.name, wanted(site, snapshot))));
        }
    }
    run.warn_of_what_is_left(snapshot, &facts);
    if run.findings.iter().all(|it| it.level == Level::Warning) && !snapshot.is_empty() {
        let standby = theirs.map(|hold| format!(" Site {} holds it.", hold.site));
        run.say(Level::Ok, format!("Nothing to write.{}", standby.unwrap_or_default()));
    }
    (run.findings, run.snapshot)
}

fn hold(survey: &ElectionSurvey) -> Option<Hold> {
    Some(Hold {
        site: survey.site.clone()?,
        token: survey.token.unwrap_or_default(),
        failover: FailoverMode::of(survey.failover?),
        is_current: true,
        age: (survey.state == State::Led).then(Default::default),
    })
}

fn awaits_transfer(site: &Site, snapshot: &Snapshot, hold: Option<&Hold>) -> bool {
    let (lease, auto_pods, is_cut_off) = (Client::DEFAULT_LEASE, 0, false);
    let facts = CampaignFacts {
        site,
        lease,
        snapshot,
        hold,
        is_hold_recent: false,
        is_complete: true,
        auto_pods,
        is_cut_off,
        is_deleted: &|_| false,
    };
    matches!(Campaign::default().mode(&facts), CampaignMode::Stand(it) if it.by_transfer.is_some())
}

impl Rehearsal {
    fn lead(&mut self, held_as: HeldAs<'_>) {
        // Each round settles a workload, a step or all the pods, so this bound is never reached.
        for _ in 0..self.snapshot.workloads.len() * 3 + 8 {
            match plan(&self.snapshot) {
                Plan::Start(workload, replicas) => self.start(&workload, replicas, held_as),
                Plan::StandBy(pods) => self.demote(&pods),
                Plan::Promote { chosen, others, .. } => {
                    self.demote(&others);
                    self.write(format!("Label Pod {} {ACTIVE}.", chosen.name));
                    self.set_role(&chosen, Some(Role::Active));
                }
                Plan::CleanUp { pods, workloads } => self.clean_up(&pods, &workloads),
                Plan::Idle if self.skip_a_wait() => {}
                Plan::Idle => break,
            }
        }
        let outdated = with_outdated_hold(&self.snapshot, held_as).into_iter();
        let texts: Vec<_> = outdated.map(|it| format!("Update {LAST_HOLD} on {it}.")).collect();
        texts.into_iter().for_each(|text| self.write(text));
        self.route();
    }

    fn stand_by(&mut self, site: &Site, hold: Option<&Hold>) {
        let snapshot = self.snapshot.clone();
        let facts = FenceFacts::of(site, &snapshot, hold, Instant::now());
        let to_stop = facts.filter(|facts| facts.is_working && facts.is_overruled());
        for workload in to_stop.iter().flat_map(|facts| &facts.workloads) {
            match workload.stops_by.sets_replicas() {
                true => self.start(workload, Some(0), None),
                false => {
                    self.write(format!("Note on {workload} that this site does not run it."));
                    self.change_workload(workload, |it| it.last_hold = None);
                    let pods = snapshot.members.iter().map(|member| member.pod.clone());
                    self.demote(&Vec::from_iter(pods.filter(|pod| pod.needs_fence())));
                    self.route();
                    self.snapshot.slices.clear();
                }
            }
            for job in snapshot.jobs.iter().filter(|job| job.owner == workload.uid) {
                self.write(format!("Delete Job {}.", job.name));
            }
        }
        if let Plan::CleanUp { pods, workloads } = cleanup(&self.snapshot)
            && may_clean_up(site, &self.snapshot, hold)
        {
            self.clean_up(&pods, &workloads);
        }
        if let Some((_, pods)) = to_stand_by(site, &self.snapshot, hold) {
            self.demote(&pods);
        }
    }

    fn start(&mut self, workload: &Workload, replicas: Option<i32>, held_as: HeldAs<'_>) {
        let from = workload.replicas;
        self.write(match replicas.filter(|to| *to != from) {
            None => format!("Note on {workload} that this site runs it."),
            Some(0) if workload.kind.is_scheduled() => format!("Suspend {workload}."),
            Some(_) if workload.kind.is_scheduled() => format!("Resume {workload}."),
            Some(to) => format!("Scale {workload} from {from} replicas to {to}."),
        });
        self.change_workload(workload, |it| {
            (it.replicas, it.fence_token) = (replicas.unwrap_or(from), Some(TOKEN));
            it.last_hold = LastHold::of(held_as, &it.uid, it.stops_by, TOKEN).map(Box::new);
        });
    }

    fn demote(&mut self, pods: &[Arc<Pod>]) {
        for pod in pods {
            let (name, is_standby) = (&pod.name, pod.is_standby_in(&self.snapshot.election));
            self.write(match is_standby {
                true => format!("Renew the fence on Pod {name}, which stays a standby."),
                false if pod.is_active() => {
                    format!("Label Pod {name} {STANDBY}. It is active now.")
                }
                false => format!("Label Pod {name} {STANDBY}."),
            });
            self.set_role(pod, Some(Role::Standby));
        }
    }

    fn clean_up(&mut self, pods: &[Arc<Pod>], workloads: &[Arc<Workload>]) {
        for workload in workloads.iter().filter(|it| it.has_our_annotations()) {
            self.write(format!("Take redleader's annotations off {workload}, which has left."));
        }
        for workload in workloads.iter().filter(|it| it.removable_stamp().is_some()) {
            self.write(format!(
                "Take the gate off {workload}, which has left. That replaces its pods."
            ));
        }
        for pod in pods {
            self.write(format!("Take redleader's labels off Pod {}.", pod.name));
            self.set_role(pod, None);
        }
        self.snapshot.former.clear();
    }

    /// Lets a group's next step start as if those before it were Ready. False if none waits.
    fn skip_a_wait(&mut self) -> bool {
        let Some([waiting, awaited]) = first_wait(&self.snapshot).map(|it| it.map(Arc::clone))
        else {
            return false;
        };
        self.condition = "Once the steps before it are Ready: ";
        self.change_workload(&waiting, |it| {
            it.opt_in.iter_mut().for_each(|it| it.order = awaited.order())
        });
        true
    }

    fn route(&mut self) {
        let snapshot = &self.snapshot;
        let active = labelled(&snapshot.election, snapshot.members.iter().map(|it| &it.pod));
        let target = active.map_or("no pod".to_owned(), |pod| format!("Pod {}", pod.name));
        let describe = |change| match change {
            Change::Create(service, family, _) => {
                format!(
                    "Create an {} EndpointSlice for Service {}, with {target}.",
                    family.name(),
                    service.name
                )
            }
            Change::Update(slice, _) => format!("Point EndpointSlice {} at {target}.", slice.name),
            Change::Delete(slice) => format!("Delete EndpointSlice {}.", slice.name),
        };
        let changes = changes(snapshot, active.map(|pod| &**pod), false);
        let is_lost = |change: &&Change<'_>| match change {
            Change::Create(..) => false,
            Change::Update(slice, route) => route.addresses.len() < slice.route.addresses.len(),
            Change::Delete(slice) => !slice.route.addresses.is_empty(),
        };
        let is_lost = changes.iter().any(|change| is_lost(&change));
        let texts: Vec<_> = changes.into_iter().map(describe).collect();
        texts.into_iter().for_each(|text| self.write(text));
        if is_lost {
            let text = "That EndpointSlice's Service would lose all its endpoints.";
            self.say(Level::Warning, text.to_owned());
        }
    }

    /// Pods that are yet to be made are no problem.
    fn warn_of_what_is_left(&mut self, before: &Snapshot, facts: &ReplicaFacts<'_>) {
        let has_pods = before.members.iter().any(|it| it.membership != Membership::Left);
        let problem = judge(&self.snapshot, facts).problem.filter(|problem| match problem.fault {
            Fault::Invalid | Fault::Waiting | Fault::SeveralActive => false,
            Fault::NoReadyPod => has_pods,
            _ => true,
        });
        problem.into_iter().for_each(|problem| self.say(Level::Warning, problem.detail));
        if let Some((workload, _)) =
            before.labelling().filter(|(it, _)| !has_pods && it.replicas > 0)
            && facts.theirs.is_none()
            && !facts.awaits_transfer
        {
            self.write(format!(
                "Once {workload} has a Ready pod, label it {ACTIVE}, and the others {STANDBY}."
            ));
        }
    }

    fn change_workload(&mut self, workload: &Workload, change: impl FnOnce(&mut Workload)) {
        let mut all = self.snapshot.workloads.iter_mut().chain(&mut self.snapshot.former);
        all.find(|it| it.uid == workload.uid).map(Arc::make_mut).map(change);
    }

    fn set_role(&mut self, pod: &Pod, role: Option<Role>) {
        let mark = role.map(|_| self.snapshot.election.name.clone());
        let Some(member) = self.snapshot.members.iter_mut().find(|it| it.pod.uid == pod.uid) else {
            return;
        };
        let (pod, is_active) = (Arc::make_mut(&mut member.pod), role == Some(Role::Active));
        (pod.role, pod.token) = (role, is_active.then_some(TOKEN));
        let details = pod.details.get_or_insert_default();
        if is_active && std::mem::take(&mut pod.is_asked_for) {
            details.by_hand = Some(ByHand { despite_cordon: true, despite_rollout: true });
        }
        details.labels.retain(|key, _| key != ROLE && key != MEMBER_OF);
        if let Some(mark) = &mark {
            let role = if is_active { ACTIVE } else { STANDBY };
            details
                .labels
                .extend([(ROLE.into(), role.into()), (MEMBER_OF.into(), mark.to_string())]);
        }
        pod.mark = mark;
    }

    fn write(&mut self, text: String) {
        self.say(Level::Write, format!("{}{text}", self.condition));
    }

    fn say(&mut self, level: Level, text: String) {
        self.findings.push(Finding {
            election: Some(self.snapshot.election.to_string()),
            level,
            text,
        });
    }
}
