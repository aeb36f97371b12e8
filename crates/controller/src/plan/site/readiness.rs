//! What a replica reports of one election, and what it learns from the reports of other sites.

use std::collections::BTreeMap;

use crate::objects::group::Group;
use crate::objects::hold::Hold;
use crate::objects::site::Site;
use crate::objects::site_readiness::{SiteReadiness, SiteReport};
use crate::objects::snapshot::{Member, Snapshot};

/// What this site lacks of the group that it would take over. The last holder's group counts, even
/// if that site is lost. With no holder, that of each live site does.
pub fn lack(
    site: &Site,
    snapshot: &Snapshot,
    hold: Option<&Hold>,
    reports: &BTreeMap<String, SiteReport>,
) -> Option<String> {
    if snapshot.is_running() {
        return None;
    }
    let counts = |(name, report): &(&String, &SiteReport)| {
        ***name != *site.name && hold.map_or(!report.live.is_empty(), |hold| hold.site == **name)
    };
    let election = snapshot.election.to_string();
    reports.iter().filter(counts).find_map(|(name, report)| {
        let theirs = report.groups.get(&election)?;
        Group::of(snapshot).lacks(theirs, name)
    })
}

/// `None` if the site has no workload in it.
pub fn readiness(
    site: &Site,
    snapshot: &Snapshot,
    hold: Option<&Hold>,
    lack: Option<&str>,
    is_cut_off: bool,
) -> Option<SiteReadiness> {
    let unable = |reason: String| Some(SiteReadiness::Unable(reason));
    let workloads = || snapshot.workloads.iter();
    workloads().next()?;
    if is_cut_off || snapshot.is_stale {
        return unable("its controllers cannot see the cluster".to_owned());
    }
    if let Some(hold) = hold.filter(|hold| site.has(hold)) {
        let awaited = workloads().find(|workload| !snapshot.is_ready(workload));
        return Some(awaited.map_or(SiteReadiness::Ready(hold.token), |it| {
            SiteReadiness::Starting(it.to_string())
        }));
    }
    if let Some(lack) = lack {
        return Some(SiteReadiness::Incomplete(lack.to_owned()));
    }
    if let Some(workload) = workloads().find(|workload| workload.is_paused()) {
        return unable(format!("{workload} is paused"));
    }
    if !snapshot.is_managed() {
        return unable("it is invalid; see its Events".to_owned());
    }
    // Not Ready: that may need an earlier step, or the site's hold.
    let is_warm =
        |it: &Member, workload| it.is_of(workload) && it.pod.running && !it.pod.terminating;
    let is_cold = |workload| !snapshot.members.iter().any(|member| is_warm(member, workload));
    match snapshot.labelling().filter(|(workload, _)| is_cold(workload)) {
        Some((workload, _)) => unable(format!("{workload} has no running pod")),
        None => Some(SiteReadiness::Standby),
    }
}
