//! What is kept on the servers only for people and for tools. No rule of the election reads any of
//! it. In each format, tabs separate the parts.
//!
//! - `history` is a hash with a field for each election; the field of a tab and `bytes` counts the
//!   size of all. A line has its writer's token and time in µs, both padded to 16 digits; `leader`,
//!   `site`, `pod`, `workload` or `overlap`; who has that from then on, or nothing; its site; and
//!   the cause. The subject `tick` has the tick's start in ms in place of who. Readers merge all
//!   servers' lines, and ignore further parts and other subjects.
//! - `sites` is a hash with a field for each site and identity. A value has the server's time in ms
//!   at which it is no longer live, the writer's time in µs, and a line for each election: its
//!   name; `standby`, `starting`, `ready`, `incomplete` or `unable`; a detail; and the site's
//!   workloads with their orders, as in `db=1,api=2`.
//! - A roll call is the message `roll`, an id, and an election or nothing for all. Each process
//!   stores `answer:<process>:<election>`, and adds its name to the list `roll:<id>`; both expire
//!   after 5 s. An answer's first line has an identity and a note. Each other line has an election,
//!   a role, a site, the ms until it would try, and a note. A controller's notes are JSON.

pub(crate) mod history;
pub(crate) mod problem;
pub(crate) mod roll_call;
pub(crate) mod site_reports;

/// Fields end at a tab, and lines at a newline.
fn field(text: &str, most_bytes: usize) -> String {
    text[..text.floor_char_boundary(most_bytes)].replace(['\t', '\n', '\r'], " ")
}
