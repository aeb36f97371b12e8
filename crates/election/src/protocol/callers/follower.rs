//! Rule 14: a follower runs while its site holds an election, and does not stand in that election.
//!
//! The site's hold alone would not do: a release or a forced transfer ends it early, and a follower
//! that is cut off hears of neither. So a site's followers also hold an election of their own, which
//! they never release, and the next site waits that out.

use std::time::Duration;

use super::shared::{Next, Scope};
use crate::base::failover::Failover;
use crate::base::names::{ElectionName, Site, TermId};
use crate::protocol::candidacy::Candidacy;
use crate::protocol::output::{Grant, News, Output};
use crate::protocol::time::Instant;

/// It ends the name of the followers' election. No user's name has a control character.
const SUFFIX: &str = "\u{1f}copies";

pub(crate) fn is_of_followers(election: &str) -> bool {
    election.ends_with(SUFFIX)
}

fn followers_of(election: &str) -> ElectionName {
    (*[election, SUFFIX].concat()).into()
}

/// The delay of the followers' hold. It lets the others run on while they replace one that has died.
fn delay(scope: &Scope<'_>) -> Duration {
    let lease = scope.node.context.timing().lease;
    lease + Duration::from_nanos_u128(lease.as_millis() / 2 * 1_000_000)
}

#[derive(Debug, Default)]
pub(crate) struct Follower {
    /// The site's election, and the followers'.
    pub(super) elections: [ElectionName; 2],
    site: Site,
    /// The site that it last told of as holding the election.
    holder: Option<Option<Site>>,
    /// Since when, and until when, the site's followers are known to hold their election with no gap.
    held: Option<(Instant, Instant)>,
    /// Whether it waits or leads in the followers' election.
    stands: bool,
    term: Option<TermId>,
    grant: Option<Grant>,
}

impl Follower {
    pub(crate) fn new(election: &ElectionName, site: Site) -> Box<Self> {
        let elections = [election.clone(), followers_of(election)];
        Box::new(Self { elections, site, ..Self::default() })
    }

    pub(super) fn handle(&mut self, scope: &mut Scope<'_>, event: Option<Output>) -> Next {
        if let Some(Output::Won { term, .. }) = event {
            self.term = Some(term);
        }
        let ([election, followers], now) = (self.elections.clone(), scope.now.instant);
        let [of_site, of_followers] =
            [&election, &followers].map(|it| scope.node.hold(it).cloned());
        let [site_until, followers_until] =
            [&of_site, &of_followers].map(|hold| hold.as_ref()?.covers(&self.site, now));

        let holder = of_site.as_ref().filter(|it| it.is_current).map(|it| it.site.clone());
        if self.holder.replace(holder.clone()).as_ref() != Some(&holder) {
            let (election, site) = (election.clone(), self.site.clone());
            scope.shared.outputs.push_back(Output::Following { election, site, holder });
        }
        let since = self.held.filter(|(_, until)| now < *until).map(|(since, _)| since);
        self.held = followers_until.map(|until| (since.unwrap_or(now), until));
        if since.is_none() && self.held.is_some() {
            // So that the site's next renewal is known to have come after now.
            scope.node.poll(&election, scope.now);
        }
        let grant = self.held.zip(site_until).and_then(|((since, until), site_until)| {
            // An older renewal may be from before another site found no followers, and started.
            let is_newer = of_site?.confirmed_at >= Some(since);
            let token = of_followers.filter(|_| is_newer)?.token;
            Some(Grant { token, deadline: until.min(site_until) })
        });
        if std::mem::replace(&mut self.grant, grant) != grant {
            let site = self.site.clone();
            scope.shared.outputs.push_back(Output::Granted { election, site, grant });
        }

        let has_lapsed = self.term.is_some() && scope.node.term(&followers, scope.now).is_none();
        if has_lapsed || site_until.is_none() {
            self.step_down(scope);
        }
        if site_until.is_some() && !std::mem::replace(&mut self.stands, true) {
            let (site, settling) = (self.site.clone(), delay(scope));
            let failover = Some(Failover::After(settling));
            scope
                .stand(&followers, &Candidacy { site, failover, settling, ..Candidacy::default() });
        }
        Next::Wait(site_until.into_iter().chain(followers_until).min())
    }

    /// It leaves the followers' election reserved for the site.
    pub(super) fn step_down(&mut self, scope: &mut Scope<'_>) {
        if let Some(term) = self.term.take() {
            scope.node.release(&self.elections[1], &term, true, scope.now);
        }
        if std::mem::take(&mut self.stands) {
            scope.withdraw(&self.elections[1]);
        }
    }
}

/// A site's leader waits with this until no follower runs at another site. None starts after that,
/// while the site holds the election.
#[derive(Debug)]
pub(crate) struct FollowersWait {
    pub(super) followers: ElectionName,
    site: Site,
    stands: bool,
}

impl FollowersWait {
    pub(crate) fn new(election: &str, site: Site) -> Self {
        Self { followers: followers_of(election), site, stands: false }
    }

    pub(super) fn handle(&mut self, scope: &mut Scope<'_>, event: Option<Output>) -> Next {
        let hold = scope.node.hold(&self.followers);
        let is_ours = hold.and_then(|it| it.covers(&self.site, scope.now.instant)).is_some();
        match event {
            Some(Output::Won { term, .. }) => {
                scope.node.release(&self.followers, &term, true, scope.now)
            }
            _ if is_ours => {}
            _ => {
                if !std::mem::replace(&mut self.stands, true) {
                    let candidacy = Candidacy { settling: delay(scope), ..Candidacy::default() };
                    scope.stand(&self.followers, &candidacy);
                }
                return Next::Wait(None);
            }
        }
        scope.tell(News::FollowersOutlasted);
        Next::Done
    }
}
