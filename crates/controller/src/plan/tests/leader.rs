use std::time::Duration;

use redleader_election::Failover;

use super::fixture::{east, observed};
use crate::objects::hold::FailoverMode;
use crate::plan::campaign::CampaignMode;
use crate::plan::leader::{Duty, Exit, duty};
use crate::plan::single_cluster;
use crate::plan::site::campaign::candidacy;
use crate::plan::site::leader::{LeaderStep, PendingTransfer, step};

#[test]
fn a_leader_answers_first_then_writes_and_records_its_hold_last() {
    let auto = Some(("east", FailoverMode::Auto));
    for (text, held_as, expected) in [
        ("workload", None, "idle"),
        ("workload replicas=3", None, "write"),
        ("workload noted=east:auto:7", None, "record"),
        ("site, workload fence=7 noted=east:auto:7", auto, "idle"),
        ("site, workload fence=7", auto, "record"),
        ("site, workload fence=7 noted=east:manual:7", auto, "record"),
        ("site, workload fence=7 noted=old:auto:7", auto, "record"),
        ("site, workload replicas=0 noted=east:manual:7", auto, "write"),
        ("site, workload replicas=0 asked=42", auto, "confirm 42"),
        ("site, workload fence=7 noted=east:auto:7 confirmed=42", auto, "idle"),
        ("site, workload paused asked=42", auto, "idle"),
        ("site, workload paused noted=east:manual:7", auto, "record"),
    ] {
        let found = match duty(&observed(text).snapshot, held_as) {
            Duty::Idle => "idle".to_owned(),
            Duty::ConfirmHold(_, nonce) => format!("confirm {nonce}"),
            Duty::Write => "write".to_owned(),
            Duty::RecordHold(_) => "record".to_owned(),
        };
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn a_single_cluster_s_leader_releases_when_asked_and_leaves_when_its_mode_changes() {
    let at = |site: &str| Some(site.to_owned());
    for (mode, is_asked, expected) in [
        (CampaignMode::Stand(at("a")), false, None),
        (CampaignMode::Stand(at("a")), true, Some(Exit::Release)),
        (CampaignMode::Stand(at("b")), false, Some(Exit::Leave)),
        (CampaignMode::Abstain, true, Some(Exit::Leave)),
        (CampaignMode::Done, false, Some(Exit::Leave)),
    ] {
        assert_eq!(
            single_cluster::exit(&at("a"), &mode, is_asked),
            expected,
            "{mode:?} {is_asked}"
        );
    }
}

#[test]
fn a_site_s_leader_stops_its_workload_only_for_another_site() {
    let auto = |seconds| Failover::After(Duration::from_secs(seconds));
    let wants = |wanted| CampaignMode::Stand(candidacy(wanted));
    for (text, mode, accepted_by, expected) in [
        ("workload", wants(auto(65)), None, LeaderStep::Maintain),
        ("workload", wants(auto(65)), Some("west"), LeaderStep::Drain),
        ("workload paused", wants(auto(65)), Some("west"), LeaderStep::Drain),
        ("workload", wants(auto(65)), Some("east"), LeaderStep::Leave),
        ("workload", wants(auto(69)), None, LeaderStep::ChangeFailover(auto(69))),
        ("workload", wants(auto(69)), Some("west"), LeaderStep::ChangeFailover(auto(69))),
        ("former", wants(Failover::Manual), None, LeaderStep::ChangeFailover(Failover::Manual)),
        ("former", wants(auto(65)), Some("west"), LeaderStep::CleanUp),
        ("", wants(auto(65)), Some("west"), LeaderStep::Retire),
        ("workload", CampaignMode::Abstain, Some("west"), LeaderStep::Leave),
        ("", CampaignMode::Done, None, LeaderStep::Leave),
    ] {
        let transfer =
            accepted_by.map(|site| PendingTransfer { accepted_by: Some(site.to_owned()) });
        let snapshot = observed(&format!("site, {text}")).snapshot;
        let found = step(&east(), auto(65), &mode, &snapshot, transfer.as_ref());
        assert_eq!(found, expected, "{text}, {mode:?}, {accepted_by:?}");
    }
}
