//! What one job reads from the caches. Every decision about a source starts from this.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::argo::ApplicationDetails;
use super::{Application, Project, Projects, Settings, StoredSource, marks};
use crate::model::{Crd, Meta, Object};

/// The objects that have a source's names, and the Applications that use them.
pub struct Observed<'a> {
    pub settings: &'a Settings,
    pub crd: Crd,
    pub name: &'a str,
    pub projects: Projects<Option<Rc<Object<Project>>>>,
    pub application: Option<Rc<Object<Application>>>,
    /// Those in the team's namespaces, and those in Argo CD's that use its projects.
    pub users: Vec<Rc<Object<Application>>>,
}

impl Observed<'_> {
    /// The groups of the Application cache that [`Self::users`] is made of: see [`super::decode::group`].
    pub fn groups(&self, source: Option<&StoredSource>) -> BTreeSet<String> {
        let held = self.projects.team.iter().flat_map(|project| marks::held_namespaces(project));
        let asked = source.and_then(|source| source.spec().ok()).map(|spec| spec.source_namespace.as_str());
        let in_force = source.and_then(|source| source.fields().source_namespace.as_deref());
        // An admin's Application in the team's project matters only when that project is to go.
        let team_project = source.is_none().then_some(self.name);
        let groups = held.chain(asked).chain(in_force).chain(team_project).map(String::from);
        groups.chain([marks::restricted(self.name)]).collect()
    }

    pub fn users_in(&self, project: &str, namespace: &str) -> impl Iterator<Item = &Object<Application>> {
        let users = self.users.iter().map(Rc::as_ref);
        users.filter(move |app| *app.body.project == *project && app.meta.namespace == namespace)
    }

    /// The projects that exist and are this source's.
    pub fn own_projects(&self) -> impl Iterator<Item = &Object<Project>> {
        let projects = self.projects.iter().flatten().map(Rc::as_ref);
        projects.filter(|project| marks::owner(&project.meta) == Some(self.name))
    }

    /// Whether the team's project is ours, and has this source namespace.
    pub fn admits(&self, namespace: &str) -> bool {
        self.own_projects().any(|project| marks::namespaces(&project.meta).any(|held| held == namespace))
    }

    /// The source's Application from when `gitSources.argocdNamespace` had another value.
    pub fn left_behind(&self) -> Option<&Meta> {
        let mut apps = self.application.iter().chain(&self.users).map(|app| &app.meta);
        apps.find(|app| app.namespace != self.settings.argocd_namespace && marks::owner(app) == Some(self.name))
    }

    pub fn details(&self) -> Option<&ApplicationDetails> {
        let ours = self.application.as_ref().filter(|app| marks::owner(&app.meta) == Some(self.name));
        ours?.body.details.as_deref()
    }
}

/// As many as a message can hold.
pub fn names<'a>(applications: impl Iterator<Item = &'a Object<Application>>) -> Option<String> {
    let names: Vec<_> = applications.take(500).map(|app| app.meta.key()).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
