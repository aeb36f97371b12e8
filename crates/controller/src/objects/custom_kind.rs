//! A kind that `--kind` names: its name, and what the API server says of it.

use std::fmt;
use std::str::FromStr;

use kube::api::ApiResource;
use serde_json::Value;

/// Such as `argoproj.io/Rollout`. The kind's case does not count.
#[derive(Clone, Debug)]
pub struct KindName {
    pub(crate) group: String,
    pub(crate) kind: String,
}

impl KindName {
    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind.eq_ignore_ascii_case(kind)
    }
}

impl FromStr for KindName {
    type Err = &'static str;

    /// It drops a version between the two, as in a manifest's `apiVersion`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |part: &str, others: &str| {
            (1..=253).contains(&part.len())
                && part.starts_with(|it: char| it.is_ascii_alphanumeric())
                && part.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
        };
        match text.split('/').collect::<Vec<_>>()[..] {
            [group, kind] | [group, _, kind] if is_name(group, "-.") && is_name(kind, "-") => {
                Ok(Self { group: group.to_ascii_lowercase(), kind: kind.to_owned() })
            }
            _ => Err("expected GROUP/KIND, such as argoproj.io/Rollout"),
        }
    }
}

impl fmt::Display for KindName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.group, self.kind)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct CustomKind {
    pub resource: ApiResource,
    /// `None` if it has no `/scale`.
    pub scale: Option<Scale>,
}

/// The fields that its `/scale` stands for.
#[derive(Debug, PartialEq, Eq)]
pub struct Scale {
    pub replicas: FieldPath,
    pub status_replicas: FieldPath,
    pub selector: Option<FieldPath>,
}

/// Such as `.spec.replicas`.
#[derive(Debug, PartialEq, Eq)]
pub struct FieldPath(pub String);

impl FieldPath {
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.split('.').filter(|field| !field.is_empty())
    }

    pub fn find<'a>(&self, object: &'a Value) -> &'a Value {
        self.fields().fold(object, |value, field| &value[field])
    }
}
