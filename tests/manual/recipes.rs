//! Recipes that stand in the manual, and are tested elsewhere.

use testkit::manual::{blocks, read};
use testkit::process::{Outcome, program};
use testkit::project;

#[test]
fn the_readme_takes_its_three_steps_from_the_tutorial() {
    let tutorial = read("docs/tutorial-kubernetes.md");
    let (_, steps) = blocks("README.md").into_iter().find(|it| it.1.contains("helm")).unwrap();
    let commands =
        Vec::from_iter(steps.lines().filter(|it| !it.is_empty() && !it.starts_with('#')));
    assert!(commands.iter().any(|it| it.contains("redleader.io/election")));
    for command in commands {
        assert!(tutorial.lines().any(|it| it == command), "the tutorial lacks {command}");
    }
}

#[tokio::test]
async fn the_recipe_for_warm_standbys_is_the_tested_sample_and_turns_on_what_that_needs() {
    let recipe = blocks("docs/warm-standbys.md");
    assert_eq!(recipe[1].1, read("config/sample-handover.yaml"));

    let values = recipe[0].1.split_whitespace().skip_while(|it| *it != "--set");
    let mut helm = program("helm");
    helm.arg("template").arg(project::path("charts/redleader"));
    helm.arg("--set=redis.bundled.enabled=true").args(values);
    let manifests = Outcome::of(helm).await.success().replace('-', "_");
    for setting in ["watch_nodes: true", "endpoint_slices: true"] {
        assert!(manifests.contains(setting), "{manifests}");
    }
}
