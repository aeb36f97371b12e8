//! Rule 12's count: which primary a majority of the witnesses names, and since when. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::witness_answer::{Primary, WitnessAnswer};
use crate::protocol::{Instant, Named, majority};
use crate::redis::endpoint::Address;

/// Witnesses that were asked within this time of each other have answered one question.
const ONE_QUESTION: Duration = Duration::from_millis(100);

/// Sentinels go on listing the dead until they are reset. So a majority that does not answer is
/// remembered only until one has, and only up to that of five. Otherwise a reset could never help.
const MOST_UNPROVEN: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Witness {
    /// `None` for an address in the URL. One that another witness listed must have the id that it
    /// was listed with, because its address may since have gone to another group.
    pub(crate) id: Option<String>,
    pub(crate) address: Address,
}

#[derive(Clone, Debug)]
pub(crate) enum Heard {
    Nothing,
    /// When the witness was asked, and what it answered.
    Answer(Instant, WitnessAnswer),
    Failure(String),
}

#[derive(Debug)]
pub(crate) struct Tally {
    pub(crate) witnesses: BTreeMap<Witness, Heard>,
    /// The group's size: every witness that any answer knows of.
    size: usize,
    /// Those that answer for a smaller group, which has no witness in common with ours.
    strays: BTreeSet<String>,
    /// The majority that Sentinels have needed. They forget each other, so it falls only when so many agree.
    remembered: usize,
    has_had_majority: bool,
    needed: usize,
    /// For each voter.
    named: Vec<Option<(Primary, Named)>>,
}

impl Tally {
    pub(crate) fn new(listed: impl IntoIterator<Item = Address>) -> Self {
        let unheard = |address| (Witness { id: None, address }, Heard::Nothing);
        let witnesses = listed.into_iter().map(unheard).collect();
        let mut tally = Self {
            witnesses,
            size: 0,
            strays: BTreeSet::new(),
            remembered: 0,
            has_had_majority: false,
            needed: 0,
            named: Vec::new(),
        };
        tally.count_members();
        tally.count_needed();
        tally
    }

    pub(crate) fn record(&mut self, witness: &Witness, heard: Heard) {
        let Some(old) = self.witnesses.get_mut(witness) else { return };
        let heard = match heard {
            Heard::Answer(_, it) if witness.id.as_ref().is_some_and(|id| *id != it.id) => {
                Heard::Failure("another witness than the group lists answers there".to_owned())
            }
            heard => heard,
        };
        // Every answer lists every witness, so a large Cluster must not be counted anew for each.
        let lists_the_same = matches!(
            (&*old, &heard),
            (Heard::Answer(_, old), Heard::Answer(_, new)) if old.id == new.id && old.others == new.others
        );
        let is_still_down = matches!((&*old, &heard), (Heard::Failure(_), Heard::Failure(_)));
        *old = heard;
        if !lists_the_same && !is_still_down {
            self.follow_membership();
            self.count_members();
        }
        self.count_needed();
        self.count_names();
    }

