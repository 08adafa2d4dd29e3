//! Puts a mapping's change into the shape of its status.

use super::api::MappingFields;
use super::stored::{self, StoredMapping};
use crate::access::change::Change;
use crate::access::plan::Plan;
use crate::access::status::{self, Preview, State};
use crate::runtime::reconcile::{Outcome, Report};

/// Like [`report`], but None if the status is known to be right. Most are, in every plan.
pub fn news(
    object: &StoredMapping,
    change: &Change,
    plan: &Plan,
    dry_run: Option<&Preview>,
) -> Option<Report<MappingFields>> {
    let is_simply_kept = dry_run.is_none() && matches!(change, Change::Keep(request) if !request.has_foreign_copy);
    let Some(spec) = object.spec().ok().filter(|_| is_simply_kept) else {
        return report(object, change, plan, dry_run);
    };
    if spec.shows_kept.get() {
        return None;
    }
    let report = report(object, change, plan, dry_run)?;
    spec.shows_kept.set(object.body.status.shows(&report, object.meta.generation));
    Some(report)
}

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
    let outcome = match status::state(change, before, dry_run)? {
        State::Ready(note) => Outcome::Ready(note),
        State::Waiting(note) => Outcome::Waiting(note),
        State::Problem(note) => Outcome::Problem(note),
    };
    let after = if dry_run.is_some() { before } else { status::written(change, before, plan) };
    let fields = MappingFields {
        canonical_arn: Some(spec.checked.canonical_arn.clone()),
        user_id: object.fields().user_id.clone(),
        written_arn: after.arn.map(String::from),
        owned_entry: after.owned.map(String::from),
    };
    Some(Report { warnings: stored::warnings(object), ..Report::new(outcome, fields) })
}
