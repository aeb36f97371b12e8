//! Reads the manifests that `--file` names.

use std::fs::File;
use std::io::{self, Read, stdin};
use std::path::{Path, PathBuf};

use redleader_controller::{Finding, Level};
use serde_json::Value;

use super::documents::parse;
use crate::config::error::{UsageError, hide_passwords};

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Files {
    /// Each manifest, with its file and its place in that.
    pub manifests: Vec<(String, Value)>,
    /// A finding for each file that is no YAML, or was not read.
    pub findings: Vec<Finding>,
}

pub fn read(paths: &[PathBuf], is_recursive: bool) -> Result<Files, UsageError> {
    let mut files = Files::default();
    for path in paths {
        match path != "-" && path.is_dir() {
            true => files.add_directory(path, is_recursive)?,
            false => files.add_file(path)?,
        }
    }
    Ok(files)
}

impl Files {
    /// As kubectl takes one, but it says what it leaves out.
    fn add_directory(&mut self, directory: &Path, is_recursive: bool) -> Result<(), UsageError> {
        let list =
            || directory.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>();
        let mut paths = list().map_err(|error| refuse(directory, &error))?;
        paths.sort_unstable();
        for path in paths {
            let has_ending =
                path.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json");
            match (path.is_dir(), has_ending) {
                (false, true) => self.add_file(&path)?,
                (false, false) => self.skip(&path, "its name does not end in .yaml, .yml or .json"),
                (true, _) if !is_recursive => {
                    self.skip(&path, "it is a subdirectory; see --recursive")
                }
                (true, _) if path.is_symlink() => self.skip(&path, "it is a link to a directory"),
                (true, _) => self.add_directory(&path, is_recursive)?,
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), UsageError> {
        let (bytes, file) = (read_bytes(path).map_err(|error| refuse(path, &error))?, place(path));
        match parse(&bytes) {
            Ok(manifests) => self.manifests.extend(
                manifests
                    .into_iter()
                    .map(|(number, it)| (format!("{file}, document {number}"), it)),
            ),
            Err(error) => {
                let text = format!("{file}: {}", hide_passwords(&error.to_string()));
                self.findings.push(Finding::general(Level::Error, text));
            }
        }
        Ok(())
    }

    fn skip(&mut self, path: &Path, why: &str) {
        let text = format!("{} is not read, because {why}.", place(path));
        self.findings.push(Finding::general(Level::Warning, text));
    }
}

fn refuse(path: &Path, error: &io::Error) -> UsageError {
    UsageError::at("--file", format!("cannot read {}: {error}", place(path)))
}

fn place(path: &Path) -> String {
    if path == "-" {
        "standard input".to_owned()
    } else {
        hide_passwords(&path.to_string_lossy()).to_string()
    }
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
