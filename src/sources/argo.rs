//! The fields of Argo CD's kinds that we own or report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::application_status::{ApplicationStatus, Summary};
use super::field_paths::is_zero;
use super::project_fields::{Meanings, Unknown};
use super::{Block, Presence};
use crate::model::{JsonText, Resource, or_default, skimmed};

pub const APPLICATION: Resource = Resource::new("argoproj.io", "v1alpha1", "Application", "applications");
pub const PROJECT: Resource = Resource { kind: "AppProject", plural: "appprojects", ..APPLICATION };
pub const LOCAL_SERVER: &str = "https://kubernetes.default.svc";

pub fn runs_delete_hooks(finalizer: &str) -> bool {
    let prefixes = ["pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io"];
    prefixes.iter().any(|prefix| finalizer.starts_with(prefix))
}

/// A cluster, by server or by name, and a namespace. All three are globs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Destination {
    /// The URL of the cluster's API server, as a glob.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    /// The name under which Argo CD knows the cluster, as a glob.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The namespace, as a glob.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Destination {
    /// Its server, or else its name.
    pub fn cluster(&self) -> &str {
        if self.server.is_empty() { &self.name } else { &self.server }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GroupKind {
    /// The API group, as a glob. The core group is the empty string.
    pub group: String,
    /// The kind, as a glob.
    pub kind: String,
    /// Limits a cluster-scoped entry to the objects of this name, which may be a glob. It needs Argo CD 3.3.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), name: String::new(), unknown: Unknown::new() }
    }
}

/// An object that goes to Argo CD as it is. It is kept as text, which is far smaller than a tree.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(from = "Value")]
#[schemars(inline, with = "AnyObject")]
pub struct Passthrough {
    pub json: JsonText,
    /// Without the zero values that Argo CD adds and removes as it rewrites an Application.
    pub meaning: JsonText,
    pub repository: String,
}

#[derive(JsonSchema)]
#[schemars(inline, extend("x-kubernetes-preserve-unknown-fields" = true))]
struct AnyObject {}

impl PartialEq for Passthrough {
    fn eq(&self, other: &Self) -> bool {
        self.meaning == other.meaning
    }
}

impl From<Value> for Passthrough {
    fn from(mut value: Value) -> Self {
        let repository = value["repoURL"].as_str().unwrap_or_default().into();
        let json = JsonText::of(&value);
        let meaning = if drop_zeros(&mut value) { JsonText::default() } else { JsonText::of(&value) };
        // The two are mostly the same, and then share their text.
        Self { meaning: if meaning == json { json.clone() } else { meaning }, json, repository }
    }
}

