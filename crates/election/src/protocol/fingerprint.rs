//! How a record names its writer's list of servers.

use std::sync::Arc;

const LIST_DIGITS: usize = 12;
const MEMBER_DIGITS: usize = 4;

/// A hash of the whole list, and then a shorter one of each voter's address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub(crate) Arc<str>);

impl Fingerprint {
    /// Each address comes with its number of votes.
    pub(crate) fn of(servers: &[(String, usize)]) -> Self {
        let hash =
            |text: &str, digits| sha1_smol::Sha1::from(text).hexdigest()[..digits].to_owned();
        let mut sorted: Vec<_> = servers.iter().map(|(address, _)| &**address).collect();
        sorted.sort_unstable();
        let members = servers.iter().map(|(it, votes)| hash(it, MEMBER_DIGITS).repeat(*votes));
        Self((hash(&sorted.join(","), LIST_DIGITS) + &members.collect::<String>()).into())
    }

    /// Whether they have the same addresses, in any order.
    pub(crate) fn is_same_list(&self, other: &Self) -> bool {
        self.split().0 == other.split().0
    }

    /// The servers' hashes, in the order of the list. A record may name none.
    pub(super) fn members(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.split().1.chunks_exact(MEMBER_DIGITS)
    }

    fn split(&self) -> (&[u8], &[u8]) {
        self.0.as_bytes().split_at(LIST_DIGITS.min(self.0.len()))
    }
}
