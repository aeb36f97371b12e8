//! The released chart's values, under today's chart.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{BOTH, assert_kept, shape};
use testkit::process::{Outcome, program};
use testkit::released::Version;

fn chart_file(version: Version, name: &str) -> Value {
    let text = std::fs::read_to_string(version.source(&format!("charts/redleader/{name}")));
    serde_yaml::from_str(&text.unwrap()).unwrap()
}

#[test]
fn every_value_and_alert_is_kept() {
    assert_kept("values", BOTH.map(|version| shape(&chart_file(version, "values.yaml"))));
    let alerts = BOTH.map(|version| {
        let rules = chart_file(version, "files/alerts.yaml");
        rules
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| format!("{} {}", rule["alert"], rule["labels"]))
            .collect()
    });
    assert_kept("alerts", alerts);
}

/// Each object's name, fields, and selector, which an upgrade cannot change.
async fn rendered(chart: Version, flags: &[&str]) -> BTreeSet<String> {
    let mut helm = program("helm");
    helm.args(["template", "redleader"]).arg(chart.source("charts/redleader"));
    helm.current_dir(Version::Released.source("")).args(flags);
    let yaml = Outcome::of(helm).await.success();
    let objects =
        serde_yaml::Deserializer::from_str(&yaml).map(|it| Value::deserialize(it).unwrap());
    let describe = |object: Value| {
        let name = format!(
            "{} {} {}",
            object["kind"], object["metadata"]["name"], object["spec"]["selector"]
        );
        shape(&object).into_iter().map(move |leaf| format!("{name} {leaf}"))
    };
    objects.flat_map(describe).collect()
}

#[tokio::test]
async fn the_released_values_make_every_object_and_field_that_they_made() {
    let defaults = "--values=charts/redleader/values.yaml";
    for flags in [
        &[defaults, "--set=redis.bundled.enabled=true"][..],
        &[defaults, "--set=redis.urls={redis://a},site=east,failover=auto"],
        &[defaults, "--values=tests/chart/everything.yaml"],
    ] {
        assert_kept("fields", [rendered(BOTH[0], flags).await, rendered(BOTH[1], flags).await]);
    }
}
