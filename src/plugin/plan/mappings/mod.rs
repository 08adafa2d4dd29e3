//! Who gains, loses or changes access: the logins before and after, side by side.

mod edits;
mod logins;
mod settle;

use std::collections::HashSet;
use std::rc::Rc;

use super::report::{AccessChange, Action};
use super::{Comparison, Finding, Report, Side};
use crate::access;
use crate::access::decide::guard::{self, LossId, LossKind};
use crate::access::entries::{Freshness, Settings};
use crate::access::inventory::Login;
use crate::access::ownership::Principal;
use crate::offline::InMemory;
use crate::plugin::settings::IDENTITY_MAPPINGS as GATE;
use crate::plugin::{Kind, identity};
use crate::rbac::Rbac;
use logins::Logins;
use settle::{Operator, Prediction};

/// Gives the logins before and after.
pub fn compare(comparison: &Comparison, rbac: &[Rc<Rbac>; 2], report: &mut Report) -> Result<[Vec<Login>; 2], String> {
    let Comparison { before, after, now, .. } = comparison;
    let is_touched = !comparison.untouched.contains(&GATE);
    let is_on = report.is_on(comparison, GATE, Kind::Mapping) && is_touched;
    let [old_admins, new_admins] =
        rbac.each_ref().map(|rbac| comparison.forbidden.is_empty().then(|| rbac.admins.clone()));
    let mut given = given(comparison)?;
    given.admins = old_admins;
    let old_settings = before.settings.identity();
    let was_dry = old_settings.dry_run;
    let has_record = comparison.is_live() || identity::has_record(&given);
    // With nothing to say whose the lines are, those that equal the base's mappings are taken over.
    let adopt = old_settings.adopt || (!has_record && !was_dry);
    // Files that show no state of the guard stand for a cluster in which all that they ask for has been let through.
    let is_guarded = comparison.is_live() || given.ledger.body.exists() || was_dry;
    let guard = guard::Settings { enabled: old_settings.guard.enabled && is_guarded, ..old_settings.guard };
    let old = Operator { settings: access::Settings { adopt, guard, ..old_settings }.into(), now: *now };
    let new = Operator { settings: after.settings.identity().into(), now: *now };
    report.dry_run = new.settings.dry_run && is_touched;

    let baseline = match before.settings.is_on(GATE) && is_touched {
        true => old.settle(given.clone(), &[])?,
        false => Prediction::untouched(given.clone()),
    };
    let mut present = if comparison.is_live() || was_dry { given } else { baseline.cluster.clone() };
    // While a dry run lasts, only what the files add to its preview is their doing.
    let logins_before = old.logins(
        if was_dry && report.dry_run { &baseline.cluster } else { &present },
        &before.printed,
        &comparison.eks,
    );
    present.admins = new_admins;
    present.read_entries_with(entry_settings(after, before)).map_err(|error| error.to_string())?;
    edits::of_others(comparison, &mut present)?;
    let edits_aws_auth = comparison.edits(Kind::AwsAuth).next().is_some();
    let just_applied = edits_aws_auth.then(|| new.logins(&present, &after.printed, &comparison.eks));
    let settled = if is_on { edits::of_mappings(comparison, &new, present)? } else { Prediction::untouched(present) };

    let mut logins_after = new.logins(&settled.cluster, &after.printed, &comparison.eks);
    let is_of_rights = |(kind, _): &&LossId| matches!(kind, LossKind::Revocation | LossKind::Demotion);
    let (of_rights, of_stores): (Vec<_>, Vec<_>) =
        settled.guarded.difference(&baseline.guarded).partition(is_of_rights);
    let held = of_rights.into_iter().map(|(kind, principal)| (principal, kind)).collect();
    report.access = logins_before.changes_to(&logins_after, &held);
    report.held_moves = of_stores.len();
    report.moves = logins_before.moves_to(&logins_after);
    let unused = Finding::warnings(&identity::aws_auth_id(), logins_before.new_unused_lines(&logins_after)).collect();
    report.add_findings(comparison, &[], unused);
    if let Some(just_applied) = just_applied {
        let overwritten = report_overwrites(report, [&logins_before, &just_applied, &logins_after]);
        // Their rights count, if only for a moment.
        logins_after.all.extend(just_applied.all.into_iter().filter(|login| overwritten.contains(&login.principal)));
    }
    report.guard = settled.held;
    report.add_findings(comparison, &baseline.findings, settled.findings);
    if report.dry_run {
        let exception =
            if edits_aws_auth { ", but the edits to aws-auth among the files take effect at once" } else { "" };
        report.notices.push(format!("identity.dryRun is on, so the operator changes nobody's access{exception}"));
    }
    Ok([logins_before.all, logins_after.all])
}

/// What an aws-auth among the files does until the operator has repaired it. Gives those whose lines it changes.
fn report_overwrites(report: &mut Report, [before, just_applied, after]: [&Logins; 3]) -> HashSet<Principal> {
    let mut locked_out = 0;
    for change in before.passing_changes(just_applied, after) {
        match change.after {
            Some(_) => report.access.push(AccessChange { action: Action::Overwrite, ..change }),
            None => locked_out += 1,
        }
    }
    if locked_out > 0 && !report.dry_run {
        report.notices.push(format!(
            "the aws-auth among the files lacks {locked_out} of our lines, which stop working until the operator \
             has written them again"
        ));
    }
    report.access.iter().filter(|change| change.action == Action::Overwrite).map(|change| change.principal).collect()
}

fn given(Comparison { before, after, crds, .. }: &Comparison) -> Result<InMemory, String> {
    let mut cluster = identity::cluster(&before.objects, crds)?;
    if crds.missing.contains(&Kind::AccessEntry) {
        cluster.freshness = Freshness::NoCrd;
    }
    identity::add_entries(&mut cluster, &before.objects, entry_settings(before, after))?;
    Ok(cluster)
}

/// Others' entries are in force even while no cluster is named.
fn entry_settings(side: &Side, other: &Side) -> Settings {
    let [own, others] = [side, other].map(|side| side.settings.identity().entries);
    Settings { cluster: own.cluster.or(others.cluster), ..own }
}
