//! Runs the GitSources controller's jobs with no cluster, until no verdict changes.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::argo_cd::ArgoCd;
use crate::model::{Crd, Note, Outcome, Reason};
use crate::plugin::kind::Kind;
use crate::plugin::objects::Id;
use crate::plugin::plan::findings::{Finding, Level};
use crate::sources::api::{SourceSpec, StoredSource};
use crate::sources::boundary::Boundary;
use crate::sources::claims::{Holding, Ownership, Request};
use crate::sources::observed::Observed;
use crate::sources::removal::{self, Removal};
use crate::sources::settings::Settings;
use crate::sources::sharing::{Place, Sharing};
use crate::sources::{marks, report, rules, suspension, warnings};

#[derive(Clone)]
pub struct Source {
    pub stored: Rc<StoredSource>,
    /// `spec.suspend`, which counts even when the rest cannot be read.
    pub suspends: bool,
    /// What the webhook would say of fields that Argo CD lacks.
    pub unknown_fields: Vec<Note>,
    /// The version that an edit replaces, if the webhook could turn that edit away.
    pub previous: Option<Rc<Source>>,
}

pub type Sources = BTreeMap<Id, Rc<Source>>;

pub struct Controller<'a> {
    pub settings: &'a Settings,
    pub crd: &'a Crd,
    pub has_argo_cd: bool,
    pub sources: &'a Sources,
}

