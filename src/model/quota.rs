//! Which objects fit into a cache of a limited size: the oldest, up to the first that does not.

use std::collections::{BTreeMap, BTreeSet};

use super::{Key, Meta};

#[derive(Clone, Copy, Debug)]
pub struct Total {
    pub objects: usize,
    pub bytes: usize,
}

/// Creation times are whole seconds, so keys break ties.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    created: Box<str>,
    key: Key,
}

impl Rank {
    fn of(meta: &Meta) -> Self {
        Self { created: meta.creation_timestamp.as_str().into(), key: meta.key() }
    }
}

/// Each map holds sizes. Every admitted object is older than every refused one.
pub struct Quota {
    total: Total,
    used: usize,
    admitted: BTreeMap<Rank, usize>,
    refused: BTreeMap<Rank, usize>,
    /// Refused before, and admitted since.
    pub promoted: BTreeSet<Key>,
}

impl Quota {
    pub fn new(total: Total) -> Self {
        Self { total, used: 0, admitted: BTreeMap::new(), refused: BTreeMap::new(), promoted: BTreeSet::new() }
    }

    /// Takes one version of an object in place of another. Returns the objects that this refuses, itself included.
    pub fn replace(&mut self, old: Option<&Meta>, new: Option<(&Meta, usize)>) -> Vec<Key> {
        old.into_iter().for_each(|old| self.forget(&Rank::of(old)));
        let new = new.map(|(meta, size)| (Rank::of(meta), size));
        let mut refused = Vec::new();
        if let Some((rank, size)) = new.clone() {
            self.enter(rank, size);
        }
        while !self.fits(0, 0) {
            refused.extend(self.refuse_newest());
        }
        while self.promote_oldest() {}
        if let Some((rank, _)) = new {
            self.promoted.remove(&rank.key);
            refused.retain(|key| *key != rank.key);
            refused.extend(self.refused.contains_key(&rank).then_some(rank.key));
        }
        refused
    }

    pub fn admits(&self, meta: &Meta) -> bool {
        self.admitted.contains_key(&Rank::of(meta))
    }

    /// Whether a version of `size` would be admitted in place of `old`, and have no other object refused.
    pub fn has_room(&self, old: Option<&Meta>, size: usize) -> bool {
        let old = old.map(Rank::of);
        match old.as_ref().and_then(|old| self.admitted.get(old)) {
            Some(held) => self.fits(0, size.saturating_sub(*held)),
            None => self.refused.keys().next().is_none_or(|first| Some(first) == old.as_ref()) && self.fits(1, size),
        }
    }

    fn fits(&self, more_objects: usize, more_bytes: usize) -> bool {
        self.admitted.len() + more_objects <= self.total.objects && self.used + more_bytes <= self.total.bytes
    }

    fn forget(&mut self, rank: &Rank) {
        self.used -= self.admitted.remove(rank).unwrap_or(0);
        self.refused.remove(rank);
        self.promoted.remove(&rank.key);
    }

    fn enter(&mut self, rank: Rank, size: usize) {
        if self.refused.keys().next().is_some_and(|first| *first < rank) {
            self.refused.insert(rank, size);
        } else {
            self.used += size;
            self.admitted.insert(rank, size);
        }
    }

    fn refuse_newest(&mut self) -> Option<Key> {
        let (rank, size) = self.admitted.pop_last()?;
        self.used -= size;
        self.promoted.remove(&rank.key);
        self.refused.insert(rank.clone(), size);
        Some(rank.key)
    }

    /// False if there is none, or it does not fit.
    fn promote_oldest(&mut self) -> bool {
        let fits = self.refused.values().next().is_some_and(|size| self.fits(1, *size));
        let Some((rank, size)) = fits.then(|| self.refused.pop_first()).flatten() else { return false };
        self.used += size;
        self.promoted.insert(rank.key.clone());
        self.admitted.insert(rank, size);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const TOTAL: Total = Total { objects: 4, bytes: 20 };

    /// A higher number is older, so that names do not give the order.
    fn meta(number: usize) -> Meta {
        Meta { name: number.to_string(), creation_timestamp: (9 - number).to_string(), ..Meta::default() }
    }

    fn oldest_that_fit(sizes: &BTreeMap<usize, usize>) -> BTreeSet<Key> {
        let mut used = 0;
        let fitting = sizes.iter().rev().take(TOTAL.objects).take_while(|(_, size)| {
            used += **size;
            used <= TOTAL.bytes
        });
        fitting.map(|(number, _)| meta(*number).key()).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn in_any_order_of_changes_the_oldest_that_fit_are_whole(
            changes in prop::collection::vec((0..8_usize, prop::option::of(1..12_usize), any::<bool>()), 1..40),
        ) {
            let mut quota = Quota::new(TOTAL);
            let mut sizes = BTreeMap::new();
            let mut whole = BTreeSet::new();
            for (number, size, fetches) in changes {
                let meta = meta(number);
                let old = sizes.remove(&number).map(|_| &meta);
                sizes.extend(size.map(|size| (number, size)));
                whole.remove(&meta.key());
                whole.extend(size.map(|_| meta.key()));
                for refused in quota.replace(old, size.map(|size| (&meta, size))) {
                    whole.remove(&refused);
                }
                if fetches {
                    whole.append(&mut quota.promoted);
                }
                prop_assert_eq!(&whole | &quota.promoted, oldest_that_fit(&sizes));
            }
        }
    }

    #[test]
    fn there_is_no_room_for_a_newcomer_or_an_edit_that_would_have_an_object_refused() {
        let mut quota = Quota::new(TOTAL);
        for number in [7, 6] {
            quota.replace(None, Some((&meta(number), 8)));
        }
        assert_eq!([4, 5].map(|size| quota.has_room(None, size)), [true, false]);
        assert_eq!([12, 13].map(|size| quota.has_room(Some(&meta(7)), size)), [true, false]);
        quota.replace(None, Some((&meta(5), 8)));
        assert_eq!([None, Some(&meta(5))].map(|old| quota.has_room(old, 1)), [false, true]);
    }
}
