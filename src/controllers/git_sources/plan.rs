//! The objects that an accepted source should have, and the order in which a deleted one's go.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::{Value, json};

use super::api::{SOURCE, SourceFields, SourceSpec, StoredSource};
use super::argo::{
    Application, ApplicationSpec, ApplicationStatus, Destination, GroupKind, LOCAL_SERVER, Project, ProjectSpec,
};
use super::flags::Settings;
use super::marks;
use crate::reason::{Note, Reason};
use crate::runtime::cache::object::{Meta, Object};
use crate::runtime::cache::store::Snapshot;
use crate::runtime::names::{clip, sha256};

pub struct Seen<'a> {
    pub settings: &'a Settings,
    pub crd: &'a str,
    pub projects: &'a Snapshot<Project>,
    pub applications: &'a Snapshot<Application>,
    by_project: HashMap<&'a str, Vec<&'a Object<Application>>>,
}

/// An object to create, or the fields to set on the one that is there. A null field is removed.
pub struct Put<'a> {
    pub over: Option<&'a Meta>,
    pub object: Value,
}

pub struct Plan<'a> {
    /// In order. The restricted project moves before the Application does: Argo CD then no longer
    /// sees the team's apps in a former source namespace, and so does not prune them.
    pub projects: Vec<Put<'a>>,
    pub application: Option<Put<'a>>,
    /// Former source namespaces that the plan gives up, because no Application there uses them.
    pub vacated: Vec<&'a str>,
    pub warnings: Vec<Note>,
}

