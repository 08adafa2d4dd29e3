//! The roles, bindings and resources that a new API server has. `ci/default-roles` writes `defaults.json`.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use serde::Deserialize;

use super::{Binding, Objects, Role, RoleId, Rule};

pub struct Defaults {
    /// The version that they are from.
    pub kubernetes: String,
    roles: Vec<Named<Role>>,
    bindings: Vec<Named<Binding>>,
    pub resources: Vec<ApiResource>,
    binding_names: HashSet<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    kubernetes: String,
    roles: Vec<Named<Role>>,
    bindings: Vec<Named<Binding>>,
    resources: Vec<ApiResource>,
}

#[derive(Deserialize)]
struct Named<T> {
    #[serde(default)]
    namespace: String,
    name: String,
    #[serde(flatten)]
    object: T,
}

/// As discovery lists it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiResource {
    pub group: String,
    pub name: String,
    pub kind: String,
    pub short_names: Vec<String>,
    pub namespaced: bool,
}

impl Defaults {
    pub fn get() -> &'static Self {
        static DEFAULTS: OnceLock<Defaults> = OnceLock::new();
        DEFAULTS.get_or_init(|| {
            // The tests of every built-in role would fail if it could not be read.
            let File { kubernetes, roles, bindings, resources } =
                serde_json::from_str(include_str!("defaults.json")).unwrap_or_default();
            let binding_names = bindings.iter().map(Named::key).collect();
            Self { kubernetes, roles, bindings, resources, binding_names }
        })
    }

    /// Not yet aggregated.
    pub fn objects(&self) -> Objects {
        Objects {
            roles: self
                .roles
                .iter()
                .map(|it| (RoleId::of_object(&it.namespace, &it.name), it.object.clone()))
                .collect(),
            bindings: self.bindings.iter().map(|it| (it.key(), it.object.clone())).collect(),
        }
    }

    pub fn has_binding(&self, namespace: &str, name: &str) -> bool {
        self.binding_names.contains(&(namespace.into(), name.into()))
    }

    /// What a role cannot give within a namespace. A Namespace counts as inside itself, and `bind` on a ClusterRole is
    /// asked in the RoleBinding's namespace.
    pub fn beyond_a_namespace(&self) -> Vec<Rule> {
        let mut by_group: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let is_beyond = |it: &&ApiResource| !it.namespaced && !["namespaces", "clusterroles"].contains(&it.parent());
        for resource in self.resources.iter().filter(is_beyond) {
            by_group.entry(&resource.group).or_default().push(&resource.name);
        }
        let rules = by_group.into_iter().map(|(group, resources)| Rule::new(&["*"], &[group], &resources));
        rules.chain([Rule::every_url()]).collect()
    }
}

impl ApiResource {
    /// Its name without any subresource.
    pub fn parent(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

impl<T> Named<T> {
    fn key(&self) -> (String, String) {
        (self.namespace.clone(), self.name.clone())
    }
}
