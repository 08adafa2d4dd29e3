//! For one source: what to write, and what its status then says.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::alteration::Alteration;
use super::api::{SOURCE, SourceFields, SourceSpec, StoredSource};
use super::argo::{ApplicationDetails, ApplicationSpec, Project, ProjectSpec};
use super::put::Put;
use super::seen::{Seen, names};
use super::{marks, outputs, rules};
use crate::reason::{Note, Reason};
use crate::runtime::cache::{Meta, Object};
use crate::runtime::names::clip;
use crate::runtime::reconcile::{Outcome, Report};

pub struct Plan {
    /// In the order of [`Seen::projects`]. The restricted project moves before the Application does: Argo CD
    /// then no longer sees the team's apps in a former source namespace, and so does not prune them.
    pub projects: [Option<Put>; 2],
    pub application: Option<Put>,
    /// Former source namespaces that the plan gives up, because no Application there uses them.
    pub vacated: Vec<String>,
    wanted_projects: [ProjectSpec; 2],
    wanted_application: ApplicationSpec,
    warning: Option<Note>,
}

impl Seen<'_> {
    pub fn plan(&self, source: &StoredSource, spec: &SourceSpec) -> Plan {
        let namespace = spec.source_namespace.as_str();
        let held: BTreeSet<_> = self.projects[0].iter().flat_map(|project| marks::held_namespaces(project)).collect();
        let former = held.into_iter().filter(|old| *old != namespace);
        let (kept, vacated): (Vec<_>, Vec<_>) = former.partition(|old| self.users_in(self.name, old).next().is_some());
        let warning = names(kept.iter().flat_map(|old| self.users_in(self.name, old))).map(|apps| {
            let message = format!("a former source namespace stays in the project until these are deleted: {apps}");
            Note::new(Reason::FormerNamespaceInUse, message)
        });
        let namespaces = std::iter::once(namespace).chain(kept).map(String::from).collect();
        let wanted_projects =
            [outputs::team_project(spec, namespaces), outputs::restricted_project(self.settings, spec)];
        let wanted_application = outputs::application(self.name, spec);
        Plan {
            projects: [0, 1].map(|index| self.put_project(index, &wanted_projects[index], source.fields())),
            application: self.put_application(&wanted_application, source.fields()),
            vacated: vacated.into_iter().map(String::from).collect(),
            wanted_projects,
            wanted_application,
            warning,
        }
    }

    fn put_project(&self, index: usize, wanted: &ProjectSpec, status: &SourceFields) -> Option<Put> {
        let is_known = |digest: String| status.altered_digest.as_ref().is_some_and(|all| all.contains(&digest));
        let is_current = |found: &Object<Project>| {
            self.is_marked(&found.meta) && Alteration::of_project(wanted, found).is_none_or(|it| is_known(it.digest))
        };
        if self.projects[index].as_deref().is_some_and(is_current) {
            return None;
        }
        let name = if index == 0 { self.name.into() } else { marks::restricted(self.name) };
        let namespaces = Some(wanted.source_namespaces.join(",")).filter(|list| !list.is_empty());
        Some(Put { annotations: json!({marks::NAMESPACES: namespaces}), ..self.put(name, wanted) })
    }

    fn put_application(&self, wanted: &ApplicationSpec, status: &SourceFields) -> Option<Put> {
        let is_marked = self.application.as_ref().is_some_and(|found| self.is_marked(&found.meta));
        let is_current = |found: &ApplicationDetails| {
            Alteration::of_application(wanted, &found.spec).is_none_or(|it| status.pruned_digest == Some(it.digest))
        };
        (!is_marked || !self.details().is_some_and(is_current)).then(|| self.put(self.name.into(), wanted))
    }

    fn put(&self, name: String, spec: &impl Serialize) -> Put {
        Put { name, labels: marks::labels(self.name, &self.crd), annotations: Value::Null, spec: json!(spec) }
    }

    fn is_marked(&self, meta: &Meta) -> bool {
        marks::owner(meta) == Some(self.name)
            && marks::crd_uid(meta) == Some(&self.crd)
            && meta.owner(&SOURCE).is_none()
    }

    /// The status once `plan` is written. Each object that it wrote must be the server's own reply,
    /// since only that shows what the server changed. Anything later may be someone's edit.
    pub fn report(&self, spec: &SourceSpec, plan: &Plan) -> Report<SourceFields> {
        let mut warnings = rules::warnings(spec);
        warnings.extend(plan.warning.clone());
        let mut digests = Vec::new();
        for (wanted, stored) in plan.wanted_projects.iter().zip(&self.projects) {
            let Some(stored) = stored else { continue };
            let Some(Alteration { fields, digest }) = Alteration::of_project(wanted, stored) else { continue };
            let message = format!(
                "a mutating policy or webhook changes {fields} of the AppProject {:?}, so the team may be allowed more or less than this source says",
                stored.meta.name
            );
            warnings.push(Note::new(Reason::FieldsAltered, message));
            digests.push(digest);
        }
        let pruned =
            self.details().and_then(|stored| Alteration::of_application(&plan.wanted_application, &stored.spec));
        warnings.extend(pruned.as_ref().map(|Alteration { fields, .. }| {
            let message = format!(
                "Argo CD's Application CRD dropped fields of {fields}, or a mutating policy changed them: check their spelling, and Argo CD's version"
            );
            Note::new(Reason::FieldsDropped, message)
        }));
        let fields = SourceFields {
            source_namespace: Some(spec.source_namespace.clone()),
            pruned_digest: pruned.map(|alteration| alteration.digest),
            altered_digest: (!digests.is_empty()).then(|| digests.join(" ")),
            ..SourceFields::default()
        };
        let ready = Outcome::Ready(Note::new(Reason::Reconciled, "both projects and the Application are written"));
        Report { warnings, ..Report::new(ready, self.observed(fields)) }
    }

    /// `before` with what Argo CD says now.
    pub fn observed(&self, before: SourceFields) -> SourceFields {
        let Some(ApplicationDetails { status, .. }) = self.details() else {
            return SourceFields { sync: None, health: None, argo_error: None, ..before };
        };
        // Argo CD says nothing at all about Applications in a namespace that it does not serve.
        let ignored = before.source_namespace.as_deref().and_then(|namespace| {
            let mut apps = self.users_in(self.name, namespace).peekable();
            (apps.peek().is_some() && apps.all(|app| !app.body.picked_up)).then(|| {
                format!("Argo CD has not picked up any Application in {namespace:?}: check that its --application-namespaces includes it")
            })
        });
        let argo_error = status.error().map(|error| clip(error, 2000).into()).or(ignored);
        SourceFields { sync: status.sync.status.clone(), health: status.health.status.clone(), argo_error, ..before }
    }
}
