//! Makes what a replica has observed from a line of text, such as
//! `site, workload replicas=0, pod a terminating, hold west`.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, from_value, json};

use crate::objects::by_hand::ByHand;
use crate::objects::guard::Guarded;
use crate::objects::hold::{FailoverMode, Hold};
use crate::objects::id::ElectionId;
use crate::objects::labels;
use crate::objects::others::{Autoscaler, Job, Node};
use crate::objects::pod::{Details, Pod, Role};
use crate::objects::probe::{Health, Probe};
use crate::objects::site::Site;
use crate::objects::snapshot::{Member, Membership, Snapshot};
use crate::objects::topology::Topology;
use crate::objects::workload::Workload;
use crate::permit::Record;
use crate::plan::writes::Plan;

pub const LEASE: Duration = Duration::from_secs(10);

pub struct Observed {
    pub snapshot: Snapshot,
    pub hold: Option<Hold>,
    /// From the API server.
    pub is_cut_off: bool,
}

/// The site under test.
pub fn east() -> Site {
    Site { name: "east".into(), failover: FailoverMode::Auto }
}

/// The election is `default/web`.
pub fn observed(text: &str) -> Observed {
    let mut snapshot = Snapshot {
        election: ElectionId::new(&"default".into(), &"web".into()),
        workloads: Vec::new(),
        former: Vec::new(),
        members: Vec::new(),
        labelled: None,
        memory: Default::default(),
        services: Vec::new(),
        slices: Vec::new(),
        jobs: Vec::new(),
        sees_nodes: false,
        autoscalers: BTreeMap::new(),
        has_gated_pod: false,
        unseen_kind: None,
        topology: Topology::SingleCluster,
        is_stale: false,
    };
    let (mut hold, mut is_cut_off) = (None, false);
    for item in text.split(", ").filter(|item| !item.is_empty()) {
        match item.split_once(' ').unwrap_or((item, "")) {
            ("workload", words) => snapshot.workloads.push(workload(words, true)),
            ("former", words) => snapshot.former.push(workload(words, false)),
            ("pod", words) => add_pod(&mut snapshot, words),
            ("job", words) => {
                let (name, owner, terminating) =
                    ("tick".into(), "web".into(), words == "terminating");
                snapshot.jobs.push(Arc::new(Job { name, uid: "tick".into(), owner, terminating }));
            }
            ("hold", words) => hold = Some(read_hold(words)),
            ("autoscaler", most) => {
                let (name, max_replicas) = ("scaler".into(), most.parse().unwrap_or(5));
                let autoscaler = Autoscaler { name, max_replicas, ..Autoscaler::default() };
                snapshot.autoscalers.insert("web".into(), Arc::new(autoscaler));
            }
            ("followers", "") => snapshot.memory.awaits_followers = true,
            ("site", "") => snapshot.topology = Topology::Site(east()),
            ("stale", "") => snapshot.is_stale = true,
            ("cut-off", "") => is_cut_off = true,
            _ => panic!("unknown item {item}"),
        }
    }
    Observed { snapshot, hold, is_cut_off }
}

pub fn describe(plan: &Plan) -> String {
    let names = |pods: &[Arc<Pod>]| pods.iter().map(|pod| &*pod.name).collect::<Vec<_>>().join(" ");
    match plan {
        Plan::Idle => "idle".to_owned(),
        Plan::Start(workload, None) => format!("start {}", workload.name),
        Plan::Start(workload, Some(count)) if &*workload.name == "web" => {
            format!("scale to {count}")
        }
        Plan::Start(workload, Some(count)) => format!("scale {} to {count}", workload.name),
        Plan::StandBy(pods) => format!("stand by {}", names(pods)),
        Plan::Promote { chosen, others, .. } => {
            format!("fence {}, promote {}", names(others), chosen.name)
        }
        Plan::CleanUp { pods, workloads } => {
            let all = pods.iter().map(|it| &*it.name).chain(workloads.iter().map(|it| &*it.name));
            format!("clean up {}", all.collect::<Vec<_>>().join(" "))
        }
    }
}

fn pairs(words: &str) -> impl Iterator<Item = (&str, &str)> {
    words.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")))
}

