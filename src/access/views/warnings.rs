//! What has no status to show it, and so becomes a Warning Event on aws-auth, or a line in the log.

use std::collections::{BTreeSet, HashSet};

use super::{Preview, Remaining, preview, status};
use crate::access::aws_auth::{List, Map};
use crate::access::decide::{HeldChange, Input, LineChange, MappingOutcome, Plan};
use crate::access::entries::{EntryState, Progress};
use crate::access::mapping::{Mapping, Written};
use crate::access::ownership::{KEEP_LINES, Ledger, Newer, ON_DELETE, OnDelete, Principal};
use crate::model::{Note, Outcome, Reason};

/// A deleted CRD can orphan thousands of lines, and the first few tell the story.
const MOST_NOTES: usize = 100;

/// The problems that last until somebody mends them, the most urgent first. `map` is as it stands
/// after the plan.
pub fn standing(plan: &Plan, map: &Map, dry_run: bool) -> Vec<Note> {
    let blocked = plan.decision.held.iter().filter_map(|held| match held {
        HeldChange::Blocked(note) => Some(note.clone()),
        HeldChange::Guarded(_) => None,
    });
    let (orphaned, blocked): (Vec<_>, Vec<_>) = blocked.partition(|note| note.reason == Reason::Orphaned);
    let mut notes = [of_text(map), blocked].concat();
    notes.extend(plan.chart_outcomes().filter_map(|(mapping, outcome)| Some(named(mapping, outcome.problem()?))));
    notes.extend(plan.chart_outcomes().filter_map(|(mapping, _)| entry_problem(mapping, plan)));
    notes.extend(plan.entries.iter().flat_map(|entries| entries.standing.clone()));
    let removals = plan.decision.revocations().chain(plan.decision.guarded());
    notes.extend(removals.filter(|removal| removal.has_returned).map(|removal| line_returned(&removal.line.arn)));
    notes.extend(of_ended_access(plan, map));
    if dry_run {
        notes.extend(plan.decision.revocations().map(preview::of_revocation));
    }
    notes.into_iter().chain(orphaned).take(MOST_NOTES).collect()
}

/// What keeps lines from being read, or from working.
pub fn of_text(map: &Map) -> Vec<Note> {
    map.broken().map(|broken| broken.note.clone()).chain(map.readable().filter_map(ignored_text)).collect()
}

fn entry_problem(mapping: &Mapping, plan: &Plan) -> Option<Note> {
    match &status::entry_state(mapping, plan)?.1.progress {
        Progress::Problem(note) | Progress::NotRepresentable(note) | Progress::Overridden(note) => {
            Some(named(mapping, note))
        }
        _ => None,
    }
}

/// The reasons that would make the chart's mappings not Ready, if they had a status.
pub fn chart_problems(plan: &Plan) -> Vec<Reason> {
    let problem = |(mapping, _)| match status::shown(mapping, Written::default(), plan, None)?.ready {
        Outcome::Problem(note) => Some(note.reason),
        _ => None,
    };
    plan.chart_outcomes().filter_map(problem).collect()
}

/// What is said once, when the plan has been written: access that outlasts its mapping.
pub fn after_writing(plan: &Plan) -> Vec<Note> {
    let released = plan.decision.lines.iter().filter_map(|change| match change {
        LineChange::Release(removal) if removal.on_delete == OnDelete::Default => {
            Some(node_line_released(&removal.line.arn))
        }
        _ => None,
    });
    released.collect()
}

/// The foreign lines of those whose access we ended.
fn of_ended_access(Plan { input, record, .. }: &Plan, map: &Map) -> Vec<Note> {
    let ended = input.ownership.ledger.ended.0.iter();
    let recent = ended.filter(|(_, ended)| ended.is_recent(input.now)).map(|((principal, _), _)| *principal);
    let is_left = |it: &Principal| !record.0.contains_key(it) && !input.ownership.let_stay.contains(it);
    still_mapped(recent.filter(is_left).collect(), input, map)
}

/// For the mappings that owned nothing, and have gone since `before`.
pub fn of_left_lines(before: &Ledger, after: &Ledger, input: &Input, map: &Map) -> Vec<Note> {
    still_mapped(&before.on_foreign_lines - &after.on_foreign_lines, input, map)
}

/// For those of `principals` that have a line, and no mapping that asks for access.
fn still_mapped(principals: BTreeSet<Principal>, input: &Input, map: &Map) -> Vec<Note> {
    if principals.is_empty() {
        return Vec::new();
    }
    let wanted = input.mappings.iter().filter_map(|mapping| mapping.valid());
    let wanted: HashSet<_> = wanted.filter(|it| !it.has_expired(input.now)).map(|it| it.principal).collect();
    let remaining = Remaining::new(input, map);
    let arns = principals.iter().filter(|it| !wanted.contains(it)).filter_map(|it| remaining.line_arn(it));
    arns.filter_map(|arn| remaining.beside_our_entry(arn)).take(MOST_NOTES).collect()
}

fn line_returned(arn: &str) -> Note {
    let message = format!(
        "the line for {arn} is back in aws-auth, perhaps from an old copy, and is revoked again. To let it stay, \
         annotate kube-system/aws-auth with {KEEP_LINES}={arn}"
    );
    Note::new(Reason::LineReturned, message)
}

fn node_line_released(arn: &str) -> Note {
    let message = format!(
        "the line for {arn} is a node's, so it was left in place and is no longer ours. \
         To remove such lines, annotate their mappings with {ON_DELETE}=remove"
    );
    Note::new(Reason::NodeEntryReleased, message)
}

/// What is only worth logging about the chart's mappings.
pub fn remarks(plan: &Plan, dry_run: bool) -> Vec<Note> {
    let preview = dry_run.then(|| Preview::of(&plan.decision));
    let mut remarks = Vec::new();
    for (mapping, outcome) in plan.chart_outcomes() {
        let remark = match outcome {
            MappingOutcome::Expired(note) => Some(note.clone()),
            _ if outcome.has_foreign_copy() => Some(status::already_present()),
            _ => preview.as_ref().and_then(|preview| preview.of_line(outcome, Written::default())),
        };
        if let (true, Some((_, EntryState { next: Some(next), .. }))) = (dry_run, status::entry_state(mapping, plan)) {
            remarks.push(named(mapping, &preview::of_entry(next)));
        }
        let warnings = mapping.valid().into_iter().flat_map(|wanted| &wanted.warnings);
        remarks.extend(remark.iter().chain(warnings).map(|note| named(mapping, note)));
    }
    remarks
}

pub fn record_too_new(Newer { place, version }: Newer) -> Note {
    let message = format!("{place} has format {version}, which only a later release reads: upgrade the operator");
    Note::new(Reason::RecordTooNew, message)
}

fn named(mapping: &Mapping, note: &Note) -> Note {
    Note::new(note.reason, format!("identity.mappings, {:?}: {}", mapping.name, note.message))
}

fn ignored_text(list: &List) -> Option<Note> {
    let line = list.ignored_line()?;
    let key = list.key.name();
    let message = format!(
        "the list in {key} ends before line {line}, so the authenticator ignores the text from there on, \
         and lines in it do not work: move them into the list, at its indent, or remove them"
    );
    Some(Note::new(Reason::IgnoredText, message))
}
