//! What a change means for its mapping: its status, the same in a dry run, and the webhook's verdict.

use std::collections::HashMap;
use std::rc::Rc;

use crate::access::aws_auth::map::Map;
use crate::access::decide::change::{Change, Request};
use crate::access::decide::decide;
use crate::access::decide::input::Input;
use crate::access::decide::plan::Plan;
use crate::access::entries::planner::EntryPlan;
use crate::access::entries::progress::{EntryState, Progress};
use crate::access::entries::settings::Backend;
use crate::access::mapping::Mapping;
use crate::access::ownership::record::{Claim, Digest, Principal, Record};
use crate::model::{Note, Reason};

#[derive(Debug, PartialEq)]
pub enum State {
    Ready(Note),
    /// Not Ready, and nothing is wrong: it has expired, or a dry run says what it would do.
    Waiting(Note),
    Problem(Note),
}

/// What a mapping's status says about its entry. A stripped record is rebuilt from this.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Written<'a> {
    pub arn: Option<&'a str>,
    /// The digest of the entry, if the mapping owns it.
    pub owned: Option<&'a str>,
}

/// What a dry run would revoke, now or once the guard lets it: an ARN by its owner.
pub struct Preview<'a>(HashMap<Digest, &'a str>);

impl<'a> Preview<'a> {
    pub fn of(plan: &Plan<'a>) -> Self {
        let leaving = plan.changes.iter().filter_map(|change| match change {
            Change::Revoke(removal) | Change::RevokeEntry(removal) | Change::Withhold(removal) => {
                Some((removal.owner, &*removal.ours.line.arn))
            }
            _ => None,
        });
        Self(leaving.collect())
    }
}

/// None for a change that is about no mapping, or about one that cannot be decoded.
pub fn state(change: &Change, before: Written, dry_run: Option<&Preview>) -> Option<State> {
    let is_new_share = matches!(change, Change::Share(_)) && before.arn.is_none();
    let with_preview = |mapping: &Mapping, note: &Note| match dry_run.and_then(|it| it.0.get(&mapping.owner)) {
        Some(arn) => Note::new(note.reason, format!("would revoke {arn}: {}", note.message)),
        None => note.clone(),
    };
    if dry_run.is_some() && (change.step().is_some() || is_new_share) {
        return preview(change, before).map(State::Waiting);
    }
    Some(match change {
        Change::Hold(mapping, note) | Change::Refuse(mapping, note) => State::Problem(with_preview(mapping, note)),
        Change::Expire(mapping, note) => State::Waiting(with_preview(mapping, note)),
        Change::AlreadyPresent(_) => State::Ready(already_present()),
        _ if change.served()?.has_foreign_copy => State::Ready(already_present()),
        _ => State::Ready(Note::new(Reason::Mapped, "written to aws-auth")),
    })
}

/// A mapping's status, once its access entry is taken into account.
pub struct Shown {
    pub state: State,
    /// The condition AccessEntry. None where the mapping neither has an entry nor needs one.
    pub condition: Option<(bool, Note)>,
    pub warning: Option<Note>,
}

/// `state` is what [`state`] says of the change.
pub fn with_entry(state: State, change: &Change, plan: &Plan, is_dry_run: bool) -> Shown {
    let mut shown = Shown { state, condition: None, warning: None };
    let Some(entries) = &plan.entries else { return shown };
    let Some((principal, EntryState { progress, next })) = entry_state(change, entries) else {
        let (State::Ready(note) | State::Waiting(note) | State::Problem(note)) = &shown.state;
        shown.condition = (entries.backend != Backend::AwsAuth).then(|| (false, note.clone()));
        return shown;
    };
    let note = progress.note().clone();
    let preview = next.filter(|_| is_dry_run).map(entry_preview);
    let has_line = plan.record.0.contains_key(principal);
    let instead_of_ready = match progress {
        Progress::NotRepresentable(_) if entries.backend == Backend::Both => Some(State::Ready(note.clone())),
        Progress::NotRepresentable(_) | Progress::Problem(_) => Some(State::Problem(note.clone())),
        _ if preview.is_some() => preview.clone().map(State::Waiting),
        Progress::Waiting(_) => Some(State::Waiting(note.clone())),
        Progress::Synced(_) if !has_line && shown.state != State::Ready(already_present()) => {
            Some(State::Ready(Note::new(Reason::Mapped, "its AccessEntry is synced")))
        }
        Progress::Synced(_) | Progress::Leaving(_) | Progress::Overridden(_) => None,
    };
    if let (State::Ready(_), Some(state)) = (&shown.state, instead_of_ready) {
        shown.state = state;
    }
    match progress {
        Progress::Overridden(_) => shown.warning = Some(note),
        Progress::Waiting(_) | Progress::Leaving(_) => shown.condition = Some((false, preview.unwrap_or(note))),
        _ => shown.condition = Some((matches!(progress, Progress::Synced(_)), note)),
    }
    shown
}

pub fn entry_out_of_sight() -> Note {
    let message = "identity.accessEntries.clusterName was unset while this mapping had an AccessEntry, which overrides \
                   aws-auth and would outlive the mapping: set it again until the condition AccessEntry has gone";
    Note::new(Reason::StillMapped, message)
}

