//! What a site's controllers and followers do, beside holding an election for their site.

use std::time::Duration;

use tokio::time::timeout;
use tracing::info;

use crate::driver::Command;
pub use crate::handles::follower::Follower;
use crate::protocol::{FollowersWait, Intent, Precedence};
use crate::telemetry::history::term;
use crate::telemetry::site_reports;
pub use crate::telemetry::site_reports::Report;
use crate::{Client, Election, Error, Leadership, Observer, Transfer};

/// How a site's term came about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Takeover {
    /// The last site that was seen to hold the election. It may be this one.
    pub previous: Option<String>,
    /// Whether that site released it.
    pub was_released: bool,
    /// The id of the newest transfer that has named this site, before the term or during it.
    pub transfer: Option<u64>,
    /// The history's words for it. They are empty if the site had the election before.
    pub cause: String,
}

impl Takeover {
    pub fn of(leadership: &Leadership, site: &str) -> Self {
        let origin = &leadership.view.0.borrow().origin;
        Self {
            previous: origin.after.as_ref().map(|hold| hold.site.to_string()),
            was_released: origin.after.as_ref().is_some_and(|hold| hold.was_released),
            transfer: Some(origin.transfer).filter(|id| *id > 0),
            cause: term::site_cause(origin, site),
        }
    }
}

/// For how long this site is sure to hold the election, unless it releases or a transfer is forced.
pub fn held_for(observer: &Observer, site: &str) -> Option<Duration> {
    observer.held_for(site)
}

/// Makes a candidate leave an election that nobody holds to others for this long, unless a transfer
/// names it.
pub fn yielding(mut election: Election, time: Duration) -> Election {
    election.candidacy.yields_for = time;
    election
}

/// As `Election::transfer`, but it ends if anyone else has asked for one.
pub fn transfer_unless_asked(election: &Election, to: &str) -> Result<Transfer, Error> {
    Transfer::start(&election.driver, &election.name, Some(to), Precedence::Yields)
}

/// Returns once no follower runs at another site than `site`. None starts while `site` holds the election.
pub async fn outlast_followers(election: &Election, site: &str) -> Result<(), Error> {
    let wait = FollowersWait::new(&election.name, site.into());
    let mut subscription = election.driver.subscribe(Intent::OutlastFollowers(wait));
    if let Ok(news) = timeout(election.driver.lease() / 2, subscription.next()).await {
        return news.map(drop);
    }
    info!(election = &*election.name, "waiting out the followers of another site");
    subscription.next().await.map(drop)
}

/// Replaces this client's report. It must be posted again within two leases.
pub async fn post_report(client: &Client, site: &str, text: &str) -> Result<(), Error> {
    let servers = client.driver.ask(Command::Connections).await?;
    site_reports::post(servers, [site, client.identity()], client.lease() * 2, text).await
}

/// The newest report of each writer, by site.
pub async fn read_reports(client: &Client) -> Result<Vec<Report>, Error> {
    site_reports::read(client.driver.ask(Command::Connections).await?).await
}
