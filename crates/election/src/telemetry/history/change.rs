//! Works out from an election's entries what changed hands, and after how long with nobody.

use std::time::Duration;

use super::entry::{Entry, Subject};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Who had it last, and at which site. It is `None` if that is not known.
    pub from: Option<(String, String)>,
    /// It is to nobody only if nobody has had it since.
    pub entry: Entry,
    /// For how long nobody had it before, if the end of the last holder's time is known.
    pub gap: Option<Duration>,
}

/// Who has a subject now, or since when nobody has.
pub fn latest(changes: &[Change], subject: Subject) -> Option<&Change> {
    changes.iter().rfind(|change| change.entry.subject == subject)
}

/// Oldest first. Several writers and servers may each have told of one change.
pub(crate) fn changes(mut entries: Vec<Entry>) -> Vec<Change> {
    entries.sort_unstable();
    entries.dedup();
    let mut tracks = Subject::ALL.map(|_| Track::default());
    let mut changes = Vec::new();
    for entry in entries {
        // A site that was lost could not say when its pods stopped.
        let site_end =
            (entry.subject == Subject::Site && entry.to.is_empty()).then(|| entry.clone());
        let pods = &mut tracks[Subject::Pod as usize];
        if let Some(end) = site_end.filter(|_| pods.holder.is_some()) {
            pods.note(Entry { subject: Subject::Pod, ..end });
        }
        changes.extend(tracks[entry.subject as usize].note(entry));
    }
    let open = |Track { holder, end }| Some(Change { from: holder, entry: end?, gap: None });
    changes.extend(tracks.into_iter().filter_map(open));
    changes.sort_by(|one, other| one.entry.cmp(&other.entry));
    changes
}

#[derive(Default)]
struct Track {
    holder: Option<(String, String)>,
    /// The first entry to say that the holder's time has ended.
    end: Option<Entry>,
}

impl Track {
    fn note(&mut self, mut entry: Entry) -> Option<Change> {
        if entry.to.is_empty() {
            self.end.get_or_insert(entry);
            return None;
        }
        let (new, end) = ((entry.to.clone(), entry.site.clone()), self.end.take());
        let from = self.holder.replace(new.clone());
        // The time before the first holder is no gap.
        let end = end.filter(|_| from.is_some());
        // Only a leader can follow itself with no end between, in a new term.
        if end.is_none() && from.as_ref() == Some(&new) && entry.subject != Subject::Leader {
            return None;
        }
        let gap = end.as_ref().map(|end| entry.at.saturating_sub(end.at));
        // Whoever saw the last holder go knows best why.
        if let Some(end) = end.filter(|end| !end.cause.is_empty()) {
            entry.cause = end.cause;
        } else if entry.cause.is_empty() && from.is_none() {
            "it is the first on record".clone_into(&mut entry.cause);
        }
        Some(Change { from, entry, gap })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is a token, a time in seconds, a subject, whom it is to, the site and the cause.
    fn told(entries: &[&str]) -> Vec<String> {
        let read = |text: &&str| {
            Entry::read(
                &text.replacen(',', "\t", 1).replacen(',', "000000\t", 1).replace(',', "\t"),
            )
        };
        let show = |Change { from, entry: Entry { subject, to, cause, .. }, gap }| {
            format!("{} {}>{to} {gap:?} {cause}", subject.name(), from.unwrap_or_default().0)
        };
        changes(entries.iter().map(|it| read(it).unwrap()).collect())
            .into_iter()
            .map(show)
            .collect()
    }

    #[test]
    fn an_end_and_the_next_start_are_one_change_and_repeats_are_none() {
        let entries =
            ["1,0,pod,a,,", "2,5,pod,a,,", "2,7,pod,,,died", "3,8,pod,,,", "3,9,pod,b,,x"];
        let expected = ["pod >a None it is the first on record", "pod a>b Some(2s) died"];
        assert_eq!(told(&entries), expected);
        assert_eq!(told(&[entries, entries].concat()), expected);
        assert_eq!(told(&entries[..4])[1], "pod a> None died");
    }

    #[test]
    fn a_clock_that_is_behind_swaps_no_terms_and_makes_no_negative_gap() {
        let entries = ["2,1,leader,b,,", "1,50,leader,a,,x", "1,60,leader,,,left"];
        assert_eq!(told(&entries), ["leader >a None x", "leader a>b Some(0ns) left"]);
    }

    #[test]
    fn a_lost_site_s_pods_count_as_gone_from_its_last_renewal_unless_it_says_otherwise() {
        let entries = ["1,0,pod,db-0,east,x", "8,10,site,,,silent", "9,70,pod,db-0,west,"];
        assert_eq!(told(&entries)[2], "pod db-0>db-0 Some(60s) silent");
        let late = [&entries[..], &["1,25,pod,,,fenced"]].concat();
        assert_eq!(told(&late)[2], "pod db-0>db-0 Some(45s) fenced");
    }
}
