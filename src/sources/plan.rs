//! For one accepted source: what to write.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::alteration::Alteration;
use super::argo::{ApplicationDetails, ApplicationSpec};
use super::observed::names;
use super::{
    Block, Kept, Observed, Project, Projects, Put, SOURCE, SourceFields, SourceSpec, WantedProject, marks, outputs,
    project_fields, restrictions,
};
use crate::model::{JsonText, Meta, Note, Object, Reason, UID_LABEL};

/// What a source's objects should be.
pub struct Wanted {
    pub projects: Projects<WantedProject>,
    pub application: ApplicationSpec,
    /// Former source namespaces that the project gives up, because no Application there uses them.
    pub vacated: Vec<String>,
    pub warning: Option<Note>,
    /// Set if the team's project is narrower than the source says, since a restriction cannot be kept.
    pub shortfall: Option<Note>,
}

/// The writes that get there.
pub struct Plan {
    /// The restricted project moves before the Application does: Argo CD
    /// then no longer sees the team's apps in a former source namespace, and so does not prune them.
    pub projects: Projects<Option<Put>>,
    pub application: Option<Put>,
}

impl Observed<'_> {
    /// Or why nothing may be written.
    pub fn wanted(&self, spec: &SourceSpec) -> Result<Wanted, Note> {
        let namespace = spec.source_namespace.as_str();
        let held: BTreeSet<_> = self.projects.team.iter().flat_map(|project| marks::held_namespaces(project)).collect();
        let former = held.into_iter().filter(|old| *old != namespace);
        let (kept, vacated): (Vec<_>, Vec<_>) = former.partition(|old| self.users_in(self.name, old).next().is_some());
        let warning = names(kept.iter().flat_map(|old| self.users_in(self.name, old))).map(|apps| {
            let message = format!("a former source namespace stays in the project until these are deleted: {apps}");
            Note::new(Reason::FormerNamespaceInUse, message)
        });
        let team = outputs::team_project(
            self.settings,
            spec,
            std::iter::once(namespace).chain(kept).map(String::from).collect(),
        );
        if !team.fields.is_empty() && owned_fields(self.projects.team.as_deref()).is_none() {
            let message = format!(
                "spec.project cannot be applied, since the annotation {} of the AppProject {:?} is in a format that this release does not know: upgrade again, or remove it",
                marks::PROJECT_FIELDS,
                self.name
            );
            return Err(Note::new(Reason::RecordTooNew, message));
        }
        Ok(Wanted {
            projects: Projects { team, restricted: outputs::restricted_project(self.settings, spec) },
            application: outputs::application(self.name, spec),
            vacated: vacated.into_iter().map(String::from).collect(),
            warning,
            shortfall: None,
        })
    }

    /// The write of the team's project that must be tried in a dry run before `wanted` is planned, if any.
    pub fn dry_run(&self, wanted: &Wanted) -> Option<Put> {
        let stored = self.projects.team.as_ref().map(|project| &project.body);
        restrictions::needs_dry_run(&wanted.projects.team, stored)
            .then(|| self.project_put(self.name, &wanted.projects.team, self.projects.team.as_deref()))
    }

    /// `wanted`, as far as the dry run showed that it can be kept. A source that has no project yet gets none.
    pub fn narrowed(&self, mut wanted: Wanted, kept: &Kept) -> Result<Wanted, Note> {
        match restrictions::narrow(&mut wanted.projects.team, kept) {
            Some(shortfall) if self.projects.iter().all(Option::is_none) => Err(shortfall),
            shortfall => Ok(Wanted { shortfall, ..wanted }),
        }
    }

    pub fn plan(&self, wanted: &Wanted, status: &SourceFields) -> Plan {
        let project = |name: &str, wanted: &WantedProject, found: Option<&Object<Project>>| {
            let is_current = found.is_some_and(|found| self.is_project_current(wanted, found, status));
            (!is_current).then(|| self.project_put(name, wanted, found))
        };
        let is_current = self.is_application_current(&wanted.application, status);
        Plan {
            projects: Projects {
                team: project(self.name, &wanted.projects.team, self.projects.team.as_deref()),
                restricted: project(
                    &marks::restricted(self.name),
                    &wanted.projects.restricted,
                    self.projects.restricted.as_deref(),
                ),
            },
            application: (!is_current).then(|| self.put(self.name.into(), &wanted.application)),
        }
    }

    fn is_project_current(&self, wanted: &WantedProject, found: &Object<Project>, status: &SourceFields) -> bool {
        let is_known = |digest: String| status.altered_digest.as_ref().is_some_and(|all| all.contains(&digest));
        self.is_marked(&found.meta) && Alteration::of_project(wanted, found).is_none_or(|it| is_known(it.digest))
    }

    fn is_application_current(&self, wanted: &ApplicationSpec, status: &SourceFields) -> bool {
        let is_marked = self.application.as_ref().is_some_and(|found| self.is_marked(&found.meta));
        let is_current = |found: &ApplicationDetails| {
            Alteration::of_application(wanted, &found.spec).is_none_or(|it| status.pruned_digest == Some(it.digest))
        };
        is_marked && self.details().is_some_and(is_current)
    }

    fn project_put(&self, name: &str, wanted: &WantedProject, found: Option<&Object<Project>>) -> Put {
        let mut put = self.put(name.into(), &wanted.spec);
        let namespaces = Some(wanted.spec.source_namespaces.join(",")).filter(|list| !list.is_empty());
        let hooks = wanted.allows_delete_hooks.then_some(marks::DELETE_HOOKS.1);
        put.annotations = json!({marks::NAMESPACES: namespaces, marks::DELETE_HOOKS.0: hooks});
        put.blocks = Block::ALL.map(|block| (block, wanted.blocks.contains(&block))).into();
        let Some(owned) = owned_fields(found) else { return put };
        put.annotations[marks::PROJECT_FIELDS] = marks::project_fields_record(wanted.fields.keys());
        let formerly_ours = project_fields::NAMES.into_iter().filter(|field| owned.iter().any(|name| name == field));
        put.spec.extend(formerly_ours.map(|field| (field.into(), JsonText::default())));
        put.spec.extend(wanted.fields.clone());
        put
    }

    fn put(&self, name: String, spec: &impl Serialize) -> Put {
        Put { name, labels: marks::labels(self.name, &self.crd), spec: JsonText::fields_of(spec), ..Put::default() }
    }

    fn is_marked(&self, meta: &Meta) -> bool {
        marks::owner(meta) == Some(self.name)
            && self.crd.label().is_none_or(|uid| meta.label(UID_LABEL) == Some(uid))
            && meta.owner(&SOURCE).is_none()
    }
}

/// See [`marks::project_fields`].
fn owned_fields(found: Option<&Object<Project>>) -> Option<Vec<String>> {
    found.map_or(Some(Vec::new()), |project| marks::project_fields(&project.meta))
}

#[cfg(test)]
mod tests;
