//! Settings as one source gave them: still text, each with its place.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use super::error::UsageError;

pub struct Given<T> {
    pub value: T,
    /// Such as `--lease`, or `redleader.yaml: redis[1]`.
    pub place: String,
}

impl<T> Given<T> {
    pub fn read<U, E: Display>(
        &self,
        parse: impl FnOnce(&T) -> Result<U, E>,
    ) -> Result<U, UsageError> {
        parse(&self.value).map_err(|problem| UsageError::at(&self.place, problem))
    }

    /// Numbers the items from 0.
    pub fn list(place: String, items: impl IntoIterator<Item = T>) -> Given<Vec<Self>> {
        let item = |(index, value)| Self { value, place: format!("{place}[{index}]") };
        Given { value: items.into_iter().enumerate().map(item).collect(), place }
    }
}

impl Given<String> {
    pub fn text(place: String, text: &str) -> Self {
        Self { value: text.trim().to_owned(), place }
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Server {
    pub url: String,
    pub password_file: Option<PathBuf>,
    pub sentinel_password_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

/// A setting whose value is one piece of text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Config,
    Prefix,
    Lease,
    Identity,
    Listen,
    Api,
    LogFormat,
    LogLevel,
    Site,
    Failover,
    WatchNodes,
    EndpointSlices,
    WebhookUrl,
    WebhookService,
    GuardImage,
    GuardIp,
    Election,
    StopGrace,
    DrainTimeout,
    Timeout,
    OnLoss,
    HealthUrl,
    HealthTimeout,
    Slots,
    Priority,
    Failback,
    OncePer,
}

impl Key {
    /// Every key, with its flag's name.
    pub const ALL: [(Self, &str); 27] = [
        (Self::Config, "config"),
        (Self::Prefix, "prefix"),
        (Self::Lease, "lease"),
        (Self::Identity, "identity"),
        (Self::Listen, "listen"),
        (Self::Api, "api"),
        (Self::LogFormat, "log-format"),
        (Self::LogLevel, "log-level"),
        (Self::Site, "site"),
        (Self::Failover, "failover"),
        (Self::WatchNodes, "watch-nodes"),
        (Self::EndpointSlices, "endpoint-slices"),
        (Self::WebhookUrl, "webhook-url"),
        (Self::WebhookService, "webhook-service"),
        (Self::GuardImage, "guard-image"),
        (Self::GuardIp, "guard-ip"),
        (Self::Election, "election"),
        (Self::StopGrace, "stop-grace"),
        (Self::DrainTimeout, "drain-timeout"),
        (Self::Timeout, "timeout"),
        (Self::OnLoss, "on-loss"),
        (Self::HealthUrl, "health-url"),
        (Self::HealthTimeout, "health-timeout"),
        (Self::Slots, "slots"),
        (Self::Priority, "priority"),
        (Self::Failback, "failback"),
        (Self::OncePer, "once-per"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(key, _)| *key == self).expect("every key is listed").1
    }
}

#[derive(Default)]
pub struct Layer {
    pub redis: Option<Given<Vec<Given<Server>>>>,
    pub namespace: Option<Given<Vec<Given<String>>>>,
    pub kind: Option<Given<Vec<Given<String>>>>,
    pub texts: BTreeMap<Key, Given<String>>,
    /// The settings file, if `redis` comes from it.
    pub redis_file: Option<PathBuf>,
}

impl Layer {
    /// A list replaces the lower one whole.
    pub fn over(self, lower: Self) -> Self {
        let mut texts = lower.texts;
        texts.extend(self.texts);
        Self {
            redis_file: if self.redis.is_some() { self.redis_file } else { lower.redis_file },
            redis: self.redis.or(lower.redis),
            namespace: self.namespace.or(lower.namespace),
            kind: self.kind.or(lower.kind),
            texts,
        }
    }

    /// For settings that cannot go with `other`.
    pub fn refuse(&self, keys: &[Key], other: &str) -> Result<(), UsageError> {
        let given = keys.iter().find_map(|key| self.texts.get(key));
        given.map_or(Ok(()), |it| {
            Err(UsageError::at(&it.place, format!("it cannot go with {other}")))
        })
    }

    pub fn servers(&self) -> Vec<Server> {
        self.redis.iter().flat_map(|list| &list.value).map(|it| it.value.clone()).collect()
    }

    pub fn read<T, E: Display>(
        &self,
        key: Key,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, UsageError> {
        self.texts.get(&key).map(|given| given.read(|text| parse(text))).transpose()
    }
}

/// Splits only where another URL starts, so that a password may hold commas and spaces.
pub fn split_servers(list: &str) -> Vec<Server> {
    let lowercase = list.to_ascii_lowercase();
    let starts_url = |at: &usize| {
        let is_in_scheme = |it: char| it.is_ascii_lowercase() || it == '+';
        let rest = &lowercase[*at..];
        ["redis", "valkey"].iter().any(|protocol| rest.starts_with(protocol))
            && rest.trim_start_matches(is_in_scheme).starts_with("://")
    };
    let after_separators =
        list.match_indices(is_separator).map(|(at, separator)| at + separator.len());
    let cuts: Vec<_> =
        [0].into_iter().chain(after_separators.filter(starts_url)).chain([list.len()]).collect();
    let urls = cuts.windows(2).map(|cut| list[cut[0]..cut[1]].trim_matches(is_separator));
    let urls = at_least_one(urls.filter(|url| !url.is_empty()));
    urls.into_iter().map(|url| Server { url, ..Server::default() }).collect()
}

pub fn split_names(list: &str) -> Vec<String> {
    at_least_one(list.split(is_separator).filter(|name| !name.is_empty()))
}

/// `--namespace "$UNSET"` must be refused, not read as every namespace.
fn at_least_one<'a>(items: impl Iterator<Item = &'a str>) -> Vec<String> {
    let items: Vec<_> = items.map(str::to_owned).collect();
    if items.is_empty() { vec![String::new()] } else { items }
}

fn is_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}
