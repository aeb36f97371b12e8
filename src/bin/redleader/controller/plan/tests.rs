use super::*;

/// Reads `"name word word…"`. A pod is an owned, Ready, marked standby unless a word says otherwise.
fn member(description: &str) -> Member {
    let mut words = description.split(' ');
    let name = words.next().unwrap();
    let (mark, role) = (Some("web".into()), Some(Role::Standby));
    let mut pod =
        Pod { name: name.into(), uid: name.into(), ready: true, mark, role, ..Pod::default() };
    let owned = |revision| Membership::Owned { workload: "web".into(), revision };
    let mut membership = owned(1);
    for word in words {
        match word.split_once('=').unwrap_or((word, "")) {
            ("active", token) => (pod.role, pod.token) = (Some(Role::Active), token.parse().ok()),
            ("unready", _) => pod.ready = false,
            ("terminating", _) => pod.terminating = true,
            ("asked", _) => pod.is_asked_for = true,
            ("new", _) => (pod.mark, pod.role) = (None, None),
            ("mark", election) => pod.mark = Some(election.into()),
            ("created", second) => pod.created_s = second.parse().unwrap(),
            ("revision", number) => membership = owned(number.parse().unwrap()),
            ("loose", _) => membership = Membership::Unowned,
            ("orphan", _) => membership = Membership::Orphan,
            _ => panic!("unknown word {word}"),
        }
    }
    Member { pod: Arc::new(pod), membership }
}

fn describe(plan: &Plan) -> String {
    let names = |pods: &[Arc<Pod>]| pods.iter().map(|pod| &*pod.name).collect::<Vec<_>>().join(" ");
    match plan {
        Plan::StandBy(pods) => format!("stand by {}", names(pods)),
        Plan::Promote { chosen, others } => {
            format!("fence {}, promote {}", names(others), chosen.name)
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn the_label_strategy_plans_as_documented() {
    let election = ElectionId::new(&"default".into(), &"web".into());
    for (pods, expected) in [
        ("a active=5, b", "Idle"),
        ("a active=5, b revision=2", "Idle"),
        ("a active=5, b revision=2, c asked", "fence a b, promote c"),
        ("a active=5, b asked unready", "Idle"),
        ("a active=5, b asked new", "stand by b"),
        ("a active=5, b new, c new terminating", "stand by b"),
        (
            "a active=5 unready, b, c unready, d new terminating, e loose",
            "fence a c d e, promote b",
        ),
        ("a active=5 terminating, b", "fence a, promote b"),
        ("a active=5 loose, b", "fence a, promote b"),
        ("a active=5 orphan, b", "Idle"),
        ("a active=5 orphan unready, b", "fence a, promote b"),
        ("a active=5 unready, b unready", "stand by a"),
        ("a loose, b unready", "Idle"),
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
        let members: Vec<_> = pods.split(", ").map(member).collect();
        assert_eq!(describe(&plan_roles(&election, &members)), expected, "{pods}");
    }
}
