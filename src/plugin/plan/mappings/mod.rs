//! Who gains, loses or changes access: the logins of aws-auth before and after, side by side.

mod settle;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use serde_json::Value;

use settle::{Controller, Logins, Settled};

use super::comparison::Comparison;
use super::findings::{Finding, Level};
use super::report::{AccessChange, Action, Report};
use crate::access::annotations;
use crate::access::memory::Memory;
use crate::access::record::Principal;
use crate::controllers::identity::observed::{Observer, Snapshot};
use crate::controllers::identity::stored::{self, StoredMapping};
use crate::plugin::identity::{Access, aws_auth_id, decode_aws_auth, snapshot};
use crate::plugin::kind::Kind;
use crate::plugin::objects::Manifest;
use crate::plugin::settings::IDENTITY_MAPPINGS as GATE;

type Mappings = BTreeMap<String, Rc<StoredMapping>>;

pub fn compare(comparison: &Comparison, report: &mut Report) -> Result<(), String> {
    let Comparison { before, after, now, .. } = comparison;
    // The chart's mappings would look new, beside an aws-auth that was not read.
    if comparison.untouched.contains(&GATE) {
        report.is_on(comparison, GATE, Kind::Mapping);
        return Ok(());
    }
    let observers = [before, after].map(|side| Observer::new(side.settings.identity()));
    let given = snapshot(&before.objects, &comparison.crds, &observers[0])?;
    let has_no_record = !comparison.is_live() && observers[0].observe(given.clone()).record.is_none();
    let old = Controller { observer: &observers[0], now: *now, adopts: has_no_record };
    let new = Controller { observer: &observers[1], now: *now, adopts: false };
    let was_dry = before.settings.identity().identity_dry_run;
    report.dry_run = after.settings.identity().identity_dry_run;

    let baseline = match before.settings.is_on(GATE) {
        true => old.settle(given.clone(), &mut Memory::default())?,
        false => Settled { snapshot: given.clone(), ..Settled::default() },
    };
    let present = if comparison.is_live() || was_dry { given } else { baseline.snapshot.clone() };
    // While a dry run lasts, only what the files add to its preview is their doing.
    let logins_before = old.logins(if was_dry && report.dry_run { &baseline.snapshot } else { &present });
    let settled = match report.is_on(comparison, GATE, Kind::Mapping) {
        true => after_edits(comparison, &new, present)?,
        false => Settled { snapshot: with_aws_auth_edited(comparison, present)?, ..Settled::default() },
    };

    let newly_held = &settled.withheld - &baseline.withheld;
    report.access = changes(&logins_before, &new.logins(&settled.snapshot), &newly_held);
    report.guard = settled.held;
    report.add_findings(comparison, &baseline.findings, settled.findings);
    if report.dry_run {
        report.notices.push("identity.dryRun is on, so the operator writes none of this to aws-auth".into());
    }
    Ok(())
}

/// The webhook turns a refused edit away, which leaves the mapping and its entry as they were.
fn after_edits(comparison: &Comparison, controller: &Controller, present: Snapshot) -> Result<Settled, String> {
    let present = with_aws_auth_edited(comparison, present)?;
    let old: Mappings = present.objects.iter().map(|object| (object.meta.name.clone(), object.clone())).collect();
    let mut new = edited(comparison, &old)?;
    let mut turned_away = Vec::new();
    loop {
        let mut memory = Memory::default();
        let deleted = old.iter().filter(|(name, _)| !new.contains_key(*name));
        deleted.for_each(|(_, object)| memory.note_deleted(stored::deleted(object)));
        let mut snapshot = present.clone();
        snapshot.objects = new.values().cloned().collect();
        let mut settled = controller.settle(snapshot.clone(), &mut memory)?;

        let is_turned_away = |finding: &Finding| {
            let name = &finding.id.name;
            let is_refusal = finding.level == Level::Refusal && finding.id.kind == Kind::Mapping;
            let edit = new.get(name).filter(|new| old.get(name).is_some_and(|old| !Rc::ptr_eq(old, new)));
            is_refusal && edit.is_some_and(|edit| !may_pass(controller, &snapshot, edit, finding))
        };
        let refused =
            settled.findings.iter().filter(|it| comparison.after.settings.has_webhook() && is_turned_away(it));
        let refused: Vec<_> = refused.cloned().collect();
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
fn may_pass(controller: &Controller, snapshot: &Snapshot, edit: &Rc<StoredMapping>, refusal: &Finding) -> bool {
    use crate::reason::Reason::{DuplicateMapping, InvalidARN, NotAllowed};
    let is_common = [DuplicateMapping, InvalidARN, NotAllowed].iter().any(|it| it.as_str() == refusal.reason);
    let has_expired = stored::as_mapping(edit).expires_at().is_some_and(|time| time <= controller.now);
    (has_expired || !is_common) && controller.admits(snapshot.clone(), edit)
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

/// An aws-auth among the files replaces the keys that it changes. The record stays.
fn with_aws_auth_edited(comparison: &Comparison, mut present: Snapshot) -> Result<Snapshot, String> {
    let Some(edit) = comparison.edits(Kind::AwsAuth).next() else { return Ok(present) };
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
    Ok(present)
}

/// Admins first.
fn changes(before: &Logins, after: &Logins, held: &HashSet<Principal>) -> Vec<AccessChange> {
    let principals: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |principal: &Principal| {
        let (arn, _) = after.get(principal).or(before.get(principal))?;
        let [before, after] = [before, after].map(|logins| logins.get(principal).map(|(_, access)| access));
        let action = action(before, after).or(held.contains(principal).then_some(Action::Hold))?;
        let admin = before.into_iter().chain(after).any(|access| access.grant().is_admin());
        Some(AccessChange { action, arn: arn.clone(), admin, before: before.cloned(), after: after.cloned() })
    };
    let mut changes: Vec<_> = principals.into_iter().filter_map(change).collect();
    changes.sort_by_cached_key(|change| (!change.admin, change.action, change.arn.to_lowercase()));
    changes
}

/// It is no change that an entry passes from one of our mappings to another, as in a rename.
fn action(before: Option<&Access>, after: Option<&Access>) -> Option<Action> {
    let (before, after) = match (before, after) {
        (None, _) => return Some(Action::Grant),
        (_, None) => return Some(Action::Revoke),
        (Some(before), Some(after)) => (before, after),
    };
    match (before.is_foreign(), after.is_foreign()) {
        _ if before.grant() != after.grant() => Some(Action::Update),
        (true, false) => Some(Action::Adopt),
        (false, true) => Some(Action::Release),
        _ => (before.expires_at != after.expires_at).then_some(Action::Update),
    }
}
