//! `make bench`: redleader beside its peers, and at scale. `docs/performance.md` has the method.

mod controller;
mod delay;
mod elections;
mod exec;
mod handover;
mod locker;
mod locks;
mod peers;
mod plot;
mod population;
mod report;
mod roles;
mod sizes;
#[path = "../../tests/support/mod.rs"]
mod support;
mod usage;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use sizes::Sizes;

#[derive(Parser)]
struct Arguments {
    /// By default, all
    sections: Vec<Section>,
    /// The redleader that is run as a sidecar and as `exec`
    #[arg(long, default_value = env!("CARGO_BIN_EXE_redleader"))]
    program: PathBuf,
    /// Where the handovers are drawn
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/handover.svg"))]
    plot: PathBuf,
    /// Run everything briefly, to see that it works. The figures mean nothing
    #[arg(long)]
    smoke: bool,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    role: Option<roles::Role>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    Handover,
    Failover,
    Exec,
    Lock,
    Throughput,
    Contention,
    Unready,
    Idle,
    Busy,
    Elections,
    Names,
    Workloads,
    OtherPods,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Arguments { mut sections, program, plot, smoke, role, .. } = Arguments::parse();
    if let Some(role) = role {
        return role.play().await;
    }
    if sections.is_empty() {
        sections = Section::value_variants().to_vec();
    }
    let sizes = if smoke { &Sizes::SMOKE } else { &Sizes::FULL };
    for section in sections {
        let table = match section {
            Section::Handover => handover::planned(&program, sizes, &plot).await,
            Section::Failover => handover::after_a_crash(&program, sizes).await,
            Section::Exec => exec::between_commands(&program, sizes).await,
            Section::Lock => locks::one_task(sizes).await,
            Section::Throughput => locks::many_tasks(sizes).await,
            Section::Contention => locks::contention(sizes).await,
            Section::Unready => controller::unready_pod(sizes).await,
            Section::Idle => exec::idle(&program, sizes).await,
            Section::Busy => elections::on_busy_cores(sizes).await,
            Section::Elections => elections::many(sizes).await,
            Section::Names => locks::short_lived_names(sizes).await,
            Section::Workloads => controller::many_workloads(sizes).await,
            Section::OtherPods => controller::other_pods(sizes).await,
        };
        println!("{table}");
    }
}
