//! Puts the files' changes into the controller's world.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::settle::{Operator, Prediction};
use crate::access::Reviewer;
use crate::access::mapping::{StoredMapping, stored};
use crate::access::ownership::KEEP_LINES;
use crate::model::key;
use crate::offline::{Cluster as _, InMemory};
use crate::plugin::identity::{aws_auth_id, decode_aws_auth};
use crate::plugin::plan::{Comparison, Edit, Finding, Level};
use crate::plugin::{Kind, Manifest};

type Mappings = BTreeMap<String, Rc<StoredMapping>>;

/// Applies the mappings, and settles. The webhook turns a refused edit away, which leaves the mapping and its
/// line as they were.
pub fn of_mappings(comparison: &Comparison, operator: &Operator, mut cluster: InMemory) -> Result<Prediction, String> {
    let old: Mappings = cluster.mappings.iter().map(|it| (it.meta.name.clone(), it.clone())).collect();
    let mut new = edited(comparison, &old)?;
    let deleted: Vec<_> = old.values().map(Rc::as_ref).filter(|it| !new.contains_key(&it.meta.name)).collect();
    let reviewed = comparison.edits(Kind::Mapping).filter(|_| comparison.after.settings.has_webhook());
    let mut reviewed: HashSet<_> = reviewed.map(|edit| edit.id).filter(|id| old.contains_key(&id.name)).collect();
    let mut turned_away = Vec::new();
    loop {
        cluster.mappings = new.values().cloned().collect();
        let mut prediction = operator.settle(cluster.clone(), &deleted)?;
        let is_refused_edit = |finding: &&Finding| finding.level == Level::Refusal && reviewed.contains(&finding.id);
        let mut refused: Vec<_> = prediction.findings.iter().filter(is_refused_edit).cloned().collect();
        if !refused.is_empty() {
            let snapshot = cluster.snapshot();
            let webhook = Reviewer::new(snapshot.input(&operator.settings, operator.now), snapshot.map());
            refused.retain(|finding| new.get(&finding.name).is_some_and(|edit| webhook.review(edit).is_err()));
        }
        if refused.is_empty() {
            prediction.findings.extend(turned_away);
            return Ok(prediction);
        }
        for finding in refused {
            reviewed.remove(&finding.id);
            new.extend(old.get(&finding.name).map(|stored| (finding.name.clone(), stored.clone())));
            turned_away.push(finding);
        }
    }
}

fn edited(comparison: &Comparison, old: &Mappings) -> Result<Mappings, String> {
    let mut mappings = old.clone();
    for edit in comparison.edits(Kind::Mapping) {
        mappings.remove(&edit.id.name);
        if let Some(manifest) = edit.after {
            let mut object = manifest.decode(edit.id, stored::decode)?;
            edit.stamp(&mut object.meta);
            mappings.insert(edit.id.name.clone(), object.into());
        }
    }
    Ok(mappings)
}

/// aws-auth and AccessEntries among the files. The controller would undo an edit of an AccessEntry of its own.
pub fn of_others(comparison: &Comparison, cluster: &mut InMemory) -> Result<(), String> {
    for edit in comparison.edits(Kind::AccessEntry) {
        let key = key(&edit.id.namespace, &edit.id.name);
        match edit.after {
            _ if cluster.has_entry_of_ours(&key) => {}
            Some(manifest) => manifest.decode(edit.id, |json| cluster.insert_entry(json))?,
            None => cluster.remove_entry(&key),
        }
    }
    comparison.edits(Kind::AwsAuth).try_for_each(|edit| edit_aws_auth(&edit, cluster))
}

/// Replaces the keys that the edit changes. The annotations stay, but for the one that keeps lines.
fn edit_aws_auth(edit: &Edit, present: &mut InMemory) -> Result<(), String> {
    let read = |manifest: &Manifest| manifest.decode(&aws_auth_id(), |json| serde_json::from_str::<Value>(json));
    let before = edit.before.map(read).transpose()?.unwrap_or_default();
    let after = edit.after.map(read).transpose()?.unwrap_or_default();
    let found = &present.aws_auth.body;
    let mut object = if found.exists { found.to_json() } else { after.clone() };
    let keys =
        [&before, &after].into_iter().filter_map(|object| object["data"].as_object()).flat_map(|data| data.keys());
    for key in keys.filter(|key| before["data"][key] != after["data"][key]) {
        object["data"][key] = after["data"][key].as_str().unwrap_or_default().into();
    }
    if let Some(arns) = after["metadata"]["annotations"].get(KEEP_LINES) {
        object["metadata"]["annotations"][KEEP_LINES] = arns.clone();
    }
    present.aws_auth = decode_aws_auth(&Manifest::stored(object.to_string()))?;
    Ok(())
}
