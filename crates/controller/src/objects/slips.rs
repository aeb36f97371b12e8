//! Finds a label or an annotation of ours that is misspelt, or in the wrong place.

use kube::api::ObjectMeta;

use super::labels::{ELECTION, PAUSED, PREFIX, REPLICAS, SETTINGS, STRATEGY};
use super::meta::annotation;
use super::strategy::Strategy;

const MOST_TYPOS: usize = 2;

/// A label or an annotation, on the workload or in its pod template.
struct Entry<'a> {
    place: &'static str,
    key: &'a str,
    value: &'a str,
}

/// The slip, if a setting that would keep the workload from being scaled down has not arrived.
pub fn in_settings(meta: &ObjectMeta, template: Option<&ObjectMeta>) -> Option<String> {
    let mut missing =
        [STRATEGY, REPLICAS, PAUSED].into_iter().filter(|key| annotation(meta, key).is_none());
    missing.find_map(|meant| {
        let names_a_strategy = |Entry { key, value, .. }: &Entry<'_>| {
            meant == STRATEGY
                && key.starts_with(PREFIX)
                && *key != ELECTION
                && !SETTINGS.contains(key)
                && Strategy::read(value) == Some(Strategy::Label)
        };
        let Entry { place, key, .. } =
            entries(meta, template).find(|it| resembles(it.key, meant) || names_a_strategy(it))?;
        Some(format!(
            "It has {key} as {place}, where that does nothing; make it the annotation {meant} on \
             the workload itself, or remove it."
        ))
    })
}

/// The slip, for a workload that has not opted in and seems to be meant to.
pub fn in_opting_in(meta: &ObjectMeta, template: Option<&ObjectMeta>) -> Option<String> {
    let Entry { place, key, .. } =
        entries(meta, template).find(|it| resembles(it.key, ELECTION))?;
    Some(format!(
        "It has {key} as {place}, where that does nothing. To opt in, make it the label \
         {ELECTION} on the workload itself."
    ))
}

fn entries<'a>(
    meta: &'a ObjectMeta,
    template: Option<&'a ObjectMeta>,
) -> impl Iterator<Item = Entry<'a>> {
    let places = [
        ("a label", meta.labels.as_ref()),
        ("an annotation", meta.annotations.as_ref()),
        ("a label in its pod template", template.and_then(|it| it.labels.as_ref())),
        ("an annotation in its pod template", template.and_then(|it| it.annotations.as_ref())),
    ];
    places.into_iter().flat_map(|(place, map)| {
        map.into_iter().flatten().map(move |(key, value)| Entry { place, key, value })
    })
}

fn resembles(key: &str, meant: &str) -> bool {
    // The lengths come first, because this runs on every key of every workload in the cluster.
    let is_near = |one: &str, other: &str| {
        one.len().abs_diff(other.len()) <= MOST_TYPOS
            && strsim::osa_distance(one, other) <= MOST_TYPOS
    };
    let key = key.to_ascii_lowercase();
    let name = key.rsplit(['/', '.', '-', '_']).next().unwrap_or_default();
    is_near(&key, meant) || (key.contains("redleader") && is_near(name, &meant[PREFIX.len()..]))
}
