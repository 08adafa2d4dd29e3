//! The planner's answer: a list of changes.
//!
//! Each mapping has exactly one change that is about it, and those come in the order of the
//! mappings. The others are about entries that we own and no mapping wants any more, or about
//! AccessEntry objects. Unless it says otherwise, an *entry* here is one of aws-auth.

use jiff::Timestamp;

use crate::access::aws_auth::lookup::Located;
use crate::access::mapping::{Mapping, Wanted};
use crate::access::ownership::record::{Digest, OnDelete, Principal};
use crate::access::recovery::search::Step;
use crate::model::Note;

/// A mapping that may have its ARN.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub mapping: &'a Mapping<'a>,
    pub wanted: &'a Wanted,
    /// An equal foreign entry is there too, and would outlive ours.
    pub has_foreign_copy: bool,
}

/// An entry of ours that no mapping wants any more.
#[derive(Clone, Copy)]
pub struct Removal<'a> {
    pub ours: Located<'a>,
    pub owner: Digest,
    pub from_chart: bool,
    pub on_delete: OnDelete,
    pub expires_at: Option<Timestamp>,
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

pub enum Change<'a> {
    /// Writes a new entry.
    Grant(Request<'a>),
    /// Rewrites our entry.
    Update(Request<'a>, Located<'a>),
    /// Takes over an equal foreign entry.
    Adopt(Request<'a>),
    /// Our entry is right as it is.
    Keep(Request<'a>),
    /// Writes the entry of a mapping that has its access through an AccessEntry.
    Restore(Request<'a>),
    /// Removes our entry, since the mapping's AccessEntry has taken its place.
    Retire(Request<'a>, Located<'a>),
    /// The mapping has an AccessEntry, and no entry of ours.
    Moved(Request<'a>),
    /// The entry is that of an equal mapping, and passes to this one when that goes.
    Share(Request<'a>),
    /// An equal foreign entry is there, and stays foreign.
    AlreadyPresent(Request<'a>),
    /// Nothing can be done for the mapping now, and what it owned stays its own.
    Hold(&'a Mapping<'a>, Note),
    /// The mapping does not get what it asks for. What it owned has a change of its own, or stays.
    Refuse(&'a Mapping<'a>, Note),
    /// The mapping's time is up.
    Expire(&'a Mapping<'a>, Note),
    /// The mapping's spec cannot be decoded, and what it owned stays its own.
    Skip(&'a Mapping<'a>),

    /// Removes the entry.
    Revoke(Removal<'a>),
    /// The entry would be revoked, but the revocation guard has not let that through.
    Withhold(Removal<'a>),
    /// Leaves the entry, which stops being ours.
    Release(Removal<'a>),
    /// The entry stays, and stays ours, for the reason given.
    HoldRevocation(Note),
    /// Drops a claim that has no entry.
    Forget(Principal),
    /// The principal should have lost its access, but has an entry that is not ours.
    StillMapped(Located<'a>),
    /// A foreign entry that ours has shadowed comes into use, since ours is revoked.
    Uncover(Located<'a>),

    /// The principal is to have this access, so its AccessEntry follows the request and the backend.
    Serve(Request<'a>, LineState),
    /// Deletes the AccessEntry.
    RevokeEntry(Removal<'a>),
    /// Leaves the AccessEntry, which stops being ours.
    ReleaseEntry(Removal<'a>),
}

impl<'a> Change<'a> {
    pub fn mapping(&self) -> Option<&'a Mapping<'a>> {
        match self {
            Self::AlreadyPresent(request) | Self::Share(request) => Some(request.mapping),
            Self::Hold(mapping, _) | Self::Refuse(mapping, _) | Self::Expire(mapping, _) => Some(mapping),
            Self::Skip(mapping) => Some(mapping),
            _ => self.winning().map(|request| request.mapping),
        }
    }

    /// The request, if its mapping owns an entry afterwards.
    pub fn owning(&self) -> Option<&Request<'a>> {
        match self {
            Self::Grant(request) | Self::Update(request, _) | Self::Adopt(request) => Some(request),
            Self::Keep(request) | Self::Restore(request) => Some(request),
            _ => None,
        }
    }

    /// The request, if its mapping owns an entry or an AccessEntry afterwards.
    pub fn winning(&self) -> Option<&Request<'a>> {
        match self {
            Self::Retire(request, _) | Self::Moved(request) => Some(request),
            _ => self.owning(),
        }
    }

    /// The request, if its mapping owns or shares either afterwards.
    pub fn served(&self) -> Option<&Request<'a>> {
        match self {
            Self::Share(request) => Some(request),
            _ => self.winning(),
        }
    }

    /// None if there is nothing in it that could be held back.
    pub fn step(&self) -> Option<Step> {
        match self {
            Self::Grant(request) | Self::Adopt(request) | Self::Restore(request) => {
                Some(Step::Add(request.wanted.principal, request.wanted.digest))
            }
            Self::Retire(Request { wanted, .. }, _) => Some(Step::Retire(wanted.principal)),
            Self::Update(Request { wanted, .. }, _) => Some(Step::Update(wanted.principal, wanted.digest)),
            Self::Revoke(removal) => Some(Step::Revoke(removal.ours.line.principal)),
            _ => None,
        }
    }
}
