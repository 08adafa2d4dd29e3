//! Who gains, loses or changes access: the logins before and after, side by side.

mod edits;
mod entries;
mod logins;
mod settle;

use entries::Entries;
use settle::{Controller, Settled, World};

use super::comparison::{Comparison, Side};
use super::report::Report;
use crate::access::entries::seen::Sight;
use crate::access::entries::settings::Settings;
use crate::access::memory::Memory;
use crate::controllers::identity::observed::Observer;
use crate::plugin::identity::snapshot;
use crate::plugin::kind::Kind;
use crate::plugin::settings::IDENTITY_MAPPINGS as GATE;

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
    let old = Controller { observer: &observers[0], now: *now, adopts: has_no_record };
    let new = Controller { observer: &observers[1], now: *now, adopts: false };
    let was_dry = before.settings.identity().identity_dry_run;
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
    let settled = if is_on { edits::of_mappings(comparison, &new, present)? } else { Settled::untouched(present) };

    let logins_after = new.logins(&settled.world);
    report.access = logins_before.changes_to(&logins_after, &(&settled.withheld - &baseline.withheld));
    report.moves = logins_before.moves_to(&logins_after);
    report.guard = settled.held;
    report.add_findings(comparison, &baseline.findings, settled.findings);
    if report.dry_run {
        report.notices.push("identity.dryRun is on, so the operator writes none of these changes of access".into());
    }
    Ok(())
}

fn given(comparison: &Comparison, observer: &Observer) -> Result<World, String> {
    let Comparison { before, after, crds, .. } = comparison;
    let mut snapshot = snapshot(&before.objects, crds, observer)?;
    if crds.missing.contains(&Kind::AccessEntry) {
        snapshot.sight = Sight::NoCrd;
    }
    let entries = Entries::read(entry_settings(before, after), before.objects.of(Kind::AccessEntry))?;
    Ok(World { snapshot, entries })
}

/// Access entries are in force even while the operator cannot see them. None of them is then its own.
fn entry_settings(side: &Side, other: &Side) -> Option<Settings> {
    let [own, others] = [side, other].map(|side| side.settings.identity().access_entries());
    own.or(others.map(|settings| Settings { namespace: String::new(), ..settings }))
}
