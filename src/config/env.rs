//! `REDLEADER_*` variables. Others with that prefix are ignored: Kubernetes injects
//! `REDLEADER_PORT` and its kin for a Service of this name.

use std::env::{self, VarError};

use super::error::UsageError;
use super::layer::{Given, Key, Layer, split_names, split_servers};

pub fn read() -> Result<Layer, UsageError> {
    let names = |list: Given<String>| Given::list(list.place, split_names(&list.value));
    let mut layer = Layer {
        redis: variable("redis")?.map(|list| Given::list(list.place, split_servers(&list.value))),
        namespace: variable("namespace")?.map(names),
        kind: variable("kind")?.map(names),
        ..Layer::default()
    };
    for (key, name) in Key::ALL {
        layer.texts.extend(variable(name)?.map(|given| (key, given)));
    }
    Ok(layer)
}

/// An empty variable is an unset one.
fn variable(name: &str) -> Result<Option<Given<String>>, UsageError> {
    let name = format!("REDLEADER_{}", name.to_uppercase().replace('-', "_"));
    match env::var(&name) {
        Ok(text) => Ok(Some(Given::text(name, &text)).filter(|given| !given.value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(UsageError::at(name, "it is not UTF-8 text")),
    }
}