    pub(crate) fn named(&self, part: usize) -> Option<&(Primary, Named)> {
        self.named.get(part)?.as_ref()
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn needed(&self) -> usize {
        self.needed
    }

    pub(crate) fn answering(&self) -> usize {
        self.newest_answers().len()
    }

    /// Whether some witness may yet answer a question of that time.
    pub(crate) fn awaits(&self, since: Instant) -> bool {
        self.witnesses.values().any(|heard| match heard {
            Heard::Nothing => true,
            Heard::Answer(asked_at, _) => *asked_at < since,
            Heard::Failure(_) => false,
        })
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = (&Address, &str)> {
        self.witnesses.iter().filter_map(|(witness, heard)| match heard {
            Heard::Failure(reason) => Some((&witness.address, &**reason)),
            _ => None,
        })
    }

    fn answers(&self) -> impl Iterator<Item = (&Witness, Instant, &WitnessAnswer)> {
        self.witnesses.iter().filter_map(|(witness, heard)| match heard {
            Heard::Answer(asked_at, answer) => Some((witness, *asked_at, answer)),
            _ => None,
        })
    }

    /// One for each witness, however many addresses lead to it.
    fn newest_answers(&self) -> Vec<(Instant, &WitnessAnswer)> {
        let mut answers: Vec<_> = self.answers().map(|(_, at, it)| (at, it)).collect();
        answers.sort_by_key(|(asked_at, _)| std::cmp::Reverse(*asked_at));
        let mut ids = BTreeSet::new();
        answers.retain(|(_, it)| !self.strays.contains(&it.id) && ids.insert(&it.id));
        answers
    }

    /// Adds those that the answers list, unless the URL leads to them. While none answers, all stay.
    fn follow_membership(&mut self) {
        if self.answers().next().is_none() {
            return;
        }
        let in_url = self.answers().filter(|(witness, ..)| witness.id.is_none());
        let in_url: BTreeSet<_> = in_url.map(|(_, _, it)| &it.id).collect();
        let listed = self.answers().flat_map(|(_, _, it)| &it.others);
        let listed = listed.filter_map(|(id, address)| Some((id, address.as_ref()?)));
        let answering = self.answers().map(|(witness, _, it)| (&it.id, &witness.address));
        let is_in_url = |address: &Address| {
            self.witnesses.keys().take_while(|it| it.id.is_none()).any(|it| it.address == *address)
        };
        let wanted: BTreeSet<_> = listed.chain(answering).collect();
        let wanted: BTreeSet<_> = (wanted.into_iter())
            .filter(|(id, address)| !in_url.contains(id) && !is_in_url(address))
            .map(|(id, address)| Witness { id: Some(id.clone()), address: address.clone() })
            .collect();
        self.witnesses.retain(|witness, _| witness.id.is_none() || wanted.contains(witness));
        for witness in wanted {
            self.witnesses.entry(witness).or_insert(Heard::Nothing);
        }
    }

    fn count_members(&mut self) {
        let views: Vec<_> = self.answers().map(|(_, _, it)| (&it.id, it.members())).collect();
        let largest = views.iter().map(|(_, view)| view).max_by_key(|view| view.len());
        let is_stray = |view: &BTreeSet<_>| {
            largest.is_some_and(|largest| view.len() < largest.len() && view.is_disjoint(largest))
        };
        let (strays, ours): (Vec<_>, Vec<_>) = views.iter().partition(|(_, view)| is_stray(view));
        let members: BTreeSet<_> = ours.iter().flat_map(|(_, view)| view).collect();
        let agreeing = ours.iter().filter(|(_, view)| view.len() == members.len());
        let agreeing = agreeing.map(|(id, _)| id).collect::<BTreeSet<_>>().len();
        let (size, strays) = (members.len(), strays.iter().map(|(id, _)| (*id).clone()).collect());
        if agreeing >= self.remembered {
            self.remembered = self.remembered.min(majority(size));
        }
        // One that knows no other is a group only if the URL says so too.
        (self.size, self.strays) = (size.max(self.in_url().min(2)), strays);
    }

    fn in_url(&self) -> usize {
        self.witnesses.keys().take_while(|witness| witness.id.is_none()).count()
    }

    fn count_needed(&mut self) {
        let (answers, usual) = (self.newest_answers(), majority(self.size));
        self.needed = match answers.iter().filter_map(|(_, it)| Some(it.of_sentinel?.quorum)).max()
        {
            None => usual,
            Some(quorum) => {
                if answers.len() >= usual && self.size >= quorum {
                    (self.remembered, self.has_had_majority) = (self.remembered.max(usual), true);
                } else if !self.has_had_majority {
                    self.remembered = self.remembered.max(usual.min(MOST_UNPROVEN));
                }
                // Fewer than their own quorum must have forgotten the rest.
                let unknown = if self.size < quorum { quorum } else { 0 };
                usual.max(unknown).max(majority(self.in_url())).max(self.remembered)
            }
        };
    }

    fn count_names(&mut self) {
        let (answers, last) = (self.newest_answers(), self.needed - 1);
        let named_by_majority = |part: usize| {
            let named = answers
                .iter()
                .filter_map(|(at, it)| Some((it.primaries[part].as_ref()?, *at, *it)));
            named.clone().find_map(|(primary, ..)| {
                let agreeing = named.clone().filter(|(it, ..)| it.is(primary));
                let (_, at, _) = agreeing.clone().nth(last)?;
                let recent =
                    agreeing.clone().filter(|(_, asked_at, _)| *asked_at + ONE_QUESTION >= at);
                let mut since: Vec<_> =
                    recent.filter_map(|(.., it)| Some(it.of_sentinel?.since)).collect();
                since.sort_unstable();
                // A node that has restarted at a new address still gives its old one for itself.
                let (primary, ..) = agreeing.min_by_key(|(named, _, it)| named.node == it.id)?;
                Some((primary.clone(), Named { at, since: since.get(last).copied() }))
            })
        };
        let parts = answers.first().map_or(0, |(_, answer)| answer.primaries.len());
        self.named = (0..parts).map(named_by_majority).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::super::OfSentinel;
    use super::*;

    fn address(name: &str) -> Address {
        Address::announced(name, "1").unwrap()
    }

    /// At `at`, the witness `id` of the group `all` names the primary of this epoch.
    fn tell(tally: &mut Tally, at: &str, (id, all): (char, &str), epoch: u64, second: u64) {
        let witness = tally.witnesses.keys().find(|it| it.address == address(at)).unwrap().clone();
        let others = all.chars().filter(|it| *it != id).map(String::from);
        let primary = Primary { node: "p".into(), config_epoch: epoch, address: address("p") };
        let answer = WitnessAnswer {
            id: id.into(),
            others: others.map(|id| (id.clone(), Some(address(&id)))).collect(),
            primaries: vec![Some(primary)],
            of_sentinel: Some(OfSentinel { quorum: 1, since: Instant::default() }),
        };
        tally.record(&witness, Heard::Answer(Instant(Duration::from_secs(second)), answer));
    }

    fn named(tally: &Tally) -> Option<(u64, u64)> {
        tally.named(0).map(|(primary, named)| (primary.config_epoch, named.at.0.as_secs()))
    }

    #[test]
    fn the_witnesses_give_the_size_and_the_oldest_answer_of_the_majority_gives_the_time() {
        let mut tally = Tally::new([address("a")]);
        tell(&mut tally, "a", ('a', "abc"), 1, 10);
        assert_eq!((named(&tally), tally.size()), (None, 3));
        tell(&mut tally, "b", ('b', "abc"), 2, 20);
        assert_eq!(named(&tally), None);
        tell(&mut tally, "c", ('c', "abc"), 1, 30);
        assert_eq!(named(&tally), Some((1, 10)));
        tell(&mut tally, "a", ('a', "abc"), 2, 40);
        assert_eq!(named(&tally), Some((2, 20)));
    }

    #[test]
    fn no_witness_is_a_majority_by_two_addresses_or_by_knowing_no_other() {
        for all in ["abc", "a"] {
            let mut tally = Tally::new([address("one"), address("two")]);
            tell(&mut tally, "one", ('a', all), 1, 10);
            tell(&mut tally, "two", ('a', all), 1, 10);
            assert_eq!(named(&tally), None);
        }
    }

    fn lose(tally: &mut Tally, at: &str) {
        let witness = tally.witnesses.keys().find(|it| it.address == address(at)).unwrap().clone();
        tally.record(&witness, Heard::Failure(String::new()));
    }

    fn tell_all(tally: &mut Tally, ids: &str, all: &str) {
        ids.chars().for_each(|id| tell(tally, &id.to_string(), (id, all), 1, 10));
    }

    #[test]
    fn a_minority_that_forgets_the_others_is_no_group_and_a_majority_may_shrink_it() {
        let mut tally = Tally::new([address("a")]);
        tell_all(&mut tally, "abcde", "abcde");
        ["c", "d", "e"].into_iter().for_each(|at| lose(&mut tally, at));
        tell_all(&mut tally, "ab", "ab");
        assert_eq!((named(&tally), tally.needed()), (None, 3));
        tell_all(&mut tally, "abc", "abc");
        lose(&mut tally, "c");
        assert_eq!((named(&tally), tally.needed()), (Some((1, 10)), 2));
    }

    #[test]
    fn sentinels_that_list_more_dead_than_living_count_again_once_they_are_reset() {
        let mut tally = Tally::new([address("a")]);
        tell_all(&mut tally, "abc", "abcwxyz");
        assert_eq!(named(&tally), None);
        tell_all(&mut tally, "abc", "abc");
        assert_eq!((named(&tally), tally.needed()), (Some((1, 10)), 2));
    }

    #[test]
    fn most_of_the_listed_sentinels_are_needed_whatever_they_know() {
        let mut tally = Tally::new(["a", "b", "c", "d", "e"].map(address));
        tell_all(&mut tally, "ab", "ab");
        assert_eq!((named(&tally), tally.needed()), (None, 3));
    }

    #[test]
    fn a_stray_at_the_urls_address_neither_counts_nor_costs_a_witness() {
        let mut tally = Tally::new([address("service")]);
        tell(&mut tally, "service", ('a', "abc"), 1, 10);
        tell_all(&mut tally, "bc", "abc");
        tell(&mut tally, "service", ('x', "x"), 0, 20);
        assert_eq!((named(&tally), tally.size()), (Some((1, 10)), 3));
    }

    #[test]
    fn a_url_that_leads_to_two_groups_names_nobody() {
        let mut tally = Tally::new([address("a"), address("x")]);
        for (group, epoch) in [("abc", 1), ("xyz", 2)] {
            group.chars().for_each(|id| tell(&mut tally, &id.to_string(), (id, group), epoch, 10));
        }
        assert_eq!(named(&tally), None);
    }

    #[test]
    fn a_stranger_at_a_witnesss_old_address_is_not_counted() {
        let mut tally = Tally::new([address("a")]);
        tell(&mut tally, "a", ('a', "abc"), 1, 10);
        tell(&mut tally, "b", ('x', "xyz"), 1, 10);
        assert_eq!((named(&tally), tally.size(), tally.failures().count()), (None, 3, 1));
    }
}
