//! `redleader status` and `redleader transfer`, as an operator runs them.

use std::process::Command;

use serde_json::Value;

use crate::controller::redleader;
use crate::process::Outcome;
use crate::redis_server::{Redis, url_list};
use crate::wait::until_some;

pub fn command(servers: &[Redis], arguments: &[&str]) -> Command {
    let mut command = redleader();
    command.args(arguments).env("REDLEADER_REDIS", url_list(servers));
    command
}

pub async fn check(servers: &[Redis], flags: &[&str]) -> Outcome {
    Outcome::of(command(servers, &[&["check"], flags].concat())).await
}

pub async fn transfer(servers: &[Redis], election: &str, flags: &[&str]) -> Outcome {
    Outcome::of(command(servers, &[&["transfer", "--election", election], flags].concat())).await
}

/// One election's entry in the JSON.
pub async fn status(servers: &[Redis], election: &str) -> Value {
    let outcome = Outcome::of(command(servers, &["status", election, "--output=json"])).await;
    serde_json::from_str::<Value>(&outcome.stdout).unwrap()["elections"][0].take()
}

pub async fn until_state(servers: &[Redis], election: &str, state: &str) -> Value {
    until_some(&format!("status says that {election} is {state}"), async || {
        Some(status(servers, election).await).filter(|status| status["state"] == state)
    })
    .await
}

/// One election's changes of `subject`, once there are this many that have a successor.
pub async fn until_changes(
    servers: &[Redis],
    election: &str,
    subject: &str,
    count: usize,
) -> Vec<Value> {
    until_some(&format!("{election} has had {count} changes of {subject}"), async || {
        let mut changes = history(servers, election).await;
        changes.retain(|change| change["change"] == subject && !change["to"].is_null());
        (changes.len() >= count).then_some(changes)
    })
    .await
}

pub async fn history(servers: &[Redis], election: &str) -> Vec<Value> {
    let outcome = Outcome::of(command(servers, &["history", election, "--output=json"])).await;
    serde_json::from_value(
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()["changes"].take(),
    )
    .unwrap()
}

/// With one space between words, so that a sentence that was wrapped is whole again.
pub fn unwrapped(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
