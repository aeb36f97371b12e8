//! The rendered alerts, under `promtool test rules`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::helm::Manifests;
use testkit::process::{Outcome, program};

const CASES: &str = include_str!("alerts.yaml");

async fn rules(options: Value) -> Value {
    let values = json!({ "redis": { "urls": ["redis://a"] }, "prometheusRule": options });
    Manifests::render(&values).await.get("PrometheusRule", "redleader")["spec"].clone()
}

fn alerts(rules: &Value) -> &[Value] {
    rules["groups"][0]["rules"].as_array().unwrap()
}

#[tokio::test]
async fn each_alert_fires_when_it_should_and_only_then() {
    // The cases' series have no job or namespace, which keeps them short.
    let rules = rules(json!({ "enabled": true, "selector": r#"job="""# })).await;
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("rules.json"), rules.to_string()).unwrap();
    std::fs::write(directory.path().join("cases.yaml"), CASES).unwrap();
    for arguments in [["check", "rules", "rules.json"], ["test", "rules", "cases.yaml"]] {
        let mut promtool = program("promtool");
        promtool.current_dir(&directory).args(arguments);
        Outcome::of(promtool).await.success();
    }

    let cases: Value = serde_yaml::from_str(CASES).unwrap();
    let checks = cases["tests"].as_array().unwrap().iter();
    let checks = checks.flat_map(|case| case["alert_rule_test"].as_array().unwrap());
    let covered: BTreeSet<_> =
        checks.map(|check| (check["alertname"].as_str(), check["exp_alerts"].is_array())).collect();
    let needed = alerts(&rules)
        .iter()
        .flat_map(|alert| [true, false].map(|fires| (alert["alert"].as_str(), fires)));
    assert_eq!(covered, needed.collect());
}

#[tokio::test]
async fn each_alert_links_to_its_section_of_the_runbook_and_can_be_turned_off() {
    let all =
        rules(json!({ "enabled": true, "runbookUrl": "https://example.com/runbook.md" })).await;
    for alert in alerts(&all) {
        let name = alert["alert"].as_str().unwrap();
        assert!(
            include_str!("../../docs/runbook.md").contains(&format!("\n### {name}\n")),
            "{name}"
        );
        let link = format!("https://example.com/runbook.md#{}", name.to_lowercase());
        assert_eq!(alert["annotations"]["runbook_url"], link);

        let rest = rules(json!({ "enabled": true, "disabledAlerts": [name] })).await;
        assert_eq!(alerts(&rest).len(), alerts(&all).len() - 1);
        assert!(!rest.to_string().contains(name));
    }
}
