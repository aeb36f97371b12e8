//! The settings that several commands share.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use redleader::{Client, ClientBuilder, Election, Endpoint};

use super::error::UsageError;
use super::layer::{Given, Key, Layer, Server};
use super::{env, file, parse};
use crate::support::logging::LogSettings;

const DEFAULT_PORT: u16 = 4040;

/// A command ignores the variables and keys of the others, so that they can share a file.
pub fn merge(flags: impl IntoIterator<Item = Layer>) -> Result<Layer, UsageError> {
    let mut layer = flags.into_iter().fold(Layer::default(), Layer::over).over(env::read()?);
    match layer.texts.remove(&Key::Config) {
        Some(path) => Ok(layer.over(file::read(Path::new(&path.value))?)),
        None => Ok(layer),
    }
}

fn servers(layer: &Layer) -> Result<&Given<Vec<Given<Server>>>, UsageError> {
    let remedy = "set --redis, REDLEADER_REDIS, or redis in the --config file";
    layer.redis.as_ref().ok_or_else(|| UsageError::at("no Redis server is given", remedy))
}

pub fn endpoints(layer: &Layer) -> Result<Vec<Endpoint>, UsageError> {
    servers(layer)?.value.iter().map(|server| server.read(parse::endpoint)).collect()
}

pub fn client(layer: &Layer) -> Result<ClientBuilder, UsageError> {
    let endpoints = endpoints(layer)?;
    let mut client = servers(layer)?.read(|_| Client::builder().servers(endpoints))?;
    if let Some(prefix) = layer.texts.get(&Key::Prefix) {
        client = prefix.read(|prefix| client.prefix(prefix))?;
    }
    if let Some(identity) = layer.texts.get(&Key::Identity) {
        client = identity.read(|identity| client.identity(identity))?;
    }
    if let Some(given) = layer.texts.get(&Key::Lease) {
        let lease = lease(layer)?;
        client = given.read(|_| client.lease(lease))?;
    }
    Ok(client)
}

pub fn lease(layer: &Layer) -> Result<Duration, UsageError> {
    Ok(layer.read(Key::Lease, parse::duration)?.unwrap_or(Client::DEFAULT_LEASE))
}

/// Of several addresses, the first that can be bound is used.
pub fn listen(layer: &Layer) -> Result<Vec<SocketAddr>, UsageError> {
    let given = layer.read(Key::Listen, parse::listen)?;
    Ok(given.unwrap_or_else(|| parse::all_interfaces(DEFAULT_PORT)))
}

pub fn election(layer: &Layer) -> Result<String, UsageError> {
    let remedy = "set --election, REDLEADER_ELECTION, or election in the --config file";
    let name =
        layer.read(Key::Election, |name| Election::check_name(name).map(|()| name.to_owned()))?;
    name.ok_or_else(|| UsageError::at("no election is given", remedy))
}

pub fn log(layer: &Layer) -> Result<LogSettings, UsageError> {
    Ok(LogSettings {
        format: layer.read(Key::LogFormat, parse::choice)?.unwrap_or_default(),
        level: layer.read(Key::LogLevel, parse::choice)?.unwrap_or_default(),
    })
}