/// The next thing to do for a source that is gone.
pub enum Removal<'a> {
    /// Without these, deleting the Application deletes nothing else.
    KeepOnlyFinalizers(&'a Meta, Vec<&'a String>),
    Application(&'a Meta),
    Project(&'a Meta),
    Wait(&'a Meta, Note),
}

impl<'a> Seen<'a> {
    pub fn new(
        settings: &'a Settings,
        crd: &'a str,
        projects: &'a Snapshot<Project>,
        applications: &'a Snapshot<Application>,
    ) -> Self {
        let mut by_project: HashMap<_, Vec<_>> = HashMap::new();
        for application in applications.iter() {
            by_project.entry(application.body.spec.project.as_str()).or_default().push(application);
        }
        Self { settings, crd, projects, applications, by_project }
    }

    fn project(&self, name: &str) -> Option<&'a Object<Project>> {
        self.projects.get(&self.settings.argocd_namespace, name)
    }

    pub fn application(&self, name: &str) -> Option<&'a Object<Application>> {
        self.applications.get(&self.settings.argocd_namespace, name)
    }

    fn users(&self, project: &str, namespace: &'a str) -> impl Iterator<Item = &'a Object<Application>> {
        self.by_project.get(project).into_iter().flatten().copied().filter(move |app| app.meta.namespace == namespace)
    }

    /// Where an Application has to be for Argo CD to let it use `project`.
    fn admitted_namespaces(&self, project: &'a Meta) -> impl Iterator<Item = &'a str> {
        marks::namespaces(project).chain([self.settings.argocd_namespace.as_str()])
    }

    pub fn plan(&self, source: &'a StoredSource, spec: &'a SourceSpec) -> Plan<'a> {
        let (name, namespace) = (source.meta.name.as_str(), spec.source_namespace.as_str());
        let held: BTreeSet<_> = self.project(name).into_iter().flat_map(marks::held_namespaces).collect();
        let (kept, vacated): (Vec<_>, _) =
            held.into_iter().filter(|old| *old != namespace).partition(|old| self.users(name, old).next().is_some());
        let stragglers = names(kept.iter().flat_map(|old| self.users(name, old)));
        let warning = stragglers.map(|apps| {
            Note::new(
                Reason::FormerNamespaceInUse,
                format!("a former source namespace stays in the project until these are deleted: {apps}"),
            )
        });
        let namespaces = std::iter::once(namespace).chain(kept).map(String::from).collect();

        let wanted =
            [(name.into(), team_project(spec, namespaces)), (marks::restricted(name), self.restricted_project(spec))];
        let projects = wanted.into_iter().filter_map(|(output, wanted)| {
            let (found, namespaces) = (self.project(&output), wanted.source_namespaces.join(","));
            let current = |p: &Object<Project>| {
                p.body.spec == wanted && p.meta.annotation(marks::NAMESPACES).unwrap_or_default() == namespaces
            };
            let mut put = self.put(name, &output, found.map(|p| (&p.meta, current(p))), &wanted)?;
            put.object["metadata"]["annotations"] =
                json!({marks::NAMESPACES: Some(namespaces).filter(|list| !list.is_empty())});
            Some(put)
        });
        let wanted = application(name, spec);
        let current = |app: &Object<Application>| {
            app.body.spec == wanted || source.fields().pruned_digest == Some(digest(&wanted, &app.body.spec))
        };
        let application = self.put(name, name, self.application(name).map(|app| (&app.meta, current(app))), &wanted);
        Plan { projects: projects.collect(), application, vacated, warnings: warning.into_iter().collect() }
    }

    fn put(&self, source: &str, name: &str, found: Option<(&'a Meta, bool)>, spec: &impl Serialize) -> Option<Put<'a>> {
        let marked = |meta| marks::owner(meta) == Some(source) && marks::crd_uid(meta) == Some(self.crd);
        if found.is_some_and(|(meta, current)| {
            current && marked(meta) && !meta.owner_references.iter().any(|owner| owner.is(&SOURCE))
        }) {
            return None;
        }
        let object = json!({"metadata": {"name": name, "labels": marks::labels(source, self.crd)}, "spec": spec});
        Some(Put { over: found.map(|(meta, _)| meta), object })
    }

    fn restricted_project(&self, spec: &SourceSpec) -> ProjectSpec {
        let kinds = &["Application", "ApplicationSet"][..=usize::from(self.settings.application_sets)];
        ProjectSpec {
            source_repos: vec![spec.source.repository.clone()],
            destinations: vec![home(spec)],
            namespace_resource_whitelist: Some(kinds.iter().map(|kind| GroupKind::new("argoproj.io", kind)).collect()),
            ..ProjectSpec::default()
        }
    }

    /// `before` with what Argo CD says now.
    pub fn observed(&self, source: &Meta, before: SourceFields) -> SourceFields {
        let name = source.name.as_str();
        let ours = self
            .application(name)
            .filter(|app| app.meta.namespace == source.namespace)
            .filter(|app| marks::owner(&app.meta) == Some(name));
        let Some(status) = ours.map(|app| &app.body.status) else {
            return SourceFields { sync: None, health: None, argo_error: None, ..before };
        };
        // Argo CD says nothing at all about Applications in a namespace that it does not serve.
        let ignored = before.source_namespace.as_deref().and_then(|namespace| {
            let mut apps = self.by_project.get(name)?.iter().filter(|app| app.meta.namespace == namespace).peekable();
            (apps.peek().is_some() && apps.all(|app| app.body.status == ApplicationStatus::default())).then(|| {
                format!("Argo CD has not picked up any Application in {namespace:?}: check that its --application-namespaces includes it")
            })
        });
        let argo_error = status.error().map(|error| clip(error, 2000).into()).or(ignored);
        SourceFields { sync: status.sync.status.clone(), health: status.health.status.clone(), argo_error, ..before }
    }

    /// Applications go before their projects, or Argo CD could not finish deleting them.
    pub fn removal(&self, source: &str) -> Option<Removal<'a>> {
        let ours = |meta: &&Meta| marks::owner(meta) == Some(source);
        if let Some(meta) = self.application(source).map(|app| &app.meta).filter(ours) {
            let kept: Vec<_> = meta.finalizers.iter().filter(|name| !name.contains(".argocd.argoproj.io")).collect();
            if kept.len() < meta.finalizers.len() {
                return Some(Removal::KeepOnlyFinalizers(meta, kept));
            }
            return (!meta.is_deleting()).then_some(Removal::Application(meta));
        }
        let projects = [self.project(&marks::restricted(source)), self.project(source)];
        let project = projects
            .into_iter()
            .flatten()
            .map(|project| &project.meta)
            .find(|meta| ours(meta) && !meta.is_deleting())?;
        Some(
            match names(self.admitted_namespaces(project).flat_map(|namespace| self.users(&project.name, namespace))) {
                Some(apps) => Removal::Wait(
                    project,
                    Note::new(
                        Reason::ProjectInUse,
                        format!("the source is deleted, and this project stays until these are: {apps}"),
                    ),
                ),
                None => Removal::Project(project),
            },
        )
    }
}

impl Put<'_> {
    /// Sets our fields on a stored object, and leaves all others.
    pub fn apply_to(&self, stored: &mut Value) {
        for pointer in ["/metadata/labels", "/metadata/annotations", "/spec"] {
            let target = pointer.split('/').skip(1).fold(&mut *stored, |value, key| &mut value[key]);
            for (key, value) in self.object.pointer(pointer).and_then(Value::as_object).into_iter().flatten() {
                target[key] = value.clone();
            }
            if let Some(fields) = target.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
        }
        // Codefresh's operator may have left one, and deleting the source would then cascade.
        if let Some(owners) = stored["metadata"]["ownerReferences"].as_array_mut() {
            owners.retain(|owner| owner["kind"] != SOURCE.kind);
        }
    }
}

fn home(spec: &SourceSpec) -> Destination {
    Destination { server: LOCAL_SERVER.into(), name: String::new(), namespace: spec.source_namespace.clone() }
}

fn team_project(spec: &SourceSpec, source_namespaces: Vec<String>) -> ProjectSpec {
    let mut denied = spec.namespace_resource_blacklist.clone().unwrap_or_default();
    // A rewrite through Argo CD's API drops an empty list, which would then allow everything.
    if spec.namespace_resource_whitelist.as_ref().is_some_and(Vec::is_empty) {
        denied.push(GroupKind::new("*", "*"));
    }
    ProjectSpec {
        source_repos: spec.source_repos.clone().unwrap_or_else(|| vec!["*".into()]),
        source_namespaces,
        destinations: spec.destinations.clone(),
        cluster_resource_whitelist: spec.cluster_resource_whitelist.clone().unwrap_or_default(),
        cluster_resource_blacklist: spec.cluster_resource_blacklist.clone().unwrap_or_default(),
        namespace_resource_whitelist: spec.namespace_resource_whitelist.clone(),
        namespace_resource_blacklist: denied,
    }
}

fn application(name: &str, spec: &SourceSpec) -> ApplicationSpec {
    ApplicationSpec {
        project: marks::restricted(name),
        destination: home(spec),
        source: spec.source.clone(),
        sync_policy: spec.sync_policy.clone().unwrap_or_default(),
        ..ApplicationSpec::default()
    }
}

/// If the stored Application is not the wanted one, a digest of the two.
pub fn shortfall(name: &str, spec: &SourceSpec, stored: &ApplicationSpec) -> Option<String> {
    let wanted = application(name, spec);
    (wanted != *stored).then(|| digest(&wanted, stored))
}

fn digest(wanted: &ApplicationSpec, stored: &ApplicationSpec) -> String {
    let meaning = |spec: &ApplicationSpec| {
        let parts = [&spec.source, &spec.sources, &spec.source_hydrator, &spec.sync_policy].map(|part| &part.meaning);
        json!([spec.project, spec.destination, parts])
    };
    clip(&sha256(json!([meaning(wanted), meaning(stored)]).to_string().as_bytes()), 16).into()
}

fn names<'a>(applications: impl Iterator<Item = &'a Object<Application>>) -> Option<String> {
    let names: Vec<_> = applications.map(|app| format!("{}/{}", app.meta.namespace, app.meta.name)).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
