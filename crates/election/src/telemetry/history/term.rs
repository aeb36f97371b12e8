//! The entries that a term's beginning and end make.

use std::time::Duration;

use super::entry::{Entry, Subject};
use crate::clock;
use crate::protocol::{Candidacy, Origin, RivalEnd, TermEnd, TermState};

pub const REQUESTED: &str = "a transfer was requested";
pub(crate) const RELEASED: &str = "the leader released it";

/// Why the leader changed. It is empty if this candidate did not see why.
pub(crate) fn cause(origin: &Origin) -> &'static str {
    match origin.rival_end {
        _ if origin.was_requested => REQUESTED,
        Some(RivalEnd::Released { .. }) => "it was released",
        Some(RivalEnd::Lapsed { .. }) => "the leader stopped renewing",
        None => "",
    }
}

/// Why this site has the election. It is empty if that is no news.
pub(crate) fn site_cause(origin: &Origin, site: &str) -> String {
    match origin.after.as_ref().filter(|hold| *hold.site != *site) {
        Some(hold) if !hold.was_released && origin.was_requested => {
            format!("{REQUESTED}, and site {} did not answer", hold.site)
        }
        _ if origin.was_requested => REQUESTED.to_owned(),
        Some(hold) if hold.was_released => format!("site {} released it", hold.site),
        Some(hold) => format!("site {} went silent", hold.site),
        None => String::new(),
    }
}

/// It also tells of the last term's end, which that leader may not have lived to write.
pub(crate) fn beginning(identity: &str, candidacy: &Candidacy, state: &TermState) -> Vec<Entry> {
    let TermState { token, origin, .. } = state;
    let (site, before) = (&*candidacy.site, token.saturating_sub(1));
    let ours = |subject, to: &str, cause: &str| Entry {
        to: to.to_owned(),
        site: site.to_owned(),
        ..Entry::nobody(subject, *token, clock::wall(), cause)
    };
    let ended_at = origin.rival_end.and_then(|end| match end {
        RivalEnd::Released { at } => Some(at),
        RivalEnd::Lapsed { last_renewal } => last_renewal,
    });
    let end = |subject, at, cause| Entry::nobody(subject, before, clock::wall_at(at), cause);
    let mut entries = Vec::from_iter(ended_at.map(|at| end(Subject::Leader, at, cause(origin))));
    let why = site_cause(origin, site);
    if candidacy.is_for_site() {
        let lost = origin.after.as_ref().filter(|it| *it.site != *site && !it.was_released);
        entries.extend(lost.and_then(|hold| Some(end(Subject::Site, hold.confirmed_at?, &why))));
        entries.push(ours(Subject::Site, site, &why));
    }
    entries.push(ours(Subject::Leader, identity, cause(origin)));
    entries
}

pub(crate) fn ending(candidacy: &Candidacy, state: &TermState, end: TermEnd) -> Vec<Entry> {
    // A process that was frozen learns of the end long after it.
    let has_lapsed = state.remaining(clock::instant()) == Duration::ZERO;
    let at = if has_lapsed { clock::wall_at(state.deadline) } else { clock::wall() };
    let is_lost = has_lapsed || matches!(end, TermEnd::Expired | TermEnd::Outranked);
    let cause = match end {
        _ if is_lost => "the leader could not renew in time",
        _ if state.asked_by.is_some() => REQUESTED,
        TermEnd::Released { .. } => RELEASED,
        _ => "the leader let it lapse",
    };
    let mut entries = vec![Entry::nobody(Subject::Leader, state.token, at, cause)];
    if candidacy.is_for_site() && end == (TermEnd::Released { reserves: false }) {
        entries.push(Entry::nobody(Subject::Site, state.token, at, cause));
    }
    entries
}
