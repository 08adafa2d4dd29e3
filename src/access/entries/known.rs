//! The AccessEntries that a plan starts from, and what they mean for a mapping's line.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::marks::Identity;
use super::object::{Foreign, Ours};
use super::translate::translate;
use super::{AccessEntry, Backend, Settings, Target, Withdrawals, notes};
use crate::access::mapping::{Mapping, Wanted};
use crate::access::ownership::Principal;
use crate::model::Note;

/// How well the objects are known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Freshness {
    #[default]
    Current,
    /// ACK's CRD is not installed, so there are none.
    NoCrd,
    /// They were read, but the watch has broken off since.
    Stale,
    /// The first list is under way.
    Loading,
    /// The first list has failed.
    Unreadable,
}

/// A write to an object that the API server rejected.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    /// Later ones have higher numbers.
    pub number: u64,
    pub note: Note,
}

/// Whether a mapping should have a line.
pub enum Need {
    Line,
    /// Its entry is synced, and takes the line's place.
    NoLine,
    /// Its entry is in force, and an edit is on its way to AWS.
    Either,
    /// There may be an object that we cannot see. With a note, that is a problem.
    Unknown(Option<Note>),
}

#[derive(Clone, Default)]
pub struct KnownEntries {
    pub settings: Settings,
    pub freshness: Freshness,
    pub ours: BTreeMap<Principal, Rc<Ours>>,
    pub foreign: BTreeMap<Principal, Rc<Foreign>>,
    /// As aws-auth has them.
    pub stored_withdrawals: Withdrawals,
    /// Those that could not be stored yet.
    pub unsaved_withdrawals: Withdrawals,
    pub rejections: HashMap<Principal, Rejection>,
    /// The principals whose line we have retired, and not written again.
    pub retired: Rc<HashSet<Principal>>,
}

impl KnownEntries {
    pub fn insert(&mut self, object: &AccessEntry) {
        match object {
            AccessEntry::Ours(object) => drop(self.ours.insert(object.line.principal, object.clone())),
            AccessEntry::Foreign(object) => drop(self.foreign.insert(object.line.principal, object.clone())),
            AccessEntry::Unrelated => {}
        }
    }

    /// Our object for the principal, unless it is being deleted.
    pub fn living(&self, principal: &Principal) -> Option<&Ours> {
        self.ours.get(principal).map(Rc::as_ref).filter(|object| object.deleted_at.is_none())
    }

    pub fn target(&self, mapping: &Mapping, wanted: &Wanted) -> Result<Target, Note> {
        translate(wanted, mapping.entry_type.as_deref())
    }

    pub fn identity(&self, target: &Target) -> Identity {
        Identity { arn: target.arn.clone(), cluster: self.settings.cluster.clone(), entry_type: target.entry_type }
    }

    /// Whether our object can be edited into what the mapping wants.
    pub fn fits(&self, mapping: &Mapping, wanted: &Wanted) -> bool {
        let both = self.living(&wanted.principal).zip(self.target(mapping, wanted).ok());
        both.is_some_and(|(object, target)| object.can_become(&target, &self.settings.cluster))
    }

    pub fn need(&self, mapping: &Mapping, wanted: &Wanted) -> Need {
        match self.freshness {
            Freshness::Loading => Need::Unknown(None),
            _ if self.settings.backend != Backend::AccessEntries => Need::Line,
            // An unseen object may be another mapping's. The chart's mappings would win over that.
            Freshness::Unreadable if !mapping.from_chart => Need::Unknown(Some(notes::unreadable())),
            _ => self.need_beside_object(mapping, wanted).unwrap_or(Need::Line),
        }
    }

    fn need_beside_object(&self, mapping: &Mapping, wanted: &Wanted) -> Option<Need> {
        let object = self.living(&wanted.principal).filter(|it| it.marks.established && !it.ack.has_failed)?;
        let target = self.target(mapping, wanted).ok().filter(|it| object.can_become(it, &self.settings.cluster))?;
        // Without the line, the object's marks are all that says whose the access is.
        let is_its_own = object.claim.owner == mapping.owner;
        let is_done = self.freshness == Freshness::Current && is_its_own && object.is_synced() && object.says(&target);
        Some(if is_done { Need::NoLine } else { Need::Either })
    }
}
