//! `make bench`: redleader beside its peers, and at scale. `docs/performance.md` has the method.

mod controller;
mod dead_node;
mod delay;
mod elections;
mod exec;
mod gate;
mod groups;
mod growth;
mod guards;
mod handover;
mod locker;
mod locks;
mod lost_node;
mod peers;
mod plan;
mod planned_moves;
mod plot;
mod population;
mod python;
mod report;
mod roles;
mod sites;
mod sizes;
mod stand_in_guards;
mod status;
mod timelines;
mod usage;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use futures_util::{StreamExt, stream};
use peers::Peer;
use sizes::Sizes;

#[derive(Parser)]
struct Arguments {
    /// By default, all
    sections: Vec<Section>,
    /// The redleader that is run as a sidecar, as `exec`, as a guard, as `status` and as `plan`
    #[arg(long, default_value = env!("CARGO_BIN_EXE_redleader"))]
    program: PathBuf,
    /// The directory in which handover.svg and lost-node.svg are drawn
    #[arg(long, default_value = env!("CARGO_TARGET_TMPDIR"))]
    plots: PathBuf,
    /// Whose handover and failover to time; by default, everyone's
    #[arg(long, value_delimiter = ',')]
    peers: Vec<Peer>,
    /// Replaces the ten minutes of `busy`, `false-moves`, `false-stops` and `elections`, and twice the five of `long-hang`
    #[arg(long, value_parser = humantime::parse_duration)]
    long_run: Option<Duration>,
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
    KilledExec,
    Lock,
    Throughput,
    Contention,
    Python,
    Overlaps,
    GateGap,
    Admission,
    Singletons,
    LostNode,
    FalseStops,
    IdleGuard,
    Guards,
    Unready,
    DeadNode,
    FalseMoves,
    PlannedMoves,
    Idle,
    Busy,
    Elections,
    Status,
    Names,
    Workloads,
    ProbedWorkloads,
    FailoverCost,
    AllHang,
    LongHang,
    Plan,
    WorstFiles,
    OtherPods,
    Evicted,
    SiteLoss,
    Evacuation,
    RedisFailovers,
    KilledPrimary,
    GroupHandover,
    SentinelLoad,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Arguments { sections, program, plots, peers, long_run, smoke, role, .. } =
        Arguments::parse();
    if let Some(role) = role {
        return role.play().await;
    }
    let sizes = if smoke { Sizes::SMOKE } else { Sizes::FULL };
    let sizes = &Sizes { long_run: long_run.unwrap_or(sizes.long_run), ..sizes };
    let peers = or_all(&peers);
    let run = async |section: &Section| {
        let table = match section {
            Section::Handover => {
                handover::planned(peers, &program, sizes, &plots.join("handover.svg")).await
            }
            Section::Failover => handover::after_a_crash(peers, &program, sizes).await,
            Section::Exec => exec::between_commands(&program, sizes).await,
            Section::KilledExec => exec::after_a_kill(&program, sizes).await,
            Section::Lock => locks::one_task(sizes).await,
            Section::Throughput => locks::many_tasks(sizes).await,
            Section::Contention => locks::contention(sizes).await,
            Section::Python => python::beside_redis_py(&program, sizes).await,
            Section::Overlaps => gate::overlaps(sizes).await,
            Section::GateGap => gate::gap(sizes).await,
            Section::Admission => gate::admission(sizes).await,
            Section::Singletons => gate::many_singletons(sizes).await,
            Section::LostNode => {
                lost_node::until_bound_elsewhere(&program, sizes, &plots.join("lost-node.svg"))
                    .await
            }
            Section::FalseStops => guards::false_stops(&program, sizes).await,
            Section::IdleGuard => guards::idle(&program, sizes).await,
            Section::Guards => guards::many(sizes).await,
            Section::Unready => controller::unready_pod(sizes).await,
            Section::DeadNode => dead_node::until_replaced(sizes).await,
            Section::FalseMoves => dead_node::false_moves(sizes).await,
            Section::PlannedMoves => planned_moves::gaps(sizes).await,
            Section::Idle => exec::idle(&program, sizes).await,
            Section::Busy => elections::on_busy_cores(sizes).await,
            Section::Elections => elections::many(sizes).await,
            Section::Status => status::of_many(&program, sizes).await,
            Section::Names => locks::short_lived_names(sizes).await,
            Section::Workloads => controller::many_workloads(sizes).await,
            Section::ProbedWorkloads => controller::probed_workloads(sizes).await,
            Section::FailoverCost => growth::failover_cost(sizes).await,
            Section::AllHang => growth::all_hang(sizes).await,
            Section::LongHang => growth::long_hang(sizes).await,
            Section::Plan => plan::many_manifests(&program, sizes).await,
            Section::WorstFiles => plan::worst_files(&program, sizes).await,
            Section::Evicted => controller::evicted_pods(sizes).await,
            Section::SiteLoss => sites::loss_of_redis(sizes).await,
            Section::Evacuation => sites::evacuation(sizes).await,
            Section::RedisFailovers => groups::terms_lost(sizes).await,
            Section::KilledPrimary => groups::killed_primary(sizes).await,
            Section::GroupHandover => groups::handover(sizes).await,
            Section::SentinelLoad => groups::sentinel_load(sizes).await,
            Section::OtherPods => controller::other_pods(sizes).await,
        };
        println!("{table}");
    };
    stream::iter(or_all(&sections)).for_each_concurrent(sizes.sections_at_once, run).await;
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}
