//! Files of manifests that cost `redleader plan` the most for their size.

use std::process::Command;

use serde_json::{Value, json};

use crate::manifests::{DEPLOYMENT, in_group, service, workload};
use crate::process::limited;

pub fn with_1_gib(command: &Command) -> Command {
    limited(&format!("--as={}", 1 << 30), command)
}

/// Each has a name, and at most this size.
pub fn all(bytes: usize) -> Vec<(&'static str, String)> {
    let fill = |start: &str, part: &dyn Fn(usize) -> String, end: &str| {
        let mut text = start.to_owned();
        for part in (0..).map(part) {
            if text.len() + part.len() + end.len() > bytes {
                break;
            }
            text += &part;
        }
        text + end
    };
    let repeat = |start, part: &str, end| fill(start, &|_| part.to_owned(), end);
    let each = |make: &dyn Fn(usize) -> Value| {
        // Fewer values than a file may have, so that the planner gets them.
        fill("", &|it| format!("{:<700}\n", make(it).to_string()), "")
    };
    let app = |index: usize| workload(DEPLOYMENT, &format!("app-{index}"), "scale", 3);
    let alike = |index: usize| {
        let mut manifest =
            if index.is_multiple_of(2) { app(index) } else { service(&format!("app-{index}")) };
        let selector = json!({ "app": "one", "redleader.io/role": "active" });
        manifest["spec"]["selector"] = if index.is_multiple_of(2) {
            json!({ "matchLabels": { "app": "one" } })
        } else {
            selector
        };
        manifest
    };
    let pod = "kind: Deployment\napiVersion: apps/v1\nmetadata: {name: a}\nspec: {template: {spec: {containers: [";
    let chain = format!("{}1{},", "{a: ".repeat(90), "}".repeat(90));
    let doubling = |it: usize| format!("a{}: &a{0} [*a{it}, *a{it}]\n", it + 1);
    let text = format!("a: &a {}\nb: [", "x".repeat(bytes / 2));
    let keys = String::from_iter((0..bytes / 64).map(|it| format!("k{it}: 1, ")));
    let full = |part: &str| format!("[{}]", part.repeat((1_490_000 / 181).min(bytes / part.len())));
    vec![
        ("Brackets", repeat("", "[", "")),
        ("Dashes", repeat("", "- ", "")),
        ("Small numbers", repeat("[", "1,", "1]")),
        ("Small maps, as JSON", repeat("[", r#"{"a":{}},"#, "1]")),
        ("As many maps as are allowed", full(&chain)),
        ("Nested anchors", full(&chain.replace('{', "&a {"))),
        ("Keys", fill("", &|it| format!("k{it}: 1\n"), "")),
        ("Empty documents", repeat("", "---\n", "")),
        ("Items", repeat("kind: List\nitems: [", "1,                ", "]")),
        ("Empty containers", repeat(pod, "{},           ", "]}}}")),
        ("Aliases that double", fill("a0: &a0 x\n", &doubling, "")),
        ("Aliases of a long text", repeat(&text, "*a,", "]")),
        ("Merges of a large map", repeat(&format!("- &a {{{keys}}}\n"), "- <<: *a\n", "")),
        (
            "A long tag",
            repeat(&format!("%TAG ! tag:{}\n---\n", "x".repeat(bytes / 2)), "- !a b\n", ""),
        ),
        ("One group", each(&|it| in_group(app(it), "shop", it as i32))),
        ("Groups of 100", each(&|it| in_group(app(it), &format!("shop-{}", it / 100), it as i32))),
        ("Services that select every workload", each(&alike)),
    ]
}
