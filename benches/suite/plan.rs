//! `redleader plan` on large files, and on those that are worst for it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::report::{Spread, Table, time};
use crate::sizes::Sizes;
use crate::usage::now;
use testkit::fixture::{DEPLOYMENT, workload};
use testkit::large_files::{self, with_1_gib};
use testkit::process::Outcome;

async fn run(program: &Path, text: &str) -> (Duration, Outcome) {
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("file"), text).unwrap();
    let mut command = Command::new(std::fs::canonicalize(program).unwrap());
    command.env_clear().env("HOME", directory.path());
    command.args(["plan", "--endpoint-slices", "--file"]).arg(directory.path().join("file"));
    let started = now();
    let outcome = Outcome::of(with_1_gib(&command)).await;
    assert!(matches!(outcome.code, Some(0 | 1)), "{}", outcome.stderr);
    (now() - started, outcome)
}

pub async fn many_manifests(program: &Path, sizes: &Sizes) -> Table {
    let mut table = Table::of_times("plan, on Deployments and as many Services", &["Deployments"]);
    for count in [sizes.elections / 10, sizes.elections] {
        let pair = |index| {
            let name = format!("app-{index}");
            let spec = json!({ "selector": { "app": name, "redleader.io/role": "active" }, "ports": [{ "port": 80 }] });
            let service = json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": name }, "spec": spec });
            let deployment = workload(DEPLOYMENT, &name, ["label", "scale"][index % 2], 3);
            [deployment, service]
                .map(|it| format!("---\n{}", serde_yaml::to_string(&it).unwrap()))
                .concat()
        };
        let (text, mut samples) = (String::from_iter((0..count).map(pair)), Vec::new());
        for _ in 0..sizes.slow_rounds {
            let (took, outcome) = run(program, &text).await;
            assert!(outcome.success().contains(&format!("Warnings: {}.", count / 2 + 1)));
            samples.push(took);
        }
        table.add_times(&[&count], Spread::of(samples));
    }
    table
}

pub async fn worst_files(program: &Path, sizes: &Sizes) -> Table {
    let mut table = Table::new("plan, within 1 GiB of address space", &["File", "Time", "It says"]);
    for (name, text) in large_files::all(sizes.file_bytes) {
        let (took, Outcome { stdout, .. }) = run(program, &text).await;
        let said = stdout.lines().find(|it| it.starts_with("error")).or(stdout.lines().last());
        let said = said.unwrap().rsplit(": ").next().unwrap();
        table.add(&[&name, &time(took), &format!("{said:.80}")]);
    }
    table
}
