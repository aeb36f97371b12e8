//! What the routes and metrics show of a sidecar, which may have an election, an API, or both.

use std::sync::Arc;

use redleader::{Observer, Status};

use super::api::Api;
use super::elector::Elector;
use crate::daemon::candidate::Candidate;
use crate::http::scrape::Scrape;
use crate::http::status_source::{App, Observed, StatusSource};

pub struct Source {
    pub elector: Option<Arc<Elector>>,
    pub api: Option<Arc<Api>>,
}

impl Source {
    fn candidate(&self) -> Option<&Candidate> {
        self.elector.as_ref().map(|elector| &*elector.candidate)
    }
}

impl StatusSource for Source {
    fn elections(&self) -> Vec<Observed> {
        self.candidate().map(Candidate::elections).unwrap_or_default()
    }

    fn observers(&self, election: &str) -> Vec<Observer> {
        self.candidate().map(|it| it.observers(election)).unwrap_or_default()
    }

    fn only_election(&self) -> Option<&str> {
        self.candidate()?.only_election()
    }

    fn app(&self) -> Option<&App> {
        self.elector.as_ref().map(|elector| &elector.app)
    }

    fn readiness_problem(&self, status: &Status) -> Option<String> {
        self.candidate()?.readiness_problem(status)
    }

    fn add_metrics(&self, scrape: &Scrape) {
        self.candidate().inspect(|candidate| candidate.add_metrics(scrape));
        self.api.iter().for_each(|api| api.add_metrics(scrape));
    }
}
