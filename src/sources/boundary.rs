//! Which sources are accepted, kept current as objects change.
//!
//! Sources are judged in order, and an accepted one counts against those after it. A change puts
//! only its *neighbours* in doubt: the sources whose names, namespaces or destinations it touches.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::claims::{Claims, Judgement};
use super::index::{Reach, Text};
use super::{Holding, Ownership, Request, Settings, SourceSpec, StoredSource, marks, rules};
use crate::model::Note;

#[derive(Default)]
pub struct Boundary {
    claims: Claims,
    /// A source that is being deleted has none.
    verdicts: HashMap<Text, Result<(), Note>>,
    in_doubt: HashSet<Text>,
}

/// Established sources come first, so that a newcomer cannot break a working team; then the oldest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank<'a> {
    is_newcomer: bool,
    created: &'a str,
    name: &'a Text,
}

impl Boundary {
    pub fn set_source(&mut self, name: &str, request: Option<Request>) {
        self.set(name, request, |claims| &mut claims.requests);
    }

    pub fn set_project(&mut self, name: &str, holding: Option<Holding>) {
        self.set(name, holding, |claims| &mut claims.projects);
    }

    pub fn set_application(&mut self, name: &str, ownership: Option<Ownership>) {
        self.set(name, ownership, |claims| &mut claims.applications);
    }

    /// While a source's projects are being written, no other may take what they are about to hold.
    pub fn set_writing(&mut self, name: &str, is_writing: bool) {
        let reach = self.claims.wanted_reach(name).filter(|_| is_writing).cloned();
        self.set(name, reach, |claims| &mut claims.writing);
    }

    /// A source's spec, unless it is refused. Only those in Argo CD's namespace are judged together.
    pub fn accepted<'s>(&self, settings: &Settings, source: &'s StoredSource) -> Result<&'s SourceSpec, Note> {
        match self.verdict(&source.meta.name) {
            Some(verdict) if source.meta.namespace == settings.argocd_namespace => {
                verdict.clone().and_then(|()| source.spec())
            }
            _ => rules::check(settings, source),
        }
    }

    pub fn is_settled(&self) -> bool {
        self.in_doubt.is_empty()
    }

    /// Judges the sources that are in doubt, and returns those whose verdict changed.
    pub fn settle(&mut self) -> Vec<Text> {
        let Self { claims, verdicts, in_doubt } = self;
        let mut waiting: BTreeSet<_> = std::mem::take(in_doubt).iter().filter_map(|name| rank(claims, name)).collect();
        let is_everyone = waiting.len() == claims.requests.len();
        let mut changed = Vec::new();
        while let Some(turn) = waiting.pop_first() {
            let name = turn.name;
            let Some(request) = claims.requests.get(name).filter(|request| !request.deleting) else { continue };
            let is_ahead =
                |other: &str| is_accepted(verdicts, other) && rank(claims, other).is_some_and(|it| it < turn);
            let verdict = Judgement { claims, name, request, is_ahead: &is_ahead }.verdict();
            if verdict.is_ok() != is_accepted(verdicts, name) && !is_everyone {
                let neighbours = neighbours(claims, name, &claims.whole_reach(name));
                waiting.extend(neighbours.iter().filter_map(|other| rank(claims, other)).filter(|other| *other > turn));
            }
            if verdicts.get(name) != Some(&verdict) {
                verdicts.insert(name.clone(), verdict);
                changed.push(name.clone());
            }
        }
        changed
    }

    /// As of the last [`Self::settle`].
    pub fn verdict(&self, name: &str) -> Option<&Result<(), Note>> {
        self.verdicts.get(name)
    }

    /// Judges a source that is not stored yet, as if it came last.
    pub fn admit(&self, name: &str, request: &Request) -> Result<(), Note> {
        let is_established = |other: &str| self.claims.requests.get(other).is_some_and(|other| other.established);
        // An established source is not held back by one that is itself waiting to get in.
        let is_ahead =
            |other: &str| is_accepted(&self.verdicts, other) && (is_established(other) || !request.established);
        Judgement { claims: &self.claims, name, request, is_ahead: &is_ahead }.verdict()
    }

    fn set<T: PartialEq>(&mut self, name: &str, value: Option<T>, part: fn(&mut Claims) -> &mut HashMap<Text, T>) {
        if part(&mut self.claims).get(name) == value.as_ref() {
            return;
        }
        let name = Text::from(name);
        let before = self.claims.whole_reach(&name);
        match value {
            Some(value) => part(&mut self.claims).insert(name.clone(), value),
            None => part(&mut self.claims).remove(&name),
        };
        let after = self.claims.whole_reach(&name);
        match self.claims.requests.get(&name) {
            Some(request) if !request.deleting => drop(self.in_doubt.insert(name.clone())),
            Some(_) => drop(self.verdicts.remove(&name)),
            None => {
                self.verdicts.remove(&name);
                self.in_doubt.remove(&name);
            }
        }
        if before != after {
            self.claims.index.remove(&name, &before);
            self.claims.index.insert(&name, &after);
            self.doubt_neighbours(&name, &before);
        }
        self.doubt_neighbours(&name, &after);
    }

    fn doubt_neighbours(&mut self, name: &str, reach: &Reach) {
        // While the caches load, every source is in doubt already.
        if self.verdicts.is_empty() {
            return;
        }
        self.in_doubt.extend(neighbours(&self.claims, name, reach));
    }
}

fn is_accepted(verdicts: &HashMap<Text, Result<(), Note>>, name: &str) -> bool {
    verdicts.get(name).is_some_and(Result::is_ok)
}

fn rank<'a>(claims: &'a Claims, name: &str) -> Option<Rank<'a>> {
    let (name, request) = claims.requests.get_key_value(name)?;
    Some(Rank {
        is_newcomer: !request.established && claims.own_project(name).is_none(),
        created: &request.created,
        name,
    })
}

/// The sources whose verdict can depend on `name` having `reach`.
fn neighbours(claims: &Claims, name: &str, reach: &Reach) -> Vec<Text> {
    let index = &claims.index;
    let restricted = marks::restricted(name);
    let by_name = marks::sources_naming(name).chain([restricted.as_str()]);
    let sharing = reach.namespaces.iter().flat_map(|namespace| index.living_in(namespace));
    let deploying_here = reach.namespaces.iter().flat_map(|namespace| index.deploying_to(namespace));
    let deployed_to = reach.patterns.iter().flat_map(|pattern| index.matched_by(pattern));
    let by_reach = sharing.chain(deploying_here.chain(deployed_to).map(|(_, other)| other));
    let sources =
        by_name.chain(by_reach.map(|other| &**other)).filter_map(|other| claims.requests.get_key_value(other));
    sources.map(|(other, _)| other.clone()).collect()
}

#[cfg(test)]
mod tests;
