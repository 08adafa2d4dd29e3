//! The planner's answer: a list of changes.
//!
//! Each mapping has exactly one change that is about it, and those come in the order of the
//! mappings. The others are about entries that we own and no mapping wants any more.

use jiff::Timestamp;

use super::lookup::Located;
use super::mapping::{Mapping, Wanted};
use super::record::{Digest, OnDelete, Principal};
use super::search::Step;
use crate::reason::Note;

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

pub enum Change<'a> {
    /// Writes a new entry.
    Grant(Request<'a>),
    /// Rewrites our entry.
    Update(Request<'a>, Located<'a>),
    /// Takes over an equal foreign entry.
    Adopt(Request<'a>),
    /// Our entry is right as it is.
    Keep(Request<'a>),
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
}

impl<'a> Change<'a> {
    pub fn mapping(&self) -> Option<&'a Mapping<'a>> {
        match self {
            Self::AlreadyPresent(request) | Self::Share(request) => Some(request.mapping),
            Self::Hold(mapping, _) | Self::Refuse(mapping, _) | Self::Expire(mapping, _) => Some(mapping),
            Self::Skip(mapping) => Some(mapping),
            _ => self.owning().map(|request| request.mapping),
        }
    }

    /// The request, if its mapping owns an entry afterwards.
    pub fn owning(&self) -> Option<&Request<'a>> {
        match self {
            Self::Grant(request) | Self::Update(request, _) | Self::Adopt(request) | Self::Keep(request) => {
                Some(request)
            }
            _ => None,
        }
    }

    /// The request, if its mapping owns or shares an entry afterwards.
    pub fn served(&self) -> Option<&Request<'a>> {
        match self {
            Self::Share(request) => Some(request),
            _ => self.owning(),
        }
    }

    /// None if there is nothing in it that could be held back.
    pub fn step(&self) -> Option<Step> {
        match self {
            Self::Grant(Request { wanted, .. }) | Self::Adopt(Request { wanted, .. }) => {
                Some(Step::Add(wanted.principal, wanted.digest))
            }
            Self::Update(Request { wanted, .. }, _) => Some(Step::Update(wanted.principal, wanted.digest)),
            Self::Revoke(removal) => Some(Step::Revoke(removal.ours.entry.principal)),
            _ => None,
        }
    }
}
