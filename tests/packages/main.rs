//! What users install: the crate, the image and the release files. Each is built from scratch, so
//! `make test-packages` runs these, and `cargo test` does not.

mod cargo;
mod image;
mod release;

use std::process::Command;

use testkit::cluster::CONTROLLER;
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, workload};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `program` is the start of a command line that runs redleader.
async fn assert_does_the_main_job(mut program: Command) {
    let fixture = Fixture::new().await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    let usual = fixture.command("a", &fixture.cluster.kubeconfig(CONTROLLER));
    program.args(usual.get_args()).args(["--namespace", &fixture.namespace]);
    program.env("KUBECONFIG", fixture.cluster.kubeconfig(CONTROLLER));
    let _controller = Controller::start(&mut program).await;

    let active = fixture.watcher.settled("web", 2).await;
    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    fixture.watcher.assert_never_two_active().await;
}