impl Serialize for Passthrough {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

/// Says whether nothing is left.
fn drop_zeros(value: &mut Value) -> bool {
    // For these, being there at all has a meaning; and Helm's values are the user's own.
    const POINTERS: [&str; 5] = ["automated", "enabled", "plugin", "managedNamespaceMetadata", "retry"];
    match value {
        Value::Object(map) => {
            map.retain(|key, value| key == "valuesObject" || !drop_zeros(value) || POINTERS.contains(&key.as_str()));
            map.is_empty()
        }
        Value::Array(items) => {
            for item in items.iter_mut() {
                drop_zeros(item);
            }
            items.is_empty()
        }
        other => is_zero(other),
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Project {
    #[serde(default, deserialize_with = "skimmed")]
    pub spec: ProjectSpec,
    /// Only the fields that its annotation lists as ours.
    #[serde(skip)]
    pub fields: Meanings,
    /// In the order of [`Block::ALL`].
    #[serde(skip)]
    pub blocks: [Presence; Block::ALL.len()],
}

impl Project {
    pub fn presence(&self, block: Block) -> Presence {
        self.blocks[block as usize]
    }

    /// The first of our windows that stops all its syncs.
    pub fn blocked_by(&self) -> Option<Block> {
        Block::ALL.into_iter().find(|block| self.presence(*block) == Presence::InForce)
    }
}

/// The fields that are always ours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProjectSpec {
    pub source_repos: Vec<String>,
    pub source_namespaces: Vec<String>,
    pub destinations: Vec<Destination>,
    pub cluster_resource_whitelist: Vec<GroupKind>,
    pub cluster_resource_blacklist: Vec<GroupKind>,
    /// Absent allows everything, and empty allows nothing.
    pub namespace_resource_whitelist: Option<Vec<GroupKind>>,
    pub namespace_resource_blacklist: Vec<GroupKind>,
}

impl ProjectSpec {
    /// The names of the fields in which the two differ.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        differing([
            ("sourceRepos", self.source_repos == other.source_repos),
            ("sourceNamespaces", self.source_namespaces == other.source_namespaces),
            ("destinations", self.destinations == other.destinations),
            ("clusterResourceWhitelist", self.cluster_resource_whitelist == other.cluster_resource_whitelist),
            ("clusterResourceBlacklist", self.cluster_resource_blacklist == other.cluster_resource_blacklist),
            ("namespaceResourceWhitelist", self.namespace_resource_whitelist == other.namespace_resource_whitelist),
            ("namespaceResourceBlacklist", self.namespace_resource_blacklist == other.namespace_resource_blacklist),
        ])
    }

    /// Whether an entry has a field that some Argo CD lacks.
    pub fn has_newer_fields(&self) -> bool {
        let lists =
            [&self.cluster_resource_whitelist, &self.cluster_resource_blacklist, &self.namespace_resource_blacklist];
        let mut kinds = lists.into_iter().chain(&self.namespace_resource_whitelist).flatten();
        kinds.any(|entry| !entry.name.is_empty() || !entry.unknown.is_empty())
            || self.destinations.iter().any(|destination| !destination.unknown.is_empty())
    }

    /// A rewrite through Argo CD's API drops an empty whitelist, which would then allow everything.
    pub fn back_up_empty_whitelist(&mut self) {
        if self.namespace_resource_whitelist.as_ref().is_some_and(Vec::is_empty) {
            self.namespace_resource_blacklist.push(GroupKind::new("*", "*"));
        }
    }
}

fn differing<const N: usize>(fields: [(&'static str, bool); N]) -> Vec<&'static str> {
    fields.into_iter().filter(|(_, same)| !same).map(|(name, _)| name).collect()
}

/// All that is kept of any Application in the cluster.
#[derive(Debug, Default, PartialEq)]
pub struct Application {
    pub project: Box<str>,
    /// Nothing, for one in Argo CD's namespace, which is no team's.
    pub summary: Summary,
    /// It is in Argo CD's namespace, or we made it in a former one. Others are grouped by namespace.
    pub is_grouped_by_project: bool,
    /// It has a finalizer with which Argo CD would run delete hooks.
    pub has_delete_hooks: bool,
    /// Its repositories, while a sync is under way.
    pub syncing_from: Box<[String]>,
    /// Only for one that we made.
    pub details: Option<Box<ApplicationDetails>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ApplicationDetails {
    #[serde(deserialize_with = "or_default")]
    pub spec: ApplicationSpec,
    #[serde(deserialize_with = "skimmed")]
    pub status: ApplicationStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationSpec {
    pub project: String,
    pub destination: Destination,
    pub source: Passthrough,
    /// Either of these would take the place of `source`.
    pub sources: Passthrough,
    pub source_hydrator: Passthrough,
    pub sync_policy: Passthrough,
}

impl ApplicationSpec {
    /// The names of the fields in which the two differ.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        differing([
            ("project", self.project == other.project),
            ("destination", self.destination == other.destination),
            ("source", self.source == other.source),
            ("sources", self.sources == other.sources),
            ("sourceHydrator", self.source_hydrator == other.source_hydrator),
            ("syncPolicy", self.sync_policy == other.sync_policy),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case(json!({"path": "a", "directory": {"recurse": false}}), json!({"path": "a"}), true)]
    #[case(json!({"directory": {"recurse": true}}), json!({"directory": {"recurse": true, "jsonnet": {}}}), true)]
    #[case(json!({"automated": {"prune": false}}), json!({"automated": {}}), true)]
    #[case(json!({"automated": {}}), json!({}), false)]
    #[case(json!({"automated": {"enabled": false}}), json!({"automated": {}}), false)]
    #[case(json!({"helm": {"valuesObject": {"on": false}}}), json!({"helm": {"valuesObject": {}}}), false)]
    fn argo_cds_own_rewrites_are_not_drift(#[case] ours: Value, #[case] stored: Value, #[case] same: bool) {
        assert_eq!(Passthrough::from(ours) == Passthrough::from(stored), same);
    }
}
