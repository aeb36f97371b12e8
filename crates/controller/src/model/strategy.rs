//! Every strategy, and what it does to a workload. Other modules ask these questions, and only
//! `plan::workload` names a strategy, to pick its planner.

use super::kind::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// Whether it owns `replicas`. It can then stop a site, and an autoscaler would fight it.
    pub fn sets_replicas(self) -> bool {
        self == Self::Scale
    }

    /// Whether a pod is active by its role label, and not merely by being Ready.
    pub fn labels_pods(self) -> bool {
        self == Self::Label
    }

    pub fn supports(self, kind: Kind) -> bool {
        !(self.labels_pods() && kind.is_scheduled())
    }
}
