//! A guarded Deployment's node is cut off.

use std::time::Duration;

use kube::ResourceExt;
use tokio::time::Instant;

use testkit::controller::redleader;
use testkit::fixture::{DEPLOYMENT, Fixture};
use testkit::guard::{Record, guarded};
use testkit::runtime::{Runtime, node_of};
use testkit::wait::until;

const PERMIT: Duration = Duration::from_secs(5);

pub async fn demo(fixture: &Fixture) {
    println!(
        "\n* A node is cut off. `worker` has the label and `redleader.io/guard: {PERMIT:?}`, and runs a real process"
    );
    let (runtime, record) =
        (Runtime::start(fixture.pods.clone(), redleader().get_program().as_ref()), Record::new());
    fixture.create(record.hear(guarded(fixture.singleton(DEPLOYMENT, "worker"), PERMIT))).await;
    let old = fixture.covered_pod("worker", None).await;
    record.until_written(&old, PERMIT / 4).await;

    let (node, cut_at) = (node_of(&old).unwrap(), Instant::now());
    let say = |what: String| println!("  after {:.1} s: {what}", cut_at.elapsed().as_secs_f64());
    runtime.set_cut(node, true);
    until("its app is dead", async || {
        runtime.with(&old, "app", |it| it.refusals > 0) == Some(true)
    })
    .await;
    say(format!("the guard on {node} has killed the app, and keeps it from restarting"));
    let new = fixture.bound_elsewhere("worker", node).await;
    say(format!("{} is bound to {}", new.name_any(), node_of(&new).unwrap()));
    record.until_written(&new, Duration::ZERO).await;
    say("its app runs. Kubernetes alone waits about 350 s, and may then run two".to_owned());
    record.assert_in_turn(&[&old, &new]);
}
