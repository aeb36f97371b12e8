//! `redleader status`: the servers and their elections, on standard output.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use comfy_table::{Table, presets};
use redleader::{ClientBuilder, ElectionSurvey, Failover, ServerSurvey, State, Survey};
use serde_json::{Value, json};

use crate::controller::named_site;
use crate::escape;

#[derive(Clone, Copy)]
pub enum Output {
    Table,
    Json,
}

pub async fn run(
    client: &ClientBuilder,
    election: Option<&str>,
    output: Output,
) -> anyhow::Result<ExitCode> {
    let survey = client.survey(election).await?;
    let report = match output {
        Output::Table => tables(&survey),
        Output::Json => escape::json(&json!({
            "has_quorum": survey.has_quorum,
            "settling_ms": survey.settling.as_millis(),
            "servers": Vec::from_iter(survey.servers.iter().map(server_json)),
            "elections": Vec::from_iter(survey.elections.iter().map(election_json)),
        })),
    };
    writeln!(stdout(), "{report}")?;
    Ok(if survey.has_quorum { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn tables(survey: &Survey) -> String {
    let servers = survey.servers.iter().map(|server| {
        let ServerSurvey { address, round_trip, settled_for, settled, .. } = server;
        let settled = match settled {
            true => format!("yes ({})", seconds(*settled_for)),
            false => format!("no ({} of {})", seconds(*settled_for), seconds(survey.settling)),
        };
        let problem = problem(server).unwrap_or_default();
        let [reachable, settled, latency, problem] = match round_trip {
            Ok(time) => {
                ["yes", &settled, &format!("{:.1} ms", millis(*time)), &problem].map(str::to_owned)
            }
            Err(_) => ["no", "-", "-", &problem].map(str::to_owned),
        };
        [address.clone(), reachable, settled, latency, problem]
    });
    let servers = table(["SERVER", "REACHABLE", "SETTLED", "LATENCY", "PROBLEM"], servers);
    let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
    let elections = survey.elections.iter().map(|election| {
        [
            election.name.clone(),
            or_dash(election.holder.as_deref()),
            or_dash(site(election)),
            or_dash(election.token.map(|token| token.to_string()).as_deref()),
            format!("{}/{}", election.agreeing, survey.servers.len()),
            explain(election),
        ]
    });
    let elections = match (elections.len(), survey.has_quorum) {
        (0, true) => "Nobody holds an election under this prefix.".to_owned(),
        (0, false) => "Nobody can lead: no quorum.".to_owned(),
        _ => table(["ELECTION", "HOLDER", "SITE", "TOKEN", "AGREE", "STATE"], elections),
    };
    format!("{servers}\n\n{elections}")
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(|cell| escape::text(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

fn explain(election: &ElectionSurvey) -> String {
    let site = site(election).unwrap_or_default();
    let state = match (election.state, election.failover) {
        (State::Led, _) => "leads".to_owned(),
        (State::NoQuorum, _) => {
            "no quorum: most servers are out of reach, or cannot read it".to_owned()
        }
        (State::Settling, _) => {
            "settling: candidates have not watched the servers for long enough".to_owned()
        }
        (State::WaitingOutLease, _) => {
            "waiting out a lease: the holder has stopped renewing".to_owned()
        }
        (State::Reserved, Some(Failover::After(delay))) => {
            format!("reserved for site {site}; others wait the lease and {}", seconds(delay))
        }
        (State::Reserved, _) => format!("reserved for site {site}; others need transfer --force"),
        _ => "free: nobody stands, or the servers are settling for a site's delay".to_owned(),
    };
    match &election.transfer {
        Some(transfer) => {
            format!(
                "{state}; transfer to {} asked",
                transfer.to.as_deref().unwrap_or("anyone else")
            )
        }
        None => state,
    }
}

fn problem(server: &ServerSurvey) -> Option<String> {
    let unreadable = (!server.unreadable.is_empty()).then(|| server.unreadable.join("; "));
    server.round_trip.clone().err().or(unreadable)
}

fn server_json(server: &ServerSurvey) -> Value {
    json!({
        "address": server.address,
        "reachable": server.round_trip.is_ok(),
        "problem": problem(server),
        "latency_ms": server.round_trip.as_ref().ok().map(|time| millis(*time)),
        "settled": server.settled,
        "settled_ms": server.settled_for.as_millis(),
    })
}

fn election_json(election: &ElectionSurvey) -> Value {
    let (failover, delay_ms) = match election.failover {
        None => (None, None),
        Some(Failover::Manual) => (Some("manual"), None),
        Some(Failover::After(delay)) => (Some("auto"), Some(delay.as_millis())),
    };
    let transfer = election.transfer.as_ref();
    json!({
        "election": election.name,
        "state": match election.state {
            State::Led => "led",
            State::NoQuorum => "no_quorum",
            State::Settling => "settling",
            State::WaitingOutLease => "waiting_out_lease",
            State::Reserved => "reserved",
            _ => "free",
        },
        "holder": election.holder,
        "site": site(election),
        "failover": failover,
        "delay_ms": delay_ms,
        "token": election.token,
        "agreeing": election.agreeing,
        "transfer": transfer.map(|it| json!({ "to": it.to, "accepted_by": it.accepted_by })),
    })
}

fn site(election: &ElectionSurvey) -> Option<&str> {
    election.site.as_deref().and_then(named_site)
}

fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

/// Its two largest units.
fn seconds(time: Duration) -> String {
    let text = humantime::format_duration(Duration::from_secs(time.as_secs())).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}
