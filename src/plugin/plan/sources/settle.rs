//! Runs the GitSources controller's jobs with no cluster, until no verdict changes.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::argo_cd::ArgoCd;
use crate::model::{Crd, Note, Outcome, Reason, Report};
use crate::plugin::plan::{Finding, Level};
use crate::plugin::{Id, Kind};
use crate::sources::{
    Boundary, Holding, Observed, Ownership, Place, Projects, Removal, Request, Settings, Sharing, SourceFields, Step,
    StoredSource, Task, Trial, marks, removal, suspension, warnings,
};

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

impl Source {
    /// The webhook turns a refused edit away, and with it any change of `spec.suspend`, unless that is the point of it.
    fn suspends_if_refused(&self) -> bool {
        let is_turned_away = |old: &&Self| !suspension::is_switch(&self.stored, self.suspends, Some(&old.stored));
        self.previous.as_deref().filter(is_turned_away).unwrap_or(self).suspends
    }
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
            projects: Projects { team: project(&id.name), restricted: project(&marks::restricted(&id.name)) },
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
        let verdict = boundary.accepted(self.settings, stored);
        let suspends = if verdict.is_ok() { source.suspends } else { source.suspends_if_refused() };
        let mut task = Task::new(stored, verdict, suspends, self.has_argo_cd);
        let Report { outcome, mut warnings, .. } = loop {
            match task.next_step(&self.observe(id, Some(stored), argo_cd)) {
                Step::SetWindows(windows) => {
                    windows.iter().flatten().try_for_each(|put| argo_cd.put(Kind::Project, put))?
                }
                Step::TryProject(_) => task.trial = Trial::AssumedWhole,
                Step::PrepareNamespace(_) => match self.known_shortfall(stored) {
                    Some(report) => break report,
                    None => task.namespace = Some(Ok(())),
                },
                Step::Write { plan, .. } => {
                    plan.projects.iter().flatten().try_for_each(|put| argo_cd.put(Kind::Project, put))?;
                    plan.application.iter().try_for_each(|put| argo_cd.put(Kind::Application, put))?;
                    task.is_written = true;
                }
                Step::Report(report) => break *report,
            }
        };
        if task.is_written {
            warnings.extend(source.unknown_fields.clone());
        }
        Ok(Finding::of_outcome(id, outcome).into_iter().chain(Finding::warnings(id, warnings)).collect())
    }

    /// Only a write shows which fields Argo CD's CRD drops. So a source whose status says that some are is taken at
    /// its word until it is edited, and any other is taken to lose none.
    fn known_shortfall(&self, source: &StoredSource) -> Option<Report<SourceFields>> {
        let status = &source.body.status;
        if !status.gives(&[Reason::RestrictionDropped], source.meta.generation) {
            return None;
        }
        let ready = status.conditions.iter().find(|condition| condition.type_ == "Ready")?;
        let outcome = Outcome::Problem(Note::new(Reason::RestrictionDropped, &ready.message));
        Some(Report { warnings: warnings::of(self.settings, source.spec().ok()?), ..source.unchanged(outcome) })
    }

    /// Removes what a deleted source left, and says why if some of it stays.
    fn remove(&self, id: &Id, argo_cd: &mut ArgoCd) -> Result<Option<Note>, String> {
        loop {
            let observed = self.observe(id, None, argo_cd);
            let Some(step) = observed.removal() else { return Ok(None) };
            if step.written().is_some_and(|(_, output)| !self.crd.covers(output)) {
                return Ok(Some(removal::orphaned(&id.name)));
            }
            match step {
                Removal::Wait(_, note) | Removal::LeftBehind(_, note) => return Ok(Some(note)),
                Removal::Close(_, put) => argo_cd.put(Kind::Project, &put)?,
                Removal::KeepOnlyFinalizers(output, _) | Removal::Application(output) => {
                    argo_cd.remove(&argo_cd.id(Kind::Application, &output.name));
                }
                Removal::Project(output) => argo_cd.remove(&argo_cd.id(Kind::Project, &output.name)),
            }
        }
    }
}
