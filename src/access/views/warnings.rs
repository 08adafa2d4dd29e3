//! What has no status to show it, and so becomes a Warning Event on aws-auth, or a line in the log.

use super::status::{self, Written};
use crate::access::aws_auth::list::List;
use crate::access::aws_auth::map::Map;
use crate::access::decide::change::Change;
use crate::access::decide::plan::Plan;
use crate::access::entries::progress::Progress;
use crate::access::mapping::Mapping;
use crate::access::ownership::record::{Newer, ON_DELETE, OnDelete};
use crate::model::{Note, Reason};

/// A deleted CRD can orphan thousands of entries, and the first few tell the story.
const MOST_NOTES: usize = 100;

/// The problems that last until somebody mends them, the most urgent first. `map` is as it stands
/// after the plan.
pub fn standing(plan: &Plan, map: &Map, dry_run: bool) -> Vec<Note> {
    let held = |orphaned: bool| {
        plan.changes.iter().filter_map(move |change| match change {
            Change::HoldRevocation(note) if (note.reason == Reason::Orphaned) == orphaned => Some(note.clone()),
            _ => None,
        })
    };
    let chart_problems = plan.changes.iter().filter_map(|change| match change {
        Change::Hold(mapping, note) | Change::Refuse(mapping, note) if mapping.from_chart => Some(named(mapping, note)),
        _ => None,
    });
    let is_revocation = |change: &&Change| matches!(change, Change::Revoke(_) | Change::RevokeEntry(_));
    let revocations = plan.changes.iter().filter(|_| dry_run).filter(is_revocation);
    let broken = map.broken().map(|broken| broken.note.clone());
    broken
        .chain(map.readable().filter_map(ignored_text))
        .chain(held(false))
        .chain(chart_problems)
        .chain(chart_entry_problems(plan))
        .chain(plan.entries.iter().flat_map(|entries| entries.standing.clone()))
        .chain(revocations.filter_map(|change| status::preview(change, Written::default())))
        .chain(held(true))
        .take(MOST_NOTES)
        .collect()
}

fn chart_entry_problems(plan: &Plan) -> Vec<Note> {
    let problem =
        |(mapping, change): (&Mapping, &Change)| match &status::entry_state(change, plan.entries.as_ref()?)?.1.progress
        {
            Progress::Problem(note) | Progress::NotRepresentable(note) | Progress::Overridden(note) => {
                Some(named(mapping, note))
            }
            _ => None,
        };
    plan.outcomes().take_while(|(mapping, _)| mapping.from_chart).filter_map(problem).collect()
}

/// What is said once, when the plan has been written: access that outlasts its mapping.
pub fn after_writing(plan: &Plan) -> Vec<Note> {
    let warning = |change: &Change| match change {
        Change::Release(removal) if removal.on_delete == OnDelete::Default => {
            let arn = &removal.ours.line.arn;
            let message = format!(
                "the entry for {arn} has the group system:nodes, so it was left in place and is no longer ours. \
                 To remove such entries, annotate their mappings with {ON_DELETE}=remove"
            );
            Some(Note::new(Reason::NodeEntryReleased, message))
        }
        Change::StillMapped(other) => {
            let arn = &other.line.arn;
            let key = other.list.key.name();
            let message = format!(
                "{arn} can still log in, since {key} has an entry for it that is not ours: \
                 remove that by hand if the access should end"
            );
            Some(Note::new(Reason::StillMapped, message))
        }
        _ => None,
    };
    let of_entries = plan.entries.iter().flat_map(|entries| entries.after_writing.clone());
    plan.changes.iter().filter_map(warning).chain(of_entries).collect()
}

/// What is only worth logging about the chart's mappings.
pub fn remarks(plan: &Plan, dry_run: bool) -> Vec<Note> {
    let mut remarks = Vec::new();
    for (mapping, change) in plan.outcomes().take_while(|(mapping, _)| mapping.from_chart) {
        let remark = match change {
            Change::Expire(_, note) => Some(note.clone()),
            Change::AlreadyPresent(_) => Some(status::already_present()),
            _ if change.served().is_some_and(|request| request.has_foreign_copy) => Some(status::already_present()),
            _ => status::preview(change, Written::default()).filter(|_| dry_run),
        };
        let next = plan.entries.as_ref().and_then(|entries| status::entry_state(change, entries)?.1.next);
        remarks.extend(next.filter(|_| dry_run).map(|next| named(mapping, &status::entry_preview(next))));
        let warnings = mapping.valid().into_iter().flat_map(|wanted| &wanted.warnings);
        remarks.extend(remark.iter().chain(warnings).map(|note| named(mapping, note)));
    }
    remarks
}

pub fn record_too_new(Newer { annotation, version }: Newer) -> Note {
    let message = format!(
        "{annotation} on aws-auth has format {version}, which only a later release reads: upgrade the operator"
    );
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
         and entries in it do not work: move them into the list, at its indent, or remove them"
    );
    Some(Note::new(Reason::IgnoredText, message))
}
