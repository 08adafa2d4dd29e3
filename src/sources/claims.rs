//! What each source asks for and each project holds, and the rules that judge one source against the rest.
//!
//! An Application may use any project that lists its namespace, and in Argo CD's namespace any
//! project at all. So no team may be able to write into another's source namespace, or Argo CD's.

use std::collections::HashMap;

use super::index::{Index, Reach, Text};
use super::marks::{self, ADOPT};
use super::rules::{self, local_patterns};
use super::{Project, Settings, StoredSource};
use crate::model::{Meta, Note, Object, Reason};

/// What a source asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub created: String,
    /// Its status shows a source namespace in force.
    pub established: bool,
    pub deleting: bool,
    adopts: bool,
    /// Or why it is refused whatever else exists.
    pub wanted_reach: Result<Reach, Note>,
}

impl Request {
    pub fn of(settings: &Settings, source: &StoredSource) -> Self {
        let wanted_reach = rules::check(settings, source)
            .map(|spec| Reach::new([spec.source_namespace.as_str()], local_patterns(settings, &spec.destinations)));
        Self {
            created: source.meta.creation_timestamp.clone(),
            established: source.fields().source_namespace.is_some(),
            deleting: source.meta.is_deleting(),
            adopts: source.meta.annotation(ADOPT).is_some_and(|text| text.trim().eq_ignore_ascii_case("true")),
            wanted_reach,
        }
    }
}

/// Whose a project or an Application is.
#[derive(Clone, Debug, PartialEq)]
pub enum Ownership {
    Source(Text),
    Adoptable,
    Foreign,
}

impl Ownership {
    pub fn of(meta: &Meta) -> Self {
        match marks::owner(meta) {
            Some(source) => Self::Source(source.into()),
            None if marks::is_adoptable(meta) => Self::Adoptable,
            None => Self::Foreign,
        }
    }
}

/// What a project holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    ownership: Ownership,
    reach: Reach,
}

impl Holding {
    pub fn of(settings: &Settings, project: &Object<Project>) -> Self {
        let namespaces = marks::held_namespaces(project);
        let patterns = local_patterns(settings, &project.body.spec.destinations);
        Self { ownership: Ownership::of(&project.meta), reach: Reach::new(namespaces, patterns) }
    }
}

/// Everything in Argo CD's namespace, by name.
#[derive(Default)]
pub struct Claims {
    pub requests: HashMap<Text, Request>,
    pub projects: HashMap<Text, Holding>,
    pub applications: HashMap<Text, Ownership>,
    /// What a project will hold once a write that is under way has landed.
    pub writing: HashMap<Text, Reach>,
    /// Of [`Self::whole_reach`], for each name.
    pub index: Index,
}

impl Claims {
    /// All that could count for `name` against another source.
    pub fn whole_reach(&self, name: &str) -> Reach {
        let parts = || self.held(name).chain(self.unadopted(name)).chain(self.wanted_reach(name));
        let namespaces = parts().flat_map(|reach| &reach.namespaces).cloned();
        Reach::new(namespaces, parts().flat_map(|reach| &reach.patterns).cloned())
    }

    /// The reach of the team's project, if that is ours. It counts even after its source is deleted.
    pub fn own_project(&self, name: &str) -> Option<&Reach> {
        let project = self.projects.get(name)?;
        matches!(&project.ownership, Ownership::Source(owner) if **owner == *name).then_some(&project.reach)
    }

    pub fn wanted_reach(&self, name: &str) -> Option<&Reach> {
        self.requests.get(name)?.wanted_reach.as_ref().ok()
    }

    fn held(&self, name: &str) -> impl Iterator<Item = &Reach> {
        self.own_project(name).into_iter().chain(self.writing.get(name))
    }

    /// A project that is not ours but has a source's name, as before adoption. A team lives there, so
    /// other sources must keep out, but it gives its own source no standing.
    fn unadopted(&self, name: &str) -> Option<&Reach> {
        let is_unadopted = self.requests.contains_key(name) && self.own_project(name).is_none();
        self.projects.get(name).filter(|_| is_unadopted).map(|project| &project.reach)
    }
}