pub fn entry_preview(next: &str) -> Note {
    Note::new(Reason::DryRun, format!("would {next} its AccessEntry"))
}

/// None for a mapping that is not to have access.
pub fn entry_state<'e>(change: &Change, entries: &'e EntryPlan) -> Option<(&'e Principal, &'e EntryState)> {
    if matches!(change, Change::Refuse(..) | Change::Expire(..)) {
        return None;
    }
    entries.states.get_key_value(&change.mapping()?.valid()?.principal)
}

/// What status says about the entry once the plan has been written.
pub fn written<'a>(change: &Change<'a>, before: Written<'a>, plan: &Plan) -> Written<'a> {
    if let Some(Request { wanted, .. }) = change.served() {
        let has_line = plan.entries.is_none() || plan.record.0.contains_key(&wanted.principal);
        let written = Written { arn: Some(&wanted.arn.text), owned: Some(wanted.digest.as_str()) };
        return if has_line { written } else { Written::default() };
    }
    match change {
        Change::AlreadyPresent(request) => Written { arn: Some(&request.wanted.arn.text), owned: None },
        Change::Refuse(mapping, _) | Change::Expire(mapping, _) => {
            if before.arn.is_some_and(|arn| plan.claims(mapping.name, arn)) { before } else { Written::default() }
        }
        // In a rebuilt record, a stale claim could take in a foreign entry.
        Change::Hold(mapping, note) if has_given_up(mapping, note, before, plan) => Written::default(),
        _ => before,
    }
}

fn has_given_up(mapping: &Mapping, note: &Note, before: Written, plan: &Plan) -> bool {
    let Written { arn: Some(arn), owned: Some(_) } = before else { return false };
    let is_still_wanted = mapping.valid().is_some_and(|wanted| wanted.arn.text.eq_ignore_ascii_case(arn));
    let awaits_repair = note.reason == Reason::Contested && is_still_wanted;
    !awaits_repair && !plan.claims(mapping.name, arn)
}

/// The record as the mappings' statuses tell it.
pub fn claims<'a>(statuses: impl Iterator<Item = (Mapping<'a>, Written<'a>)>, crd: &Rc<str>) -> Record {
    let claim = |(mapping, written): (Mapping, Written)| {
        let grant = Digest::parse(written.owned?)?;
        let Mapping { owner, on_delete, .. } = mapping;
        let claim = Claim { origin: crd.clone(), owner, grant, on_delete, expires_at: mapping.expires_at() };
        Some((Principal::of_arn(written.arn?), claim))
    };
    Record(statuses.filter_map(claim).collect())
}

/// The webhook's verdict on the input's last mapping: why it is refused, or perhaps a warning.
pub fn verdict(input: &Input, map: &Map) -> Result<Option<Note>, Note> {
    match decide(input, map, &input.held).pop() {
        Some(Change::Refuse(mapping, note)) if ends_its_entry(mapping, input) => Ok(Some(note)),
        Some(Change::Refuse(_, note)) => Err(note),
        Some(Change::Expire(_, note)) => Ok(Some(note)),
        _ => Ok(not_representable(input)),
    }
}

fn not_representable(input: &Input) -> Option<Note> {
    let known = input.entries.as_ref().filter(|known| known.settings.backend != Backend::AwsAuth)?;
    let mapping = input.mappings.last()?;
    known.target(mapping, mapping.valid()?).err()
}

/// A time in the past is the way to revoke at once, so nothing else about the mapping may bar that edit.
fn ends_its_entry(mapping: &Mapping, input: &Input) -> bool {
    let owns_an_entry = || input.claims().any(|(_, claim)| claim.owner == mapping.owner);
    mapping.expires_at().is_some_and(|time| time <= input.now) && owns_an_entry()
}

pub fn already_present() -> Note {
    let message = "aws-auth has an equal entry that is not ours, so deleting this mapping will not revoke access. \
                   identity.adoptExisting takes over an entry that is the only one for its ARN, and has no other fields";
    Note::new(Reason::AlreadyPresent, message)
}

/// What a dry run says about the change.
pub fn preview(change: &Change, before: Written) -> Option<Note> {
    if let Change::Revoke(removal) | Change::RevokeEntry(removal) = change {
        return Some(Note::new(Reason::DryRun, format!("would revoke {}", removal.ours.line.arn)));
    }
    let wanted = change.served()?.wanted;
    let arn = &wanted.arn.text;
    let mut message = match change {
        Change::Grant(_) if wanted.arn.path_dropped => {
            format!("would add {arn}: with its path dropped, this access would start to work")
        }
        Change::Grant(_) => format!("would add {arn}"),
        Change::Restore(_) => format!("would put {arn} back into aws-auth"),
        Change::Retire(..) => format!("would remove {arn} from aws-auth, since its AccessEntry is synced"),
        Change::Update(..) => format!("would update the entry for {arn}"),
        Change::Adopt(_) => format!("would adopt the equal entry for {arn}"),
        Change::Share(_) => format!("would share the entry for {arn} with an equal mapping"),
        _ => format!("would leave {arn} as it is"),
    };
    if let Some(old) = before.arn.filter(|old| before.owned.is_some() && !old.eq_ignore_ascii_case(arn)) {
        message += &format!(", and would give up {old}");
    }
    Some(Note::new(Reason::DryRun, message))
}