/// It is the Deployment `web`, with one replica and 30 s of grace, unless a word says otherwise.
/// It is read from a manifest, as a real one is.
fn workload(words: &str, has_opted_in: bool) -> Arc<Workload> {
    let (mut kind, mut name, mut annotations) = ("Deployment", "web", json!({}));
    let mut spec =
        json!({ "selector": {}, "template": { "spec": { "containers": [{ "name": "app" }] } } });
    for pair in pairs(words) {
        match pair {
            ("kind", value) => kind = value,
            ("name", value) => name = value,
            ("replicas", count) => spec["replicas"] = json!(count.parse::<i32>().unwrap()),
            ("deletes-claims", _) => {
                spec["volumeClaimTemplates"] = json!([{}]);
                spec["persistentVolumeClaimRetentionPolicy"] = json!({ "whenScaled": "Delete" });
            }
            ("strategy", value) => annotations[labels::STRATEGY] = json!(value),
            ("failover", value) => annotations[labels::FAILOVER] = json!(value),
            (
                key @ ("probe-timeout" | "handover" | "prefer" | "failback" | "order" | "overlap"
                | "prefer-site" | "no-failback-to" | "oder"),
                value,
            ) => {
                annotations[format!("redleader.io/{key}")] = json!(value);
            }
            ("asks", count) => annotations[labels::REPLICAS] = json!(count),
            ("stamped", _) => spec["template"]["metadata"]["labels"][labels::GATED] = json!("web"),
            ("parallel", _) => spec["podManagementPolicy"] = json!("Parallel"),
            ("rollout-paused", _) => spec["paused"] = json!(true),
            ("on-delete", _) => spec["updateStrategy"]["type"] = json!("OnDelete"),
            ("partition", first) => {
                spec["updateStrategy"]["rollingUpdate"]["partition"] =
                    json!(first.parse::<i32>().unwrap());
            }
            ("paused", "") => annotations[labels::PAUSED] = json!("true"),
            ("paused", value) => annotations[labels::PAUSED] = json!(value),
            ("selects-role", _) => {
                spec["selector"]["matchExpressions"] =
                    json!([{ "key": labels::ROLE, "operator": "Exists" }]);
            }
            ("template-role", _) => {
                spec["template"]["metadata"]["labels"][labels::ROLE] = json!("active")
            }
            ("template-asked", _) => {
                spec["template"]["metadata"]["annotations"][labels::ACTIVATE] = json!("true")
            }
            ("fence", value) => {
                (annotations[labels::FENCE], annotations[labels::MEMBER_OF]) =
                    (json!(value), json!("web"));
            }
            (verb @ ("asked" | "confirmed"), nonce) => {
                annotations[labels::HOLD_CHECK] = json!(format!("{verb} {nonce}"))
            }
            ("noted", value) => {
                let [site, failover, token] = value.split(':').collect::<Vec<_>>()[..] else {
                    panic!("noted takes SITE:MODE:TOKEN")
                };
                let token: u64 = token.parse().unwrap();
                let mut hold =
                    json!({ "site": site, "failover": failover, "token": token, "uid": name });
                if let Some(strategy) = annotations.get(labels::STRATEGY) {
                    hold["strategy"] = Value::clone(strategy);
                }
                annotations[labels::LAST_HOLD] = json!(hold.to_string());
            }
            _ => panic!("unknown word {pair:?}"),
        }
    }
    if kind == "CronJob" {
        let is_suspended = spec["replicas"] == 0;
        spec = json!({ "schedule": "@daily", "suspend": is_suspended, "jobTemplate": { "spec": spec } });
    }
    let opt_in = if has_opted_in { json!({ labels::ELECTION: "web" }) } else { Value::Null };
    let metadata = json!({ "namespace": "default", "name": name, "uid": name, "labels": opt_in, "annotations": annotations });
    let manifest = json!({ "metadata": metadata, "spec": spec });
    let workload = match kind {
        "CronJob" => Workload::read(&from_value::<CronJob>(manifest).unwrap()),
        "DaemonSet" => Workload::read(&from_value::<DaemonSet>(manifest).unwrap()),
        "StatefulSet" => Workload::read(&from_value::<StatefulSet>(manifest).unwrap()),
        _ => Workload::read(&from_value::<Deployment>(manifest).unwrap()),
    };
    Arc::new(workload.unwrap())
}

