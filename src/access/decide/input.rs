//! All that a plan depends on, beside aws-auth itself.

use std::collections::HashMap;
use std::rc::Rc;

use jiff::Timestamp;

use crate::access::Settings;
use crate::access::entries::KnownEntries;
use crate::access::mapping::{Mapping, MappingId, Mappings, Wanted};
use crate::access::ownership::{CHART, Claim, OnDelete, Principal, Record};
use crate::access::recovery::Held;

/// What a deleted mapping last said. The record has no names, and may not have caught up.
#[derive(Clone, Debug)]
pub struct Deleted {
    pub name: String,
    /// None if its annotation was not valid.
    pub on_delete: Option<OnDelete>,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct Ownership {
    pub record: Rc<Record>,
    /// The annotation was gone, so the record is from memory and status. It then claims only
    /// lines that are exactly as we wrote them.
    pub is_rebuilt: bool,
    /// The record as we last wrote it. Another writer may have put back an older one.
    pub last_written: Rc<Record>,
}

impl Ownership {
    /// The expiry that was written with a claim, even if its annotation has been stripped since.
    pub fn stored_expiry(&self, principal: &Principal, claim: &Claim) -> Option<Timestamp> {
        let remembered = || self.last_written.0.get(principal).filter(|it| it.owner == claim.owner)?.expires_at;
        claim.expires_at.or_else(remembered)
    }
}

/// What was just seen of the mappings' CRD.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CrdState {
    /// An object that is missing was really deleted.
    Live,
    /// It is being deleted, is gone, or has been replaced.
    #[default]
    NotLive,
    Unknown,
}

#[derive(Clone, Default)]
pub struct Input {
    pub settings: Rc<Settings>,
    pub mappings: Rc<Mappings>,
    pub deleted: Rc<HashMap<MappingId, Deleted>>,
    pub ownership: Ownership,
    /// The UID of the CRD that the objects were read under. Empty if we may not read it.
    pub crd: Rc<str>,
    pub crd_state: CrdState,
    pub now: Timestamp,
    /// While backing off from another writer.
    pub repairs_are_paused: bool,
    pub held: Held,
    /// None while no EKS cluster is named.
    pub entries: Option<Rc<KnownEntries>>,
}

impl Input {
    pub fn owner(&self, claim: &Claim) -> Option<&Mapping> {
        self.mappings.get(&claim.owner).map(Rc::as_ref)
    }

    /// The claim to the principal's line, or else to its AccessEntry.
    pub fn claim(&self, principal: &Principal) -> Option<&Claim> {
        self.ownership.record.0.get(principal).or_else(|| Some(&self.entries.as_ref()?.living(principal)?.claim))
    }

    /// Each principal's [`Self::claim`].
    pub fn claims(&self) -> impl Iterator<Item = (&Principal, &Claim)> {
        let lines = &self.ownership.record.0;
        lines.iter().chain(self.claims_to_entries().filter(|(principal, _)| !lines.contains_key(principal)))
    }

    pub fn claims_to_entries(&self) -> impl Iterator<Item = (&Principal, &Claim)> {
        let objects = self.entries.iter().flat_map(|known| &known.ours);
        objects.filter(|(_, object)| object.deleted_at.is_none()).map(|(principal, object)| (principal, &object.claim))
    }

    /// Whether we have removed the principal's line before, so that any line now is another writer's doing.
    pub fn has_retired(&self, principal: &Principal) -> bool {
        self.entries.as_ref().is_some_and(|known| known.retired.contains(principal))
    }

    /// The claim that a mapping has once it gets what it wants.
    pub fn claim_for(&self, mapping: &Mapping, wanted: &Wanted) -> Claim {
        Claim {
            origin: self.origin_for(mapping, &wanted.principal),
            owner: mapping.owner,
            grant: wanted.digest,
            on_delete: mapping.on_delete,
            expires_at: wanted.expires_at,
        }
    }

    /// Not knowing the CRD is no reason to forget which one a claim was made under.
    fn origin_for(&self, mapping: &Mapping, principal: &Principal) -> Rc<str> {
        match self.claim(principal) {
            _ if mapping.from_chart => CHART.into(),
            Some(claim) if self.crd.is_empty() && claim.owner == mapping.owner => claim.origin.clone(),
            _ => self.crd.clone(),
        }
    }

    /// Whether the claim's owner is an object of the present CRD, as far as either is known.
    pub fn is_under_this_crd(&self, claim: &Claim) -> bool {
        !claim.is_from_chart() && (claim.origin == self.crd || claim.origin.is_empty() || self.crd.is_empty())
    }

    /// What the claim's owner last said about its deletion.
    pub fn on_delete(&self, claim: &Claim) -> OnDelete {
        self.deleted.get(&claim.owner).and_then(|deleted| deleted.on_delete).unwrap_or(claim.on_delete)
    }

    /// A claim that is not being written anew, with what its mapping last said.
    pub fn with_last_terms(&self, principal: &Principal, claim: &Claim) -> Claim {
        Claim { on_delete: self.on_delete(claim), expires_at: self.expiry(principal, claim), ..claim.clone() }
    }

    pub fn is_expired(&self, principal: &Principal, claim: &Claim) -> bool {
        self.expiry(principal, claim).is_some_and(|time| time <= self.now)
    }

    /// When the access of a claim ends, if the claim is not being written anew. A later time counts
    /// only once it has been written, and an earlier one at once.
    pub fn expiry(&self, principal: &Principal, claim: &Claim) -> Option<Timestamp> {
        let stored = self.ownership.stored_expiry(principal, claim);
        let asked = self.owner(claim).and_then(Mapping::expires_at);
        let last_asked = self.deleted.get(&claim.owner).and_then(|deleted| deleted.expires_at);
        [stored, asked, last_asked].into_iter().flatten().min()
    }

    /// Whether an object that owns a line or an entry is missing, so that `crd_state` matters.
    pub fn misses_an_owner(&self) -> bool {
        self.claims().any(|(_, claim)| self.is_under_this_crd(claim) && self.owner(claim).is_none())
    }
}
