//! Finds the teams that can deploy to the same namespace, without trying every pair.
//!
//! Two patterns overlap only if the plain start of one begins the other's, and likewise their ends. So each
//! place is filed under both, and looked up by the one that is longer.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::glob::{affixes, can_overlap};
use super::index::Text;
use super::{Destination, Project, Settings, marks, rules};
use crate::model::{Note, Object, Reason};

/// A destination. All three texts are globs.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    namespace: String,
    server: String,
    name: String,
    is_local: bool,
}

impl Place {
    fn of(settings: &Settings, destination: &Destination) -> Self {
        let Destination { server, name, namespace, .. } = destination.clone();
        Self { namespace, server, name, is_local: rules::is_local(settings, destination) }
    }

    /// Where a project lets its team deploy. Nowhere, unless it is a team's project of ours.
    pub fn all_of(settings: &Settings, project: &Object<Project>) -> Vec<Self> {
        let is_a_teams = marks::owner(&project.meta) == Some(&project.meta.name);
        let destinations = if is_a_teams { &project.body.spec.destinations[..] } else { &[] };
        destinations.iter().map(|destination| Self::of(settings, destination)).collect()
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.shares_a_cluster_with(other) && can_overlap(&self.namespace, &other.namespace)
    }

    /// Only Argo CD knows which name goes with which remote server.
    fn shares_a_cluster_with(&self, other: &Self) -> bool {
        let both_match = |one: &str, other: &str| !one.is_empty() && !other.is_empty() && can_overlap(one, other);
        (self.is_local && other.is_local)
            || [&self.server, &self.name, &other.server, &other.name].into_iter().any(|pattern| pattern == "*")
            || both_match(&self.server, &other.server)
            || both_match(&self.name, &other.name)
    }

    /// The end is reversed, so that it can be looked up as a start is.
    fn start_and_end(&self) -> [String; 2] {
        let (start, end) = affixes(&self.namespace);
        [start.into(), end.chars().rev().collect()]
    }
}

#[derive(Default)]
pub struct Sharing {
    places: HashMap<Text, Vec<Rc<Place>>>,
    teams: BTreeMap<Rc<Place>, BTreeSet<Text>>,
    by_start: Filed,
    by_end: Filed,
}

impl Sharing {
    /// Returns the teams whose warning may have changed.
    pub fn set(&mut self, team: &str, places: Vec<Place>) -> BTreeSet<Text> {
        let team = Text::from(team);
        let places: Vec<_> = places.into_iter().map(Rc::new).collect();
        let mut concerned = BTreeSet::new();
        let before = self.places.remove(&team).unwrap_or_default();
        if before != places {
            for place in &before {
                concerned.extend(self.told_of(&team, place));
                self.leave(&team, place);
            }
            for place in &places {
                self.enter(&team, place);
                concerned.extend(self.told_of(&team, place));
            }
        }
        self.places.extend((!places.is_empty()).then_some((team, places)));
        concerned
    }

    /// Names the first team that shares the first destination that is shared.
    pub fn warning(&self, settings: &Settings, team: &str, destinations: &[Destination]) -> Option<Note> {
        destinations.iter().find_map(|destination| {
            let place = Place::of(settings, destination);
            let first_other = |teams: &BTreeSet<Text>| teams.iter().find(|other| ***other != *team).cloned();
            let other = self.teams_overlapping(&place).filter_map(first_other).min()?;
            let message = format!(
                "the destination {:?} on {:?} overlaps one of the source {other:?}, so each team can change the \
                 other's workloads and read its Secrets there",
                destination.namespace,
                destination.cluster()
            );
            Some(Note::new(Reason::SharedDestination, message))
        })
    }

    /// The teams whose warning may name `team` because of `place`. Only the first two there are ever named.
    fn told_of(&self, team: &Text, place: &Place) -> Vec<Text> {
        let may_be_named = self.teams.get(place).is_some_and(|teams| teams.iter().take(2).any(|first| first == team));
        if may_be_named { self.teams_overlapping(place).flatten().cloned().collect() } else { Vec::new() }
    }

