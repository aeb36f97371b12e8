//! The chart as the release workflow packages it.

use std::process::Command;

use tempfile::TempDir;

use crate::{SOURCE, VERSION};
use testkit::process::{Outcome, program};

const IMAGE: &str = "registry.example.com/ops/redleader";
const RUNBOOK: &str = "https://example.com/runbook.md?a&b";

async fn package(version: &str, output: &TempDir) -> Outcome {
    let mut script = Command::new(format!("{SOURCE}/scripts/package-chart.sh"));
    script.env("PATH", format!("{}:{SOURCE}/.tools/bin", std::env::var("PATH").unwrap()));
    script.args([version, IMAGE, RUNBOOK]).arg(output.path());
    Outcome::of(script).await
}

#[tokio::test]
async fn the_packaged_chart_names_the_published_image_and_runbook() {
    let output = TempDir::new().unwrap();
    package(VERSION, &output).await.success();
    let mut helm = program("helm");
    helm.arg("template").arg(output.path().join(format!("redleader-{VERSION}.tgz")));
    helm.arg("--set=redis.bundled.enabled=true,prometheusRule.enabled=true");
    let manifests = Outcome::of(helm).await.success();
    assert!(manifests.contains(&format!("image: \"{IMAGE}:{VERSION}\"")));
    assert!(manifests.contains(&format!("runbook_url: {RUNBOOK}#redleaderflapping")));
}

#[tokio::test]
async fn a_tag_for_another_version_is_refused() {
    let refusal = package("999.0.0", &TempDir::new().unwrap()).await;
    assert!(refusal.code == Some(1) && refusal.stderr.contains("must have the version 999.0.0"));
}