/// The case of one source.
pub struct Judgement<'a> {
    pub claims: &'a Claims,
    pub name: &'a str,
    pub request: &'a Request,
    /// Whether the source of this name is accepted, and comes first.
    pub is_ahead: &'a dyn Fn(&str) -> bool,
}

impl Judgement<'_> {
    /// What a source already holds is not checked again, so nothing that appears later evicts it.
    pub fn verdict(&self) -> Result<(), Note> {
        let wanted_reach = self.request.wanted_reach.as_ref().map_err(Note::clone)?;
        self.check_names().map_err(|message| Note::new(Reason::NameConflict, message))?;
        for namespace in &wanted_reach.namespaces {
            self.check_namespace(namespace).map_err(|message| Note::new(Reason::NamespaceTaken, message))?;
        }
        for pattern in &wanted_reach.patterns {
            self.check_destination(pattern).map_err(|message| Note::new(Reason::DestinationOverlap, message))?;
        }
        Ok(())
    }

    fn check_names(&self) -> Result<(), String> {
        if self.name == "default" {
            return Err("\"default\" is Argo CD's own project: rename the source".into());
        }
        for output in [self.name, &marks::restricted(self.name)] {
            let found = self.claims.projects.get(output).map(|project| project.ownership.clone());
            let planned = || marks::sources_naming(output).find(|other| *other != self.name && (self.is_ahead)(other));
            self.check_name("AppProject", output, found.or_else(|| Some(Ownership::Source(planned()?.into()))))?;
        }
        self.check_name("Application", self.name, self.claims.applications.get(self.name).cloned())
    }

    fn check_name(&self, kind: &str, output: &str, found: Option<Ownership>) -> Result<(), String> {
        match found {
            None => Ok(()),
            Some(Ownership::Source(owner)) if *owner == *self.name => Ok(()),
            Some(Ownership::Source(owner)) => {
                Err(format!("the {kind} {output:?} belongs to the source {owner:?}: rename this source"))
            }
            Some(Ownership::Adoptable) if self.request.adopts => Ok(()),
            Some(_) => Err(format!(
                "the {kind} {output:?} exists and is not ours: rename the source, or annotate it with {ADOPT}=true to take that over"
            )),
        }
    }

    fn check_namespace(&self, namespace: &str) -> Result<(), String> {
        let claims = self.claims;
        let has = |reach: &Reach| reach.has_namespace(namespace);
        let names = claims.index.living_in(namespace);
        let holder = names.iter().rfind(|name| claims.held(name).any(has));
        match holder.or_else(|| names.iter().find(|other| self.counts(other, true, has))) {
            Some(holder) if **holder == *self.name => return Ok(()),
            Some(holder) => return Err(format!("{namespace:?} is a source namespace of {holder:?}: choose another")),
            None => {}
        }
        // A team that lives there already is no worse off, or two wide projects could never be adopted.
        let moves_in = !claims.unadopted(self.name).is_some_and(has);
        let mut deploying = claims.index.deploying_to(namespace);
        match deploying.find(|(pattern, other)| self.counts(other, moves_in, |reach| reach.has_pattern(pattern))) {
            Some((pattern, other)) => Err(format!(
                "{other:?} may deploy to {pattern:?}, which matches {namespace:?}: choose another source namespace"
            )),
            None => Ok(()),
        }
    }

    fn check_destination(&self, pattern: &str) -> Result<(), String> {
        if self.claims.held(self.name).any(|reach| reach.has_pattern(pattern)) {
            return Ok(());
        }
        let mut matched = self.claims.index.matched_by(pattern);
        match matched.find(|(namespace, other)| self.counts(other, true, |reach| reach.has_namespace(namespace))) {
            Some((namespace, other)) => Err(format!(
                "the destination {pattern:?} can match {namespace:?}, the source namespace of {other:?}: narrow it"
            )),
            None => Ok(()),
        }
    }

    /// Whether `other` has something in a way that this source must respect.
    fn counts(&self, other: &str, with_unadopted: bool, has: impl Fn(&Reach) -> bool) -> bool {
        let unadopted = self.claims.unadopted(other).filter(|_| with_unadopted);
        let granted = self.claims.wanted_reach(other).filter(|_| (self.is_ahead)(other));
        other != self.name && self.claims.held(other).chain(unadopted).chain(granted).any(has)
    }
}
