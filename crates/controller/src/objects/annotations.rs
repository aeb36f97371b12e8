//! Reads those of a workload's annotations in which a typo must not cost it its failover.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use kube::api::ObjectMeta;

use super::labels::{PREFIX, SETTINGS, WRITTEN};
use super::meta::annotation;

const MAX_VALUE_BYTES: usize = 1024;
/// So that a generated manifest cannot flood its namespace with Events.
const MOST_STRAY_KEYS: usize = 8;

pub struct Reader<'a> {
    meta: &'a ObjectMeta,
    /// What has no effect, and the remedy.
    pub ignored: Vec<String>,
}

impl<'a> Reader<'a> {
    /// It starts with the keys that mean nothing where they are.
    pub fn new(meta: &'a ObjectMeta) -> Self {
        let keys = |map: &'a Option<BTreeMap<String, String>>| {
            map.iter().flat_map(BTreeMap::keys).map(String::as_str)
        };
        let is_unknown = |key: &&str| {
            key.starts_with(PREFIX) && !SETTINGS.contains(key) && !WRITTEN.contains(key)
        };
        let unknown = keys(&meta.annotations).filter(is_unknown).map(|key| {
            let known = SETTINGS.map(|it| &it[PREFIX.len()..]).join(", ");
            format!(
                "{key} is not an annotation that redleader knows on a workload. It knows {known}."
            )
        });
        let misplaced = (keys(&meta.labels).filter(|key| SETTINGS.contains(key)))
            .map(|key| format!("{key} is a label here; make it an annotation."));
        Self { meta, ignored: unknown.chain(misplaced).take(MOST_STRAY_KEYS).collect() }
    }

    pub fn has(&self, key: &str) -> bool {
        annotation(self.meta, key).is_some()
    }

    /// `lacks` says what else it needs, if anything.
    pub fn read<T>(
        &mut self,
        key: &str,
        lacks: Option<&str>,
        expected: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Option<T> {
        let text = annotation(self.meta, key)?.trim();
        self.ignored.push(if let Some(lacks) = lacks {
            format!("{key} needs {lacks}; set that, or remove it.")
        } else if text.len() > MAX_VALUE_BYTES {
            format!("{key} is past the limit of {MAX_VALUE_BYTES} bytes; shorten it.")
        } else if let Some(value) = parse(text) {
            return Some(value);
        } else {
            wrong_value(key, text, expected)
        });
        None
    }
}

pub fn wrong_value(key: &str, text: &str, expected: &str) -> String {
    let start: String = text.chars().take(64).collect();
    format!("{key} is {start:?}; set it to {expected}.")
}

pub fn duration(text: &str, limits: RangeInclusive<Duration>) -> Option<Duration> {
    // humantime reads `5M` as five months.
    humantime::parse_duration(&text.to_lowercase()).ok().filter(|it| limits.contains(it))
}
