//! Every strategy, and what it does to a workload. Other modules ask these questions, and only
//! `plan::workload` names a strategy, to pick its planner.

use serde::{Deserialize, Serialize};

use super::kind::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    #[default]
    Scale,
    Label,
}

impl Strategy {
    pub const ALL: [Self; 2] = [Self::Scale, Self::Label];

    /// Its value in the annotation.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scale => "scale",
            Self::Label => "label",
        }
    }

    pub fn read(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| text.trim().eq_ignore_ascii_case(it.name()))
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it owns `replicas`. An autoscaler could then fight it.
    pub fn sets_replicas(self) -> bool {
        self == Self::Scale
    }

    /// Whether a pod is active by its role label, and not merely by being Ready.
    pub fn labels_pods(self) -> bool {
        self == Self::Label
    }

    pub fn supports(self, kind: &Kind) -> bool {
        match self {
            Self::Scale => !kind.switch_path().is_empty(),
            Self::Label => !kind.is_scheduled(),
        }
    }
}
