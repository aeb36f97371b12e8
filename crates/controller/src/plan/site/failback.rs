//! When a site gives an election back to the preferred one.

use std::time::Duration;

use redleader_election::internal::sites::Takeover;
use tokio::time::Instant;

use crate::objects::id::Text;
use crate::objects::site::Site;
use crate::objects::snapshot::Snapshot;

/// Each further time that the preferred site loses the election within this, its wait doubles.
const MEMORY: Duration = Duration::from_hours(24);
const MOST_DOUBLINGS: usize = 6;

/// The preferred site that an operator has overruled, as one term knows it.
#[derive(Debug, Default)]
pub struct Overruled {
    pub site: Option<Text>,
    /// The takeover that this was worked out from.
    takeover: Option<Takeover>,
}

impl Overruled {
    pub fn review(&mut self, site: &Site, snapshot: &Snapshot, takeover: &Takeover) {
        // A paused workload shows no preference.
        if !snapshot.is_managed() || self.takeover.as_ref() == Some(takeover) {
            return;
        }
        self.takeover = Some(takeover.clone());
        let preferred = preferred_elsewhere(site, snapshot).map(|(name, _)| name.into());
        let noted = snapshot.workloads.iter().find_map(|it| it.no_failback_to.clone());
        let is_untouched =
            !snapshot.is_running() && !snapshot.workloads.iter().any(|it| it.is_self_fenced);
        self.site = match takeover.previous.as_deref() {
            // A failback goes to the preferred site, so any other transfer is an operator's.
            _ if takeover.transfer.is_some() => preferred,
            Some(previous) if *previous != *site.name => None,
            // The last leader here died before it wrote anything, maybe after such a transfer.
            Some(_) if is_untouched && !takeover.was_released => preferred,
            _ => noted,
        };
    }
}

fn preferred_elsewhere<'a>(
    site: &Site,
    snapshot: &'a Snapshot,
) -> Option<(&'a str, Option<Duration>)> {
    snapshot.preferred_site().filter(|(name, _)| **name != *site.name)
}

/// The site to go back to, and for how long it must first be healthy.
pub fn target<'a>(
    site: &Site,
    snapshot: &'a Snapshot,
    overruled: &Overruled,
) -> Option<(&'a str, Duration)> {
    let (name, wait) = preferred_elsewhere(site, snapshot)?;
    Some((name, wait?)).filter(|_| overruled.site.as_deref() != Some(name))
}

#[derive(Debug, Default)]
pub struct SiteFailbackTimer {
    last_holder: Option<String>,
    /// When the preferred site has lost the election to this one.
    losses: Vec<Instant>,
    healthy_since: Option<(String, Instant)>,
}

impl SiteFailbackTimer {
    /// Every replica keeps count, because any of them may lead next.
    pub fn note_holder(&mut self, site: &Site, snapshot: &Snapshot, holder: &str, now: Instant) {
        if self.last_holder.as_deref() == Some(holder) {
            return;
        }
        let last = self.last_holder.replace(holder.to_owned());
        let preferred = preferred_elsewhere(site, snapshot).map(|(name, _)| name);
        self.losses.retain(|at| now - *at < MEMORY);
        if *holder == *site.name && last.is_some() && last.as_deref() == preferred {
            self.losses.push(now);
        }
    }

    /// When the failback is due. `healthy` is its target and wait, while that site could take over.
    pub fn review(&mut self, healthy: Option<(&str, Duration)>, now: Instant) -> Option<Instant> {
        let before = self.healthy_since.take();
        let (name, wait) = healthy?;
        let since = before.filter(|(old, _)| old == name).map_or(now, |(_, since)| since);
        self.healthy_since = Some((name.to_owned(), since));
        let doublings = self.losses.len().saturating_sub(1).min(MOST_DOUBLINGS);
        Some(since + wait * (1 << doublings))
    }
}
