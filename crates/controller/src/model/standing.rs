//! What a site's controllers tell other sites and operators of each election.

use std::collections::{BTreeMap, BTreeSet};

use redleader_election::reports::Report;

/// Of two controllers' views of one election, the greater counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The site could not take over, for this reason.
    Unable(String),
    /// It could take over.
    Standby,
    /// It holds the election, and waits for this.
    Starting(String),
    /// Every workload is Ready, under a hold with this token.
    Ready(u64),
}

impl Standing {
    /// Its line in a report.
    pub(crate) fn line(&self, election: &str) -> String {
        match self {
            Self::Unable(reason) => format!("{election}\tunable\t{reason}\n"),
            Self::Standby => format!("{election}\tstandby\t\n"),
            Self::Starting(awaited) => format!("{election}\tstarting\t{awaited}\n"),
            Self::Ready(token) => format!("{election}\tready\t{token}\n"),
        }
    }

    /// It ignores further fields, and takes a later release's word for a reason.
    fn read(line: &str) -> Option<(&str, Self)> {
        let mut fields = line.split('\t');
        let (election, word, detail) = (fields.next()?, fields.next()?, fields.next()?);
        let standing = match word {
            "standby" => Self::Standby,
            "starting" => Self::Starting(detail.to_owned()),
            "ready" => Self::Ready(detail.parse().ok()?),
            "unable" => Self::Unable(detail.to_owned()),
            word => Self::Unable(format!("it is {word}")),
        };
        Some((election, standing))
    }
}

/// What one site's controllers have reported.
#[derive(Debug, Default)]
pub struct SiteReport {
    /// Those of its controllers that still report.
    pub live: BTreeSet<String>,
    /// Each election that any has named, with its standing if a live one has.
    pub elections: BTreeMap<String, Option<Standing>>,
}

impl SiteReport {
    /// By site.
    pub fn all(reports: Vec<Report>) -> BTreeMap<String, Self> {
        let mut sites = BTreeMap::<_, Self>::new();
        for Report { site, identity, is_live, text } in reports {
            let site = sites.entry(site).or_default();
            site.live.extend(is_live.then_some(identity));
            for (election, standing) in text.lines().filter_map(Standing::read) {
                let known = site.elections.entry(election.to_owned()).or_default();
                *known = known.take().max(is_live.then_some(standing));
            }
        }
        sites
    }

    /// `None` unless a live controller names the election.
    pub fn standing(&self, election: &str) -> Option<&Standing> {
        self.elections.get(election)?.as_ref()
    }
}
