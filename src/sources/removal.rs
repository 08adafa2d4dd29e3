//! The order in which a deleted source's objects go.

use serde_json::json;

use super::observed::names;
use super::project_fields::ROLES;
use super::{APPLICATION, Application, Block, Observed, PROJECT, Presence, Project, Put, marks};
use crate::model::{JsonText, Meta, Note, Object, Reason, Resource};

/// The next thing to do for a source that is gone.
pub enum Removal<'a> {
    /// The project may stay for a long time, and nobody should keep access or go on deploying through it.
    Close(&'a Meta, Put),
    /// Without these, deleting the Application deletes nothing else.
    KeepOnlyFinalizers(&'a Meta, Vec<&'a String>),
    Application(&'a Meta),
    Project(&'a Meta),
    Wait(&'a Meta, Note),
    /// The source was in a namespace that is no longer Argo CD's, where we have no rights.
    LeftBehind(&'a Meta, Note),
}

impl<'a> Removal<'a> {
    /// The object that it writes. That may be done only if the source itself was deleted, and did not just go with its CRD.
    pub fn written(&self) -> Option<(&'static Resource, &'a Meta)> {
        match self {
            Self::Close(project, _) | Self::Project(project) => Some((&PROJECT, project)),
            Self::KeepOnlyFinalizers(app, _) | Self::Application(app) => Some((&APPLICATION, app)),
            Self::Wait(..) | Self::LeftBehind(..) => None,
        }
    }
}

impl Observed<'_> {
    /// Applications go before their projects, or Argo CD could not finish deleting them.
    pub fn removal(&self) -> Option<Removal<'_>> {
        if let Some(app) = self.application.as_ref().filter(|app| app.meta.namespace != self.settings.argocd_namespace)
        {
            return self.left_behind_warning().map(|note| Removal::LeftBehind(&app.meta, note));
        }
        if let Some(removal) = self.own_projects().find_map(|project| self.closing(project)) {
            return Some(removal);
        }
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
        let Some(apps) = names(self.users_of(project)) else { return Some(Removal::Project(project)) };
        let message =
            format!("the source is deleted, and this project stays, with syncs stopped, until these are: {apps}");
        Some(Removal::Wait(project, Note::new(Reason::ProjectInUse, message)))
    }

    /// Only those that are where Argo CD lets them use it.
    fn users_of<'a>(&'a self, project: &'a Meta) -> impl Iterator<Item = &'a Object<Application>> {
        let admitted = marks::namespaces(project).chain([self.settings.argocd_namespace.as_str()]);
        admitted.flat_map(|namespace| self.users_in(&project.name, namespace))
    }

    /// Our roles go, and a team's project that is in use gets a deny window. Our other fields restrict the team, so
    /// they stay for as long as the project does.
    fn closing<'a>(&self, Object { meta, body }: &'a Object<Project>) -> Option<Removal<'a>> {
        let mut put = Put { name: meta.name.clone(), ..Put::default() };
        let is_in_use = meta.name == self.name && self.users_of(meta).next().is_some();
        if is_in_use && body.presence(Block::SourceDeleted) != Presence::InForce {
            put.blocks.push((Block::SourceDeleted, true));
        }
        let fields = marks::project_fields(meta).unwrap_or_default();
        if fields.iter().any(|field| field == ROLES) {
            let record = marks::project_fields_record(fields.iter().filter(|field| *field != ROLES));
            put.annotations = json!({marks::PROJECT_FIELDS: record});
            put.spec.insert(ROLES.into(), JsonText::default());
        }
        (!put.blocks.is_empty() || !put.spec.is_empty()).then_some(Removal::Close(meta, put))
    }
}

/// What to say of the objects of a source that was not itself deleted.
pub fn orphaned(source: &str) -> Note {
    let message = format!(
        "the source {source:?} went when its CRD was deleted or recreated, so its objects stay: restore it, or delete them by hand"
    );
    Note::new(Reason::Orphaned, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::Projects;
    use crate::sources::fixtures::{Objects, role, window};
    use serde_json::Value;

    fn next(objects: &Objects) -> String {
        match objects.observed().removal() {
            None => "nothing".into(),
            Some(Removal::Close(project, _)) => format!("close {}", project.name),
            Some(Removal::KeepOnlyFinalizers(_, kept)) => format!("keep only {kept:?}"),
            Some(Removal::Application(_)) => "delete the Application".into(),
            Some(Removal::Project(project)) => format!("delete {}", project.name),
            Some(Removal::Wait(_, note) | Removal::LeftBehind(_, note)) => note.message,
        }
    }

    fn close(objects: &mut Objects) {
        let observed = objects.observed();
        let Some(Removal::Close(_, put)) = observed.removal() else { panic!("{}", next(objects)) };
        objects.write_projects(Projects { team: Some(put), restricted: None });
    }

    #[test]
    fn a_project_in_use_stops_syncing_first_until_its_source_is_restored() {
        let mut objects = Objects::of(json!({}));
        objects.add_application("cf-team", "web", "team", json!({}));
        close(&mut objects);
        assert_eq!(objects.team()["syncWindows"], json!([Block::SourceDeleted.window()]));
        assert_eq!(next(&objects), "delete the Application");
        objects.reconcile(json!({})).unwrap();
        assert_eq!(objects.team().get("syncWindows"), None);
    }

    #[test]
    fn each_object_goes_only_once_nothing_needs_it() {
        let mut objects = Objects::of(json!({}));
        objects.application["metadata"]["finalizers"] =
            json!(["resources-finalizer.argocd.argoproj.io", "a.example/b"]);
        assert_eq!(next(&objects), r#"keep only ["a.example/b"]"#);
        objects.application["metadata"]["finalizers"] = json!(["a.example/b"]);
        assert_eq!(next(&objects), "delete the Application");
        objects.application["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        assert_eq!(next(&objects), "nothing");
        objects.application = Value::Null;
        assert_eq!(next(&objects), "delete team-restricted");
        objects.projects.restricted = Value::Null;
        for namespace in ["cf-team", "argocd", "not-admitted"] {
            objects.add_application(namespace, "web", "team", json!({}));
        }
        close(&mut objects);
        assert!(next(&objects).ends_with("until these are: cf-team/web, argocd/web"));
        objects.others.drain(..2);
        assert_eq!(next(&objects), "delete team");
    }

    #[test]
    fn our_roles_go_first_and_every_window_stays() {
        let project = json!({"roles": [role("dev")], "syncWindows": [window("allow")]});
        let mut objects = Objects::of(json!({"suspend": true, "project": project}));
        close(&mut objects);
        assert_eq!(objects.team().get("roles"), None);
        assert_eq!(objects.team()["syncWindows"], json!([window("allow"), Block::Suspended.window()]));
        assert_eq!(next(&objects), "delete the Application");
    }

    #[test]
    fn what_is_not_ours_stays() {
        let mut objects = Objects::of(json!({}));
        objects.projects.team["spec"]["roles"] = json!([role("by-hand")]);
        assert_eq!(next(&objects), "delete the Application");
        for object in objects.projects.iter_mut().chain([&mut objects.application]) {
            object["metadata"]["labels"]["gitops-runtime.io/format"] = "2".into();
        }
        assert_eq!(next(&objects), "nothing");
    }

    #[test]
    fn nothing_is_removed_from_a_former_argo_cd_namespace() {
        let mut objects = Objects::of(json!({}));
        objects.application["metadata"]["namespace"] = "old".into();
        assert!(next(&objects).contains("still in force in \"old\""));
    }
}
