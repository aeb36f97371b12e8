//! `redleader history`: each change of leader, active pod and site, oldest first.

use std::process::ExitCode;
use std::time::Duration;

use redleader::ClientBuilder;
use redleader_controller::named_site;
use redleader_election::internal::history::{self, Change, Subject};
use serde::Serialize;

use crate::support::escape;
use crate::support::output::{self, Format, list, milliseconds, or_dash, print, table};

#[derive(Serialize)]
struct Report<'a> {
    has_quorum: bool,
    changes: &'a [Row<'a>],
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(skip)]
    at: Duration,
    time: String,
    election: &'a str,
    change: &'static str,
    from: Option<&'a str>,
    from_site: Option<&'a str>,
    to: Option<&'a str>,
    to_site: Option<&'a str>,
    token: u64,
    cause: Option<&'a str>,
    inactive_ms: Option<u64>,
    /// Whether the change is of what does the work.
    #[serde(skip)]
    is_work: bool,
}

pub async fn run(
    servers: ClientBuilder,
    election: Option<String>,
    since: Duration,
    format: Format,
) -> anyhow::Result<ExitCode> {
    let read = history::read(&servers, election.as_deref()).await;
    let mut rows: Vec<_> = read.histories.iter().flat_map(|(name, it)| rows(name, it)).collect();
    // An outage that goes on matters however long ago it began.
    rows.retain(|row| {
        row.at >= since || (row.to.is_none() && row.change == Subject::Pod.name() && row.is_work)
    });
    // Within one election the tokens give the order, whatever the clocks say.
    if read.histories.len() > 1 {
        rows.sort_by_key(|row| (row.at, row.election));
    }
    print(&match format {
        Format::Json => output::json(&Report { has_quorum: read.has_quorum, changes: &rows })?,
        _ if rows.is_empty() => "No such change is on record under this prefix.".to_owned(),
        _ => tables(&rows, format),
    })?;
    for (server, problem) in &read.problems {
        eprintln!("warning: {}", escape::text(&format!("cannot read {server}: {problem}")));
    }
    if !read.has_quorum {
        eprintln!("error: most servers could not be read, so changes may be missing");
    }
    Ok(if read.has_quorum { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What is still down, or has run twice, comes first.
fn tables(rows: &[Row<'_>], format: Format) -> String {
    let problem = |row: &Row<'_>| {
        let (election, time) = (row.election.to_owned(), output::time_in_seconds(row.at));
        let what = match row.to {
            None if row.is_work && row.change == Subject::Pod.name() => "nothing is active",
            _ if row.change == Subject::Overlap.name() => "it ran twice",
            _ => return None,
        };
        Some([election, time, what.to_owned(), or_dash(row.cause)])
    };
    let problems: Vec<_> = rows.iter().filter_map(problem).collect();
    let first = (!problems.is_empty()).then(|| {
        table(["ELECTION", "SINCE", "PROBLEM", "CAUSE"], &[], problems.into_iter(), format) + "\n\n"
    });
    let header = ["TIME", "ELECTION", "CHANGE", "FROM", "TO", "TOKEN", "NOTHING ACTIVE", "CAUSE"];
    let cells = rows.iter().map(|row| cells(row, format));
    first.unwrap_or_default() + &table(header, &["FROM", "TOKEN"], cells, format)
}

fn rows<'a>(election: &'a str, changes: &'a [Change]) -> impl Iterator<Item = Row<'a>> {
    // A workload runs on while its controllers change.
    let workload = history::latest(changes, Subject::Workload);
    let work = if workload.is_some() { Subject::Pod } else { Subject::Leader };
    let has_left = workload.is_some_and(|change| change.entry.to.is_empty());
    // Between two ticks, nothing should be active.
    let is_job = history::latest(changes, Subject::Tick).is_some();
    let is_news = |it: &&Change| match it.entry.subject {
        Subject::Workload | Subject::Tick => false,
        Subject::Overlap => !it.entry.to.is_empty(),
        _ => it.from.is_some() || !it.entry.to.is_empty(),
    };
    changes.iter().filter(is_news).map(move |Change { from, entry, gap }| {
        let some = |text: &'a str| Some(text).filter(|text| !text.is_empty());
        let is_work = entry.subject == work && !is_job && !(has_left && entry.to.is_empty());
        // One overlap does not follow from the last.
        let from = from.as_ref().filter(|_| entry.subject != Subject::Overlap);
        Row {
            at: entry.at,
            time: output::time(entry.at),
            election,
            change: entry.subject.name(),
            from: from.map(|(name, _)| &**name),
            from_site: from.and_then(|(_, site)| named_site(some(site)?)),
            to: some(&entry.to),
            to_site: some(&entry.site).and_then(named_site),
            token: entry.token,
            cause: some(&entry.cause),
            inactive_ms: gap.filter(|_| is_work).and_then(|gap| gap.as_millis().try_into().ok()),
            is_work,
        }
    })
}

fn cells(row: &Row<'_>, format: Format) -> [String; 8] {
    let name = |name: Option<&str>, site: Option<&str>| match name.zip(site) {
        Some((name, site)) if name != site => format!("{} ({site})", list(name, format)),
        _ => or_dash(name.map(|it| list(it, format))),
    };
    let inactive = match row.inactive_ms {
        Some(0) => "under 1ms".to_owned(),
        Some(millis) => milliseconds(Duration::from_millis(millis)),
        None if row.is_work && row.to.is_none() => "since then".to_owned(),
        None => "-".to_owned(),
    };
    let [from, to] = [name(row.from, row.from_site), name(row.to, row.to_site)];
    let [election, change] = [row.election, row.change].map(str::to_owned);
    [
        if format == Format::Wide { row.time.clone() } else { output::time_in_seconds(row.at) },
        election,
        change,
        from,
        to,
        row.token.to_string(),
        inactive,
        or_dash(row.cause),
    ]
}
