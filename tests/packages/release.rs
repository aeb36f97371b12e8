//! Each file that `make release` writes, as a user would use it, outside the checkout.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::{SOURCE, VERSION, assert_does_the_main_job};
use testkit::api_sidecar::ApiSidecar;
use testkit::process::{Outcome, program};
use testkit::redis_server::Redis;

const IMAGE: &str = "registry.example.com/ops/redleader";
const RUNBOOK: &str = "https://example.com/runbook.md?a&b";

fn script() -> Command {
    let mut script = Command::new(format!("{SOURCE}/scripts/release.sh"));
    script.env("PATH", format!("{}:{SOURCE}/.tools/bin", std::env::var("PATH").unwrap()));
    script.env_remove("TAG");
    script
}

/// A copy of the files, with the archive unpacked.
struct Download(TempDir);

impl Download {
    async fn new() -> Self {
        static BUILT: LazyLock<std::process::Output> = LazyLock::new(|| {
            script().env("IMAGE", IMAGE).env("RUNBOOK_URL", RUNBOOK).output().unwrap()
        });
        assert!(BUILT.status.success(), "run `make release` first: {:?}", *BUILT);
        let download = Self(TempDir::new().unwrap());
        let copy =
            format!("cp '{SOURCE}'/target/dist/* . && tar -xf *-linux.tar.gz --strip-components=1");
        download.run(&copy).await;
        download
    }

    async fn run(&self, script: &str) -> String {
        let mut bash = program("bash");
        bash.args(["-ec", script]).current_dir(&self.0);
        Outcome::of(bash).await.success()
    }
}

#[tokio::test]
async fn the_checksums_cover_every_file() {
    let download = Download::new().await;
    let checked = download.run("sha256sum --check SHA256SUMS | cut -d: -f1").await;
    assert_eq!(checked, download.run("printf '%s\n' redleader-*").await);
    assert_eq!(checked.lines().count(), 6);
}

#[tokio::test]
async fn the_program_needs_no_other_file_and_its_completions_work() {
    let download = Download::new().await;
    let path = download.0.path().join("redleader");
    let mut alone = program("bwrap");
    alone.arg("--ro-bind").arg(&path).args(["/redleader", "/redleader", "--version"]);
    assert_eq!(Outcome::of(alone).await.success(), format!("redleader {VERSION}\n"));
    assert_does_the_main_job(Command::new(path)).await;

    let complete = "source completions/redleader.bash; COMP_WORDS=(redleader tra) COMP_CWORD=1
        _redleader redleader tra redleader; echo ${COMPREPLY[@]}";
    assert_eq!(download.run(complete).await, "transfer\n");
    download
        .run("grep -q transfer completions/_redleader; grep -q transfer completions/*.fish")
        .await;
}

#[tokio::test]
async fn the_sbom_has_each_crate_of_the_program_with_its_licence_and_none_of_the_tests() {
    let text = Download::new().await.run("cat *.cdx.json").await;
    assert!(!text.contains(SOURCE));
    let sbom: Value = serde_json::from_str(&text).unwrap();
    let mut listed = BTreeSet::from([format!("redleader v{VERSION}")]);
    for component in sbom["components"].as_array().unwrap() {
        let [name, version] = ["name", "version"].map(|key| component[key].as_str().unwrap());
        assert!(name.starts_with("redleader") || component["licenses"].is_array(), "{name}");
        assert!(!["testkit", "rslock", "mlua", "plotters"].contains(&name));
        listed.insert(format!("{name} v{version}"));
    }
    let tree = crate::cargo::cargo(&["tree", "--edges=normal", "--prefix=none"]);
    for line in Outcome::of(tree).await.success().lines() {
        assert!(listed.contains(line.split(" (").next().unwrap()), "the SBOM lacks {line}");
    }
}

#[tokio::test]
async fn the_chart_names_the_published_image_and_runbook() {
    let download = Download::new().await;
    let mut helm = program("helm");
    helm.args(["template", &format!("redleader-chart-{VERSION}.tgz")]).current_dir(&download.0);
    helm.arg("--set=redis.bundled.enabled=true,prometheusRule.enabled=true");
    let manifests = Outcome::of(helm).await.success();
    assert!(manifests.contains(&format!("image: \"{IMAGE}:{VERSION}\"")));
    assert!(manifests.contains(&format!("runbook_url: {RUNBOOK}#redleaderflapping")));
}

#[tokio::test]
async fn each_client_installs_and_takes_a_lock() {
    let (download, servers) = (Download::new().await, Redis::start_many(1).await);
    let sidecar = ApiSidecar::start("a", &servers, &[]).await;
    let script = format!(
        r#"export REDLEADER_API={api}
        python='{SOURCE}/.tools/python/bin/python'
        for package in *.whl redleader-{VERSION}.tar.gz; do
          "$python" -m pip install --quiet --no-index --no-build-isolation --target "$package.d" "$package"
          PYTHONPATH=$package.d "$python" -c 'import redleader
with redleader.Client().lock("stock") as held: print(held.token)'
        done
        npm install --silent --offline --no-audit --prefix . ./redleader-node-*.tgz
        node --input-type=module -e 'import {{ Client }} from "redleader"
          await new Client().lock("stock", (held) => console.log(held.token))'"#,
        api = sidecar.api,
    );
    let tokens =
        Vec::from_iter(download.run(&script).await.lines().map(|it| it.parse::<u64>().unwrap()));
    assert!(tokens.len() == 3 && tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
}

#[tokio::test]
async fn a_tag_for_another_version_is_refused() {
    let mut script = script();
    script.env("TAG", "v999.0.0");
    let refusal = Outcome::of(script).await;
    assert!(refusal.code == Some(1) && refusal.stderr.contains("the tag is v999.0.0"));
}
