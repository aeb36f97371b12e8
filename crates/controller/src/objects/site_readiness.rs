//! What a site's controllers tell other sites and operators of each election.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use redleader_election::internal::sites::Report;

use super::group::Group;

/// Of two controllers' views of one election, the greater counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SiteReadiness {
    /// The site never takes over, because it lacks part of the group.
    Incomplete(String),
    /// The site could not take over, for this reason.
    Unable(String),
    /// It could take over.
    Standby,
    /// It holds the election, and waits for this.
    Starting(String),
    /// Every workload is Ready, under a hold with this token.
    Ready(u64),
}

impl SiteReadiness {
    /// Its line in a report.
    pub(crate) fn line(&self, election: &str, group: &Group) -> String {
        let (word, detail): (_, &dyn Display) = match self {
            Self::Incomplete(reason) => ("incomplete", reason),
            Self::Unable(reason) => ("unable", reason),
            Self::Standby => ("standby", &""),
            Self::Starting(awaited) => ("starting", awaited),
            Self::Ready(token) => ("ready", token),
        };
        format!("{election}\t{word}\t{detail}\t{group}\n")
    }

    /// It ignores further fields, and takes a later release's word for a reason.
    fn read(line: &str) -> Option<(&str, Self, Option<Group>)> {
        let mut fields = line.split('\t');
        let (election, word, detail) = (fields.next()?, fields.next()?, fields.next()?);
        let readiness = match word {
            "standby" => Self::Standby,
            "starting" => Self::Starting(detail.to_owned()),
            "ready" => Self::Ready(detail.parse().ok()?),
            "incomplete" => Self::Incomplete(detail.to_owned()),
            "unable" => Self::Unable(detail.to_owned()),
            word => Self::Unable(format!("it is {word}")),
        };
        Some((election, readiness, fields.next().and_then(Group::read)))
    }
}

/// What one site's controllers have reported.
#[derive(Debug, Default)]
pub struct SiteReport {
    /// The identities of the site's controllers that still report.
    pub live: BTreeSet<String>,
    /// Each election that any has named, with its readiness if a live one has.
    pub elections: BTreeMap<String, Option<SiteReadiness>>,
    /// The workloads in each, as the site last had them.
    pub(crate) groups: BTreeMap<String, Group>,
}

impl SiteReport {
    /// Merges the controllers' reports into one for each site.
    pub fn all(mut reports: Vec<Report>) -> BTreeMap<String, Self> {
        let mut sites = BTreeMap::<_, Self>::new();
        // A live controller's group is read last, and so counts.
        reports.sort_by_key(|report| report.is_live);
        for Report { site, identity, is_live, text } in reports {
            let site = sites.entry(site).or_default();
            site.live.extend(is_live.then_some(identity));
            for (election, readiness, group) in text.lines().filter_map(SiteReadiness::read) {
                let known = site.elections.entry(election.to_owned()).or_default();
                *known = known.take().max(is_live.then_some(readiness));
                site.groups.extend(group.map(|group| (election.to_owned(), group)));
            }
        }
        Self::mark_incomplete(&mut sites);
        sites
    }

    /// A standby site says so itself, but only once it has read of a new workload.
    fn mark_incomplete(sites: &mut BTreeMap<String, Self>) {
        let mut held = Vec::new();
        for (name, site) in sites.iter() {
            let holds = |election: &str| {
                matches!(
                    site.readiness(election),
                    Some(SiteReadiness::Starting(_) | SiteReadiness::Ready(_))
                )
            };
            let groups = site.groups.iter().filter(|(it, group)| group.size() > 1 && holds(it));
            held.extend(groups.map(|(it, group)| (name.clone(), it.clone(), group.clone())));
        }
        for (holder, election, whole) in held {
            for site in sites.values_mut() {
                let lack = site.groups.get(&election).and_then(|it| it.lacks(&whole, &holder));
                if let Some(lack) = lack
                    && let Some(Some(readiness @ SiteReadiness::Standby)) =
                        site.elections.get_mut(&election)
                {
                    *readiness = SiteReadiness::Incomplete(lack);
                }
            }
        }
    }

    /// `None` unless a live controller names the election.
    pub fn readiness(&self, election: &str) -> Option<&SiteReadiness> {
        self.elections.get(election)?.as_ref()
    }
}
