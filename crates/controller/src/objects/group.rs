//! The workloads that one site has in an election, as it tells the other sites.

use std::fmt;

use super::snapshot::Snapshot;

/// Each workload's name and order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group(Vec<(String, Option<i32>)>);

impl Group {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self(snapshot.workloads.iter().map(|it| (it.name.to_string(), it.order())).collect())
    }

    pub fn read(text: &str) -> Option<Self> {
        let read = |member: &str| {
            let (name, order) = member.split_once('=')?;
            Some((name.to_owned(), order.parse().ok()))
        };
        text.split(',').map(read).collect::<Option<_>>().map(Self)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Says which of the workloads at `site` have no counterpart in this one: none with the same
    /// name, and none left over with the same order. Sites may name a workload differently.
    pub fn lacks(&self, theirs: &Self, site: &str) -> Option<String> {
        let mut spare = Vec::from_iter(&self.0);
        let mut lacking = Vec::from_iter(theirs.0.iter().filter(|_| theirs.size() > 1));
        for by_name in [true, false] {
            lacking.retain(|(name, order)| {
                let is_it = |it: &&(_, _)| if by_name { it.0 == *name } else { it.1 == *order };
                spare.iter().position(is_it).map(|index| spare.swap_remove(index)).is_none()
            });
        }
        let names = Vec::from_iter(lacking.iter().map(|(name, _)| &**name)).join(", ");
        (!names.is_empty()).then(|| format!("the group lacks {names}, which site {site} has"))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |(name, order): &(_, Option<i32>)| {
            format!("{name}={}", order.map(|it| it.to_string()).unwrap_or_default())
        };
        formatter.write_str(&Vec::from_iter(self.0.iter().map(text)).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counterpart_has_the_same_name_or_else_the_same_order() {
        for (ours, theirs, expected) in [
            ("api=2", "db=1,api=2", Some("db")),
            ("api=", "db=1,api=2", Some("db")),
            ("web=3", "db=1,api=2", Some("db, api")),
            ("b=1", "a=1,b=1", Some("a")),
            ("db-west=1,api-west=2", "db-east=1,api-east=2", None),
            ("db=5,api=6,web=7", "db=1,api=2", None),
            ("west=", "east=1", None),
        ] {
            let [own, other] = [ours, theirs].map(|text| Group::read(text).unwrap());
            let expected = expected.map(|it| format!("the group lacks {it}, which site east has"));
            assert_eq!((own.lacks(&other, "east"), own.to_string()), (expected, ours.to_owned()));
        }
    }
}
