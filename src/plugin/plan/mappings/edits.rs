//! Puts the files' changes into the controller's world.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::settle::{Controller, Settled, World};
use crate::access::mapping::stored::{self, StoredMapping};
use crate::access::ownership::annotations;
use crate::access::recovery::memory::Memory;
use crate::access::snapshot::Snapshot;
use crate::model::Reason;
use crate::plugin::identity::{aws_auth_id, decode_aws_auth};
use crate::plugin::kind::Kind;
use crate::plugin::objects::Manifest;
use crate::plugin::plan::comparison::{Comparison, Edit};
use crate::plugin::plan::findings::{Finding, Level};

type Mappings = BTreeMap<String, Rc<StoredMapping>>;

/// Applies the mappings, and settles. The webhook turns a refused edit away, which leaves the mapping and its
/// entry as they were.
pub fn of_mappings(comparison: &Comparison, controller: &Controller, mut world: World) -> Result<Settled, String> {
    let old: Mappings = world.snapshot.objects.iter().map(|it| (it.meta.name.clone(), it.clone())).collect();
    let mut new = edited(comparison, &old)?;
    let mut turned_away = Vec::new();
    loop {
        let mut memory = Memory::default();
        let deleted = old.iter().filter(|(name, _)| !new.contains_key(*name));
        deleted.for_each(|(_, object)| memory.note_deleted(stored::deleted(object)));
        world.snapshot.objects = new.values().cloned().collect();
        let mut settled = controller.settle(world.clone(), &mut memory)?;

        let is_turned_away = |finding: &&Finding| {
            let is_refusal = finding.level == Level::Refusal && finding.id.kind == Kind::Mapping;
            let versions = old.get(&finding.name).zip(new.get(&finding.name));
            let edit = versions.filter(|(old, new)| is_refusal && !Rc::ptr_eq(old, new));
            edit.is_some_and(|(_, edit)| !may_pass(controller, &world, edit, finding))
        };
        let reviewed = settled.findings.iter().filter(|_| comparison.after.settings.has_webhook());
        let refused: Vec<_> = reviewed.filter(is_turned_away).cloned().collect();
        if refused.is_empty() {
            settled.findings.extend(turned_away);
            return Ok(settled);
        }
        new.extend(refused.iter().filter_map(|it| Some((it.name.clone(), old.get(&it.name)?.clone()))));
        turned_away.extend(refused);
    }
}

/// Asking the webhook costs a whole plan, so it is spared the commonest refusals, which it always gives
/// unless the edit may be an expiry.
fn may_pass(controller: &Controller, world: &World, edit: &StoredMapping, refusal: &Finding) -> bool {
    const COMMON: [Reason; 3] = [Reason::DuplicateMapping, Reason::InvalidARN, Reason::NotAllowed];
    let is_common = COMMON.iter().any(|reason| reason.as_str() == refusal.reason);
    let has_expired = stored::as_mapping(edit).expires_at().is_some_and(|time| time <= controller.now);
    (has_expired || !is_common) && controller.admits(world, edit)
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
pub fn of_others(comparison: &Comparison, world: &mut World) -> Result<(), String> {
    for edit in comparison.edits(Kind::AccessEntry) {
        match edit.after {
            _ if world.entries.is_ours(edit.id) => {}
            Some(manifest) => world.entries.insert(edit.id, manifest.clone().into())?,
            None => world.entries.remove(edit.id),
        }
    }
    comparison.edits(Kind::AwsAuth).try_for_each(|edit| edit_aws_auth(&edit, &mut world.snapshot))
}

/// Replaces the keys that the edit changes. The record stays.
fn edit_aws_auth(edit: &Edit, present: &mut Snapshot) -> Result<(), String> {
    let read = |manifest: &Manifest| manifest.decode(&aws_auth_id(), |json| serde_json::from_str::<Value>(json));
    let before = edit.before.map(read).transpose()?.unwrap_or_default();
    let after = edit.after.map(read).transpose()?.unwrap_or_default();
    let mut object = present.aws_auth.as_ref().map_or(after.clone(), |found| {
        found.body.with(&[], annotations::NAMES.map(|name| found.meta.annotation(name).map(String::from)))
    });
    let keys =
        [&before, &after].into_iter().filter_map(|object| object["data"].as_object()).flat_map(|data| data.keys());
    for key in keys.filter(|key| before["data"][key] != after["data"][key]) {
        object["data"][key] = after["data"][key].as_str().unwrap_or_default().into();
    }
    present.aws_auth = Some(decode_aws_auth(&Manifest::stored(object.to_string()))?);
    Ok(())
}
