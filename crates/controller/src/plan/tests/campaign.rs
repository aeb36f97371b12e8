use redleader_election::Failover;

use super::fixture::{LEASE, east, observed};
use crate::plan::campaign::CampaignMode;
use crate::plan::single_cluster;
use crate::plan::site::campaign::{Campaign, CampaignFacts, SiteCandidacy};

/// Each row is a series of observations, parted by ` > `, and the mode after the last.
#[test]
fn a_single_cluster_stands_for_its_workload_while_it_can_see() {
    for (series, expected) in [
        ("", "Done"),
        ("stale, cut-off", "Done"),
        ("workload", r#"Stand(Some("workload:web"))"#),
        ("workload paused", r#"Stand(Some("workload:web"))"#),
        ("former", "Stand(None)"),
        ("workload > former", r#"Stand(Some("workload:web"))"#),
        ("workload > workload name=new, workload", r#"Stand(Some("workload:web"))"#),
        ("workload > workload name=new", r#"Stand(Some("workload:new"))"#),
        ("former > workload", r#"Stand(Some("workload:web"))"#),
        ("workload > workload, stale", "Abstain"),
        ("workload > workload, cut-off", "Abstain"),
        ("workload, cut-off > workload", r#"Stand(Some("workload:web"))"#),
    ] {
        let mode = series.split(" > ").map(observed).fold(CampaignMode::Done, |previous, it| {
            single_cluster::campaign_mode(&it.snapshot, &previous, it.is_cut_off)
        });
        assert_eq!(format!("{mode:?}"), expected, "{series}");
    }
}

/// As above. `refused` stands for a stop that the API server has refused.
#[track_caller]
fn assert_site_modes(auto_pods: usize, table: &[(&str, &str)]) {
    for (series, expected) in table {
        let (mut campaign, mut mode) = (Campaign::default(), CampaignMode::Done);
        for text in series.split(" > ") {
            if text == "refused" {
                campaign.cannot_stop = true;
                continue;
            }
            let known = ["deleted", "recent", "incomplete"].into_iter();
            let seen = observed(&format!(
                "site, {}",
                known.fold(text.to_owned(), |it, word| it.replace(word, ""))
            ));
            mode = campaign.mode(&CampaignFacts {
                site: &east(),
                lease: LEASE,
                snapshot: &seen.snapshot,
                hold: seen.hold.as_ref(),
                is_hold_recent: text.contains("recent"),
                is_complete: !text.contains("incomplete"),
                auto_pods,
                is_cut_off: seen.is_cut_off,
                is_deleted: &|_| text.contains("deleted"),
            });
        }
        assert_eq!(describe(&mode), *expected, "{series}");
    }
}

fn describe(mode: &CampaignMode<SiteCandidacy>) -> String {
    let name = |failover| match failover {
        Failover::After(delay) => format!("auto {delay:?}"),
        Failover::Manual => "manual".to_owned(),
    };
    match *mode {
        CampaignMode::Done => "done".to_owned(),
        CampaignMode::Abstain => "abstain".to_owned(),
        CampaignMode::Stand(SiteCandidacy { by_transfer: Some(delay), failover, .. }) => {
            format!("{}, by transfer {delay:?}", name(failover))
        }
        CampaignMode::Stand(SiteCandidacy { failover, yields_for, .. })
            if !yields_for.is_zero() =>
        {
            format!("{}, yielding {yields_for:?}", name(failover))
        }
        CampaignMode::Stand(SiteCandidacy { failover, wanted, .. }) if failover != wanted => {
            format!("{}, then {}", name(failover), name(wanted))
        }
        CampaignMode::Stand(SiteCandidacy { failover, .. }) => name(failover),
    }
}

#[test]
fn in_auto_a_site_stands_with_a_delay_that_covers_its_slowest_stop() {
    assert_site_modes(
        10,
        &[
            ("workload replicas=0", "auto 65s"),
            ("workload replicas=0, hold west", "auto 65s"),
            ("workload, pod a grace=50", "auto 85s"),
            ("workload, pod a grace=50 finished", "auto 65s"),
            ("workload kind=StatefulSet replicas=0 asks=3", "auto 126s"),
            ("workload kind=StatefulSet asks=3 parallel", "auto 65s"),
            ("workload strategy=label, pod a grace=50", "auto 35s"),
            ("workload order=1, workload name=db order=2, pod a of=db grace=50", "auto 85s"),
        ],
    );
    assert_site_modes(20, &[("workload", "auto 69s")]);
}

#[test]
fn in_manual_a_site_stands_by_itself_only_where_the_workload_is_active() {
    assert_site_modes(
        10,
        &[
            ("workload failover=manual", "manual"),
            ("workload failover=manual strategy=label, pod a active=5", "manual"),
            ("workload failover=manual strategy=label, pod a active", "manual, by transfer 35s"),
            ("workload order=1, workload name=db order=2 failover=manual", "manual"),
            ("workload failover=manual replicas=0 prefer-site=east", "manual, by transfer 65s"),
            ("workload failover=manual replicas=0", "manual, by transfer 65s"),
            ("workload failover=manual replicas=0, hold west", "manual, by transfer 65s"),
            ("workload failover=manual replicas=0, hold east", "manual"),
            (
                "workload failover=manual replicas=0, hold east unconfirmed",
                "manual, by transfer 65s",
            ),
            ("workload failover=manual replicas=0, hold east unconfirmed, recent", "manual"),
            ("workload failover=manual replicas=0, hold west, recent", "manual, by transfer 65s"),
            ("workload failover=manual replicas=0, hold east past", "manual, by transfer 65s"),
        ],
    );
}

#[test]
fn a_site_that_lacks_part_of_the_group_takes_nothing_over_and_gives_nothing_up() {
    assert_site_modes(
        10,
        &[
            ("workload replicas=0, hold west, incomplete", "abstain"),
            ("workload failover=manual replicas=0, incomplete", "abstain"),
            ("workload replicas=0, hold east unconfirmed, incomplete", "auto 65s"),
            ("workload, incomplete", "auto 65s"),
        ],
    );
}

#[test]
fn a_workload_that_is_left_alone_never_fails_over() {
    assert_site_modes(
        10,
        &[
            ("workload paused", "manual"),
            ("workload paused replicas=0", "abstain"),
            ("workload, autoscaler", "manual"),
            ("workload strategy=label paused, pod a", "abstain"),
            ("workload order=1, workload name=db order=2 paused", "manual"),
        ],
    );
}

#[test]
fn a_running_workload_leaves_manual_only_once_its_site_leads() {
    assert_site_modes(
        10,
        &[
            ("workload noted=east:manual:7", "manual, then auto 65s"),
            ("workload, hold east manual", "manual, then auto 65s"),
            ("workload noted=east:manual:7, hold east token=8", "auto 65s"),
            ("workload noted=east:auto:7, hold east manual", "auto 65s"),
            ("workload replicas=0 noted=east:manual:7", "auto 65s"),
        ],
    );
}

#[test]
fn a_site_keeps_its_hold_until_it_has_dealt_with_a_workload_that_left() {
    assert_site_modes(
        10,
        &[
            ("", "done"),
            ("hold east", "done"),
            ("workload > hold east, deleted", "auto 65s"),
            ("workload > hold west, deleted", "done"),
            ("workload > hold east", "manual"),
            ("former fence=5", "manual"),
            ("former replicas=0, hold east", "manual"),
            ("former replicas=0, hold west", "abstain"),
        ],
    );
}

#[test]
fn a_replica_that_cannot_see_gives_way_unless_it_cannot_stop_the_workload_either() {
    assert_site_modes(
        10,
        &[
            ("workload, stale", "abstain"),
            ("workload, cut-off", "abstain"),
            ("workload, stale > refused > workload, stale", "auto 65s"),
            ("refused > workload replicas=0, stale", "abstain"),
            ("refused > workload > workload, stale", "abstain"),
        ],
    );
}

#[test]
fn a_site_leaves_a_free_election_to_the_preferred_one_unless_it_runs_the_workload() {
    assert_site_modes(
        10,
        &[
            ("workload replicas=0 prefer-site=west", "auto 65s, yielding 75s"),
            ("workload replicas=0 prefer-site=east", "auto 65s"),
            ("workload prefer-site=west", "auto 65s"),
        ],
    );
}
