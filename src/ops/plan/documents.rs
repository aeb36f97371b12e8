//! Parses one file of manifests as kubectl does: YAML 1.1, or JSON objects one after another.

use std::borrow::Cow;

use anyhow::{anyhow, bail, ensure};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::options::DuplicateKeyPolicy;
use serde_saphyr::{Error, Options, alias_limits, budget, options};

/// These keep a file within 1 GiB: a map takes 700 bytes, however little it holds.
const MAX_VALUES: usize = 1_500_000;
const MAX_TEXT_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 100;
const MAX_MANIFESTS: usize = 50_000;

/// Each manifest, with the number of its document. Empty documents are not counted.
pub fn parse(bytes: &[u8]) -> anyhow::Result<Vec<(usize, Value)>> {
    // It follows a BOM, so UTF-16 from PowerShell works too.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not UTF-8 text");
    // Files that were joined may each bring one.
    let text = text.replace("\n\u{feff}", "\n");
    let documents = serde_saphyr::from_multiple_with_options(&as_yaml(&text), as_kubectl());
    let mut manifests = Vec::new();
    for (document, number) in documents.map_err(explain)?.into_iter().zip(1..) {
        add(&mut manifests, number, document)?;
    }
    Ok(manifests)
}

/// `kubectl --output json` writes one object after another, with no `---` between.
fn as_yaml(text: &str) -> Cow<'_, str> {
    let objects = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let documents = objects.map(|it| it.map(|object| format!("--- {object}\n")));
    documents.collect::<Result<String, _>>().map_or(text.into(), Cow::Owned)
}

fn as_kubectl() -> Options {
    options! {
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        // A line of the file may hold a password.
        with_snippet: false,
        alias_limits: alias_limits! { max_total_replayed_events: MAX_VALUES * 2 },
        budget: budget! {
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_TEXT_BYTES,
            max_depth: MAX_DEPTH,
            max_documents: MAX_MANIFESTS,
            // The limits above bound these too.
            max_events: MAX_VALUES * 4,
            max_aliases: MAX_VALUES,
            max_merge_keys: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn explain(error: Error) -> anyhow::Error {
    let mut causes =
        std::iter::successors(Some(&error), |it| std::error::Error::source(*it)?.downcast_ref());
    let limit = match causes.find(|it| matches!(it, Error::Budget { .. })) {
        Some(Error::Budget { breach, .. }) => match breach {
            BudgetBreach::Depth { .. } => format!("{MAX_DEPTH} levels"),
            BudgetBreach::Documents { .. } => format!("{MAX_MANIFESTS} manifests"),
            BudgetBreach::Nodes { .. } => format!("{MAX_VALUES} values"),
            BudgetBreach::ScalarBytes { .. } => format!("{} MiB of text", MAX_TEXT_BYTES >> 20),
            _ => return anyhow!("its anchors and aliases are past the parser's limit"),
        },
        _ => return anyhow!("{error}"),
    };
    anyhow!("with any aliases written out, it is past the limit of {limit}")
}

fn add(manifests: &mut Vec<(usize, Value)>, number: usize, mut one: Value) -> anyhow::Result<()> {
    let item_kind = one["kind"].as_str().and_then(|it| it.strip_suffix("List")).map(str::to_owned);
    let (Some(kind), Some(items)) = (item_kind, one.get_mut("items")) else {
        if manifests.len() == MAX_MANIFESTS {
            bail!("it is past the limit of {MAX_MANIFESTS} manifests");
        }
        manifests.push((number, one));
        return Ok(());
    };
    let items = match items.take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => bail!("the items of document {number} are no list"),
    };
    for mut item in items {
        // The API server names no kind in the items of a DeploymentList.
        if item.is_object() && item["kind"].is_null() && !kind.is_empty() {
            (item["kind"], item["apiVersion"]) = (kind.as_str().into(), one["apiVersion"].clone());
        }
        add(manifests, number, item)?;
    }
    Ok(())
}
