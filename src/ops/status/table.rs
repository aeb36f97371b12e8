//! The report for people: a summary, the problems, the elections, and the servers.

use std::time::Duration;

use redleader::{ServerSurvey, State, Survey};

use super::look::{Look, latency_ms, server_problem};
use super::row::{Candidate, Problem, Row};
use crate::support::output::{Format, list, or_dash, seconds, table};

const MOST_CANDIDATES: usize = 4;
const ROUND_UP: Duration = Duration::from_millis(999);

pub fn tables(look: &Look, most_rows: usize, format: Format) -> String {
    let mut rows: Vec<_> = look.rows.iter().collect();
    rows.sort_by_key(|row| (row.problems.is_empty(), !row.is_down));
    let problems = rows.iter().flat_map(|row| row.problems.iter().map(move |it| (row, it)));
    let problems =
        problems.map(|(row, it)| [row.name.clone(), it.fault.name().to_owned(), detail(row, it)]);
    let elections = rows.iter().map(|row| {
        let since = row.since.map(|since| seconds(look.taken_at.saturating_sub(since)));
        let token = row.record.as_ref().and_then(|record| record.token);
        let [site, leader] =
            [row.site(), row.holder().filter(|_| row.state == State::Led)].map(or_dash);
        [
            row.name.clone(),
            active(row, format),
            site,
            or_dash(since),
            leader,
            or_dash(token),
            candidates(row),
            why(row),
        ]
    });
    let header = ["ELECTION", "ACTIVE", "SITE", "FOR", "LEADER", "TOKEN", "ALSO STANDING", "WHY"];
    let servers = servers(&look.survey, format);
    let is_well = |it: &ServerSurvey| server_problem(it).is_none();
    let (well, unwell) = match look.survey.servers.iter().all(is_well) {
        true => (Some(servers), None),
        false => (None, Some(servers)),
    };
    let parts = [
        Some(summary(look)),
        section(["ELECTION", "PROBLEM", "DETAIL"], &[], problems, most_rows, format),
        unwell,
        section(header, &["LEADER", "TOKEN", "ALSO STANDING"], elections, most_rows, format),
        well,
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
}

fn section<const N: usize>(
    header: [&str; N],
    only_wide: &[&str],
    rows: impl Iterator<Item = [String; N]>,
    most_rows: usize,
    format: Format,
) -> Option<String> {
    let mut rows = rows.peekable();
    rows.peek()?;
    let shown = table(header, only_wide, rows.by_ref().take(most_rows), format);
    Some(match rows.count() {
        0 => shown,
        rest => format!("{shown}\nand {rest} more; use --filter TEXT or --all"),
    })
}

fn summary(look: &Look) -> String {
    let troubled = look.rows.iter().filter(|row| !row.problems.is_empty()).count();
    let mut text = match (look.total, troubled) {
        (0, _) if !look.survey.has_quorum => "Nobody can lead: no quorum.".to_owned(),
        (0, _) => "Nobody stands for such an election under this prefix.".to_owned(),
        (total, 0) if look.failure.is_some() => {
            format!("Elections: {total}. Nobody stands for any.")
        }
        (total, 0) => format!("Elections: {total}. With a problem: none."),
        (total, _) => format!(
            "Elections: {total}. With a problem: {troubled}. docs/runbook.md has an entry for each problem."
        ),
    };
    match look.silent {
        Some(0) => {}
        Some(count) => {
            text += &format!("\nProcesses that did not answer: {count}. They may be frozen.")
        }
        None if look.survey.has_quorum => {
            text += "\nNo process could be asked. This user needs the right to PUBLISH."
        }
        None => {}
    }
    text
}

pub fn active(row: &Row, format: Format) -> String {
    match &row.active {
        Some(active) if active.is_empty() => "none".to_owned(),
        Some(active) => list(&active.join(","), format),
        None if row.last_active.is_empty() => "unknown".to_owned(),
        None => format!("unknown (was {})", list(&row.last_active.join(","), format)),
    }
}

pub fn candidates(row: &Row) -> String {
    let name = |Candidate { identity, site }: &Candidate| match site {
        Some(site) => format!("{identity} ({site})"),
        None => identity.clone(),
    };
    let mut names: Vec<_> = row.candidates.iter().take(MOST_CANDIDATES).map(name).collect();
    names.extend(
        (row.candidates.len() > names.len())
            .then(|| format!("{} more", row.candidates.len() - names.len())),
    );
    or_dash(Some(names.join(", ")))
}

pub fn why(row: &Row) -> String {
    let why = if row.why.is_empty() && row.problems.is_empty() && row.state != State::Led {
        row.vacancy().describe()
    } else {
        row.why.clone()
    };
    let transfer = row.record.as_ref().and_then(|record| record.transfer.as_ref());
    let transfer = transfer.map(|it| {
        format!("a transfer to {} is requested", it.to.as_deref().unwrap_or("anyone else"))
    });
    or_dash(Some(
        Vec::from_iter([why].into_iter().chain(transfer).filter(|it| !it.is_empty())).join("; "),
    ))
}

pub fn detail(row: &Row, Problem { fault, site, detail }: &Problem) -> String {
    let place = site.as_ref().map(|site| format!("At site {site}: ")).unwrap_or_default();
    let is_last = row.problems.last().is_some_and(|last| last.fault == *fault);
    let countdown = row.takeover_in.filter(|_| is_last);
    let countdown =
        countdown.map(|wait| format!(" A candidate takes over in {}.", seconds(wait + ROUND_UP)));
    format!("{place}{detail}{}", countdown.unwrap_or_default())
}

fn servers(survey: &Survey, format: Format) -> String {
    let rows = survey.servers.iter().map(|server| {
        let ServerSurvey {
            address, reachable, round_trip, settled_for, settled, witnesses, ..
        } = server;
        let settled = match settled {
            true => format!("yes ({})", seconds(*settled_for)),
            false => format!("no ({} of {})", seconds(*settled_for), seconds(survey.settling)),
        };
        let reachable = match (reachable, round_trip) {
            (true, Ok(_)) => "yes",
            (true, Err(_)) => "yes, but cannot vote",
            (false, _) => "no",
        };
        let witnesses = witnesses.map(|it| format!(" ({}/{} witnesses)", it.up, it.total));
        [
            address.clone(),
            format!("{reachable}{}", witnesses.unwrap_or_default()),
            or_dash(round_trip.is_ok().then_some(settled)),
            or_dash(latency_ms(server).map(|millis| format!("{millis:.1} ms"))),
            server_problem(server).unwrap_or_default(),
        ]
    });
    table(["SERVER", "REACHABLE", "SETTLED", "LATENCY", "PROBLEM"], &[], rows, format)
}
