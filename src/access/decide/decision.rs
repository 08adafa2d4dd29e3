//! The planner's answer. Status, the audit trail, dry run and every write are views of it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::guard::{LossKind, Losses};
use crate::access::aws_auth::{Key, Line, Located};
use crate::access::mapping::{Mapping, MappingId, Mappings, Wanted};
use crate::access::ownership::{Digest, Ending, OnDelete, Principal};
use crate::access::recovery::ChangeId;
use crate::model::Note;

#[derive(Default)]
pub struct Decision {
    /// One for each mapping.
    pub outcomes: BTreeMap<MappingId, MappingOutcome>,
    /// Removals first, and then in the order of the mappings.
    pub lines: Vec<LineChange>,
    pub entries: BTreeMap<Principal, EntryGoal>,
    pub held: Vec<HeldChange>,
    /// For the guard to judge. Only those that pass are among the changes.
    pub losses: Losses,
    /// The lines that we are about to write, and that the ledger must have first.
    pub intents: Vec<Request>,
    /// The grants that we take away, each of a principal.
    pub ended: BTreeMap<(Principal, Digest), Ending>,
    /// Foreign lines that come into use, since ours that shadowed them are revoked.
    pub uncovered: Vec<Placed>,
}

/// A mapping that may have its ARN.
#[derive(Clone)]
pub struct Request {
    pub mapping: Rc<Mapping>,
    pub wanted: Arc<Wanted>,
    /// An equal foreign line is there too, and would outlive ours.
    pub has_foreign_copy: bool,
}

#[derive(Clone)]
pub enum MappingOutcome {
    /// It owns a line afterwards.
    Owns(Request),
    /// It owns an entry afterwards, and no line.
    Moved(Request),
    /// The access is that of an equal mapping, and passes to this one when that goes.
    Shares(Request),
    /// An equal foreign line is there, and stays foreign.
    AlreadyPresent(Request),
    /// Nothing can be done for it now, and what it owned stays its own.
    Held(Note),
    /// The guard holds its edit, or has yet to judge that. What it owned stays as it is.
    Guarded(Note),
    /// It does not get what it asks for. What it owned has a change of its own, or stays.
    Refused(Note),
    Expired(Note),
    /// Its spec cannot be decoded, its entry is not known yet, or the ledger has yet to store its claim.
    /// What it owned stays its own.
    Unread,
}

pub enum LineChange {
    Add(Request),
    /// Adds the line of a mapping that has its access through an entry.
    Restore(Request),
    Replace(Request, Placed),
    /// Takes over an equal foreign line.
    Adopt(Request),
    /// Removes our line, since the mapping's entry has taken its place.
    Retire(Request, Placed),
    Revoke(Removal, Placed),
    /// Leaves the line, which stops being ours.
    Release(Removal),
    /// Drops a claim that has no line.
    Forget(Principal),
}

pub enum EntryGoal {
    /// The principal is to have this access, so its entry follows the request and the backend.
    Present(Request, LineState),
    Absent(Removal),
    /// The entry stays, and stops being ours.
    Released,
}

/// Whether aws-auth says what a mapping wants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineState {
    Present,
    /// This plan writes it.
    Coming,
    /// It is not needed, or cannot be written now.
    Absent,
}

/// A removal that does not happen now.
pub enum HeldChange {
    /// The revocation guard has not let it through.
    Guarded(Removal),
    Blocked(Note),
}

/// A line or an entry of ours that no mapping wants any more.
pub struct Removal {
    /// What it says.
    pub line: Line,
    pub owner: MappingId,
    pub from_chart: bool,
    /// We have taken it away before.
    pub has_returned: bool,
    pub on_delete: OnDelete,
    pub expires_at: Option<Timestamp>,
}

/// A line, and where it stands in aws-auth.
pub struct Placed {
    pub key: Key,
    pub index: usize,
    pub line: Line,
}

impl From<Located<'_>> for Placed {
    fn from(Located { list, index, line }: Located) -> Self {
        Self { key: list.key, index, line: line.clone() }
    }
}

