//! What admission adds to a pod that is to be guarded. `docs/protocol.md` has the rules.
//!
//! An init container copies the program and makes the pod's key. A startup probe on the last guard
//! holds the kubelet until every guard has a permit; the kubelet makes its refusal an Event. A
//! downward API volume shows the guards their pod's uid, its record and the controllers.

use k8s_openapi::api::core::v1 as core;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::k8s::json::{at, list};
use crate::objects::guard::{obstacle, permit, permit_text};
use crate::objects::labels::{AVOIDS, CONTROLLERS, GUARDED, PERMIT};
use crate::permit::Roster;
use crate::permit::layout::{
    GUARD_PREFIX, INSTALLER, PERMIT_FLAG, POD, POD_VOLUME, PUBLIC_KEY_FILE, RECORD_FILE,
    ROSTER_FILE, SHARED, SHARED_VOLUME, UID_FILE, latch, marker,
};

/// The cluster autoscaler evicts no pod with an emptyDir that this does not list.
const EVICTABLE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
/// What a guard takes from its container's securityContext: who it runs as, and what confines it.
const IDENTITY: [&str; 5] =
    ["runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions", "appArmorProfile"];
/// Each resource, with a guard's request and its limit. The limits leave room for the startup probe.
const RESOURCES: [[&str; 3]; 3] =
    [["cpu", "5m", "100m"], ["memory", "8Mi", "64Mi"], ["ephemeral-storage", "64Mi", "64Mi"]];

#[derive(Clone)]
pub struct Injector {
    /// Of the redleader program.
    pub image: String,
    pub roster: watch::Receiver<Roster>,
}

impl Injector {
    pub fn admit(&self, pod: &mut Value) -> Option<()> {
        let permit = permit(pod["metadata"]["annotations"][GUARDED].as_str()?)?;
        let annotations = pod["metadata"]["annotations"].as_object_mut()?;
        annotations.retain(|key, _| ![PERMIT, AVOIDS].contains(&key.as_str()));
        annotations.insert(CONTROLLERS.to_owned(), json!(self.roster.borrow().text()));
        // That is also true of a copy of a pod, which has its guards already.
        if obstacle(&core::PodSpec::deserialize(&pod["spec"]).ok()?).is_some() {
            return None;
        }
        let evictable = at(pod, &["metadata", "annotations", EVICTABLE_VOLUMES]);
        *evictable =
            json!(Vec::from_iter(evictable.as_str().into_iter().chain([SHARED_VOLUME])).join(","));

        let spec = &mut pod["spec"];
        let mut added = vec![self.installer(&spec["containers"][0])];
        added.extend(guards(spec, &permit_text(permit)));
        for field in ["initContainers", "containers"] {
            for container in list(&mut spec[field]) {
                let name = container["name"].as_str()?;
                let mount = json!({ "name": SHARED_VOLUME, "subPath": latch(name), "mountPath": marker(name), "readOnly": true });
                list(&mut container["volumeMounts"]).push(mount);
            }
        }
        list(&mut spec["initContainers"]).splice(..0, added);
        list(&mut spec["volumes"]).extend(volumes());
        spec["shareProcessNamespace"] = json!(true);
        Some(())
    }

    /// It has ended before the app starts, so the app's resources cost no quota twice.
    fn installer(&self, app: &Value) -> Value {
        let mut context = security_context(app);
        context["capabilities"] = json!({ "drop": ["ALL"] });
        json!({
            "name": INSTALLER,
            "image": self.image,
            "args": ["guard", "install"],
            "securityContext": context,
            "resources": resources(app, |own, _| own.clone()),
            "terminationMessagePath": PUBLIC_KEY_FILE,
            "volumeMounts": [{ "name": SHARED_VOLUME, "mountPath": SHARED }],
        })
    }
}