    fn teams_overlapping<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = &'a BTreeSet<Text>> {
        let [start, end] = place.start_and_end();
        let candidates = if start.len() >= end.len() { self.by_start.like(&start) } else { self.by_end.like(&end) };
        candidates.into_iter().filter(|other| place.overlaps(other)).filter_map(|other| self.teams.get(other))
    }

    fn enter(&mut self, team: &Text, place: &Rc<Place>) {
        let [start, end] = place.start_and_end();
        self.by_start.0.entry(start).or_default().insert(place.clone());
        self.by_end.0.entry(end).or_default().insert(place.clone());
        self.teams.entry(place.clone()).or_default().insert(team.clone());
    }

    fn leave(&mut self, team: &Text, place: &Place) {
        let Some(teams) = self.teams.get_mut(place) else { return };
        teams.remove(team);
        if teams.is_empty() {
            let [start, end] = place.start_and_end();
            self.by_start.remove(&start, place);
            self.by_end.remove(&end, place);
            self.teams.remove(place);
        }
    }
}

#[derive(Default)]
struct Filed(BTreeMap<String, BTreeSet<Rc<Place>>>);

impl Filed {
    /// The places under a text that begins `text`, or that `text` begins.
    fn like(&self, text: &str) -> Vec<&Place> {
        let shorter = text.char_indices().filter_map(|(length, _)| self.0.get(&text[..length]));
        let longer = self.0.range(text.to_owned()..).take_while(|(other, _)| other.starts_with(text));
        shorter.chain(longer.map(|(_, places)| places)).flatten().map(Rc::as_ref).collect()
    }

    fn remove(&mut self, text: &str, place: &Place) {
        if self.0.get_mut(text).is_some_and(|places| places.remove(place) && places.is_empty()) {
            self.0.remove(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::LOCAL_SERVER;
    use crate::sources::fixtures::settings;
    use proptest::prelude::*;
    use rstest::rstest;

    fn destination(cluster: &str, namespace: &str) -> Destination {
        let (server, name) = if cluster.contains(':') { (cluster, "") } else { ("", cluster) };
        Destination { server: server.into(), name: name.into(), namespace: namespace.into(), ..Destination::default() }
    }

    fn places(destinations: &[Destination]) -> Vec<Place> {
        destinations.iter().map(|destination| Place::of(&settings(), destination)).collect()
    }

    #[rstest]
    #[case(LOCAL_SERVER, "https://*", true)]
    #[case(LOCAL_SERVER, "https://remote.example", false)]
    #[case("prod", "prod*", true)]
    #[case("prod", "dev", false)]
    #[case("https://remote.example", "*", true)]
    fn a_namespace_is_shared_only_on_the_same_cluster(#[case] one: &str, #[case] other: &str, #[case] is_shared: bool) {
        let mut sharing = Sharing::default();
        sharing.set("a", places(&[destination(one, "shared")]));
        assert_eq!(sharing.warning(&settings(), "b", &[destination(other, "shared")]).is_some(), is_shared);
        assert_eq!(sharing.warning(&settings(), "a", &[destination(one, "shared")]), None);
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn each_team_is_told_what_trying_every_pair_finds_and_when_that_changes(
            changes in prop::collection::vec(("[a-e]", prop::collection::vec("(a|b|\\*|\\?|\\{a,bb\\}){1,3}", 0..3)), 1..20),
        ) {
            let mut sharing = Sharing::default();
            let mut all: BTreeMap<String, Vec<Destination>> = BTreeMap::new();
            let mut told = BTreeMap::new();
            for (changed, patterns) in changes {
                let destinations: Vec<_> = patterns.iter().map(|pattern| destination(LOCAL_SERVER, pattern)).collect();
                let concerned = sharing.set(&changed, places(&destinations));
                all.insert(changed.clone(), destinations);
                for (team, own) in &all {
                    let overlaps = |theirs: &Destination| own.iter().any(|it| can_overlap(&it.namespace, &theirs.namespace));
                    let is_shared = all.iter().any(|(other, theirs)| other != team && theirs.iter().any(overlaps));
                    let warning = sharing.warning(&settings(), team, own);
                    prop_assert_eq!(warning.is_some(), is_shared);
                    let is_the_same = told.insert(team.clone(), warning.clone()) == Some(warning);
                    prop_assert!(is_the_same || *team == changed || concerned.contains(team.as_str()));
                }
            }
        }
    }
}
