//! The controllers that a guard may ask, and trusts.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::key::PublicKey;

/// The UDP port on which each controller answers guards.
pub const PORT: u16 = 4042;
/// A controller that has gone stays listed until newer ones push it out. One that lives adds itself again.
pub const MOST_CONTROLLERS: usize = 8;

/// One controller's address, and the key of its present process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact(pub SocketAddr, pub PublicKey);

/// The controllers keep it on the webhook's configuration, and copy it to each guarded pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    /// It rises with each change.
    pub version: u64,
    /// The newest is last.
    pub controllers: Vec<Contact>,
}

impl Roster {
    /// What cannot be read lists nobody.
    pub fn read(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }

    /// As in an annotation.
    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it has only texts and numbers")
    }

    /// `None` if it lists this controller already. The time keeps the version rising after a reinstall.
    pub(crate) fn with(&self, own: Contact, wall_ms: u64) -> Option<Self> {
        let others = self.controllers.iter().copied().filter(|it| it.0 != own.0);
        let all: Vec<_> = others.chain([own]).collect();
        (!self.controllers.contains(&own)).then(|| Self {
            version: wall_ms.max(self.version.saturating_add(1)),
            controllers: all[all.len().saturating_sub(MOST_CONTROLLERS)..].to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permit::SecretKey;

    #[test]
    fn a_restart_replaces_its_own_entry_and_new_controllers_push_only_the_oldest_out() {
        let at = |port| Contact(([10, 0, 0, 1], port).into(), SecretKey::generate().public());
        let all = [1, 2, 3, 4, 5, 6, 7, 8, 9, 9].map(at);
        let roster = all.iter().fold(Roster::read("junk"), |it, own| it.with(*own, 5).unwrap());
        assert_eq!(roster.controllers, [&all[1..8], &all[9..]].concat());
        assert_eq!((roster.version, roster.with(all[1], 99)), (14, None));
        assert_eq!(Roster::read(&roster.text()), roster);
    }
}
