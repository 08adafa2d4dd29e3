//! Puts a plan into words: each mapping's status, and the Events about parted entries.

use super::api::MappingFields;
use super::view::{ON_DELETE, StoredMapping, on_delete};
use crate::access::mapping::Wanted;
use crate::access::plan::{Change, Fate, Mapping, Parting, Plan, aliased};
use crate::access::record::OnDelete;
use crate::reason::{Note, Reason};
use crate::runtime::reconcile::{Outcome, Report};

/// The status of `object` once the plan has been written, or in a dry run instead of that.
pub fn report(object: &StoredMapping, fate: &Fate, plan: &Plan, dry_run: bool) -> Report<MappingFields> {
    let before = object.fields();
    let checked = match object.spec() {
        Ok(checked) => checked,
        Err(note) => return Report::new(Outcome::Problem(note), before.clone()),
    };
    let wanted = checked.wanted.as_ref().ok();
    let arn = wanted.map(|wanted| wanted.arn.text.clone());
    let gave_up = |arn: &str| before.owned_entry.is_some() && !plan.leaves_with(&object.meta.name, arn);
    let (written_arn, owned_entry) = match fate {
        _ if dry_run => (before.written_arn.clone(), before.owned_entry.clone()),
        // A record is rebuilt from status, where a stale claim could take in a foreign entry.
        Fate::Held(_) if before.written_arn.as_deref().is_some_and(gave_up) => (None, None),
        Fate::Held(_) | Fate::Undecodable => (before.written_arn.clone(), before.owned_entry.clone()),
        Fate::Owns { .. } => (arn, wanted.map(|wanted| wanted.digest.as_str().into())),
        Fate::Present => (arn, None),
        Fate::Refused(_) => (None, None),
    };
    let outcome = match (fate, wanted) {
        (Fate::Owns { change, .. }, Some(wanted)) if dry_run && *change != Change::None => {
            Outcome::Waiting(preview(change, wanted, before))
        }
        (Fate::Owns { twin: false, .. }, _) => Outcome::Ready(Note::new(Reason::Mapped, "written to aws-auth")),
        (Fate::Refused(note) | Fate::Held(note), _) => Outcome::Problem(note.clone()),
        _ => Outcome::Ready(already_present()),
    };
    let canonical_arn = Some(checked.canonical_arn.clone());
    let fields = MappingFields { canonical_arn, user_id: before.user_id.clone(), written_arn, owned_entry };
    let warnings = wanted.iter().flat_map(|wanted| wanted.warnings.clone()).chain(on_delete(&object.meta).err());
    Report { warnings: warnings.collect(), ..Report::new(outcome, fields) }
}

fn already_present() -> Note {
    Note::new(
        Reason::AlreadyPresent,
        "aws-auth has an equal entry that is not ours, so deleting this mapping will not revoke access. \
         identity.adoptExisting takes over an entry that is the only one for its ARN",
    )
}

/// For a mapping from the chart, which has no status: its problem, and what is only worth logging.
pub fn about_declared(mapping: &Mapping, fate: &Fate, dry_run: bool) -> (Option<Note>, Vec<Note>) {
    let wanted = mapping.wanted.and_then(|wanted| wanted.as_ref().ok());
    let (problem, remark) = match (fate, wanted) {
        (Fate::Refused(note) | Fate::Held(note), _) => (Some(note.clone()), None),
        (Fate::Present | Fate::Owns { twin: true, .. }, _) => (None, Some(already_present())),
        (Fate::Owns { change, .. }, Some(wanted)) if dry_run => {
            (None, Some(preview(change, wanted, &MappingFields::default())))
        }
        _ => (None, None),
    };
    let named = |note: Note| Note::new(note.reason, format!("identity.mappings, {:?}: {}", mapping.name, note.message));
    let remarks = remark.into_iter().chain(wanted.iter().flat_map(|wanted| wanted.warnings.clone()));
    (problem.map(named), remarks.map(named).collect())
}

fn preview(change: &Change, wanted: &Wanted, before: &MappingFields) -> Note {
    let arn = &wanted.arn.text;
    let mut message = match change {
        Change::Add if wanted.arn.path_dropped => {
            format!("would add {arn}: with its path dropped, this access would start to work")
        }
        Change::Add => format!("would add {arn}"),
        Change::Update => format!("would update the entry for {arn}"),
        Change::Adopt => format!("would adopt the equal entry for {arn}"),
        Change::None => format!("would leave {arn} as it is"),
    };
    if let Some(old) =
        before.written_arn.as_ref().filter(|old| before.owned_entry.is_some() && !old.eq_ignore_ascii_case(arn))
    {
        message += &format!(", and would give up {old}");
    }
    Note::new(Reason::DryRun, message)
}

/// The Warning for a parting, if it deserves one.
pub fn warning(parting: &Parting) -> Option<Note> {
    match parting {
        Parting::Released(arn, OnDelete::Default) => Some(Note::new(
            Reason::NodeEntryReleased,
            format!(
                "the entry for {arn} has the group system:nodes, so it was left in place and is no longer ours. To remove such entries, annotate their mappings with {ON_DELETE}=remove"
            ),
        )),
        Parting::Orphaned(arn) => Some(Note::new(
            Reason::Orphaned,
            format!(
                "the entry for {arn} stays, since its mapping went when the CRD was deleted or recreated: restore the mapping, and delete it again if the access should end"
            ),
        )),
        Parting::Aliased(arn) => Some(aliased(arn)),
        Parting::Released(..) | Parting::Revoked(_) => None,
    }
}
