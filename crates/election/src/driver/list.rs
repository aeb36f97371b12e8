//! Takes up a new list of servers, if it is one safe step from the list in use (rule 13).

use tracing::info;

use super::{Driver, Wanted, fingerprint};
use crate::protocol::{Health, Leaving};
use crate::redis::endpoint::Kind;
use crate::redis::failure;
use crate::redis::voter::Voter;
use crate::{Endpoint, clock};

impl Driver {
    /// Takes up a new list of servers. On an error, nothing has changed.
    pub(super) fn change_list(&mut self, wanted: Vec<Wanted>) -> Result<(), String> {
        let mut places = Vec::new();
        for one in &wanted {
            let place = self.place_of(one)?;
            if let Some(first) = places.iter().position(|it| place.is_some() && *it == place) {
                return Err(format!("{}: {}", one.voter, failure::same_as(&wanted[first].voter)));
            }
            places.push(place);
        }
        let joining: Vec<_> = wanted.iter().zip(&places).filter(|(_, it)| it.is_none()).collect();
        let joining: Vec<_> = joining.iter().map(|(one, _)| &one.voter).collect();
        let in_use = self.links.running.keys().copied();
        let dropped: Vec<_> = in_use.filter(|it| !places.contains(&Some(*it))).collect();
        let leaving = self.check_step(&joining, &dropped)?;

        let (now, free_index) = (clock::now(), self.node.free_index());
        let votes_before = self.order.len();
        if let Some(server) =
            leaving.filter(|it| Some(*it) != self.node.leaving()).map(|it| it.server)
        {
            let server = &self.links.running[&server].voter;
            info!(%server, "Redis server is leaving the list; it counts until you stop it");
        }
        match joining[..] {
            [] => self.node.set_leaving(leaving, now),
            _ => self.node.add_server(leaving.map(|it| it.server), now),
        }
        self.order = places.iter().map(|place| place.unwrap_or(free_index)).collect();
        if self.order.len() > votes_before {
            self.grew_at = Some(now.instant);
        }
        let firsts = wanted.iter().filter(|one| one.voter.part == 0);
        let endpoints: Vec<_> = firsts.map(|one| Endpoint::clone(&one.voter.endpoint)).collect();
        self.node.set_fingerprint(fingerprint(&endpoints), &self.order, now);
        // Made anew, so that a group's tasks run on our runtime.
        for ((voter, one), place) in
            self.links.voters_of(&endpoints).into_iter().zip(wanted).zip(places)
        {
            if one.run_id.is_some() {
                self.links.start(place.unwrap_or(free_index), voter);
                place.inspect(|it| {
                    self.node.handle_disconnected(*it, "its URL has changed".into(), now)
                });
            }
        }
        Ok(())
    }

    /// The server in use that it is, under the same URL or a new one.
    fn place_of(&self, Wanted { voter, run_id }: &Wanted) -> Result<Option<usize>, String> {
        let in_use = || self.links.running.iter().filter(|(_, it)| it.voter.part == voter.part);
        let new = &voter.endpoint;
        let Some(run_id) = run_id else {
            let same = in_use().find(|(_, it)| it.voter.endpoint.is_same(new));
            return Ok(Some(*same.ok_or("another change came first")?.0));
        };
        let same =
            in_use().find(|(server, _)| self.node.run_id(**server) == run_id).or_else(|| {
                in_use().find(|(_, it)| {
                    it.voter.endpoint.canonical_address() == new.canonical_address()
                })
            });
        if same.is_some_and(|(_, old)| old.voter.endpoint.database != new.database) {
            return Err(format!("{voter} has another database, which would be another election"));
        }
        Ok(same.map(|(server, _)| *server))
    }

    /// Gives the server that is to leave.
    fn check_step(&self, joining: &[&Voter], dropped: &[usize]) -> Result<Option<Leaving>, String> {
        let voter = |server: &usize| &self.links.running[server].voter;
        let changed = || joining.iter().copied().chain(dropped.iter().map(voter));
        if let Some(cluster) = changed().find(|it| it.endpoint.kind == Kind::Cluster) {
            return Err(format!(
                "the Cluster {} has three votes, so it cannot join or leave a running election",
                cluster.endpoint
            ));
        }
        if let Some(present @ Leaving { server, successor }) = self.node.leaving() {
            return match (joining, dropped) {
                ([], []) => Ok(None),
                ([], [one]) if *one == server => Ok(Some(present)),
                ([], [one]) if Some(*one) == successor => {
                    Ok(Some(Leaving { server: *one, successor: Some(server) }))
                }
                _ => Err(format!(
                    "{} is still leaving; the next change waits until it has been stopped for {}s",
                    voter(&server),
                    self.node.settling().as_secs_f64().ceil()
                )),
            };
        }
        if joining.len() > 1 || dropped.len() > 1 {
            return Err(format!(
                "{} would join and {} would leave; change one server at a time, or two candidates \
                 could have majorities with no server in common",
                joining.len(),
                dropped.len()
            ));
        }
        if !joining.is_empty() {
            self.check_room(dropped.is_empty())?;
        }
        let successor = joining.first().map(|_| self.node.free_index());
        Ok(dropped.first().map(|&server| Leaving { server, successor }))
    }

    fn check_room(&self, grows: bool) -> Result<(), String> {
        let settling = self.node.settling();
        if self.grew_at.is_some_and(|at| clock::instant() < at + settling) {
            let seconds = settling.as_secs_f64().ceil();
            return Err(format!("a server has just joined; the next may join {seconds}s after it"));
        }
        let is_down = |server: &&usize| !matches!(self.node.health()[**server], Health::Up { .. });
        match self.order.iter().find(is_down).filter(|_| grows) {
            Some(server) => Err(format!(
                "{} is down, and a longer list needs more votes; repair or replace it first",
                self.links.running[server].voter
            )),
            None => Ok(()),
        }
    }
}
