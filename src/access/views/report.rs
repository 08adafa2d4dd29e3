//! Puts a mapping's change into the shape of its status.

use super::status::{self, Preview, Shown, State};
use crate::access::decide::change::Change;
use crate::access::decide::plan::Plan;
use crate::access::mapping::api::MappingFields;
use crate::access::mapping::stored::{self, StoredMapping};
use crate::model::{Outcome, Report};

const ACCESS_ENTRY: &str = "AccessEntry";

/// The status of `object` once the plan has been written, or in a dry run instead of that.
pub fn report(
    object: &StoredMapping,
    change: &Change,
    plan: &Plan,
    dry_run: Option<&Preview>,
) -> Option<Report<MappingFields>> {
    let spec = match object.spec() {
        Ok(spec) => spec,
        Err(note) => return Some(object.unchanged(Outcome::Problem(note))),
    };
    let before = stored::written(object);
    let state = status::state(change, before, dry_run)?;
    let Shown { state, condition, warning } = status::with_entry(state, change, plan, dry_run.is_some());
    // Its object may still be there, where we can no longer see it.
    let is_out_of_sight = plan.entries.is_none() && object.body.status.holds(ACCESS_ENTRY);
    let outcome = match state {
        State::Ready(note) => Outcome::Ready(note),
        State::Waiting(note) => Outcome::Waiting(note),
        State::Problem(note) => Outcome::Problem(note),
    };
    let after = if dry_run.is_some() { before } else { status::written(change, before, plan) };
    let fields = MappingFields {
        canonical_arn: Some(spec.canonical_arn.clone()),
        user_id: object.fields().user_id.clone(),
        written_arn: after.arn.map(String::from),
        owned_entry: after.owned.map(String::from),
    };
    let of_entry = warning.or_else(|| is_out_of_sight.then(status::entry_out_of_sight));
    Some(Report {
        warnings: stored::warnings(object).into_iter().chain(of_entry).collect(),
        dropped_condition: (condition.is_none() && !is_out_of_sight).then_some(ACCESS_ENTRY),
        conditions: condition.map(|(holds, note)| (ACCESS_ENTRY, holds, note)).into_iter().collect(),
        ..Report::new(outcome, fields)
    })
}
