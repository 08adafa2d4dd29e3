//! What one job reads from the caches. Every decision about a source starts from this.

use std::rc::Rc;

use super::argo::{Application, ApplicationDetails, Project};
use super::flags::Settings;
use super::marks;
use crate::runtime::cache::Object;

/// The objects that have a source's names, and the Applications that use them.
pub struct Seen<'a> {
    pub settings: &'a Settings,
    pub crd: String,
    pub name: &'a str,
    /// The team's project, then the restricted one.
    pub projects: [Option<Rc<Object<Project>>>; 2],
    pub application: Option<Rc<Object<Application>>>,
    /// Those that name either project.
    pub users: Vec<Rc<Object<Application>>>,
}

impl Seen<'_> {
    pub fn users_in(&self, project: &str, namespace: &str) -> impl Iterator<Item = &Object<Application>> {
        let users = self.users.iter().map(Rc::as_ref);
        users.filter(move |app| *app.body.project == *project && app.meta.namespace == namespace)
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
