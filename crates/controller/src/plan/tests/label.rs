use super::fixture::{describe, observed};
use crate::plan::workload::plan;

#[test]
fn the_label_strategy_plans_as_documented() {
    for (pods, expected) in [
        ("a active=5, b", "idle"),
        ("a active=5, b revision=2", "idle"),
        ("a active=5, b revision=2, c asked", "fence a b, promote c"),
        ("a active=5, b asked unready", "idle"),
        ("a active=5, b asked new", "stand by b"),
        ("a active=5, b new, c new terminating", "stand by b"),
        (
            "a active=5 unready, b, c unready, d new terminating, e unowned",
            "fence a c d e, promote b",
        ),
        ("a active=5 terminating, b", "fence a, promote b"),
        ("a active=5 unowned, b", "fence a, promote b"),
        ("a active=5 orphan, b", "idle"),
        ("a active=5 orphan unready, b", "fence a, promote b"),
        ("a active=5 unready, b unready", "stand by a"),
        ("a unowned, b unready", "idle"),
        ("a, b revision=2 created=9, c revision=2 created=3", "fence a b, promote c"),
        ("web-10, web-9", "fence web-10, promote web-9"),
        ("a active, b active=5", "stand by a"),
        ("a active=5, b active=6", "stand by a"),
        ("a, b active", "fence b, promote a"),
        ("a new, b new, c new", "stand by a"),
        ("a, b new, c new", "fence b c, promote a"),
        ("a new unready, b new unready", "stand by a b"),
        ("a active=5 unready, b new", "stand by a b"),
        ("a active=5 mark=other, b mark=other", "stand by a"),
        ("a mark=other, b active=5 mark=other", "stand by a b"),
    ] {
        let text = format!("workload strategy=label, pod {}", pods.replace(", ", ", pod "));
        assert_eq!(describe(&plan(&observed(&text).snapshot)), expected, "{pods}");
    }
}
