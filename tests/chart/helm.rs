//! Runs helm on the chart.

use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use testkit::process::{Outcome, program};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/redleader");

/// `command` gets the chart, and these values.
pub async fn with_values(mut command: Command, values: &Value) -> Outcome {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    command.arg(CHART).arg("--values").arg(file.path());
    Outcome::of(command).await
}

/// In the namespace `system`.
pub async fn template(release: &str, values: &Value) -> Outcome {
    let mut command = program("helm");
    command.args(["template", "--namespace=system", release]);
    with_values(command, values).await
}

pub struct Manifests(pub Vec<Value>);

impl Manifests {
    /// Of the release `redleader`.
    pub async fn render(values: &Value) -> Self {
        Self::parse(&template("redleader", values).await.success())
    }

    pub fn parse(yaml: &str) -> Self {
        let documents = serde_yaml::Deserializer::from_str(yaml);
        let documents = documents.map(|document| Value::deserialize(document).unwrap());
        Self(documents.filter(|document| !document.is_null()).collect())
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|manifest| manifest["kind"] == kind).collect()
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> &Value {
        let found =
            self.all(kind).into_iter().find(|manifest| manifest["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
    }
}

/// A map of labels, as a selector's text.
pub fn selector(labels: &Value) -> String {
    let pair = |(key, value): (_, &Value)| format!("{key}={}", value.as_str().unwrap());
    labels.as_object().unwrap().iter().map(pair).collect::<Vec<_>>().join(",")
}
