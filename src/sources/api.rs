//! Codefresh's `RestrictedGitSource`, with a fuller status.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::argo::Passthrough;
use super::project_fields::{ProjectFields, Unknown};
use super::{Destination, GroupKind};
use crate::model::{Custom, Limits, Object, Resource, Spec, Status};

pub const SOURCE: Resource = Resource::new("codefresh.io", "v1beta1", "RestrictedGitSource", "restrictedgitsources");

pub type StoredSource = Object<Custom<SourceSpec, SourceFields>>;

pub const LIMITS: Limits<Custom<SourceSpec, SourceFields>> = Limits::of(5000);

/// A team's repository of Applications, and what those may deploy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "codefresh.io",
    version = "v1beta1",
    kind = "RestrictedGitSource",
    doc = "A team's Git repository, confined by Argo CD.",
    namespaced,
    shortname = "rgs",
    status = "Status<SourceFields>",
    category = "gitops-runtime",
    printcolumn = r#"{"name":"Source Namespace","type":"string","jsonPath":".spec.sourceNamespace"}"#,
    printcolumn = r#"{"name":"Sync","type":"string","jsonPath":".status.sync"}"#,
    printcolumn = r#"{"name":"Health","type":"string","jsonPath":".status.health"}"#,
    printcolumn = r#"{"name":"Apps","type":"integer","jsonPath":".status.applications.total"}"#,
    printcolumn = r#"{"name":"Failing","type":"integer","jsonPath":".status.applications.failing"}"#,
    printcolumn = r#"{"name":"Suspended","type":"boolean","jsonPath":".status.suspended"}"#
)]
pub struct SourceSpec {
    /// An Argo CD source, passed through whole.
    #[schemars(schema_with = "source_schema")]
    pub source: Passthrough,
    /// The namespace that holds the team's Applications.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",
        "message": "must be a plain namespace name, not a pattern"
    }]))]
    pub source_namespace: String,
    /// Where the team's Applications may deploy.
    #[schemars(length(min = 1))]
    pub destinations: Vec<Destination>,
    /// The repositories that they may deploy from. Absent means the source's own, ["*"] any, and empty none.
    pub source_repos: Option<Vec<String>>,
    /// An Argo CD sync policy, passed through whole.
    pub sync_policy: Option<Passthrough>,
    /// The cluster-scoped kinds that they may deploy. Absent means none.
    pub cluster_resource_whitelist: Option<Vec<GroupKind>>,
    /// The cluster-scoped kinds that they may not deploy, even if the whitelist has them.
    pub cluster_resource_blacklist: Option<Vec<GroupKind>>,
    /// The namespaced kinds that they may deploy. Empty means none, and absent all but those that give logins to a cluster.
    pub namespace_resource_whitelist: Option<Vec<GroupKind>>,
    /// The namespaced kinds that they may not deploy, even if the whitelist has them.
    pub namespace_resource_blacklist: Option<Vec<GroupKind>>,
    pub project: Option<Box<ProjectFields>>,
    /// Lets the team's PreDelete and PostDelete hooks run. Argo CD checks those against nothing, so the team can become cluster admin.
    pub allow_delete_hooks: Option<bool>,
    /// Stops every sync of the team, manual ones too, and deletes nothing.
    pub suspend: Option<bool>,
    // Kept so that they can be refused. The API server would drop a misspelt restriction without a word.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Spec for SourceSpec {
    const KEPT_AS_TEXT: &[&str] = &["source", "syncPolicy"];
}

impl SourceSpec {
    pub const FIELDS: &[&str] = &[
        "allowDeleteHooks",
        "clusterResourceBlacklist",
        "clusterResourceWhitelist",
        "destinations",
        "namespaceResourceBlacklist",
        "namespaceResourceWhitelist",
        "project",
        "source",
        "sourceNamespace",
        "sourceRepos",
        "suspend",
        "syncPolicy",
    ];

    pub fn allows_delete_hooks(&self) -> bool {
        self.allow_delete_hooks == Some(true)
    }

    pub fn suspends(&self) -> bool {
        self.suspend == Some(true)
    }
}

fn source_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "required": ["repoURL"],
        "properties": {"repoURL": {"type": "string", "description": "The URL of the team's repository."}}
    })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceFields {
    /// The source namespace that is in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_namespace: Option<String>,
    /// The Application's sync status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync: Option<String>,
    /// The Application's health.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<String>,
    /// What keeps Argo CD from syncing.
    #[serde(rename = "argoCDError", skip_serializing_if = "Option::is_none")]
    pub argo_error: Option<String>,
    /// True while the window that stops all syncs is on the projects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspended: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applications: Option<Box<Tally>>,
    /// Set when Argo CD's CRD dropped fields, so that they are not written again and again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pruned_digest: Option<String>,
    /// Set when a mutating policy changed a project, so that it is not written again and again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub altered_digest: Option<String>,
}

/// The team's Applications, if it has any. While they keep changing, this may lag by 30 seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many Applications the team has.
    pub total: i64,
    /// How many have each sync status.
    pub sync: BTreeMap<String, i64>,
    /// How many have each health.
    pub health: BTreeMap<String, i64>,
    /// How many have an error or a failed sync, or are Degraded.
    pub failing: i64,
    /// The first five of those, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The Application's namespace.
    pub namespace: String,
    /// The Application's name.
    pub name: String,
    /// What Argo CD says is wrong.
    pub message: String,
}
