//! What admission does to a new pod that has the stamp.

use serde_json::{Value, json};

use crate::objects::labels::GATE;

pub fn admit(pod: &mut Value) {
    let Some(spec) = pod.get_mut("spec").filter(|spec| spec.is_object()) else { return };
    if let Some(node) = spec.as_object_mut().and_then(|spec| spec.remove("nodeName")) {
        pin(spec, &node);
    }
    let gate = json!({ "name": GATE });
    if !list(&mut spec["schedulingGates"]).contains(&gate) {
        list(&mut spec["schedulingGates"]).push(gate);
    }
}

/// A pod that names its node cannot have a gate. This sends it to that node through the scheduler,
/// past the taints that `nodeName` ignores.
fn pin(spec: &mut Value, node: &Value) {
    list(&mut spec["tolerations"]).push(json!({ "operator": "Exists", "effect": "NoSchedule" }));
    let path = [
        "affinity",
        "nodeAffinity",
        "requiredDuringSchedulingIgnoredDuringExecution",
        "nodeSelectorTerms",
    ];
    let terms = list(at(spec, &path));
    if terms.is_empty() {
        terms.push(json!({}));
    }
    for term in terms {
        list(at(term, &["matchFields"]))
            .push(json!({ "key": "metadata.name", "operator": "In", "values": [node] }));
    }
}

/// It makes what is missing on the way.
pub fn at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, field| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[field]
    })
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    if !value.is_array() {
        *value = json!([]);
    }
    value.as_array_mut().expect("it is a list by now")
}
