//! A running controller or sidecar, as its operator sees it: over HTTP, and in its log.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::process::{Process, program};
use crate::wait::{WAIT_TIMEOUT, until, until_some};

/// The program under test, with none of the caller's settings.
pub fn redleader() -> Command {
    // Tests run from `deps/` and the demo from `examples/`, both beside the program.
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("redleader");
    let mut command = Command::new(program);
    command.env_clear();
    command
}

/// A controller on a port of its choice, with JSON logs. The caller adds its servers.
pub fn controller_command(identity: &str, kubeconfig: &Path) -> Command {
    let mut command = redleader();
    command.args([
        "controller",
        "--listen=127.0.0.1:0",
        "--log-format=json",
        "--identity",
        identity,
    ]);
    command.env("KUBECONFIG", kubeconfig);
    command
}

pub struct Controller {
    pub process: Process,
    pub identity: String,
    pub address: String,
    http: ureq::Agent,
}

impl Controller {
    /// Returns once it serves HTTP. It must log JSON.
    pub async fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn("redleader", command);
        let started = until_some("the controller has started", async || {
            process.assert_running();
            log_lines(&process).into_iter().find(|line| line["message"] == "started")
        })
        .await;
        let field = |name: &str| started[name].as_str().unwrap().to_owned();
        Self { identity: field("identity"), address: field("address"), http: http_agent(), process }
    }

    pub async fn get(&self, path: &str) -> (u16, String) {
        get(&self.http, format!("http://{}{path}", self.address)).await.unwrap()
    }

    pub async fn status(&self, path: &str) -> u16 {
        self.get(path).await.0
    }

    pub async fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path).await.1).unwrap()
    }

    /// What an election's route says of the term, less the time left, so that two answers can be compared.
    pub async fn term(&self, route: &str) -> Value {
        let answer = self.json(route).await;
        ["election", "is_leader", "leader", "token"]
            .map(|key| (key, answer[key].clone()))
            .into_iter()
            .collect()
    }

    pub async fn until_status(&self, path: &str, status: u16) {
        until(&format!("{} answers {path} with {status}", self.identity), async || {
            self.status(path).await == status
        })
        .await;
    }

    /// The value of a series, given as its name and labels are written.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let (_, text) = self.get("/metrics").await;
        text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub async fn until_metric(&self, series: &str, value: f64) {
        until(&format!("{series} is {value}"), async || self.metric(series).await == Some(value))
            .await;
    }

    pub async fn assert_metrics_pass_promtool(&self) {
        let scrape = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&scrape, self.get("/metrics").await.1).unwrap();
        let check =
            program("promtool").args(["check", "metrics"]).stdin(scrape.reopen().unwrap()).output();
        let check = check.unwrap();
        assert!(check.status.success(), "{}", String::from_utf8_lossy(&check.stderr));
    }

    /// Waits until it has renewed each election that it leads this many more times. Four take a lease.
    pub async fn outlast_renewals(&self, count: u32) {
        // The process has one count for all its elections.
        let renewals_and_elections = async || {
            let (_, text) = self.get("/metrics").await;
            let sum = |name: &str| {
                let series = text.lines().filter(|line| line.starts_with(name));
                series
                    .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
                    .sum::<u32>()
            };
            (sum("redleader_renewal_duration_seconds_count"), sum("redleader_is_leader"))
        };
        let (before, mut most_elections) = renewals_and_elections().await;
        until("it has renewed again", async || {
            let (renewals, elections) = renewals_and_elections().await;
            most_elections = most_elections.max(elections).max(1);
            renewals >= before + count * most_elections
        })
        .await;
    }

    pub async fn until_servers_settled(&self) {
        until("every server has settled", async || {
            let readiness = self.json("/readyz").await;
            readiness["servers"].as_array().unwrap().iter().all(|server| server["settled"] == true)
        })
        .await;
    }

    pub fn count_logged(&self, message: &str) -> usize {
        log_lines(&self.process).iter().filter(|line| line["message"] == message).count()
    }
}

pub fn http_agent() -> ureq::Agent {
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(WAIT_TIMEOUT))
        .build()
        .into()
}

pub async fn get(agent: &ureq::Agent, url: String) -> Result<(u16, String), ureq::Error> {
    let agent = agent.clone();
    let fetch = move || {
        let mut response = agent.get(url).call()?;
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    };
    tokio::task::spawn_blocking(fetch).await.unwrap()
}

/// Every complete line must be JSON.
fn log_lines(process: &Process) -> Vec<Value> {
    let log = process.log();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}
