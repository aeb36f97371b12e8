//! `redleader transfer`: one line for each step, on standard output.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use redleader::{ClientBuilder, Progress, Transfer};

use crate::controller::named_site;
use crate::daemon::stop_signal;
use crate::escape;

pub struct Options {
    pub election: String,
    pub to: Option<String>,
    pub force: bool,
    pub timeout: Duration,
}

pub async fn run(client: ClientBuilder, options: &Options) -> anyhow::Result<ExitCode> {
    let stop = stop_signal()?;
    let client = client.build()?;
    let election = client.election(&options.election)?;
    let mut transfer = match &options.to {
        Some(to) if options.force => {
            say(&format!(
                "With --force you vouch that the work has stopped at every site but {to}, and will \
                 not start there by itself. If it still runs, it will run twice."
            ));
            election.force_transfer(to)?
        }
        to => election.transfer(to.as_deref())?,
    };
    let mut last = None;
    let failure = tokio::select! {
        result = follow(&mut transfer, options, &mut last) => result.err().map(|it| it.to_string()),
        () = tokio::time::sleep(options.timeout) => {
            Some(format!("timed out after {}", humantime::format_duration(options.timeout)))
        }
        () = stop => Some("interrupted".to_owned()),
    };
    drop(transfer);
    client.shutdown().await;
    let Some(failure) = failure else { return Ok(ExitCode::SUCCESS) };
    let remedy = match last {
        Some(Progress::Asked(_)) => {
            "; a leader that is alive still steps down, unless you transfer --to it"
        }
        Some(Progress::WaitingForTarget(_)) => "; no target was ready, so nothing was stopped",
        _ => "",
    };
    eprintln!("error: {}{remedy}", escape::text(&failure));
    Ok(ExitCode::FAILURE)
}

/// `last` is left at the step that it had reached, unless the transfer itself has ended.
async fn follow(
    transfer: &mut Transfer,
    options: &Options,
    last: &mut Option<Progress>,
) -> Result<(), redleader::Error> {
    loop {
        let progress = transfer.progress().await.inspect_err(|_| *last = None)?;
        say(&describe(&progress, options));
        if let Progress::Done { .. } = last.insert(progress) {
            return Ok(());
        }
    }
}

fn describe(progress: &Progress, options: &Options) -> String {
    let target = options.to.as_deref().unwrap_or("another candidate");
    match progress {
        Progress::NoQuorum => "Waiting for a majority of the Redis servers.".to_owned(),
        Progress::WaitingForTarget(site) => {
            format!("Site {site} is active. Waiting until {target} is ready to take over.")
        }
        Progress::Asked(leader) => format!("Asked {leader} to stop its work and step down."),
        Progress::Silent(site) if options.force => {
            format!(
                "Site {site} does not answer. {target} takes over once its lease is waited out."
            )
        }
        Progress::Silent(site) => {
            format!("Site {site} does not answer. If its work has stopped, use --to and --force.")
        }
        Progress::Done { identity, site, token } => {
            let site = site.as_deref().and_then(named_site);
            let site = site.map(|site| format!(" at site {site}")).unwrap_or_default();
            format!("{identity}{site} leads {}, with token {token}.", options.election)
        }
        _ => format!("Waiting for {target} to lead."),
    }
}

/// A closed pipe must not end a transfer halfway.
fn say(line: &str) {
    let _ = writeln!(stdout(), "{}", escape::text(line));
}
