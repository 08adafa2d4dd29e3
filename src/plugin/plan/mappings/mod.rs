//! Who gains, loses or changes access: the logins before and after, side by side.

mod edits;
mod entries;
mod logins;
mod settle;

use super::comparison::{Comparison, Side};
use super::report::{AccessChange, Action, Report};
use crate::access::entries::known::Freshness;
use crate::access::entries::settings::Settings;
use crate::access::recovery::memory::Memory;
use crate::access::snapshot::Observer;
use crate::plugin::identity::snapshot;
use crate::plugin::kind::Kind;
use crate::plugin::settings::IDENTITY_MAPPINGS as GATE;
use entries::Entries;
use logins::Logins;
use settle::{Controller, Settled, World};

pub fn compare(comparison: &Comparison, report: &mut Report) -> Result<(), String> {
    let Comparison { before, after, now, .. } = comparison;
    let is_on = report.is_on(comparison, GATE, Kind::Mapping);
    // The chart's mappings would look new, beside an aws-auth that was not read.
    if comparison.untouched.contains(&GATE) {
        return Ok(());
    }
    let observers = [before, after].map(|side| Observer::new(side.settings.identity()));
    let given = given(comparison, &observers[0])?;
    let has_no_record = !comparison.is_live() && observers[0].observe(given.snapshot.clone()).record.is_none();
    let was_dry = before.settings.identity().identity_dry_run;
    let old = Controller { observer: &observers[0], now: *now, adopts: has_no_record && !was_dry };
    let new = Controller { observer: &observers[1], now: *now, adopts: false };
    report.dry_run = after.settings.identity().identity_dry_run;

    let baseline = match before.settings.is_on(GATE) {
        true => old.settle(given.clone(), &mut Memory::default())?,
        false => Settled::untouched(given.clone()),
    };
    let mut present = if comparison.is_live() || was_dry { given } else { baseline.world.clone() };
    // While a dry run lasts, only what the files add to its preview is their doing.
    let logins_before = old.logins(if was_dry && report.dry_run { &baseline.world } else { &present });
    present.entries = present.entries.read_again(entry_settings(after, before))?;
    edits::of_others(comparison, &mut present)?;
    let edits_aws_auth = comparison.edits(Kind::AwsAuth).next().is_some();
    let just_applied = edits_aws_auth.then(|| new.logins(&present));
    let settled = if is_on { edits::of_mappings(comparison, &new, present)? } else { Settled::untouched(present) };

    let logins_after = new.logins(&settled.world);
    report.access = logins_before.changes_to(&logins_after, &(&settled.withheld - &baseline.withheld));
    if let Some(just_applied) = just_applied {
        report_overwrites(report, [&logins_before, &just_applied, &logins_after]);
    }
    report.access.sort_by_cached_key(|change| (!change.admin, change.action, change.arn.to_lowercase()));
    report.moves = logins_before.moves_to(&logins_after);
    report.guard = settled.held;
    report.add_findings(comparison, &baseline.findings, settled.findings);
    if report.dry_run {
        let exception =
            if edits_aws_auth { ", but the edits to aws-auth among the files take effect at once" } else { "" };
        report.notices.push(format!("identity.dryRun is on, so the operator changes nobody's access{exception}"));
    }
    Ok(())
}

/// What an aws-auth among the files does until the operator has repaired it.
fn report_overwrites(report: &mut Report, [before, just_applied, after]: [&Logins; 3]) {
    let mut locked_out = 0;
    for change in before.passing_changes(just_applied, after) {
        match change.after {
            Some(_) => report.access.push(AccessChange { action: Action::Overwrite, ..change }),
            None => locked_out += 1,
        }
    }
    if locked_out > 0 && !report.dry_run {
        report.notices.push(format!(
            "the aws-auth among the files lacks {locked_out} of our entries, which stop working until the operator \
             has written them again"
        ));
    }
}

fn given(comparison: &Comparison, observer: &Observer) -> Result<World, String> {
    let Comparison { before, after, crds, .. } = comparison;
    let mut snapshot = snapshot(&before.objects, crds, observer)?;
    if crds.missing.contains(&Kind::AccessEntry) {
        snapshot.freshness = Freshness::NoCrd;
    }
    let entries = Entries::read(entry_settings(before, after), before.objects.of(Kind::AccessEntry))?;
    Ok(World { snapshot, entries })
}

/// Access entries are in force even while the operator cannot see them. None of them is then its own.
fn entry_settings(side: &Side, other: &Side) -> Option<Settings> {
    let [own, others] = [side, other].map(|side| side.settings.identity().access_entries());
    own.or(others.map(|settings| Settings { namespace: String::new(), ..settings }))
}
