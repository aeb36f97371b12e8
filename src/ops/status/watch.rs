//! `status --watch`: looks again and again, and prints what has changed.

use std::collections::BTreeMap;
use std::time::Duration;

use redleader::State;

use super::look::{Look, Question, server_problem};
use super::{json, table};
use crate::support::escape;
use crate::support::output::{Format, or_dash, print, time};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Each look costs the servers and the controllers this much more.
const PAUSE_PER_ELECTION: Duration = Duration::from_micros(500);

/// By what it is about: a line less its countdown, which would always differ, and the whole.
type Lines = BTreeMap<String, (String, String)>;

/// Returns once nobody reads.
pub async fn follow(question: &Question, mut look: Look, format: Format) -> anyhow::Result<()> {
    let mut old = lines(&look, format);
    loop {
        tokio::time::sleep(SHORTEST_PAUSE + PAUSE_PER_ELECTION * look.total.try_into()?).await;
        look = question.ask().await?;
        let (new, now) = (lines(&look, format), time(look.taken_at));
        let changed =
            new.iter().filter(|(name, line)| old.get(*name).is_none_or(|it| it.0 != line.0));
        let changed = changed.map(|(name, (_, line))| (name, &**line));
        let gone = old
            .keys()
            .filter(|name| !new.contains_key(*name))
            .map(|name| (name, "no longer listed"));
        let news: Vec<_> = changed
            .chain(gone)
            .map(|(name, line)| escape::text(&format!("{now}  {name}: {line}")))
            .collect();
        let text = match format {
            _ if news.is_empty() => continue,
            Format::Table | Format::Wide => news.join("\n"),
            Format::Json => json::line(&look)?,
        };
        if !print(&text)? {
            return Ok(());
        }
        old = new;
    }
}

fn lines(look: &Look, format: Format) -> Lines {
    let of_servers = look.survey.servers.iter().map(|server| {
        let line = server_problem(server).unwrap_or_else(|| "it can vote".to_owned());
        (format!("server {}", server.address), (line.clone(), line))
    });
    let of_elections = look.rows.iter().map(|row| {
        let place = row.site().map(|site| format!(" at site {site}")).unwrap_or_default();
        let leader = or_dash(row.holder().filter(|_| row.state == State::Led));
        let (active, candidates, why) =
            (table::active(row, format), table::candidates(row), table::why(row));
        let head = format!(
            "active {active}{place}; leader {leader}; also standing {candidates}; why: {why}"
        );
        let (mut steady, mut whole) = (head.clone(), head);
        for problem in &row.problems {
            steady += &problem.detail;
            whole += &format!("; {}: {}", problem.fault.name(), table::detail(row, problem));
        }
        (row.name.clone(), (steady, whole))
    });
    of_servers.chain(of_elections).collect()
}
