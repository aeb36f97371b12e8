//! Which requests the API server sends to the webhook, and which of them fail without it.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use serde_json::{Value, json};

use super::address::{Try, WebhookAddress};
use crate::objects::kind::Kind;
use crate::objects::labels::{ELECTION, GATE, GATED, MANAGER, OVERLAP, PAUSED, REPLICAS, STRATEGY};

pub const GATES_PODS: &str = "pods.redleader.io";
pub const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

/// The pod template's metadata, in CEL.
const TEMPLATE: &str = "(object.?spec.?jobTemplate.hasValue() ? object.spec.jobTemplate : object).?spec.?template.?metadata";

#[derive(Clone, PartialEq, Eq)]
pub struct Rules {
    /// The namespaces to gate. With none, all are gated.
    pub namespaces: Vec<String>,
    pub kinds: Vec<Kind>,
    pub is_site: bool,
}

impl Rules {
    /// The webhooks, in the API server's order. Each last try matches only what the first
    /// has failed to change.
    pub fn webhooks(&self, address: &WebhookAddress, trusted: &str) -> Vec<MutatingWebhook> {
        let pods = json!([{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"] }]);
        let lacks_gate =
            format!("!object.spec.?schedulingGates.orValue([]).exists(it, it.name == '{GATE}')");
        let may_need_stamp = |kind: &&Kind| {
            kind.can_be_singleton() || (self.is_site && !kind.switch_path().is_empty())
        };
        let by_others = format!("request.?options.?fieldManager.orValue('') != '{MANAGER}'");
        [
            (GATES_PODS, Try::First, pods.clone(), Some(GATED), vec![lacks_gate.clone()]),
            ("required.pods.redleader.io", Try::Last, pods, Some(GATED), vec![lacks_gate]),
            (
                "workloads.redleader.io",
                Try::First,
                rules(self.kinds.iter()),
                None,
                vec![by_others.clone(), mentions_us()],
            ),
            (
                "required.workloads.redleader.io",
                Try::Last,
                rules(self.kinds.iter().filter(may_need_stamp)),
                Some(ELECTION),
                vec![by_others, self.lacks_stamp()],
            ),
        ]
        .map(|(name, attempt, rules, label, conditions)| {
            let condition =
                |(index, text)| json!({ "name": format!("condition-{index}"), "expression": text });
            let watched =
                json!({ "key": NAMESPACE_LABEL, "operator": "In", "values": self.namespaces });
            let watched = (!self.namespaces.is_empty()).then_some(watched);
            let labelled = label.map(|key| json!({ "key": key, "operator": "Exists" }));
            let webhook = json!({
                "name": name,
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": if attempt == Try::First { "Ignore" } else { "Fail" },
                "timeoutSeconds": if attempt == Try::First { 2 } else { 5 },
                "clientConfig": address.client_config(attempt, trusted),
                "rules": rules,
                "namespaceSelector": { "matchExpressions": watched.as_slice() },
                "objectSelector": { "matchExpressions": labelled.as_slice() },
                "matchConditions": Value::from_iter(conditions.iter().enumerate().map(condition)),
            });
            serde_json::from_value(webhook).expect("it has the form of a webhook")
        })
        .into()
    }

    /// True wherever `plan::gate::stamp` would add a stamp, so that no other write waits for us.
    fn lacks_stamp(&self) -> String {
        let setting = |key: &str, default: &str| {
            format!(
                "object.metadata.?annotations[?'{key}'].orValue('{default}').trim().lowerAscii()"
            )
        };
        let mut all = vec![
            format!("!{TEMPLATE}.?labels[?'{GATED}'].hasValue()"),
            "!has(object.metadata.deletionTimestamp)".to_owned(),
            format!("{} == 'scale'", setting(STRATEGY, "scale")),
            format!("{} != 'true'", setting(PAUSED, "false")),
        ];
        if !self.is_site {
            all.push(format!("{} != 'allow'", setting(OVERLAP, "forbid")));
            all.push(format!("{}.matches('^[+0]*1$')", setting(REPLICAS, "1")));
        }
        all.join(" && ")
    }
}

fn rules<'a>(kinds: impl Iterator<Item = &'a Kind>) -> Value {
    let rule = |it: kube::api::ApiResource| json!({ "apiGroups": [it.group], "apiVersions": [it.version], "resources": [it.plural], "operations": ["CREATE", "UPDATE"] });
    kinds.map(Kind::resource).map(rule).collect()
}

/// A selector could not see a slip, such as our label in the pod template.
fn mentions_us() -> String {
    let places = ["object.metadata", TEMPLATE]
        .map(|meta| ["labels", "annotations"].map(|it| format!("{meta}.?{it}")));
    let mentions = places
        .as_flattened()
        .iter()
        .map(|it| format!("{it}.orValue({{}}).exists(key, key.contains('redleader'))"));
    Vec::from_iter(mentions).join(" || ")
}