/// One for each image and user, because only that user may signal those processes, and only the
/// image knows its user. So each image is also pulled before the pod asks for a permit.
fn guards(spec: &Value, permit: &str) -> Vec<Value> {
    let containers = |field: &'static str| spec[field].as_array().into_iter().flatten();
    let name = |container: &Value| container["name"].as_str().unwrap_or_default().to_owned();
    let program = format!("{SHARED}/redleader");
    let mut guards: Vec<Value> = Vec::new();
    let kinds =
        containers("containers")
            .map(|it| ("container", it))
            .chain(containers("initContainers").map(|it| {
                (if it["restartPolicy"] == "Always" { "container" } else { "init" }, it)
            }));
    for (flag, container) in kinds {
        let (image, context) = (&container["image"], security_context(container));
        let found =
            guards.iter().position(|it| it["image"] == *image && it["securityContext"] == context);
        let index = found.unwrap_or(guards.len());
        if found.is_none() {
            let flags = [
                format!("{PERMIT_FLAG}{permit}"),
                format!("--index={index}"),
                format!("--after-init={}", name(&spec["containers"][0])),
            ];
            guards.push(json!({
                "name": format!("{GUARD_PREFIX}{index}"),
                "image": image,
                "imagePullPolicy": container["imagePullPolicy"],
                "command": ([&[program.clone(), "guard".to_owned(), "run".to_owned()][..], &flags].concat()),
                "workingDir": "/",
                "restartPolicy": "Always",
                "securityContext": context,
                "resources": resources(container, |_, small| json!(small)),
                "volumeMounts": [
                    { "name": SHARED_VOLUME, "mountPath": SHARED },
                    { "name": POD_VOLUME, "mountPath": POD, "readOnly": true },
                ],
            }));
        }
        list(&mut guards[index]["command"]).push(json!(format!("--{flag}={}", name(container))));
    }
    let command = json!([program, "guard", "wait", format!("--guards={}", guards.len())]);
    if let Some(last) = guards.last_mut() {
        last["startupProbe"] = json!({
            "exec": { "command": command },
            "periodSeconds": 1,
            "timeoutSeconds": 90,
            "failureThreshold": i32::MAX,
        });
    }
    guards
}

/// The container's user, and no privilege. A root that can change its user also needs KILL to be stopped.
fn security_context(container: &Value) -> Value {
    let own = &container["securityContext"];
    let has = |field: &str, name: &str| {
        let mut listed = own["capabilities"][field].as_array().into_iter().flatten();
        listed.any(|it| {
            it.as_str().is_some_and(|it| it.to_uppercase().trim_start_matches("CAP_") == name)
        })
    };
    let mut context = json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        // The app's own profile may allow only the app's system calls.
        "seccompProfile": { "type": "RuntimeDefault" },
        "capabilities": { "drop": ["ALL"] },
    });
    if !has("drop", "ALL") || has("add", "SETUID") || has("add", "ALL") || own["privileged"] == true
    {
        context["capabilities"]["add"] = json!(["KILL"]);
    }
    IDENTITY.iter().filter(|it| !own[it].is_null()).for_each(|it| context[it] = own[it].clone());
    context
}

/// Only what the container sets too, so that a quota is met and the pod's QoS class stays.
/// `choose` gets the container's amount, and a guard's.
fn resources(container: &Value, choose: impl Fn(&Value, &str) -> Value) -> Value {
    let (own, mut resources) = (&container["resources"], json!({}));
    for [name, small, large] in RESOURCES {
        let [request, limit] = ["requests", "limits"].map(|it| &own[it][name]);
        let small = if request == limit { large } else { small };
        for (field, own, amount) in [("requests", request, small), ("limits", limit, large)] {
            if !own.is_null() {
                resources[field][name] = choose(own, amount);
            }
        }
    }
    resources
}

fn volumes() -> [Value; 2] {
    let item =
        |path: &str, field: String| json!({ "path": path, "fieldRef": { "fieldPath": field } });
    let annotation = |path, key| item(path, format!("metadata.annotations['{key}']"));
    let items = [
        item(UID_FILE, "metadata.uid".to_owned()),
        annotation(RECORD_FILE, PERMIT),
        annotation(ROSTER_FILE, CONTROLLERS),
    ];
    [
        json!({ "name": SHARED_VOLUME, "emptyDir": {} }),
        json!({ "name": POD_VOLUME, "downwardAPI": { "items": items } }),
    ]
}
