//! Tells other sites how this one's elections stand, and hears how theirs do.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redleader_election::internal::sites::{post_report, read_reports};
use redleader_election::{Client, Error};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::cache::store::NOT_POISONED;
use crate::objects::group::Group;
use crate::objects::site_readiness::{SiteReadiness, SiteReport};

/// A report names every election, so the changes of a moment share one.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

type OfSites = BTreeMap<String, SiteReport>;

#[derive(Default)]
pub struct Reports {
    changed: Notify,
    /// `None` until Redis has first answered.
    of_sites: Mutex<Option<Arc<OfSites>>>,
}

impl Reports {
    /// Has this replica's report posted soon.
    pub fn note_change(&self) {
        self.changed.notify_one();
    }

    pub fn of_sites(&self) -> Option<Arc<OfSites>> {
        self.of_sites.lock().expect(NOT_POISONED).clone()
    }

    pub fn can_take_over(&self, site: &str, election: &str) -> bool {
        let of_sites = self.of_sites().unwrap_or_default();
        of_sites.get(site).and_then(|it| it.readiness(election)) == Some(&SiteReadiness::Standby)
    }

    /// It never ends. `text` gives this replica's report, once it has one. `on_change` is called
    /// after the first reading, and when any site's groups have changed.
    pub async fn run(
        &self,
        client: &Client,
        site: &str,
        text: impl Fn() -> Option<String>,
        on_change: impl Fn(),
    ) {
        let mut logged = None;
        loop {
            let posted = match text() {
                Some(text) => post_report(client, site, &text).await,
                None => Ok(()),
            };
            // An outage is logged elsewhere.
            let refusal = posted.err().filter(|error| matches!(error, Error::Invalid(_)));
            if let Some(error) = refusal.as_ref().filter(|_| refusal != logged) {
                warn!(%error, "cannot report to other sites, so nothing fails back, and no site can check its groups");
            }
            logged = refusal;
            let (old, read) = (self.of_sites(), read_reports(client).await);
            if old.is_none() && matches!(read, Err(Error::NoQuorum)) {
                sleep(SHORTEST_PAUSE / 4).await;
                continue;
            }
            let new =
                Arc::new(with_lost(SiteReport::all(read.unwrap_or_default()), old.as_deref()));
            *self.of_sites.lock().expect(NOT_POISONED) = Some(new.clone());
            if old.is_none_or(|old| !groups(&old).eq(groups(&new))) {
                on_change();
            }
            sleep(SHORTEST_PAUSE).await;
            let _ = timeout(client.lease() / 4, self.changed.notified()).await;
        }
    }
}

/// A lost site cannot write its report again if Redis loses that.
fn with_lost(mut new: OfSites, old: Option<&OfSites>) -> OfSites {
    for (name, report) in old.into_iter().flatten() {
        let lost = || SiteReport { groups: report.groups.clone(), ..SiteReport::default() };
        new.entry(name.clone()).or_insert_with(lost);
    }
    new
}

fn groups(of_sites: &OfSites) -> impl Iterator<Item = (&String, bool, &String, &Group)> {
    of_sites.iter().flat_map(|(site, report)| {
        let groups = report.groups.iter().filter(|(_, group)| group.size() > 1);
        groups.map(move |(election, group)| (site, report.live.is_empty(), election, group))
    })
}