/// A pod is an owned, Ready, marked standby unless a word says otherwise. A word for its health
/// gives it a probe.
fn guard(stage: &str) -> Guarded {
    let record = |state| {
        format!(r#"{{"state":"{state}","guards":{{"0":{{"stage":"waiting","at":1,"list":0}}}}}}"#)
    };
    let mut guard = Guarded { guards: 1, ..Guarded::default() };
    match stage {
        "unscheduled" => guard.is_unscheduled = true,
        "unschedulable" => guard.is_unschedulable = true,
        "avoiding" => guard.avoids_a_node = true,
        "attaching" => guard.awaits_volumes = true,
        "pulling" => {}
        state => {
            guard.record = Record::read(Some(&record(state)));
            guard.guards_since = Some(Timestamp::UNIX_EPOCH);
        }
    }
    guard
}

fn add_pod(snapshot: &mut Snapshot, description: &str) {
    let mut words = description.split(' ');
    let name = words.next().unwrap();
    let (mark, role) = (Some("web".into()), Some(Role::Standby));
    let mut pod =
        Pod { name: name.into(), uid: name.into(), ready: true, mark, role, ..Pod::default() };
    let owned = |revision| Membership::Owned { workload: "web".into(), revision };
    let (mut membership, mut health) = (owned(1), None);
    let (mut details, mut node) = (Details::default(), Node::default());
    for word in words {
        match word.split_once('=').unwrap_or((word, "")) {
            ("active", token) => (pod.role, pod.token) = (Some(Role::Active), token.parse().ok()),
            ("unready", _) => pod.ready = false,
            ("gated", _) => (pod.is_gated, pod.ready) = (true, false),
            ("guard", stage) => pod.guard = Some(Box::new(guard(stage))),
            ("on", node) => pod.node = Some(node.into()),
            ("overdue", _) => pod.deletion = Some((Timestamp::UNIX_EPOCH, LEASE)),
            ("running", _) => pod.running = true,
            ("terminating", _) => pod.terminating = true,
            ("asked", _) => pod.is_asked_for = true,
            ("new", _) => (pod.mark, pod.role) = (None, None),
            ("mark", election) => pod.mark = Some(election.into()),
            ("created", second) => pod.created_s = second.parse().unwrap(),
            ("revision", number) => membership = owned(number.parse().unwrap()),
            ("of", name) => membership = Membership::Owned { workload: name.into(), revision: 1 },
            ("beside", name) => membership = Membership::Beside { workload: name.into() },
            ("left", _) => membership = Membership::Left,
            ("finished", _) => pod.finished = true,
            ("grace", seconds) => pod.grace = Duration::from_secs(seconds.parse().unwrap()),
            ("unowned", _) => membership = Membership::Unowned,
            ("orphan", _) => membership = Membership::Orphan,
            ("excluded", _) => pod.is_excluded = true,
            ("cordoned", _) => node.is_cordoned = true,
            ("zone", zone) => details.labels = [("zone".into(), zone.into())].into(),
            ("node-zone", zone) => node.labels = [("zone".into(), zone.into())].into(),
            ("by-hand", despite) => details.by_hand = ByHand::read(&format!("5 {despite}"), 5),
            ("ready-since", second) => {
                details.ready_since = Timestamp::from_second(second.parse().unwrap()).ok()
            }
            ("steady", _) => _ = snapshot.memory.steady.insert(name.into()),
            ("unknown", _) => health = Some(Health::Unknown),
            ("answering", _) => health = Some(Health::Answering),
            ("failing", _) => health = Some(Health::Failing),
            ("silent", _) => health = Some(Health::Silent("no reply".into())),
            _ => panic!("unknown word {word}"),
        }
    }
    if let Some(health) = health {
        details.ips.push(Ipv4Addr::LOCALHOST.into());
        details.probes.push(Probe { port: 80, get: None });
        snapshot.memory.health.insert(name.into(), health);
    }
    pod.details = pod.mark.is_some().then(|| Box::new(details));
    snapshot.members.push(Member { pod: Arc::new(pod), membership, node: Some(Arc::new(node)) });
}

/// It is current, in `auto`, has token 7 and was just written, unless a word says otherwise.
fn read_hold(words: &str) -> Hold {
    let (site, words) = words.split_once(' ').unwrap_or((words, ""));
    let (site, failover, age) = (site.to_owned(), FailoverMode::Auto, Some(Duration::ZERO));
    let mut hold = Hold { site, token: 7, failover, is_current: true, age };
    for pair in pairs(words) {
        match pair {
            ("manual", _) => hold.failover = FailoverMode::Manual,
            ("token", token) => hold.token = token.parse().unwrap(),
            ("past", _) => hold.is_current = false,
            ("unconfirmed", _) => hold.age = None,
            _ => panic!("unknown word {pair:?}"),
        }
    }
    hold
}
