//! The two projects and the Application that a source should have.

use super::argo::{ApplicationSpec, ProjectSpec};
use super::project_fields::Meanings;
use super::{Block, Destination, GroupKind, LOCAL_SERVER, Settings, SourceSpec, denied_kinds, marks};
use crate::model::{JsonText, Texts};

#[derive(Debug)]
pub struct WantedProject {
    pub spec: ProjectSpec,
    /// What the source's `spec.project` sets.
    pub fields: Texts,
    pub blocks: Vec<Block>,
    pub allows_delete_hooks: bool,
}

impl WantedProject {
    pub fn meanings(&self) -> Meanings {
        Meanings::of(|name| self.fields.get(name).map(JsonText::to_value))
    }
}

fn home(spec: &SourceSpec) -> Destination {
    Destination { server: LOCAL_SERVER.into(), namespace: spec.source_namespace.clone(), ..Destination::default() }
}

fn blocks(spec: &SourceSpec) -> Vec<Block> {
    Vec::from_iter(spec.suspends().then_some(Block::Suspended))
}

pub fn team_project(settings: &Settings, spec: &SourceSpec, source_namespaces: Vec<String>) -> WantedProject {
    let mut project = ProjectSpec {
        source_repos: spec.source_repos.clone().unwrap_or_else(|| vec![spec.source.repository.clone()]),
        source_namespaces,
        destinations: spec.destinations.clone(),
        cluster_resource_whitelist: spec.cluster_resource_whitelist.clone().unwrap_or_default(),
        cluster_resource_blacklist: spec.cluster_resource_blacklist.clone().unwrap_or_default(),
        namespace_resource_whitelist: spec.namespace_resource_whitelist.clone(),
        namespace_resource_blacklist: spec.namespace_resource_blacklist.clone().unwrap_or_default(),
    };
    project.namespace_resource_blacklist.extend(denied_kinds::denied(settings, spec));
    project.back_up_empty_whitelist();
    let fields = spec.project.as_ref().map(|fields| fields.to_texts()).unwrap_or_default();
    WantedProject { spec: project, fields, blocks: blocks(spec), allows_delete_hooks: spec.allows_delete_hooks() }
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

pub fn restricted_project(settings: &Settings, spec: &SourceSpec) -> WantedProject {
    let kinds = &["Application", "ApplicationSet"][..=usize::from(settings.application_sets)];
    let project = ProjectSpec {
        source_repos: vec![spec.source.repository.clone()],
        destinations: vec![home(spec)],
        namespace_resource_whitelist: Some(kinds.iter().map(|kind| GroupKind::new("argoproj.io", kind)).collect()),
        ..ProjectSpec::default()
    };
    WantedProject { spec: project, fields: Texts::new(), blocks: blocks(spec), allows_delete_hooks: false }
}
