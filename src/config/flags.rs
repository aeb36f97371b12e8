//! The flags that several commands share. Values stay text here, because clap would quote one that
//! it refuses.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, Args, Command, ValueEnum};

use super::error::UsageError;
use super::layer::{Given, Key, Layer, split_servers};
use super::parse;
use crate::support::logging::{LogFormat, LogLevel};
use crate::support::output::Format;

pub const SOURCES: &str = "Each flag that takes a value is also a variable (REDLEADER_LEASE) and a key \
    in the --config file (lease).\nFlags win over variables, which win over the file.";

pub const SHARED_SOURCES: &str = "--redis, --prefix, --lease and --election are also variables \
    (REDLEADER_LEASE) and keys in the --config file (lease).";

#[derive(Args)]
pub struct ServerFlags {
    /// A server, as redis://[user:password@]host[:port][/db], rediss://,
    /// redis+sentinel://host:port/NAME or redis+cluster://host:port; repeated or comma-separated [required]
    #[arg(long, value_name = "URL")]
    redis: Vec<String>,
    /// What keys and channels start with [default: redleader]
    #[arg(long, value_name = "NAME")]
    prefix: Option<String>,
    /// How long a crashed leader holds up the next, from 500ms to 5m [default: 5s]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    lease: Option<String>,
    /// A YAML file of settings
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
}

#[derive(Args)]
pub struct DaemonFlags {
    /// The name shown to others [default: the pod's or host's name]
    #[arg(long, value_name = "ID")]
    identity: Option<String>,
    /// The HTTP address [default: port 4040, IPv4 and IPv6; none for exec]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// text or json [default: text]
    #[arg(long, value_name = "FORMAT", value_parser = completing::<LogFormat>(), hide_possible_values = true)]
    log_format: Option<String>,
    /// error, warn, info or debug [default: info]
    #[arg(long, value_name = "LEVEL", value_parser = completing::<LogLevel>(), hide_possible_values = true)]
    log_level: Option<String>,
}

#[derive(Args)]
pub struct ElectionFlag {
    /// The election's name [required]
    #[arg(long, value_name = "NAME")]
    pub election: Option<String>,
}

#[derive(Args)]
pub struct SiteFlag {
    /// Do not campaign, but be active whenever this site holds the election; no variable or file
    /// sets it
    // A file that is shared with a controller has `site`, and must not change what these do.
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
}

#[derive(Args)]
pub struct OutputFlag {
    /// table, wide or json [default: table]
    #[arg(long, short, value_name = "FORMAT", value_parser = completing::<Format>(), hide_possible_values = true)]
    output: Option<String>,
}

impl OutputFlag {
    pub fn read(self) -> Result<Format, UsageError> {
        Ok(read("--output", self.output, parse::choice)?.unwrap_or_default())
    }
}

impl SiteFlag {
    /// A warning for a user who seems to have meant the flag. Only a controller's elections need a slash.
    pub fn warning(&self, layer: &Layer) -> Option<String> {
        let (given, election) = (layer.texts.get(&Key::Site)?, layer.texts.get(&Key::Election)?);
        (self.site.is_none() && election.value.contains('/')).then(|| {
            format!("{} is only for controllers; to follow a site, give --site", given.place)
        })
    }

    pub fn read(self) -> Result<Option<String>, UsageError> {
        read("--site", self.site, parse::site)
    }
}

impl ServerFlags {
    pub fn layer(self) -> Layer {
        let Self { redis, prefix, lease, config } = self;
        let layer = texts([(Key::Prefix, prefix), (Key::Lease, lease), (Key::Config, config)]);
        Layer { redis: list("--redis", &redis, split_servers), ..layer }
    }
}

impl DaemonFlags {
    pub fn layer(self) -> Layer {
        texts([
            (Key::Identity, self.identity),
            (Key::Listen, self.listen),
            (Key::LogFormat, self.log_format),
            (Key::LogLevel, self.log_level),
        ])
    }
}

impl ElectionFlag {
    pub fn layer(self) -> Layer {
        texts([(Key::Election, self.election)])
    }
}

pub fn texts(flags: impl IntoIterator<Item = (Key, Option<String>)>) -> Layer {
    let given = |(key, text): (Key, Option<String>)| {
        Some((key, Given::text(format!("--{}", key.name()), &text?)))
    };
    Layer { texts: flags.into_iter().filter_map(given).collect(), ..Layer::default() }
}

pub fn list<T>(
    flag: &str,
    values: &[String],
    split: fn(&str) -> Vec<T>,
) -> Option<Given<Vec<Given<T>>>> {
    (!values.is_empty())
        .then(|| Given::list(flag.to_owned(), values.iter().flat_map(|value| split(value))))
}

/// Reads a flag that no variable or file sets.
pub fn read<T>(
    place: &str,
    text: Option<String>,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, UsageError> {
    text.map(|text| Given::text(place.to_owned(), &text).read(|text| parse(text))).transpose()
}

/// Takes any text, and offers the enum's names to a shell's completion.
pub fn completing<T: ValueEnum>() -> Completing {
    Completing(T::value_variants().iter().filter_map(T::to_possible_value).collect())
}

#[derive(Clone)]
pub struct Completing(Vec<PossibleValue>);

impl TypedValueParser for Completing {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        text: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, flag, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().cloned()))
    }
}
