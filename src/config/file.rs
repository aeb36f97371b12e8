//! The YAML file. It is walked by hand, because serde's errors quote values.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_yaml::Value;

use super::error::{UsageError, hide_passwords};
use super::layer::{Given, Key, Layer, Server, split_names, split_servers};
use super::yaml;

const MAX_BYTES: u64 = 64 * 1024;
const SERVER_KEYS: &str =
    "url, password_file, sentinel_password_file, ca_file, cert_file, key_file";

pub fn read(path: &Path) -> Result<Layer, UsageError> {
    let document = parse(path).map_err(|problem| UsageError::at(path.display(), problem))?;
    let directory = path.parent().unwrap_or(Path::new(""));
    let mut layer = Layer { redis_file: Some(path.to_owned()), ..Layer::default() };
    for (key, entry) in entries(Given { value: document, place: path.display().to_string() }, ": ")?
    {
        match key.as_str() {
            "redis" => layer.redis = list(entry, |item| servers(item, directory))?,
            "namespace" => layer.namespace = list(entry, names)?,
            "kind" => layer.kind = list(entry, names)?,
            typed => match text_keys().find(|(_, name)| *name == typed.replace('_', "-")) {
                Some((key, _)) => layer.texts.extend(text(entry)?.map(|given| (key, given))),
                None => {
                    let keys: Vec<_> = text_keys().map(|(_, name)| name).collect();
                    let known = format!("redis, {}, namespace, kind", keys.join(", "));
                    return Err(unknown_key(&entry, &known));
                }
            },
        }
    }
    Ok(layer)
}

fn text_keys() -> impl Iterator<Item = (Key, &'static str)> {
    Key::ALL.into_iter().filter(|(key, _)| *key != Key::Config)
}

fn parse(path: &Path) -> Result<Value, String> {
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if size.map_err(|error| format!("cannot read it: {error}"))? as u64 > MAX_BYTES {
        return Err("it is larger than the limit of 64 KiB".to_owned());
    }
    // This drops a BOM, and reads UTF-16 where one says so.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // Text that was pasted from a web page has no-break spaces, which YAML takes for letters.
    let text = text.replace('\u{a0}', " ");
    yaml::parse(&text).map_err(describe)
}

fn describe(error: serde_yaml::Error) -> String {
    let mut message = hide_passwords(&error.to_string());
    if message.contains("cannot start any token") {
        message
            .push_str("; indent with spaces, not tabs, and quote a value that starts with ` or @");
    }
    match error.location() {
        Some(at) if !message.contains(" at line ") => format!("line {}: {message}", at.line()),
        _ => message,
    }
}

/// A map's entries. In keys, `-` and `_` are the same.
fn entries(map: Given<Value>, separator: &str) -> Result<Vec<(String, Given<Value>)>, UsageError> {
    let mapping = match map.value {
        Value::Null => return Ok(Vec::new()),
        Value::Mapping(mapping) => mapping,
        _ => {
            return Err(UsageError::at(
                map.place,
                "expected lines of `key: value`, with a space after the colon",
            ));
        }
    };
    let mut entries = Vec::new();
    for (key, value) in mapping {
        // `password:secret`, typed without its space, is one key. Show no more than a key's start.
        let is_key_character =
            |character: &char| character.is_alphanumeric() || "-_".contains(*character);
        let typed = key.as_str().unwrap_or_default();
        let mut shown: String = typed.chars().take_while(is_key_character).take(64).collect();
        if shown != typed || shown.is_empty() {
            shown.push('…');
        }
        let (key, place) = (shown.replace('-', "_"), format!("{}{separator}{shown}", map.place));
        if entries.iter().any(|(earlier, _)| *earlier == key) {
            return Err(UsageError::at(place, "this key is given twice"));
        }
        entries.push((key, Given { value, place }));
    }
    Ok(entries)
}

fn unknown_key(entry: &Given<Value>, known: &str) -> UsageError {
    UsageError::at(&entry.place, format!("unknown key; the keys here are {known}"))
}

/// A key with no value is an absent one.
fn text(entry: Given<Value>) -> Result<Option<Given<String>>, UsageError> {
    let text = match entry.value {
        Value::Null => return Ok(None),
        Value::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            return Err(UsageError::at(
                entry.place,
                "this is not UTF-8 text; save the file as UTF-8",
            ));
        }
        Value::String(text) => text,
        Value::Bool(word) => word.to_string(),
        Value::Number(number) if !number.is_f64() => number.to_string(),
        // YAML reads 1.10 as 1.1, which would be another name.
        _ => {
            return Err(UsageError::at(
                entry.place,
                "expected one piece of text, such as \"5s\"; put it in quotes",
            ));
        }
    };
    Ok(Some(Given::text(entry.place, &text)))
}

fn text_or_empty(entry: Given<Value>) -> Result<String, UsageError> {
    Ok(text(entry)?.map(|text| text.value).unwrap_or_default())
}

fn names(item: Given<Value>) -> Result<Vec<String>, UsageError> {
    Ok(split_names(&text_or_empty(item)?))
}

/// One item needs no list around it.
fn list<T>(
    entry: Given<Value>,
    read_item: impl Fn(Given<Value>) -> Result<Vec<T>, UsageError>,
) -> Result<Option<Given<Vec<Given<T>>>>, UsageError> {
    let items = match entry.value {
        Value::Null => return Ok(None),
        Value::Sequence(items) => items,
        item => vec![item],
    };
    let items = Given::list(entry.place.clone(), items).value.into_iter().map(read_item);
    Ok(Some(Given::list(entry.place, items.collect::<Result<Vec<_>, _>>()?.into_iter().flatten())))
}

/// Relative paths start at the file's own directory.
fn servers(item: Given<Value>, directory: &Path) -> Result<Vec<Server>, UsageError> {
    if !item.value.is_mapping() {
        return Ok(split_servers(&text_or_empty(item)?));
    }
    let path = |entry| Ok::<_, UsageError>(text(entry)?.map(|path| directory.join(path.value)));
    let mut server = Server::default();
    for (key, entry) in entries(item, ".")? {
        match key.as_str() {
            "url" => server.url = text_or_empty(entry)?,
            "password_file" => server.password_file = path(entry)?,
            "sentinel_password_file" => server.sentinel_password_file = path(entry)?,
            "ca_file" => server.ca_file = path(entry)?,
            "cert_file" => server.cert_file = path(entry)?,
            "key_file" => server.key_file = path(entry)?,
            _ => return Err(unknown_key(&entry, SERVER_KEYS)),
        }
    }
    Ok(vec![server])
}
