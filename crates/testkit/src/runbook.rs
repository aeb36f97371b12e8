//! Runs the steps of `docs/runbook.md` as they are written.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::cluster::ADMIN;
use crate::controller::redleader;
use crate::fixture::Fixture;
use crate::operator::unwrapped;
use crate::process::{Outcome, program};
use crate::project;
use crate::redis_server::{Redis, server_program, url_list};
use crate::wait::until_some;

/// An operator's shell.
#[derive(Clone, Default)]
pub struct Runbook {
    variables: BTreeMap<&'static str, OsString>,
    has_cluster: bool,
}

impl Runbook {
    pub fn of(servers: &[Redis], election: &str) -> Self {
        Self::default().with("REDLEADER_REDIS", url_list(servers)).with("ELECTION", election)
    }

    /// For the Deployment that has its election's name.
    pub fn in_cluster(servers: &[Redis], fixture: &Fixture, name: &str) -> Self {
        let runbook = Self::of(servers, &format!("{}/{name}", fixture.namespace))
            .with("KUBECONFIG", fixture.cluster.kubeconfig(ADMIN))
            .with("NS", &fixture.namespace)
            .with("WORKLOAD", format!("deployment/{name}"));
        Self { has_cluster: true, ..runbook }
    }

    #[must_use]
    pub fn with(&self, variable: &'static str, value: impl Into<OsString>) -> Self {
        let mut runbook = self.clone();
        runbook.variables.insert(variable, value.into());
        runbook
    }

    /// Runs an entry's first block, which must succeed, and returns what it printed.
    pub async fn follow(&self, entry: &str) -> String {
        Outcome::of(self.step(entry, 0)).await.success()
    }

    /// Runs that block until its output has this text, and returns how it ended.
    pub async fn until_it_shows(&self, entry: &str, text: &str) -> Outcome {
        until_some(&format!("the steps for {entry} show {text:?}"), async || {
            let outcome = Outcome::of(self.step(entry, 0)).await;
            unwrapped(&format!("{}{}", outcome.stdout, outcome.stderr))
                .contains(&unwrapped(text))
                .then_some(outcome)
        })
        .await
    }

    pub fn step(&self, entry: &str, index: usize) -> Command {
        let manual = std::fs::read_to_string(project::path("docs/runbook.md")).unwrap();
        let (_, rest) = manual.split_once(&format!("\n### {entry}\n")).expect("no such entry");
        let mut blocks = rest.split("\n#").next().unwrap().split("```sh\n").skip(1);
        let block = blocks.nth(index).expect("no such step").split("```").next().unwrap();
        self.shell(block)
    }

    /// The election's entry in the JSON of `status`, once its problems are exactly these.
    pub async fn until_problems(&self, expected: &[&str]) -> Value {
        until_some(&format!("status shows the problems {expected:?}"), async || {
            let outcome = Outcome::of(self.shell(r#"redleader status "$ELECTION" -o json"#)).await;
            let status =
                serde_json::from_str::<Value>(&outcome.stdout).unwrap()["elections"][0].take();
            let names = status["problems"].as_array().unwrap().iter().map(|it| &it["problem"]);
            names.eq(expected).then_some(status)
        })
        .await
    }

    pub async fn passes_the_check(&self) -> bool {
        Outcome::of(self.shell(r#"redleader status "$ELECTION" --check"#)).await.code == Some(0)
    }

    fn shell(&self, script: &str) -> Command {
        // redis-cli comes with the server.
        let mut programs = vec![redleader(), program(&server_program())];
        programs.extend(self.has_cluster.then(|| program("kubectl")));
        let directory =
            |it: &Command| Path::new(it.get_program()).canonicalize().unwrap().with_file_name("");
        let mut bash = program("bash");
        bash.args(["-euc", script]).env_clear().envs(&self.variables);
        bash.env("PATH", std::env::join_paths(programs.iter().map(directory)).unwrap());
        // For kubectl's cache.
        bash.env("HOME", std::env::temp_dir());
        bash
    }
}
