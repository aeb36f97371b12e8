//! Reads the manifests that `--file` names.

use std::fs::File;
use std::io::{self, Read, stdin};
use std::path::{Path, PathBuf};

use anyhow::bail;
use serde_json::Value;

use crate::config::error::{UsageError, hide_passwords};
use crate::config::yaml;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Files {
    /// Each with its file and its place in that.
    pub manifests: Vec<(String, Value)>,
    /// For each file that is no YAML, why.
    pub problems: Vec<String>,
}

pub fn read(paths: &[PathBuf]) -> Result<Files, UsageError> {
    let mut files = Files::default();
    for given in paths {
        let refuse = |path: &Path, error: io::Error| {
            UsageError::at("--file", format!("cannot read {}: {error}", place(path)))
        };
        for path in files_in(given).map_err(|error| refuse(given, error))? {
            let bytes = read_bytes(&path).map_err(|error| refuse(&path, error))?;
            match parse(&bytes) {
                Ok(documents) => files.add(&place(&path), documents),
                Err(error) => files.problems.push(format!(
                    "{}: {}",
                    place(&path),
                    hide_passwords(&error.to_string())
                )),
            }
        }
    }
    Ok(files)
}

impl Files {
    fn add(&mut self, file: &str, documents: Vec<Value>) {
        let documents = documents.into_iter().zip(1..).filter(|(it, _)| !it.is_null());
        for (mut document, number) in documents {
            let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
            let items = document.get_mut("items").and_then(Value::as_array_mut).filter(|_| is_list);
            let items = items.map(std::mem::take).unwrap_or_else(|| vec![document]);
            let place = format!("{file}, document {number}");
            self.manifests.extend(items.into_iter().map(|item| (place.clone(), item)));
        }
    }
}

fn place(path: &Path) -> String {
    if path == "-" {
        "standard input".to_owned()
    } else {
        hide_passwords(&path.to_string_lossy()).to_string()
    }
}

/// As kubectl takes a directory: its own files, by their endings.
fn files_in(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path == "-" || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut paths = path.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|it| it.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json"));
    paths.sort_unstable();
    Ok(paths)
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than the limit of 16 MiB"));
    }
    Ok(bytes)
}

fn parse(bytes: &[u8]) -> anyhow::Result<Vec<Value>> {
    // It follows a BOM, so UTF-16 from PowerShell works too.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        bail!("it is not UTF-8 text");
    }
    // `kubectl --output json` writes one object after another, which is no YAML.
    if let Ok(objects) = serde_json::Deserializer::from_str(&text).into_iter().collect() {
        return Ok(objects);
    }
    // Files that were joined may each bring a BOM.
    let documents = yaml::parse_many(&text.replace("\n\u{feff}", "\n"))?;
    Ok(documents.into_iter().map(serde_json::to_value).collect::<Result<_, _>>()?)
}
