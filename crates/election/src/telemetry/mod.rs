//! What is kept on the servers only for people and for tools. No rule of the election reads any of
//! it. `docs/election.md` has the formats.

pub(crate) mod history;
pub(crate) mod problem;
pub(crate) mod roll_call;
pub(crate) mod site_reports;

/// Fields end at a tab, and lines at a newline.
fn field(text: &str, most_bytes: usize) -> String {
    text[..text.floor_char_boundary(most_bytes)].replace(['\t', '\n', '\r'], " ")
}
