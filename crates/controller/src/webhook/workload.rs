//! What admission does to a workload, and what it tells whoever applied it.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::cache::objects::Cache;
use crate::cache::store::Key;
use crate::k8s::json::at;
use crate::objects::kind::Kind;
use crate::objects::labels::{GATED, GUARDED, LAST_HOLD, OVERLAP, STRATEGY, outlasts_undo};
use crate::objects::workload::Workload;
use crate::plan::gate::{guard, stamp};

/// Returns the warnings. `stored` is null for a new workload.
pub fn admit(
    cache: &Cache,
    kind: &Kind,
    object: &mut Value,
    stored: &Value,
    can_guard: bool,
) -> Option<Vec<String>> {
    let old = Workload::read_json(kind, stored);
    let replaces_pods = template(kind, object) != template(kind, stored);
    let mut warnings = Vec::new();
    if let Some(old) = &old {
        warnings.extend(keep_settings(
            cache,
            old,
            &Workload::read_json(kind, object)?,
            object,
            replaces_pods,
        ));
    }
    let new = Arc::new(Workload::read_json(kind, object)?);
    if cache.is_part_of_another(&new) {
        return None;
    }
    warnings.extend(cache.slip_of(&new).map(str::to_owned));

    let (mut wanted, mut permit) = (None, None);
    if let Some(opt_in) = &new.opt_in {
        let snapshot = cache.snapshot_with(&opt_in.election, new.clone());
        let present = old.as_ref().and_then(|old| old.stamp.as_ref());
        wanted = stamp::wanted(&snapshot, &new, present, replaces_pods);
        let guarded = old.as_ref().and_then(|old| old.guard_stamp.as_ref());
        permit = guard::stamp(&snapshot, &new, guarded).filter(|_| wanted.is_some());
        warnings.extend(guard::refusal(&snapshot, &new, can_guard));
        if present.is_some()
            && permit.as_ref() != guarded
            && !replaces_pods
            && stamp::restarts(&new)
        {
            warnings.push("It restarts once, because its guard changes.".to_owned());
        }
        let problem =
            snapshot.problem(&new).map(|it| format!("{it} Until then, redleader leaves it alone."));
        warnings.extend(problem.into_iter().chain(opt_in.ignored.iter().cloned()));
        let count = snapshot.wanted_replicas(&new);
        let is_joining = old.as_ref().is_none_or(|old| old.strategy() != new.strategy());
        if is_joining
            && snapshot.is_managed()
            && new.stops_by.sets_replicas()
            && new.replicas > count
        {
            warnings.push(format!(
                "It will be scaled from {} replicas to {count}. To keep standbys, set {STRATEGY} to \"label\".",
                new.replicas
            ));
        }
        if wanted.is_some() && present.is_none() && !replaces_pods && stamp::restarts(&new) {
            warnings.push(format!(
                "It restarts once, to get the gate that keeps two pods from running. {OVERLAP}: allow turns that off."
            ));
        }
    }
    let stamps =
        [("labels", GATED, wanted, &new.stamp), ("annotations", GUARDED, permit, &new.guard_stamp)];
    for (field, key, wanted, present) in stamps {
        if wanted != *present && !new.is_stamp_fixed {
            let map = at(object, &[kind.template_path(), &["metadata", field]].concat());
            match wanted {
                Some(text) => *at(map, &[key]) = json!(&*text),
                None => _ = map.as_object_mut()?.remove(key),
            }
        }
    }
    Some(warnings)
}

/// Less the stamps.
fn template(kind: &Kind, object: &Value) -> Value {
    let mut template = kind.template_path().iter().fold(object, |it, field| &it[field]).clone();
    *at(&mut template, &["metadata", "labels", GATED]) = Value::Null;
    *at(&mut template, &["metadata", "annotations", GUARDED]) = Value::Null;
    template
}

/// Puts back what an undo or a `kubectl replace` would take away. Returns a warning.
fn keep_settings(
    cache: &Cache,
    old: &Workload,
    new: &Workload,
    object: &mut Value,
    replaces_pods: bool,
) -> Option<String> {
    let (before, after) = (&old.opt_in.as_ref()?.settings, &new.opt_in.as_ref()?.settings);
    if before == after {
        return None;
    }
    // This catches an undo that comes before a controller has brought that ReplicaSet up to date.
    let mut sets = cache.replica_sets.find(&Key::OwnedBy(old.uid.clone()));
    let is_undo =
        old.kind == Kind::Deployment && replaces_pods && sets.any(|set| set.settings == *after);
    let is_kept = |key: &str| {
        if is_undo { outlasts_undo(key) } else { key == LAST_HOLD && !after.contains_key(key) }
    };
    let kept = before.iter().filter(|(key, _)| is_kept(key));
    kept.for_each(|(key, value)| *at(object, &["metadata", "annotations", key]) = json!(value));
    let annotations = object["metadata"].get_mut("annotations")?.as_object_mut()?;
    annotations.retain(|key, _| !is_kept(key) || before.contains_key(key));
    is_undo.then(|| {
        "This looks like an undo, so its redleader.io/ annotations stay as they were. To change \
         them, apply them again."
            .to_owned()
    })
}
