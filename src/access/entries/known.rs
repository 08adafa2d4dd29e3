//! The AccessEntries that a plan starts from, and what they mean for a mapping's line.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::marks::Identity;
use super::object::{Foreign, Ours};
use super::translate::translate;
use super::{AccessEntry, Backend, Settings, Target, Withdrawals, notes};
use crate::access::decide::guard::LossKind;
use crate::access::mapping::{Mapping, Mappings, Wanted};
use crate::access::ownership::{CHART, Ledger, Principal};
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
    /// How many objects that are not ours ACK has yet to look at.
    pub others_awaiting_ack: usize,
}

impl KnownEntries {
    pub fn insert(&mut self, object: &AccessEntry) {
        match object {
            AccessEntry::Ours(object) => drop(self.ours.insert(object.line.principal, object.clone())),
            AccessEntry::Foreign(object) => {
                self.others_awaiting_ack += usize::from(object.awaits_ack);
                self.foreign.insert(object.line.principal, object.clone());
            }
            AccessEntry::Unrelated { awaits_ack, .. } => self.others_awaiting_ack += usize::from(*awaits_ack),
        }
    }

    /// Gives each object whose marks were stripped its claim: the ledger's, or else that of a mapping which equals it.
    pub fn restore_marks(&mut self, ledger: &Ledger, mappings: &Mappings, crd: &Rc<str>) {
        let was_ours = |it: &Rc<Foreign>| it.unmarked.is_some() && ledger.entries.0.contains_key(&it.line.principal);
        let unmarked = self.foreign.extract_if(.., |_, object| was_ours(object));
        self.ours.extend(unmarked.filter_map(|(principal, object)| Some((principal, object.unmarked.clone()?))));
        for (principal, object) in self.ours.iter_mut().filter(|(_, object)| object.marks.are_lost()) {
            let stored = ledger.entries.0.get(principal).or(ledger.lines.0.get(principal));
            let of_equal_mapping = |mapping: &Rc<Mapping>| {
                let wanted =
                    mapping.valid().filter(|it| it.principal == *principal && it.digest == object.line.digest)?;
                Some(mapping.claim(wanted, if mapping.from_chart { CHART.into() } else { crd.clone() }))
            };
            let stored = stored.filter(|claim| claim.owner != object.claim.owner).cloned();
            if let Some(claim) = stored.or_else(|| mappings.iter().find_map(of_equal_mapping)) {
                let name = mappings.get(&claim.owner).map(|mapping| mapping.audit_name()).unwrap_or_default();
                *object = object.with_claim(claim, name).into();
            }
        }
    }

    /// Whether an object that is not among them does not exist.
    pub fn are_all_known(&self) -> bool {
        matches!(self.freshness, Freshness::Current | Freshness::NoCrd)
    }

    /// Our object for the principal, unless it is being deleted.
    pub fn living(&self, principal: &Principal) -> Option<&Ours> {
        self.ours.get(principal).map(Rc::as_ref).filter(|object| object.deleted_at.is_none())
    }

    pub fn target(&self, mapping: &Mapping, wanted: &Wanted) -> Result<Target, Note> {
        translate(wanted, mapping.entry_type.as_deref())
    }

    pub fn identity(&self, target: &Target) -> Identity {
        let cluster = self.settings.cluster.clone().unwrap_or_default();
        Identity { arn: target.arn.clone(), cluster, entry_type: target.entry_type }
    }

    pub fn is_in_another_cluster(&self, object: &Ours) -> bool {
        self.settings.cluster.as_ref().is_some_and(|cluster| *cluster != object.marks.identity.cluster)
    }

    /// Whether our object can be edited into what the mapping wants, in the cluster that it is in.
    pub fn fits(&self, mapping: &Mapping, wanted: &Wanted) -> bool {
        let both = self.living(&wanted.principal).zip(self.target(mapping, wanted).ok());
        both.is_some_and(|(object, target)| object.can_become(&target))
    }

    /// The chart's mappings are the way back in, also where aws-auth is ignored. And with no cluster named,
    /// nobody has asked to go back.
    pub fn stays_beside_its_line(&self, mapping: &Mapping) -> bool {
        mapping.from_chart || self.settings.cluster.is_none()
    }

    /// Whether the object stays as it is when its mapping can be no entry any more, since aws-auth may be ignored by now.
    pub fn is_vital(&self, object: &Ours, mapping: &Mapping, wanted: &Wanted) -> bool {
        let has = &object.line.grant;
        let is_the_way_back_in = mapping.from_chart && has.is_admin() && wanted.grant.is_admin();
        let is_vital = is_the_way_back_in || (has.is_for_nodes() && *has == wanted.grant);
        is_vital && object.marks.established && self.settings.backend == Backend::AccessEntries
    }

    /// Why the mapping's object is to be deleted, although the mapping keeps its access.
    pub fn loss(&self, mapping: &Mapping, wanted: &Wanted) -> Option<LossKind> {
        let object = self.living(&wanted.principal)?;
        let target = self.target(mapping, wanted);
        let fits = target.as_ref().is_ok_and(|target| object.can_become(target));
        match self.settings.backend {
            Backend::AwsAuth if fits => (!self.stays_beside_its_line(mapping)).then_some(LossKind::GoingBack),
            Backend::AwsAuth => Some(LossKind::Replacement),
            _ if target.is_err() && self.is_vital(object, mapping, wanted) => None,
            _ if self.is_in_another_cluster(object) => Some(LossKind::OtherCluster),
            _ => (!fits).then_some(LossKind::Replacement),
        }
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
        let target = self.target(mapping, wanted).ok().filter(|it| object.can_become(it))?;
        if self.is_in_another_cluster(object) {
            return None;
        }
        // Without the line, the object's marks are all that says whose the access is.
        let is_its_own = object.claim.owner == mapping.owner;
        let is_done = self.freshness == Freshness::Current && is_its_own && object.is_synced() && object.says(&target);
        Some(if is_done { Need::NoLine } else { Need::Either })
    }
}
