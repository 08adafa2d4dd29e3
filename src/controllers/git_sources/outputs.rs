//! The two projects and the Application that a source should have.

use super::api::SourceSpec;
use super::argo::{ApplicationSpec, Destination, GroupKind, LOCAL_SERVER, ProjectSpec};
use super::flags::Settings;
use super::marks;

fn home(spec: &SourceSpec) -> Destination {
    Destination { server: LOCAL_SERVER.into(), name: String::new(), namespace: spec.source_namespace.clone() }
}

pub fn team_project(spec: &SourceSpec, source_namespaces: Vec<String>) -> ProjectSpec {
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

pub fn application(name: &str, spec: &SourceSpec) -> ApplicationSpec {
    ApplicationSpec {
        project: marks::restricted(name),
        destination: home(spec),
        source: spec.source.clone(),
        sync_policy: spec.sync_policy.clone().unwrap_or_default(),
        ..ApplicationSpec::default()
    }
}

pub fn restricted_project(settings: &Settings, spec: &SourceSpec) -> ProjectSpec {
    let kinds = &["Application", "ApplicationSet"][..=usize::from(settings.application_sets)];
    ProjectSpec {
        source_repos: vec![spec.source.repository.clone()],
        destinations: vec![home(spec)],
        namespace_resource_whitelist: Some(kinds.iter().map(|kind| GroupKind::new("argoproj.io", kind)).collect()),
        ..ProjectSpec::default()
    }
}
