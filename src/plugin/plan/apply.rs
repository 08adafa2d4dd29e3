//! Which objects the API server holds once the files are applied.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Finding, Level};
use crate::model::{Note, Reason};
use crate::plugin::{Id, Kind, Manifest, Objects};

/// What these field managers have set is in no file, and applying one leaves it.
const BY_HAND: [&str; 4] = ["kubectl-annotate", "kubectl-edit", "kubectl-label", "kubectl-patch"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Applied {
    pub before: Objects,
    pub after: Objects,
    pub invalid: Vec<Finding>,
}

/// What is missing from the files is deleted, except aws-auth: the base may have a saved copy of that.
pub fn to_base(base: &Objects, files: &Objects) -> Applied {
    let was_declared = |id: &Id| base.0.get(id).is_some_and(|old| !old.is_background);
    let mut files = files.clone();
    // A saved copy must not hide that the object is deleted.
    files.0.retain(|id, manifest| !manifest.is_background || !was_declared(id));
    let mut before = base.clone();
    // Were such an object left out, its deletion would show no revocation.
    before.0.retain(|_, manifest| manifest.invalid.as_ref().is_none_or(|it| it.has_only_unknown_fields));
    let mut after = before.clone();
    after.0.retain(|id, _| id.kind == Kind::AwsAuth || files.0.contains_key(id));
    let mut invalid = Vec::new();
    for (id, manifest) in &files.0 {
        let is_as_before = base.0.get(id).is_some_and(|old| old.json == manifest.json);
        invalid.extend(refusal(id, manifest).map(|finding| Finding { new: !is_as_before, ..finding }));
        if may_be_stored(id, manifest) {
            after.0.insert(id.clone(), manifest.clone());
        }
    }
    Applied { before, after, invalid }
}

/// The base's objects that the server would refuse may be stored in an earlier version, which nothing shows.
pub fn unknown_deletions(base: &Objects, files: &Objects) -> Vec<String> {
    let is_unstored = |manifest: &Manifest| manifest.invalid.as_ref().is_some_and(|it| !it.has_only_unknown_fields);
    let deleted =
        base.0.iter().filter(|(id, manifest)| id.kind.is_input() && is_unstored(manifest) && !files.0.contains_key(id));
    let notice = |id| format!("the base's {id} is not valid. If the cluster has an earlier version, this deletes that");
    deleted.map(|(id, _)| notice(id)).collect()
}

pub fn to_cluster(before: Objects, files: &Objects, prunes: bool) -> Result<Applied, String> {
    let mut after = before.clone();
    after.0.retain(|id, _| !prunes || !id.kind.is_input() || files.0.contains_key(id));
    let mut invalid = Vec::new();
    for (id, manifest) in &files.0 {
        invalid.extend(refusal(id, manifest));
        if may_be_stored(id, manifest) {
            let merged = before.0.get(id).map(|stored| merge(id, stored, manifest)).transpose()?;
            after.0.insert(id.clone(), merged.map_or_else(|| manifest.clone(), Arc::new));
        }
    }
    Ok(Applied { before, after, invalid })
}

/// Helm and Argo CD apply a role without the fields that it does not know. With a misspelt `resourceNames`, that gives more.
fn may_be_stored(id: &Id, manifest: &Manifest) -> bool {
    manifest.invalid.as_ref().is_none_or(|invalid| id.kind.is_rbac() && invalid.has_only_unknown_fields)
}

fn refusal(id: &Id, manifest: &Manifest) -> Option<Finding> {
    let invalid = manifest.invalid.as_ref()?;
    let note = Note::new(Reason::InvalidSpec, format!("the API server would refuse it: {}", invalid.message));
    Some(Finding { file: Some(invalid.place.to_string()), ..Finding::new(Level::Refusal, id, note) })
}

/// The stored text itself, if applying the file changes nothing.
fn merge(id: &Id, stored: &Manifest, file: &Manifest) -> Result<Manifest, String> {
    let old: Value = stored.decode(id, |json| serde_json::from_str(json))?;
    let declared: Value = file.decode(id, |json| serde_json::from_str(json))?;
    let last_applied = old["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or_default();
    let last_applied: Value = serde_json::from_str(last_applied).unwrap_or_default();
    let mut new = old.clone();
    for path in [&["metadata", "labels"][..], &["metadata", "annotations"], &["spec"], &["data"]] {
        // Others write aws-auth too, and kubectl removes only what it applied before.
        let is_others = |name: &str| name == LAST_APPLIED || !id.kind.is_input() || is_set_by_hand(&old, path, name);
        let mut fields = fields_at(&old, path);
        fields.retain(|name, _| is_others(name) && at(&last_applied, path).get(name).is_none());
        fields.extend(fields_at(&declared, path));
        if fields != fields_at(&old, path) {
            *path.iter().fold(&mut new, |value, name| &mut value[name]) = fields.into();
        }
    }
    if id.kind.is_rbac() {
        // The rules of a role that aggregates are the controller's.
        let is_left = |field: &str| {
            field == "rules" && declared.get("aggregationRule").is_some() && declared.get(field).is_none()
        };
        let fields = ["rules", "aggregationRule", "subjects", "roleRef"].into_iter().filter(|field| !is_left(field));
        fields.filter(|field| old[field] != declared[field]).for_each(|field| new[field] = declared[field].clone());
    }
    let json = if new == old { stored.json.clone() } else { new.to_string() };
    Ok(Manifest { json, ..file.clone() })
}

fn at<'a>(object: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(object, |value, name| &value[name])
}

fn fields_at(object: &Value, path: &[&str]) -> Map<String, Value> {
    at(object, path).as_object().cloned().unwrap_or_default()
}

fn is_set_by_hand(object: &Value, path: &[&str], name: &str) -> bool {
    let managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    managers.filter(|entry| BY_HAND.iter().any(|manager| entry["manager"] == *manager)).any(|entry| {
        let steps = path.iter().chain([&name]);
        !steps.fold(&entry["fieldsV1"], |fields, step| &fields[format!("f:{step}")]).is_null()
    })
}
