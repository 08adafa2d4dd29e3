//! A source's `spec.project`: the fields of the team's project that are ours only if the source sets them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::block;
use super::field_paths::is_zero;
use super::source_integrity::SourceIntegrity;
use crate::model::{JsonText, Texts};

pub const ROLES: &str = "roles";
pub const WINDOWS: &str = "syncWindows";
pub const TOKENS: &str = "jwtTokens";
pub const ORPHANS: &str = "orphanedResources";
pub const NAMES: [&str; 7] =
    ["description", "destinationServiceAccounts", ORPHANS, ROLES, "signatureKeys", "sourceIntegrity", WINDOWS];

/// Fields that we do not know. They are kept, since dropping one could widen a restriction.
pub type Unknown = Texts;

/// More fields of the team's AppProject. One that is absent is left to be edited by hand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProjectFields {
    /// What Argo CD shows about the project.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    description: Option<String>,
    /// Who may do what in Argo CD with the team's Applications.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<Vec<Role>>,
    /// When the team's Applications may sync.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync_windows: Option<Vec<SyncWindow>>,
    /// Turns on Argo CD's search for resources that belong to no Application.
    #[serde(skip_serializing_if = "Option::is_none")]
    orphaned_resources: Option<OrphanedResources>,
    /// The GnuPG keys, one of which must have signed what the team's Applications deploy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature_keys: Option<Vec<SignatureKey>>,
    /// Takes the place of signatureKeys, with keys for each repository. It needs Argo CD 3.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_integrity: Option<SourceIntegrity>,
    /// The service accounts that syncs run as, if impersonation is on in Argo CD.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination_service_accounts: Option<Vec<DestinationAccount>>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    /// The role's name, which its policies repeat.
    pub name: String,
    /// What Argo CD shows about the role.
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// Each of the form "p, proj:SOURCE:ROLE, RESOURCE, ACTION, SOURCE/OBJECT, allow".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
    /// The single sign-on groups that have this role.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncWindow {
    /// Either allow or deny.
    pub kind: String,
    /// When the window opens, as five cron fields.
    pub schedule: String,
    /// How long it lasts, such as 1h30m.
    pub duration: String,
    /// The Applications that the window covers, as globs of their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applications: Vec<String>,
    /// The destination namespaces that the window covers, as globs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// The destination clusters that the window covers, as globs of their names or URLs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
    /// Lets people sync by hand while the window stops automatic syncs.
    #[serde(skip_serializing_if = "Option::is_none")]
    manual_sync: Option<bool>,
    /// Lets a sync that is under way finish when the window would stop it. It needs Argo CD 3.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    sync_overrun: Option<bool>,
    /// The zone of the schedule, such as Europe/Berlin. Absent means UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// An Application must match all the lists that are set, instead of any one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub and_operator: Option<bool>,
    /// What Argo CD shows about the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub description: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct OrphanedResources {
    /// Gives an Application a warning when its namespace has such resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    warn: Option<bool>,
    /// The resources that the search leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ignore: Vec<IgnoredResource>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct IgnoredResource {
    /// The API group, as a glob. Absent means the core group.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    /// The kind, as a glob. Absent means any.
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    /// The resource's name, as a glob. Absent means any.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SignatureKey {
    /// The ID of a GnuPG key that Argo CD knows, in hexadecimal.
    #[serde(rename = "keyID")]
    key_id: String,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DestinationAccount {
    /// The URL of the destination cluster, as a glob.
    pub server: String,
    /// The destination namespace, as a glob.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The service account for that destination, as NAME or NAMESPACE:NAME.
    pub default_service_account: String,
    #[serde(flatten)]
    unknown: Unknown,
}

impl ProjectFields {
    /// The fields that are set, as a project spells them.
    pub fn to_texts(&self) -> Texts {
        JsonText::fields_of(self)
    }
}

/// What some fields of a project say, each as JSON text, without what Argo CD adds or changes whenever
/// its API server rewrites the project. Two that are equal need no write.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Meanings(BTreeMap<&'static str, String>);

impl Meanings {
    /// `read` gives the value of each field that counts, which is null if the project lacks it.
    pub fn of(read: impl Fn(&str) -> Option<Value>) -> Self {
        Self(NAMES.into_iter().filter_map(|name| Some((name, meaning(name, read(name)?).to_string()))).collect())
    }

    pub fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().filter(|name| self.0.get(name) != other.0.get(name))
    }

    pub fn to_map(&self) -> Map<String, Value> {
        self.0.iter().map(|(name, json)| (name.to_string(), serde_json::from_str(json).unwrap_or_default())).collect()
    }
}

fn meaning(name: &str, mut value: Value) -> Value {
    match (name, &mut value) {
        (ROLES, Value::Array(roles)) => roles.iter_mut().filter_map(Value::as_object_mut).for_each(tidy_role),
        (WINDOWS, Value::Array(windows)) => {
            windows.retain(|window| !block::is_marked(window));
            for window in windows.iter_mut().filter_map(Value::as_object_mut) {
                window.retain(|key, value| key != "timeZone" || value != "UTC");
            }
        }
        _ => {}
    }
    drop_zero_fields(&mut value);
    // Even an empty `orphanedResources` turns the search on.
    if is_zero(&value) && name != ORPHANS { Value::Null } else { value }
}

fn tidy_role(role: &mut Map<String, Value>) {
    role.remove(TOKENS);
    for policy in role.get_mut("policies").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Value::String(line) = policy {
            *line = policy_parts(line).join(", ");
        }
    }
}

pub fn policy_parts(line: &str) -> Vec<&str> {
    line.split(',').map(|part| part.trim_matches(' ')).collect()
}

fn drop_zero_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.values_mut().for_each(drop_zero_fields);
            fields.retain(|_, value| !is_zero(value));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fields),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case::a_token(ROLES, json!([{"name": "a"}]), json!([{"name": "a", "jwtTokens": [{"iat": 1}]}]), true)]
    #[case::spacing(ROLES, json!([{"policies": ["p,a ,b"]}]), json!([{"policies": ["p, a, b"]}]), true)]
    #[case::a_group(ROLES, json!([{"name": "a"}]), json!([{"name": "a", "groups": ["g"]}]), false)]
    #[case::an_empty_list(ROLES, json!([]), Value::Null, true)]
    #[case::defaults(WINDOWS, json!([{"manualSync": false}]), json!([{"timeZone": "UTC"}]), true)]
    #[case::another_zone(WINDOWS, json!([{}]), json!([{"timeZone": "Asia/Tokyo"}]), false)]
    #[case::our_window(WINDOWS, json!([]), json!([block::Block::Suspended.window()]), true)]
    #[case::the_search_turned_off(ORPHANS, json!({}), Value::Null, false)]
    fn argo_cds_own_rewrites_of_a_project_are_not_drift(
        #[case] name: &str,
        #[case] ours: Value,
        #[case] stored: Value,
        #[case] same: bool,
    ) {
        assert_eq!(meaning(name, ours) == meaning(name, stored), same);
    }
}
