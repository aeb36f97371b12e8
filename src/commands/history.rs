use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use redleader_election::internal::history;

use super::job::Job;
use crate::config::error::UsageError;
use crate::config::flags::{self, OutputFlag, ServerFlags};
use crate::config::{parse, settings};
use crate::ops::history::run;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Show only this election; a workload's is NAMESPACE/NAME
    election: Option<String>,
    /// Show only later changes: 12h, 2026-03-01 or "2026-03-01 22:00" in UTC, or 2026-03-01T22:00+01:00
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    since: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    servers: ServerFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([self.servers.layer()])?;
        let election = flags::read("ELECTION", self.election, parse::name)?;
        let since = flags::read("--since", self.since, parse_since)?.unwrap_or_default();
        let work = run(settings::client(&layer)?, election, since, self.output.read()?);
        Ok(Job::on_one_thread(settings::log(&layer)?, work))
    }
}

/// Returns a time since 1970.
fn parse_since(text: &str) -> Result<Duration, String> {
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
    match text.parse::<Timestamp>().or_else(|_| in_utc()) {
        Ok(time) => Ok(time.as_duration().try_into().unwrap_or_default()),
        Err(_) => match parse::duration(text.trim_start_matches('-').trim_end_matches(" ago")) {
            Ok(age) => Ok(history::now().saturating_sub(age)),
            Err(_) => {
                Err("expected an age such as 12h, or a time such as 2026-03-01T22:00Z".to_owned())
            }
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::output;

    #[test]
    fn since_takes_times_as_people_write_them() {
        let midnight = Duration::from_secs(1_772_323_200);
        for text in
            ["2026-03-01", "2026-03-01 00:00", "2026-03-01T01:00+01:00", &output::time(midnight)]
        {
            assert_eq!(parse_since(text), Ok(midnight), "{text}");
        }
        for text in ["12h", "12H", "-12h", "12h ago"] {
            let age = parse_since(text).map(|since| history::now() - since).unwrap();
            assert_eq!(age.as_secs() / 3600, 12, "{text}");
        }
        assert_eq!(parse_since("1960-01-01"), Ok(Duration::ZERO));
        assert!(parse_since("12").is_err() && parse_since("last night").is_err());
    }
}
