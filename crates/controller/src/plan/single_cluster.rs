//! The decisions of a controller with no `--site`.

use super::campaign::CampaignMode;
use super::leader::Exit;
use crate::objects::hold::Hold;
use crate::objects::id::ElectionId;
use crate::objects::site::unnamed_site;
use crate::objects::snapshot::Snapshot;

/// The unnamed site that it stands at. It has none when there are only marks to take off.
pub type Candidacy = Option<String>;

pub fn campaign_mode(
    snapshot: &Snapshot,
    previous: &CampaignMode<Candidacy>,
    is_cut_off: bool,
) -> CampaignMode<Candidacy> {
    let sites = || snapshot.workloads.iter().map(|workload| Some(unnamed_site(workload)));
    let mode = match previous {
        _ if snapshot.is_empty() => CampaignMode::Done,
        // The term goes on while its workload is there, or there is only cleaning up to do.
        CampaignMode::Stand(site)
            if snapshot.workloads.is_empty() || sites().any(|it| it == *site) =>
        {
            previous.clone()
        }
        _ => CampaignMode::Stand(sites().next().flatten()),
    };
    if mode.should_give_way(snapshot, is_cut_off) { CampaignMode::Abstain } else { mode }
}

/// `None` while a leader that was elected as `term` should go on.
pub fn exit(term: &Candidacy, mode: &CampaignMode<Candidacy>, is_asked: bool) -> Option<Exit> {
    match mode {
        CampaignMode::Stand(candidacy) if candidacy == term => is_asked.then_some(Exit::Release),
        _ => Some(Exit::Leave),
    }
}

/// The Conflict Event's note when a site holds the election.
pub fn conflict_with_hold(election: &ElectionId, identity: &str, hold: &Hold) -> String {
    format!(
        "Site {:?} holds the election, and this controller has no --site, so nothing manages \
         this workload. If that is another cluster, give each its own --site or --prefix. If it \
         was this one, put the name back or, once no controller has that name, run \
         `redleader transfer --election {election} --to {identity} --force`.",
        hold.site
    )
}

/// The Conflict Event's note when the leader is in a cluster that shares nothing with this one.
pub fn conflict_with_leader(election: &ElectionId, leader: &str) -> String {
    format!(
        "{leader:?}, in another cluster, holds the election {election}, so nothing manages this \
         workload. Give each cluster its own --site to share the workload, or its own --prefix."
    )
}
