//! The record that an operator chose the active pod, so that no later leader undoes the choice.

/// What already spoke against the pod when it was chosen. A later cordon or rollout still counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByHand {
    pub despite_cordon: bool,
    pub despite_rollout: bool,
}

impl ByHand {
    /// It counts only with the pod's present token, so that one from an earlier promotion does not.
    pub fn read(text: &str, token: u64) -> Option<Self> {
        let mut words = text.split(' ');
        let is_current = words.next()?.parse() == Ok(token);
        let has = |word| words.clone().any(|it| it == word);
        is_current.then(|| Self { despite_cordon: has("cordon"), despite_rollout: has("rollout") })
    }

    pub fn text(self, token: u64) -> String {
        let cordon = if self.despite_cordon { " cordon" } else { "" };
        let rollout = if self.despite_rollout { " rollout" } else { "" };
        format!("{token}{cordon}{rollout}")
    }
}
