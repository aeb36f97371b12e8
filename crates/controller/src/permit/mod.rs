//! The permit's rules, for a guard and for the controllers, as `docs/protocol.md` numbers them. No I/O
//! and no clock: time is an argument.

mod channel;
mod holder;
mod key;
#[allow(missing_docs, reason = "a comment covers each group of names")]
pub mod layout;
mod message;
mod record;
mod roster;
mod rule;
#[cfg(test)]
mod sim;
mod stillness;
mod timing;

pub(crate) use channel::addressee;
pub use channel::{Channel, MAX_DATAGRAM_BYTES};
pub use holder::Holder;
pub use key::{PublicKey, SecretKey};
pub use message::{Answer, Claim, Request};
pub(crate) use message::{Renewal, Verdict};
pub use record::is_off;
pub(crate) use record::{OFF, Record, Stage, State};
pub use roster::{Contact, PORT, Roster};
pub(crate) use stillness::{Reading, Stillness};
pub(crate) use timing::LENGTHS;
pub use timing::{Moment, stop_grace};
