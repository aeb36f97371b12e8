//! What a transfer of one election and an evacuation have in common.

use std::time::Duration;

use redleader::{Client, ClientBuilder, Error, Transfer};

use super::output::say;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Options {
    pub servers: ClientBuilder,
    pub force: bool,
    pub wait_ready: bool,
    pub timeout: Option<Duration>,
}

impl Options {
    pub fn warn_of_force(&self, to: &str) {
        if self.force {
            say(&format!(
                "With --force you vouch that the work has stopped at every site but {to}, and will \
                 not start there by itself. If it still runs, it will run twice."
            ));
        }
    }

    pub fn ask(
        &self,
        client: &Client,
        election: &str,
        to: Option<&str>,
    ) -> Result<Transfer, Error> {
        let election = client.election(election)?;
        match to {
            Some(to) if self.force => election.force_transfer(to),
            to => election.transfer(to),
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn timed_out(&self) -> String {
        format!("timed out after {}", humantime::format_duration(self.timeout()))
    }
}
