//! `redleader plan`: one line for each write that a controller would make, and for each problem.

mod documents;
pub mod files;

use std::process::ExitCode;

use anyhow::bail;
use redleader::ClientBuilder;
use redleader_controller::{Cluster, Finding, Level, Preview, Scope, Topology};
use serde::Serialize;

use crate::config::error::UsageError;
use crate::support::escape;
use crate::support::output::{self, Format, print};
use files::Files;

#[derive(Serialize)]
struct Report<'a> {
    is_valid: bool,
    findings: &'a [Finding],
}

pub async fn run(
    scope: Scope,
    has_webhook: bool,
    topology: Topology,
    servers: Option<ClientBuilder>,
    files: Option<Files>,
    format: Format,
) -> anyhow::Result<ExitCode> {
    let mut findings = Vec::new();
    let cluster = match Cluster::find().await {
        Ok(cluster) => Some(cluster),
        Err(error) if error.is_missing && files.is_some() => {
            let text =
                "There is no kubeconfig, so the files are checked as if the cluster were empty.";
            findings.push(Finding::general(Level::Warning, text.to_owned()));
            None
        }
        Err(error) => return Err(UsageError::at(error.what, error.cause).into()),
    };
    let mut elections = Vec::new();
    if let Some(servers) = servers {
        let survey = servers.survey(None).await?;
        if !survey.has_quorum {
            bail!(
                "a site's plan needs a majority of the Redis servers; `redleader check` says why it has none"
            );
        }
        elections = survey.elections;
    }
    let manifests = files.map(|Files { manifests, findings: of_files }| {
        findings.extend(of_files);
        if manifests.is_empty() {
            findings
                .push(Finding::general(Level::Warning, "The files hold no manifest.".to_owned()));
        }
        manifests
    });
    findings.extend(
        Preview { cluster, scope, has_webhook, topology, elections, manifests }.run().await?,
    );
    let is_valid = findings.iter().all(|finding| finding.level != Level::Error);
    print(&match format {
        Format::Table | Format::Wide => lines(&findings),
        Format::Json => output::json(&Report { is_valid, findings: &findings })?,
    })?;
    Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn lines(findings: &[Finding]) -> String {
    let line = |Finding { election, level, text }: &Finding| {
        let (level, election) =
            (format!("{level:?}").to_lowercase(), election.as_ref().map(|it| format!("{it}: ")));
        format!("{level:<8}{}\n", escape::text(&(election.unwrap_or_default() + text)))
    };
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let [writes, warnings, errors] = [Level::Write, Level::Warning, Level::Error].map(count);
    let lines: String = findings.iter().map(line).collect();
    format!("{lines}Writes: {writes}. Warnings: {warnings}. Errors: {errors}. Nothing was changed.")
}
