//! One election's task: it stands by, is elected, leads, and stands by again.

use std::collections::BTreeSet;
use std::time::Duration;

use redleader::{Election, Leadership};

use super::apply::Requeue;
use super::campaign::{CampaignMode, Lookout};
use super::context::{Desk, Retry};
use super::leader::{Exit, Tenure};
use super::site::standby::Watchman;
use redleader_election::lifecycle::until_lapsed;

/// Short, because another site does not wait for a stop that failed.
const LONGEST_RETRY: Duration = Duration::from_millis(500);

/// Dropping the future gives the election up, and leaves it reserved for any site. A write that is
/// on its way then is fenced.
pub async fn work(desk: &Desk, election: &Election) {
    let mut lookout = Lookout::new(desk);
    let mut watchman = desk.board.site.as_ref().map(|site| Watchman::new(desk, site));
    loop {
        lookout.review(&BTreeSet::new());
        let mode = lookout.mode.clone();
        if mode == CampaignMode::Done {
            return;
        }
        let leadership = tokio::select! {
            biased;
            leadership = campaign(desk, election, &mode) => leadership,
            () = stand_by(desk, &mut lookout, &mut watchman) => continue,
        };
        let transitions = &desk.state.transitions;
        transitions.note_elected(leadership.token());
        let exit = tokio::select! {
            biased;
            () = until_lapsed(&leadership, desk.state.observer.clone()) => None,
            exit = Tenure::new(desk, &leadership, mode).serve(&mut lookout) => Some(exit),
        };
        match exit {
            None => transitions.note_lost(),
            Some(_) => transitions.note_releasing(),
        }
        if exit == Some(Exit::Release) {
            // The work has stopped, so a term that lapsed just now has done no harm.
            let _ = leadership.release().await;
        }
    }
}

async fn campaign(desk: &Desk, election: &Election, mode: &CampaignMode) -> Leadership {
    let at = |site: &str| election.clone().at_site(site).expect("its name has been checked");
    let election = match (mode, &desk.board.site) {
        (CampaignMode::ForCluster(None), _) => election.clone(),
        (CampaignMode::ForCluster(Some(site)), _) => at(site),
        (CampaignMode::ForSite { failover, by_transfer, .. }, Some(site)) => {
            let election = at(&site.name).with_failover(*failover);
            by_transfer.map_or(election.clone(), |delay| election.only_by_transfer(delay))
        }
        _ => return std::future::pending().await,
    };
    match election.campaign().await {
        Ok(leadership) => leadership,
        // The client has died, and the process is about to exit.
        Err(_) => std::future::pending().await,
    }
}

/// Returns when the stance changes.
async fn stand_by(desk: &Desk, lookout: &mut Lookout<'_>, watchman: &mut Option<Watchman<'_>>) {
    let mode = lookout.mode.clone();
    let mut retry = Retry::new(LONGEST_RETRY);
    loop {
        let snapshot = lookout.review(&BTreeSet::new());
        if lookout.mode != mode {
            return;
        }
        let result = match watchman {
            Some(watchman) => watchman.look(&snapshot).await,
            None => Ok(Requeue::OnChange),
        };
        lookout.cannot_stop = watchman.as_ref().is_some_and(|it| it.was_stop_refused);
        match result {
            Ok(next) => {
                retry.end();
                lookout.wait(next).await;
            }
            Err(failure) => retry.after(desk, &snapshot, failure).await,
        }
    }
}
