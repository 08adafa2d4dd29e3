//! The teams' Applications that could not sync under their projects, or whose delete hooks would not run.

use serde::Deserialize;

use super::argo_cd::ArgoCd;
use crate::model::{Note, Object, Reason, skimmed};
use crate::plugin::plan::{Finding, Level};
use crate::plugin::{Id, Kind};
use crate::sources::glob::can_match;
use crate::sources::policy_rules::hooks_refused;
use crate::sources::{Application, Block, Destination, GroupKind, PolicyRules, Project, Settings, marks, repositories};

/// For the Applications that pass `counts`.
pub fn findings(
    settings: &Settings,
    argo_cd: &ArgoCd,
    counts: impl Fn(&Application) -> bool,
) -> Result<Vec<Finding>, String> {
    let mut findings = Vec::new();
    for (name, project) in argo_cd.projects.iter().filter(|(name, it)| marks::owner(&it.meta) == Some(name)) {
        let users = marks::held_namespaces(project).flat_map(|namespace| argo_cd.group(namespace));
        let users: Vec<_> = users.filter(|app| *app.body.project == **name && counts(&app.body)).collect();
        if users.is_empty() {
            continue;
        }
        let team = Team::of(settings, project);
        for app in users {
            let id = Id::new(Kind::Application, &app.meta.namespace, &app.meta.name);
            let Some(manifest) = argo_cd.texts.get(&id) else { continue };
            let obstacle = team
                .obstacle(&manifest.decode(&id, |json| serde_json::from_str(json))?, &repositories::of(&manifest.json));
            let stopped =
                obstacle.map(|cause| Note::new(Reason::SyncWouldStop, format!("under the source {name:?}, {cause}")));
            let hooks = (app.body.has_delete_hooks && !team.allows_delete_hooks).then(|| hooks_refused(name));
            findings.extend(stopped.into_iter().chain(hooks).map(|note| Finding::new(Level::Warning, &id, note)));
        }
    }
    Ok(findings)
}

struct Team<'a> {
    project: &'a Project,
    allows_repository: Box<dyn Fn(&str) -> bool>,
    allows_cluster: Box<dyn Fn(&str) -> bool>,
    allows_delete_hooks: bool,
}

impl<'a> Team<'a> {
    fn of(settings: &Settings, project: &'a Object<Project>) -> Self {
        let rules = PolicyRules::of(settings, project);
        Self {
            project: &project.body,
            allows_repository: Box::new(rules.allows_repository()),
            allows_cluster: Box::new(rules.allows_cluster()),
            allows_delete_hooks: rules.allows_delete_hooks,
        }
    }

    fn obstacle(&self, Outline { spec, status }: &Outline, repositories: &[String]) -> Option<String> {
        match self.project.blocked_by() {
            Some(Block::SourceDeleted) => return Some("all syncs are stopped, since that source is deleted".into()),
            Some(Block::ProtectedNamespace) => {
                return Some("all syncs are stopped, since its projects reach a protected namespace".into());
            }
            // The source's own change or refusal says so.
            Some(Block::Suspended | Block::RestrictionDropped) | None => {}
        }
        if let Some(url) = repositories.iter().find(|url| !(self.allows_repository)(url)) {
            return Some(format!("the repository {url:?} is not allowed: list it in sourceRepos"));
        }
        let cluster = spec.destination.cluster();
        if !(self.allows_cluster)(cluster) {
            return Some(format!("the cluster {cluster:?} is not allowed: name it as the source's destinations do"));
        }
        let namespace = &spec.destination.namespace;
        if !self.project.spec.destinations.iter().any(|allowed| can_match(&allowed.namespace, namespace)) {
            return Some(format!("the namespace {namespace:?} is not allowed: list it in destinations"));
        }
        let denied = status.resources.iter().find(|resource| !self.allows(resource))?;
        Some(format!(
            "the {} {:?} is not allowed: see the source's whitelists and blacklists",
            denied.kind, denied.name
        ))
    }

    fn allows(&self, resource: &Resource) -> bool {
        let spec = &self.project.spec;
        let is_in = |list: &[GroupKind]| list.iter().any(|entry| resource.matches(entry));
        match resource.namespace.is_empty() {
            true => is_in(&spec.cluster_resource_whitelist) && !is_in(&spec.cluster_resource_blacklist),
            false => {
                spec.namespace_resource_whitelist.as_deref().is_none_or(is_in)
                    && !is_in(&spec.namespace_resource_blacklist)
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    #[serde(deserialize_with = "skimmed")]
    spec: Spec,
    #[serde(deserialize_with = "skimmed")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    destination: Destination,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    resources: Vec<Resource>,
}

/// What Argo CD last found in the Application's repository.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Resource {
    fn matches(&self, entry: &GroupKind) -> bool {
        let has_the_name = entry.name.is_empty() || can_match(&entry.name, &self.name);
        can_match(&entry.group, &self.group) && can_match(&entry.kind, &self.kind) && has_the_name
    }
}
