//! `redleader transfer --from`.

use serde_json::json;

use testkit::fixture::{DEPLOYMENT, annotations, with};
use testkit::kubelet::{IS_STUCK, STARTS_UNREADY};
use testkit::operator::{command, status};
use testkit::process::{Outcome, Process};
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

#[track_caller]
fn assert_fails_with(outcome: &Outcome, parts: &[&str]) {
    let says_it = parts.iter().all(|part| outcome.stderr.contains(part));
    assert!(outcome.code == Some(1) && says_it, "{outcome:?}");
}

#[tokio::test]
async fn it_lists_what_did_not_move_and_a_second_run_finishes_the_job() {
    let sites = Sites::start("auto").await;
    let (east, west) = (&sites[EAST], &sites[WEST]);
    let names = ["easy", "missing", "paused", "slow", "stuck"];
    for name in names {
        east.fixture.create(stopped(DEPLOYMENT, name)).await;
    }
    for name in names {
        east.until_pod_runs(name).await;
    }
    let mut slow = stopped(DEPLOYMENT, "slow");
    slow["spec"]["template"]["metadata"]["annotations"][STARTS_UNREADY] = json!("");
    let [easy, paused, stuck] = ["easy", "paused", "stuck"].map(|name| stopped(DEPLOYMENT, name));
    for manifest in [with(paused, "paused", true), easy, stuck, slow] {
        west.fixture.create(manifest).await;
    }
    let pod = east.until_pod_runs("stuck").await;
    east.fixture.patch_pod(&pod, annotations(IS_STUCK, Some(""))).await;
    sites.until_movable(EAST, 2).await;

    let planned = sites.evacuate(EAST, &["--dry-run"]).await;
    let obstacles = ["/missing: site west has no such workload", "/paused is paused"];
    assert_fails_with(&planned, &[&obstacles[..], &["2 elections would not move"]].concat());
    assert_eq!(planned.stdout.matches("Would move ").count(), 3);
    sites.assert_undisturbed("easy").await;

    let flags = ["transfer", "--from=east", "--to=west", "--wait-ready"];
    let mut first = Process::spawn("transfer", &mut command(&sites.redis, &flags));
    for line in ["(2 of 3).", "/easy is Ready."] {
        first.until_logged(line).await;
    }
    first.signal(rustix::process::Signal::INT);
    let code = first.exit().await.code();
    let first = Outcome { code, stdout: String::new(), stderr: first.log() };
    assert_fails_with(&first, &obstacles);
    assert_fails_with(
        &first,
        &["3 elections did not move", "/stuck: it is still stopping", "/slow: "],
    );

    west.fixture.create(stopped(DEPLOYMENT, "missing")).await;
    west.fixture.patch(DEPLOYMENT, "paused", annotations("redleader.io/paused", None)).await;
    east.fixture.patch_pod(&pod, annotations(IS_STUCK, None)).await;
    sites.until_movable(EAST, 0).await;
    sites.evacuate(EAST, &[]).await.success();
    let unready = sites.evacuate(EAST, &["--wait-ready", "--timeout=5s"]).await;
    assert_fails_with(&unready, &["timed out after 5s", "/slow is not Ready at site west"]);

    west.fixture.set_ready(&west.until_pod_runs("slow").await, true).await;
    let said = sites.evacuate(EAST, &["--wait-ready"]).await.success();
    assert!(said.ends_with("Site east holds nothing.\n"), "{said}");
    for name in names {
        assert_eq!(sites.runs(name), ["east", "west"]);
    }
}

#[tokio::test]
async fn unknown_names_fail_a_killed_command_s_request_ends_and_force_empties_a_lost_site() {
    let mut sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites.until_movable(EAST, 0).await;
    for (flags, expected) in [
        (["--from=eats", "--to=west"], "no site is called \"eats\"; the sites are east, west"),
        (["--from=east", "--to=wets"], "no site is called \"wets\""),
        (["--election=apps/wbe", "--to=west"], "no site has such a workload"),
    ] {
        let arguments = [&["transfer"], &flags[..]].concat();
        assert_fails_with(&Outcome::of(command(&sites.redis, &arguments)).await, &[expected]);
    }

    let election = sites.election("web");
    let is_asked =
        async |sites: &Sites| !status(&sites.redis, &election).await["transfer"].is_null();
    sites[WEST].controllers.clear();
    let flags = ["transfer", "--election", &election, "--to=west", "--lease=1s"];
    let asking = Process::spawn("transfer", &mut command(&sites.redis, &flags));
    until("it has asked", async || is_asked(&sites).await).await;
    drop(asking);
    until("the request has ended", async || !is_asked(&sites).await).await;
    sites[WEST].start_controllers().await;
    sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(4).await;
    sites.assert_undisturbed("web").await;

    sites[EAST].controllers.clear();
    sites[EAST].fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 0 } })).await;
    sites[EAST].until_no_pod_runs("web").await;
    sites.until_state("web", "reserved").await;
    let unforced = sites.evacuate(EAST, &["--timeout=6s"]).await;
    assert_fails_with(&unforced, &["/web: site east does not answer"]);
    sites.evacuate(EAST, &["--force", "--wait-ready"]).await.success();
    sites[WEST]
        .fixture
        .until_event("web", "SiteActivated", "unplanned: site \"east\" did not answer")
        .await;
    assert_eq!(sites.runs("web"), ["east", "west"]);
    sites.evacuate(EAST, &[]).await.success();
}
