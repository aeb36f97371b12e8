//! `redleader check`: one line for each finding, on standard output.

use std::process::ExitCode;

use redleader::{ClientBuilder, ServerCheck};

use crate::support::escape;
use crate::support::output::print;

pub async fn run(client: ClientBuilder, require_all: bool) -> anyhow::Result<ExitCode> {
    let (lines, passed) = report(&client.check().await, require_all);
    print(&lines.join("\n"))?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A line starts with `error` only when the check fails.
fn report(servers: &[ServerCheck], require_all: bool) -> (Vec<String>, bool) {
    let (count, majority) = (servers.len(), servers.len() / 2 + 1);
    let voters = servers.iter().filter(|server| server.vote.is_ok()).count();
    let is_whole = |server: &&ServerCheck| server.vote.is_ok() && server.obstacles.is_empty();
    let whole = servers.iter().filter(is_whole).count();
    let passed = whole >= if require_all { count } else { majority };
    let lost_vote = if passed { "warning" } else { "error" };

    let mut findings = Vec::new();
    for ServerCheck { address, vote, warnings, obstacles, survives, .. } in servers {
        findings.push(match vote {
            Ok(summary) => ("ok", format!("{address}: {summary}")),
            Err(problem) => (lost_vote, format!("{address} cannot vote: {problem}")),
        });
        findings.extend(survives.iter().map(|it| ("ok", format!("{address}: {it}"))));
        findings.extend(obstacles.iter().map(|it| (lost_vote, format!("{address}: {it}"))));
        findings
            .extend(warnings.iter().map(|warning| ("warning", format!("{address}: {warning}"))));
    }
    findings.extend(advice_on_count(servers).map(|advice| ("warning", advice)));

    let scope = if whole < voters { " in every election" } else { "" };
    let tally = format!("{whole} of {count} can vote{scope}");
    findings.push(match whole {
        _ if whole == count => (
            "ok",
            format!(
                "{tally}, and an election needs {majority}, so it can lose {}",
                spare_servers(servers, count - majority)
            ),
        ),
        _ if voters < majority => {
            ("error", format!("{tally}, and an election needs {majority}, so nobody can lead"))
        }
        _ if passed || whole < majority => {
            (lost_vote, format!("{tally}, and an election needs {majority}"))
        }
        _ => ("error", format!("{tally}, and --require-all needs {count}")),
    });
    (
        findings.iter().map(|(level, text)| format!("{level:<8}{}", escape::text(text))).collect(),
        passed,
    )
}

/// How many may die, whichever they are. A Cluster's votes may share one.
fn spare_servers(servers: &[ServerCheck], mut spare_votes: usize) -> usize {
    let mut stakes: Vec<_> = servers.iter().map(|server| server.votes_at_stake).collect();
    stakes.sort_unstable();
    let lose = |votes: &usize| spare_votes.checked_sub(*votes).map(|left| spare_votes = left);
    stakes.iter().rev().map_while(lose).count()
}

fn advice_on_count(servers: &[ServerCheck]) -> Option<String> {
    let count = servers.len();
    match count {
        1 if servers[0].witnesses.is_some() => Some(
            "if the one group's primary dies, nobody leads until Sentinel has failed over and a \
             lease has passed; list two more servers to avoid that"
                .to_owned(),
        ),
        1 => Some("one server survives no outage; list three".to_owned()),
        _ if count.is_multiple_of(2) => Some(format!(
            "{count} is an even count, which survives no more outages than {}; list {} servers",
            count - 1,
            count + 1
        )),
        _ => None,
    }
}
