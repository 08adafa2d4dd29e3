//! The order in which a deleted source's objects go.

use super::marks;
use super::seen::{Seen, names};
use crate::reason::{Note, Reason};
use crate::runtime::cache::Meta;

/// The next thing to do for a source that is gone.
pub enum Removal<'a> {
    /// Without these, deleting the Application deletes nothing else.
    KeepOnlyFinalizers(&'a Meta, Vec<&'a String>),
    Application(&'a Meta),
    Project(&'a Meta),
    Wait(&'a Meta, Note),
}

impl Seen<'_> {
    /// Applications go before their projects, or Argo CD could not finish deleting them.
    pub fn removal(&self) -> Option<Removal<'_>> {
        let is_ours = |meta: &&Meta| marks::owner(meta) == Some(self.name);
        if let Some(meta) = self.application.as_ref().map(|app| &app.meta).filter(is_ours) {
            let kept: Vec<_> = meta.finalizers.iter().filter(|name| !name.contains(".argocd.argoproj.io")).collect();
            if kept.len() < meta.finalizers.len() {
                return Some(Removal::KeepOnlyFinalizers(meta, kept));
            }
            return (!meta.is_deleting()).then_some(Removal::Application(meta));
        }
        let mut projects = self.projects.iter().rev().flatten().map(|project| &project.meta);
        let project = projects.find(|meta| is_ours(meta) && !meta.is_deleting())?;
        // Where an Application has to be for Argo CD to let it use the project.
        let admitted = marks::namespaces(project).chain([self.settings.argocd_namespace.as_str()]);
        let Some(apps) = names(admitted.flat_map(|namespace| self.users_in(&project.name, namespace))) else {
            return Some(Removal::Project(project));
        };
        let message = format!("the source is deleted, and this project stays until these are: {apps}");
        Some(Removal::Wait(project, Note::new(Reason::ProjectInUse, message)))
    }
}