impl Decision {
    /// Whether an admin's rights wait for the guard. Its claim stays as it is: with an expiry that came in the same
    /// edit, it would no longer count as an admin's.
    pub fn keeps_an_admin(&self, principal: &Principal) -> bool {
        let waits = |kind| self.losses.get(&(kind, *principal)).is_some_and(|it| it.ends_an_admin && !it.passes);
        [LossKind::Revocation, LossKind::Replacement, LossKind::Demotion].into_iter().any(waits)
    }

    pub fn outcome_of(&self, mapping: &Mapping) -> &MappingOutcome {
        self.outcomes.get(&mapping.owner).unwrap_or(&MappingOutcome::Unread)
    }

    /// Of lines, and then of entries.
    pub fn revocations(&self) -> impl Iterator<Item = &Removal> {
        let of_lines = self.lines.iter().filter_map(|change| match change {
            LineChange::Revoke(removal, _) => Some(removal),
            _ => None,
        });
        of_lines.chain(self.entries.values().filter_map(|goal| match goal {
            EntryGoal::Absent(removal) => Some(removal),
            _ => None,
        }))
    }

    /// The goals that are `Present`, in the order of the mappings.
    pub fn served_entries(&self, mappings: &Mappings) -> impl Iterator<Item = (&Request, LineState)> {
        mappings.iter().filter_map(|mapping| match self.entries.get(&mapping.valid()?.principal)? {
            EntryGoal::Present(request, line) if request.mapping.owner == mapping.owner => Some((request, *line)),
            _ => None,
        })
    }

    /// Whether the guard keeps a loss of this kind from the principal.
    pub fn waits(&self, kind: LossKind, principal: &Principal) -> bool {
        self.losses.get(&(kind, *principal)).is_some_and(|loss| !loss.passes)
    }

    pub fn guarded(&self) -> impl Iterator<Item = &Removal> {
        self.held.iter().filter_map(|held| match held {
            HeldChange::Guarded(removal) => Some(removal),
            HeldChange::Blocked(_) => None,
        })
    }
}

impl MappingOutcome {
    /// The request, if its mapping owns or shares a line or an entry afterwards.
    pub fn served(&self) -> Option<&Request> {
        match self {
            Self::Owns(request) | Self::Moved(request) | Self::Shares(request) => Some(request),
            _ => None,
        }
    }

    /// Why the mapping does not get what it asks for, unless it has expired.
    pub fn problem(&self) -> Option<&Note> {
        match self {
            Self::Held(note) | Self::Refused(note) => Some(note),
            _ => None,
        }
    }

    /// Whether a foreign line would keep the access if the mapping went.
    pub fn has_foreign_copy(&self) -> bool {
        matches!(self, Self::AlreadyPresent(_)) || self.served().is_some_and(|request| request.has_foreign_copy)
    }
}

impl LineChange {
    pub fn request(&self) -> Option<&Request> {
        match self {
            Self::Add(request) | Self::Restore(request) | Self::Adopt(request) => Some(request),
            Self::Replace(request, _) | Self::Retire(request, _) => Some(request),
            Self::Revoke(..) | Self::Release(_) | Self::Forget(_) => None,
        }
    }

    /// None if there is nothing in it that could be held back.
    pub fn id(&self) -> Option<ChangeId> {
        match self {
            Self::Add(request) | Self::Adopt(request) | Self::Restore(request) => {
                Some(ChangeId::Add(request.wanted.principal, request.wanted.digest))
            }
            Self::Replace(Request { wanted, .. }, _) => Some(ChangeId::Update(wanted.principal, wanted.digest)),
            Self::Retire(Request { wanted, .. }, _) => Some(ChangeId::Retire(wanted.principal)),
            Self::Revoke(removal, _) => Some(ChangeId::Revoke(removal.line.principal)),
            Self::Release(_) | Self::Forget(_) => None,
        }
    }
}
