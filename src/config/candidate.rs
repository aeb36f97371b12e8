//! How `exec` and the sidecar stand in their election.

use std::time::Duration;

use clap::Args;
use redleader_election::internal::check_slots;

use super::error::UsageError;
use super::flags::texts;
use super::layer::{Key, Layer};
use super::{parse, settings};

#[derive(Args)]
pub struct CandidateFlags {
    /// How many candidates lead at once, one slot each, from 1 to 64 [default: 1]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    slots: Option<String>,
    /// The waiting candidate with the highest priority wins; from 0 to 255 [default: 0]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    priority: Option<String>,
    /// After waiting for so long, ask a leader of a lower priority to step down [default: never]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    failback: Option<String>,
}

impl CandidateFlags {
    pub fn layer(self) -> Layer {
        texts([
            (Key::Slots, self.slots),
            (Key::Priority, self.priority),
            (Key::Failback, self.failback),
        ])
    }
}

pub struct CandidateSettings {
    pub election: String,
    /// The site that it follows, if it does not stand.
    pub site: Option<String>,
    pub slots: usize,
    pub priority: u8,
    pub failback: Option<Duration>,
}

impl CandidateSettings {
    pub fn read(layer: &Layer, site: Option<String>) -> Result<Self, UsageError> {
        if site.is_some() {
            layer.refuse(&[Key::Slots, Key::Priority, Key::Failback], "--site")?;
        }
        let election = settings::election(layer)?;
        let slots = |text: &str| check_slots(&election, text.parse().unwrap_or(0));
        let priority =
            |text: &str| text.parse().map_err(|_| "expected a whole number from 0 to 255");
        Ok(Self {
            slots: layer.read(Key::Slots, slots)?.map_or(1, usize::from),
            priority: layer.read(Key::Priority, priority)?.unwrap_or(0),
            failback: layer.read(Key::Failback, parse::duration)?,
            election,
            site,
        })
    }
}
