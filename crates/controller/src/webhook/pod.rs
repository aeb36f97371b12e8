//! What admission does to a new pod that has the stamp.

use serde_json::{Value, json};

use crate::k8s::json::{list, require_node};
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
    require_node(spec, "In", node);
}
