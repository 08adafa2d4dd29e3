//! Finds a principal's entries across both lists: which one is ours, and what the others say.

use std::collections::{HashMap, HashSet};

use super::aws_auth::list::{Entry, Key, List};
use super::aws_auth::map::{Broken, Map};
use super::mapping::Wanted;
use super::record::{Claim, Principal};
use crate::reason::{Note, Reason};

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub list: &'a List,
    pub index: usize,
}

impl<'a> Place<'a> {
    pub fn entry(&self) -> &'a Entry {
        &self.list.entries[self.index]
    }

    fn is(&self, other: &Self) -> bool {
        (self.list.key, self.index) == (other.list.key, other.index)
    }
}

pub struct Lookup<'a> {
    map: &'a Map,
    places: HashMap<Principal, Vec<Place<'a>>>,
    sso: Vec<&'a str>,
    /// Claims cover only entries that are exactly as we wrote them.
    exact_only: bool,
}

impl<'a> Lookup<'a> {
    pub fn new(map: &'a Map, exact_only: bool) -> Self {
        let count = map.lists.iter().flatten().map(|list| list.entries.len()).sum();
        let (mut places, mut sso) = (HashMap::<_, Vec<_>>::with_capacity(count), Vec::new());
        for list in map.lists.iter().flatten() {
            for (index, entry) in list.entries.iter().enumerate() {
                places.entry(entry.principal).or_default().push(Place { list, index });
                sso.extend(entry.sso.as_deref());
            }
        }
        Self { map, places, sso, exact_only }
    }

    fn places(&self, principal: &Principal) -> &[Place<'a>] {
        self.places.get(principal).map_or(&[], Vec::as_slice)
    }

    pub fn broken_mentioning(&self, arn: &str) -> Option<&'a Broken> {
        self.map.lists.iter().filter_map(|list| list.as_ref().err()).find(|broken| broken.mentions(arn))
    }

    /// The entry that a claim is about: one that says what we wrote, in our spelling if there is a
    /// choice, or else the principal's only one, which has drifted. Among several that all differ we
    /// cannot tell, so none is ours.
    pub fn claimed(&self, principal: &Principal, claim: &Claim, wanted: Option<&Wanted>) -> Option<Place<'a>> {
        let places = self.places(principal);
        let as_written = |place: &&Place| match wanted.filter(|wanted| wanted.digest == claim.grant) {
            Some(wanted) => place.entry().grant == wanted.grant,
            None => place.entry().grant.digest() == claim.grant,
        };
        let respelled = |place: &&Place| places.len() > 1 && !place.list.is_in_our_spelling(place.index);
        places.iter().filter(as_written).min_by_key(respelled).copied().or_else(|| match places {
            [only] if !self.exact_only && self.broken_mentioning(&only.entry().arn).is_none() => Some(*only),
            _ => None,
        })
    }

    /// The principal's entries apart from `ours`.
    pub fn foreign(&self, principal: &Principal, ours: Option<Place>) -> Vec<Place<'a>> {
        self.places(principal).iter().filter(|place| ours.is_none_or(|ours| !ours.is(place))).copied().collect()
    }

    /// Compares with the foreign entries that the authenticator may use: the last in `mapRoles`,
    /// else in `mapUsers` the last of each spelling.
    pub fn conflict(&self, foreign: &[Place], wanted: &Wanted) -> Option<Note> {
        let arn = &wanted.arn.text;
        let mut spellings = HashSet::new();
        let differing = match foreign.iter().rfind(|place| place.list.key == Key::Roles) {
            Some(last) => Some(last).filter(|place| place.entry().grant != wanted.grant),
            None => foreign
                .iter()
                .rev()
                .find(|place| spellings.insert(&place.entry().arn) && place.entry().grant != wanted.grant),
        };
        let found = match differing {
            Some(place) => {
                let grant = &place.entry().grant;
                format!(
                    "{} already maps {arn} to the user {:?} with the groups {:?}",
                    place.list.key.name(),
                    grant.username,
                    grant.groups
                )
            }
            None if self.sso.iter().any(|pattern| arn.to_lowercase().contains(pattern)) => {
                format!("an sso entry in mapRoles also matches {arn}")
            }
            None => return None,
        };
        Some(Note::new(
            Reason::ForeignEntryConflict,
            format!("{found}, and that entry is not ours: remove it, or make this mapping equal to it"),
        ))
    }
}
