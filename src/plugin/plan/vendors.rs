//! What becomes public: the Subprocessors before and after, side by side. No private field gets here.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::json;

use super::comparison::NEWEST;
use super::fields::{Fields, ObjectChange, differences, fields_of};
use super::{Comparison, Finding, Report};
use crate::model::Object;
use crate::plugin::settings::COMPLIANCE as GATE;
use crate::plugin::{Id, Kind, Manifest, Objects};
use crate::vendors::api::{LIMITS, StoredSubprocessor, StoredVendor};
use crate::vendors::plan::{Action, is_ours, plan};

type Vendors = BTreeMap<String, Rc<StoredVendor>>;
type Subprocessors = BTreeMap<String, Rc<StoredSubprocessor>>;

pub fn compare(comparison: &Comparison, report: &mut Report) -> Result<(), String> {
    let Comparison { before, after, .. } = comparison;
    if !report.is_on(comparison, GATE, Kind::Vendor) {
        return Ok(());
    }
    let given = before.objects.of(Kind::Subprocessor).map(|(id, manifest)| Ok((id.name.clone(), read(id, manifest)?)));
    let given: Subprocessors = given.collect::<Result<_, String>>()?;
    let orphans = orphans(comparison, &given);
    let mut baseline = given.clone();
    let known = if before.settings.is_on(GATE) {
        settle(&vendors(comparison, &before.objects)?, &orphans, &mut baseline)?
    } else {
        Vec::new()
    };
    let present = if comparison.is_live() { given } else { baseline };

    let mut next = present.clone();
    for edit in comparison.edits(Kind::Subprocessor) {
        next.remove(&edit.id.name);
        next.extend(
            edit.after.map(|manifest| read(edit.id, manifest)).transpose()?.map(|it| (edit.id.name.clone(), it)),
        );
    }
    let findings = settle(&vendors(comparison, &after.objects)?, &orphans, &mut next)?;

    report.subprocessors = changes(&present, &next);
    report.add_findings(comparison, &known, findings);
    if comparison.is_live() && after.settings.has_milo() && after.objects.has(Kind::Vendor) {
        report.notices.push("the operator keeps Vendors on Milo: plan those against Milo's kubeconfig".into());
    }
    Ok(())
}

fn read(id: &Id, manifest: &Manifest) -> Result<Rc<StoredSubprocessor>, String> {
    manifest.decode(id, Object::decode).map(Rc::new)
}

/// The names of those whose Vendors went with an earlier CRD, and which therefore stay.
fn orphans(comparison: &Comparison, subprocessors: &Subprocessors) -> BTreeSet<String> {
    let Comparison { before, crds, .. } = comparison;
    let went_with_its_crd = |found: &StoredSubprocessor| match crds.read.get(&Kind::Vendor) {
        Some(crd) => !crd.covers(&found.meta),
        None => crds.missing.contains(&Kind::Vendor),
    };
    let unowned =
        subprocessors.iter().filter(|(name, _)| !before.objects.0.contains_key(&Id::new(Kind::Vendor, "", name)));
    unowned.filter(|(_, found)| went_with_its_crd(found)).map(|(name, _)| name.clone()).collect()
}

/// As the controller's cache would hold them.
fn vendors(comparison: &Comparison, objects: &Objects) -> Result<Vendors, String> {
    let read = |(id, manifest): (&Id, &Arc<Manifest>)| {
        let mut vendor: StoredVendor = manifest.decode(id, Object::decode)?;
        if !comparison.before.objects.0.contains_key(id) {
            vendor.meta.creation_timestamp = NEWEST.into();
        }
        Ok(Rc::new(vendor))
    };
    let all: Vec<_> = objects.of(Kind::Vendor).map(read).collect::<Result<_, String>>()?;
    Ok(LIMITS.apply(all).into_iter().map(|vendor| (vendor.meta.name.clone(), vendor)).collect())
}

fn settle(
    vendors: &Vendors,
    orphans: &BTreeSet<String>,
    subprocessors: &mut Subprocessors,
) -> Result<Vec<Finding>, String> {
    subprocessors.retain(|name, found| !is_ours(found) || vendors.contains_key(name) || orphans.contains(name));
    let mut findings = Vec::new();
    for (name, vendor) in vendors {
        let id = &Id::new(Kind::Vendor, "", name);
        let (action, report) = plan(vendor, subprocessors.get(name).map(Rc::as_ref));
        match action {
            Action::Publish(public) => {
                let new = json!({"metadata": {"name": name}, "spec": {"vendorRef": name}, "status": public.fields});
                subprocessors.insert(name.clone(), read(id, &Manifest::stored(new.to_string()))?);
            }
            Action::Withdraw => drop(subprocessors.remove(name)),
            Action::Leave => {}
        }
        findings.extend(Finding::of_outcome(id, report.outcome));
        findings.extend(Finding::warnings(id, report.warnings));
    }
    Ok(findings)
}

fn changes(before: &Subprocessors, after: &Subprocessors) -> Vec<ObjectChange> {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |name: &String| {
        let [before, after] = [before, after].map(|all| disclosure(all.get(name)?));
        let action = match (&before, &after) {
            (None, _) => "disclose",
            (_, None) => "withdraw",
            _ => "update",
        };
        let fields = differences(before.as_ref(), after.as_ref());
        (!fields.is_empty()).then(|| ObjectChange { action, name: name.clone(), fields })
    };
    names.into_iter().filter_map(change).collect()
}

fn disclosure(subprocessor: &StoredSubprocessor) -> Option<Fields> {
    subprocessor.fields().disclosure.as_ref().map(|disclosure| fields_of(json!(disclosure)))
}
