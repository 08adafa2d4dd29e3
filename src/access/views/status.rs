//! What a plan means for a mapping's status.

use super::{Preview, preview};
use crate::access::decide::{MappingOutcome, Plan, Request};
use crate::access::entries::{Backend, EntryState, Progress};
use crate::access::mapping::{Mapping, MappingFields, StoredMapping, Written, stored};
use crate::access::ownership::Principal;
use crate::access::ownership::record::owner_digest;
use crate::model::{Note, Outcome, Reason, Report};

const ENTRY_CONDITION: &str = "AccessEntry";

/// The status of `object` once the plan has been written, or in a dry run instead of that.
pub fn report(object: &StoredMapping, plan: &Plan, dry_run: Option<&Preview>) -> Option<Report<MappingFields>> {
    let spec = match object.spec() {
        Ok(spec) => spec,
        Err(note) => return Some(object.unchanged(Outcome::Problem(note))),
    };
    let mapping = plan.input.mappings.get(&owner_digest(false, &object.meta.name))?;
    let before = stored::written(object);
    let Shown { ready, condition, warning } = shown(mapping, before, plan, dry_run)?;
    let after = if dry_run.is_some() { before } else { written(mapping, before, plan) };
    let fields = MappingFields {
        canonical_arn: Some(spec.canonical_arn.clone()),
        user_id: object.fields().user_id.clone(),
        written_arn: after.arn.map(String::from),
        owned_entry: after.owned.map(String::from),
    };
    Some(Report {
        warnings: stored::warnings(object).into_iter().chain(warning).chain(old_grant(mapping, plan)).collect(),
        dropped_condition: condition.is_none().then_some(ENTRY_CONDITION),
        conditions: condition.map(|(holds, note)| (ENTRY_CONDITION, holds, note)).into_iter().collect(),
        ..Report::new(ready, fields)
    })
}

/// For access that stays, although the allow-lists would not let it be granted now.
fn old_grant(mapping: &Mapping, plan: &Plan) -> Option<Note> {
    let wanted = &plan.decision.outcome_of(mapping).served()?.wanted;
    let objection = plan.input.settings.allow.check(&wanted.arn.text, &wanted.grant).err()?;
    let message = format!("the access stays, but could not be granted again, since {}", objection.message);
    Some(Note::new(Reason::ReservedName, message))
}

pub struct Shown {
    pub ready: Outcome,
    /// The condition AccessEntry. None where the mapping neither has an entry nor needs one.
    condition: Option<(bool, Note)>,
    warning: Option<Note>,
}

/// None for a mapping of which nothing can be said.
pub fn shown(mapping: &Mapping, before: Written, plan: &Plan, dry_run: Option<&Preview>) -> Option<Shown> {
    let outcome = plan.decision.outcome_of(mapping);
    let mut shown = Shown { ready: by_its_line(mapping, outcome, before, dry_run)?, condition: None, warning: None };
    let Some(entries) = &plan.entries else { return Some(shown) };
    let Some((principal, EntryState { progress, next })) = entry_state(mapping, plan) else {
        shown.condition = (entries.backend != Backend::AwsAuth).then(|| (false, shown.ready.note().clone()));
        return Some(shown);
    };
    let note = progress.note().clone();
    let preview = dry_run.and(*next).map(preview::of_entry);
    let has_line = plan.record.0.contains_key(principal);
    let instead_of_ready = match progress {
        Progress::NotRepresentable(_) if entries.backend == Backend::Both => Some(Outcome::Ready(note.clone())),
        Progress::NotRepresentable(_) | Progress::Problem(_) => Some(Outcome::Problem(note.clone())),
        _ if preview.is_some() => preview.clone().map(Outcome::Waiting),
        Progress::Waiting(_) => Some(Outcome::Waiting(note.clone())),
        Progress::Synced(_) if !has_line && !outcome.has_foreign_copy() => {
            Some(Outcome::Ready(Note::new(Reason::Mapped, "its AccessEntry is synced")))
        }
        Progress::Synced(_) | Progress::Leaving(_) | Progress::Overridden(_) => None,
    };
    if let (Outcome::Ready(_), Some(ready)) = (&shown.ready, instead_of_ready) {
        shown.ready = ready;
    }
    match progress {
        Progress::Overridden(_) => shown.warning = Some(note),
        Progress::Waiting(_) | Progress::Leaving(_) => shown.condition = Some((false, preview.unwrap_or(note))),
        _ => shown.condition = Some((matches!(progress, Progress::Synced(_)), note)),
    }
    Some(shown)
}

fn by_its_line(
    mapping: &Mapping,
    outcome: &MappingOutcome,
    before: Written,
    dry_run: Option<&Preview>,
) -> Option<Outcome> {
    let is_new_share = matches!(outcome, MappingOutcome::Shares(_)) && before.arn.is_none();
    if let Some(preview) = dry_run.filter(|preview| preview.changes_the_line_of(mapping) || is_new_share) {
        return preview.of_line(outcome, before).map(Outcome::Waiting);
    }
    let explained =
        |note: &Note| dry_run.map_or_else(|| note.clone(), |preview| preview.with_revocation(mapping, note));
    Some(match outcome {
        MappingOutcome::Unread => return None,
        MappingOutcome::Held(note) | MappingOutcome::Refused(note) => Outcome::Problem(explained(note)),
        MappingOutcome::Expired(note) | MappingOutcome::Guarded(note) => Outcome::Waiting(explained(note)),
        _ if outcome.has_foreign_copy() => Outcome::Ready(already_present()),
        _ => Outcome::Ready(Note::new(Reason::Mapped, "written to aws-auth")),
    })
}

/// None for a mapping that is not to have access.
pub fn entry_state<'p>(mapping: &Mapping, plan: &'p Plan) -> Option<(&'p Principal, &'p EntryState)> {
    match plan.decision.outcome_of(mapping) {
        MappingOutcome::Refused(_) | MappingOutcome::Expired(_) => None,
        _ => plan.entries.as_ref()?.states.get_key_value(&mapping.valid()?.principal),
    }
}

/// What status says about the line once the plan has been written.
fn written<'a>(mapping: &Mapping, before: Written<'a>, plan: &'a Plan) -> Written<'a> {
    let outcome = plan.decision.outcome_of(mapping);
    if let Some(Request { wanted, .. }) = outcome.served() {
        let has_line = plan.entries.is_none() || plan.record.0.contains_key(&wanted.principal);
        let written = Written { arn: Some(&wanted.arn.text), owned: Some(wanted.digest.as_str()) };
        return if has_line { written } else { Written::default() };
    }
    let is_still_claimed = before.arn.is_some_and(|arn| plan.claims(mapping, arn));
    match outcome {
        MappingOutcome::AlreadyPresent(request) => Written { arn: Some(&request.wanted.arn.text), owned: None },
        MappingOutcome::Refused(_) | MappingOutcome::Expired(_) if !is_still_claimed => Written::default(),
        // Were the ledger lost, a stale claim could take in a foreign line.
        MappingOutcome::Held(_) if before.owned.is_some() && !is_still_claimed => Written::default(),
        _ => before,
    }
}

pub fn already_present() -> Note {
    let message = "aws-auth has an equal line that is not ours, so deleting this mapping will not revoke access. \
                   identity.adoptExisting takes over a line that is the only one for its ARN, and has no other fields";
    Note::new(Reason::AlreadyPresent, message)
}
