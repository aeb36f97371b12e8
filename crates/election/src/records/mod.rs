//! What is kept on the servers only for people: histories, and answers to a roll call.
//! No rule of the election reads any of it. `docs/election.md` has the formats.

pub(crate) mod answer;
pub(crate) mod change;
pub(crate) mod entry;
pub(crate) mod last_tick;
pub(crate) mod store;
pub(crate) mod term;

/// Fields end at a tab, and records at a newline.
fn field(text: &str, most_bytes: usize) -> String {
    text[..text.floor_char_boundary(most_bytes)].replace(['\t', '\n', '\r'], " ")
}