impl Controller<'_> {
    pub fn settle(&self, argo_cd: &mut ArgoCd) -> Result<Vec<Finding>, String> {
        let mut boundary = self.boundary(argo_cd);
        boundary.settle();
        let owners = argo_cd.outputs().filter_map(|it| Some(Id::new(Kind::Source, &it.namespace, marks::owner(it)?)));
        let mut jobs: BTreeSet<_> = owners.chain(self.sources.keys().cloned()).collect();
        let mut findings = BTreeMap::new();
        while !jobs.is_empty() {
            for id in &jobs {
                findings.insert(id.clone(), self.reconcile(id, &boundary, argo_cd)?);
            }
            jobs.iter().for_each(|id| self.feed(&mut boundary, argo_cd, &id.name));
            jobs = boundary.settle().iter().map(|name| argo_cd.id(Kind::Source, name)).collect();
        }
        Ok(findings.into_values().flatten().chain(self.shared_destinations(&boundary, argo_cd)).collect())
    }

    /// These depend on every team's project, so they are asked for last.
    fn shared_destinations(&self, boundary: &Boundary, argo_cd: &ArgoCd) -> Vec<Finding> {
        let mut sharing = Sharing::default();
        for (name, project) in &argo_cd.projects {
            sharing.set(name, Place::all_of(self.settings, project));
        }
        let is_accepted =
            |id: &Id| id.namespace == argo_cd.home && boundary.verdict(&id.name).is_some_and(Result::is_ok);
        let warning = |(id, source): (&Id, &Rc<Source>)| {
            let note = sharing.warning(self.settings, &id.name, &source.stored.spec().ok()?.destinations)?;
            Some(Finding::new(Level::Warning, id, note))
        };
        self.sources.iter().filter(|(id, _)| is_accepted(id)).filter_map(warning).collect()
    }

    fn boundary(&self, argo_cd: &ArgoCd) -> Boundary {
        let mut boundary = Boundary::default();
        for (id, source) in self.sources.iter().filter(|(id, _)| id.namespace == argo_cd.home) {
            boundary.set_source(&id.name, Some(Request::of(self.settings, &source.stored)));
        }
        for (name, project) in &argo_cd.projects {
            boundary.set_project(name, Some(Holding::of(self.settings, project)));
        }
        for (id, application) in argo_cd.applications.iter().filter(|(id, _)| id.namespace == argo_cd.home) {
            boundary.set_application(&id.name, Some(Ownership::of(&application.meta)));
        }
        boundary
    }

    /// Tells the boundary what has become of one source's objects.
    fn feed(&self, boundary: &mut Boundary, argo_cd: &ArgoCd, source: &str) {
        for name in [source, &marks::restricted(source)] {
            boundary.set_project(name, argo_cd.projects.get(name).map(|project| Holding::of(self.settings, project)));
        }
        let application = argo_cd.applications.get(&argo_cd.id(Kind::Application, source));
        boundary.set_application(source, application.map(|application| Ownership::of(&application.meta)));
    }

    fn observe<'a>(&'a self, id: &'a Id, source: Option<&StoredSource>, argo_cd: &ArgoCd) -> Observed<'a> {
        let is_at_home = id.namespace == argo_cd.home;
        let project = |name: &str| argo_cd.projects.get(name).filter(|_| is_at_home).cloned();
        let mut observed = Observed {
            settings: self.settings,
            crd: self.crd.clone(),
            name: &id.name,
            projects: [project(&id.name), project(&marks::restricted(&id.name))],
            application: argo_cd.applications.get(&Id { kind: Kind::Application, ..id.clone() }).cloned(),
            users: Vec::new(),
        };
        if is_at_home {
            observed.users = observed.groups(source).iter().flat_map(|group| argo_cd.group(group)).collect();
        }
        observed
    }

    fn reconcile(&self, id: &Id, boundary: &Boundary, argo_cd: &mut ArgoCd) -> Result<Vec<Finding>, String> {
        let Some(source) = self.sources.get(id).filter(|source| !source.stored.meta.is_deleting()) else {
            return Ok(Finding::warnings(id, self.remove(id, argo_cd)?).collect());
        };
        let stored = &source.stored;
        let verdict = match boundary.verdict(&id.name).filter(|_| id.namespace == argo_cd.home) {
            Some(verdict) => verdict.clone().and_then(|()| stored.spec()),
            None => rules::check(self.settings, stored),
        };
        let (outcome, warnings) = match verdict {
            Err(note) => self.leave(id, source, Outcome::Problem(note), argo_cd)?,
            Ok(_) if !self.has_argo_cd => (report::waiting_for_argo_cd(), Vec::new()),
            Ok(spec) => self.provide(id, source, spec, argo_cd)?,
        };
        Ok(Finding::of_outcome(id, outcome).into_iter().chain(Finding::warnings(id, warnings)).collect())
    }

    fn provide(&self, id: &Id, source: &Source, spec: &SourceSpec, argo_cd: &mut ArgoCd) -> Result<Said, String> {
        let observed = self.observe(id, Some(&source.stored), argo_cd);
        let wanted = match observed.wanted(spec) {
            Ok(wanted) => wanted,
            Err(note) => return self.leave(id, source, Outcome::Problem(note), argo_cd),
        };
        if let Some(shortfall) = known_shortfall(&source.stored) {
            return Ok((Outcome::Problem(shortfall), warnings::of(self.settings, spec)));
        }
        let plan = observed.plan(&wanted, source.stored.fields());
        plan.projects.iter().flatten().try_for_each(|put| argo_cd.put(Kind::Project, put))?;
        plan.application.iter().try_for_each(|put| argo_cd.put(Kind::Application, put))?;
        let report = self.observe(id, Some(&source.stored), argo_cd).report(spec, &wanted);
        Ok((report.outcome, [report.warnings, source.unknown_fields.clone()].concat()))
    }

    /// The objects of a refused source stay as they are, apart from `spec.suspend`.
    fn leave(&self, id: &Id, source: &Source, outcome: Outcome, argo_cd: &mut ArgoCd) -> Result<Said, String> {
        let is_turned_away = |old: &&Source| !suspension::is_switch(&source.stored, source.suspends, Some(&old.stored));
        let suspends = source.previous.as_deref().filter(is_turned_away).unwrap_or(source).suspends;
        let observed = self.observe(id, Some(&source.stored), argo_cd);
        observed.windows(suspends, true).iter().flatten().try_for_each(|put| argo_cd.put(Kind::Project, put))?;
        let report = observed.report_unwritten(outcome, source.stored.fields(), suspends);
        Ok((report.outcome, report.warnings))
    }

    /// Removes what a deleted source left, and says why if some of it stays.
    fn remove(&self, id: &Id, argo_cd: &mut ArgoCd) -> Result<Option<Note>, String> {
        loop {
            let observed = self.observe(id, None, argo_cd);
            match observed.removal() {
                None => return Ok(None),
                Some(Removal::Wait(_, note) | Removal::LeftBehind(_, note)) => return Ok(Some(note)),
                Some(
                    Removal::Close(output, _)
                    | Removal::KeepOnlyFinalizers(output, _)
                    | Removal::Application(output)
                    | Removal::Project(output),
                ) if !self.crd.covers(output) => return Ok(Some(removal::orphaned(&id.name))),
                Some(Removal::Close(_, put)) => argo_cd.put(Kind::Project, &put)?,
                Some(Removal::KeepOnlyFinalizers(output, _) | Removal::Application(output)) => {
                    argo_cd.remove(&argo_cd.id(Kind::Application, &output.name));
                }
                Some(Removal::Project(output)) => argo_cd.remove(&argo_cd.id(Kind::Project, &output.name)),
            }
        }
    }
}

/// A source's Ready condition, and its warnings.
type Said = (Outcome, Vec<Note>);

/// Only a write shows which fields Argo CD's CRD drops. So a source whose status says that some are is taken at
/// its word until it is edited, and any other is taken to lose none.
fn known_shortfall(source: &StoredSource) -> Option<Note> {
    let status = &source.body.status;
    let ready = status.conditions.iter().find(|condition| condition.type_ == "Ready")?;
    let is_known = status.gives(&[Reason::RestrictionDropped], source.meta.generation);
    is_known.then(|| Note::new(Reason::RestrictionDropped, &ready.message))
}
