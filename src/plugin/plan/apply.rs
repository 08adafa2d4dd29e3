//! Which objects the API server holds once the files are applied.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Finding, Level};
use crate::model::{Note, Reason};
use crate::plugin::{Id, Kind, Manifest, Objects};

/// What these field managers have set is in no file, and applying one leaves it.
const BY_HAND: [&str; 4] = ["kubectl-annotate", "kubectl-edit", "kubectl-label", "kubectl-patch"];
const KEEPING_MARKS: [(&str, &str); 4] = [
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("argocd.argoproj.io/sync-options", "Prune=false"),
];
const MOST_LISTED: usize = 10;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Applied {
    pub before: Objects,
    pub after: Objects,
    pub invalid: Vec<Finding>,
    pub notices: Vec<String>,
}

/// What is missing from the files is deleted, except for the `hidden`, and for a copy of aws-auth that was saved from a cluster.
pub fn to_base(base: &Objects, files: &Objects, hidden: &[&Id]) -> Applied {
    let was_declared = |id: &Id| base.0.get(id).is_some_and(|old| !old.is_background);
    let mut files = files.clone();
    // A saved copy must not hide that the object is deleted.
    files.0.retain(|id, manifest| !manifest.is_background || !was_declared(id));
    let mut before = base.clone();
    // Were such an object left out, its deletion would show no revocation.
    before.0.retain(|_, manifest| manifest.invalid.as_ref().is_none_or(|it| it.has_only_unknown_fields));
    let is_a_copy = |id: &Id, it: &Manifest| {
        id.kind == Kind::AwsAuth && (it.is_background || it.place.as_ref().is_some_and(|place| place.file.is_named))
    };
    let (mut after, notices) =
        pruned(&before, hidden, |id, manifest| !files.0.contains_key(id) && !is_a_copy(id, manifest));
    let mut invalid = Vec::new();
    for (id, manifest) in &files.0 {
        let is_as_before = base.0.get(id).is_some_and(|old| old.json == manifest.json);
        invalid.extend(refusal(id, manifest).map(|finding| Finding { new: !is_as_before, ..finding }));
        if may_be_stored(id, manifest) {
            after.0.insert(id.clone(), manifest.clone());
        }
    }
    Applied { before, after, invalid, notices }
}

/// Without the objects that have left Git and that their tool deletes, and with a notice for what is surprising in that.
fn pruned(before: &Objects, hidden: &[&Id], has_left: impl Fn(&Id, &Manifest) -> bool) -> (Objects, Vec<String>) {
    let hidden: HashSet<_> = hidden.iter().copied().collect();
    let mut kept: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut after = before.clone();
    for (id, manifest) in before.0.iter().filter(|(id, manifest)| has_left(id, manifest) && !hidden.contains(id)) {
        match kept_by(manifest) {
            Some(cause) => kept.entry(cause).or_default().push(id),
            None => drop(after.0.remove(id)),
        }
    }
    let notice =
        |(cause, ids): (String, Vec<_>)| format!("this leaves Git and is not deleted, since {cause}: {}", listed(&ids));
    let mut notices: Vec<_> = kept.into_iter().map(notice).collect();
    let deletes_aws_auth = before.has(Kind::AwsAuth) && !after.has(Kind::AwsAuth);
    notices
        .extend(deletes_aws_auth.then(|| "aws-auth leaves Git, and the plan shows what a prune of it would do".into()));
    (after, notices)
}

/// Why the tool that applies it would not delete it.
fn kept_by(Manifest { json, place, .. }: &Manifest) -> Option<String> {
    let object: Value = serde_json::from_str(json).ok()?;
    let has = |(key, value): &&(&str, &str)| {
        let mut marks = ["annotations", "labels"].iter().filter_map(|marks| object["metadata"][marks][key].as_str());
        marks.any(|given| given.split(',').any(|part| part.trim().eq_ignore_ascii_case(value)))
    };
    let by_mark = KEEPING_MARKS.iter().find(has).map(|(key, value)| format!("it has {key}: {value}"));
    by_mark.or_else(|| place.as_ref()?.file.kept_by.map(String::from))
}

/// For a plan without `--prune`: what the cluster has, and the files lack.
pub fn lacking(stored: &Objects, files: &Objects) -> Option<String> {
    let ids: Vec<_> = stored.0.keys().filter(|id| !files.0.contains_key(id)).collect();
    (!ids.is_empty()).then(|| {
        format!("the cluster has what the files lack, and only --prune counts that as deleted: {}", listed(&ids))
    })
}

fn listed(ids: &[&Id]) -> String {
    let more = (ids.len() > MOST_LISTED).then(|| format!("and {} more", ids.len() - MOST_LISTED));
    ids.iter().take(MOST_LISTED).map(ToString::to_string).chain(more).collect::<Vec<_>>().join(", ")
}

/// The base's objects that the server would refuse may be stored in an earlier version, which nothing shows.
pub fn unknown_deletions(base: &Objects, files: &Objects) -> Vec<String> {
    let is_unstored = |manifest: &Manifest| manifest.invalid.as_ref().is_some_and(|it| !it.has_only_unknown_fields);
    let deleted =
        base.0.iter().filter(|(id, manifest)| id.kind.is_input() && is_unstored(manifest) && !files.0.contains_key(id));
    let notice = |id| format!("the base's {id} is not valid. If the cluster has an earlier version, this deletes that");
    deleted.map(|(id, _)| notice(id)).collect()
}

pub fn to_cluster(before: Objects, files: &Objects, prunes: bool, hidden: &[&Id]) -> Result<Applied, String> {
    let (mut after, notices) =
        pruned(&before, hidden, |id, _| prunes && id.kind.is_input() && !files.0.contains_key(id));
    let mut invalid = Vec::new();
    for (id, manifest) in &files.0 {
        invalid.extend(refusal(id, manifest));
        if may_be_stored(id, manifest) {
            let merged = before.0.get(id).map(|stored| merge(id, stored, manifest)).transpose()?;
            after.0.insert(id.clone(), merged.map_or_else(|| manifest.clone(), Arc::new));
        }
    }
    Ok(Applied { before, after, invalid, notices })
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
