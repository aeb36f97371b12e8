//! Edits an object as JSON, so that the fields of a later Kubernetes are kept.

use serde_json::{Value, json};

/// It makes what is missing on the way.
pub fn at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, field| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[field]
    })
}

pub fn list(value: &mut Value) -> &mut Vec<Value> {
    if !value.is_array() {
        *value = json!([]);
    }
    value.as_array_mut().expect("it is a list by now")
}

/// Adds to a pod's spec that its node's name must be `In`, or `NotIn`, this one.
pub fn require_node(spec: &mut Value, operator: &str, node: &Value) {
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
            .push(json!({ "key": "metadata.name", "operator": operator, "values": [node] }));
    }
}
