//! Builds the planner's input from objects and settings, with no cache and no client. The controller,
//! the webhook and `kubectl gitops` all build it here.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;

use super::aws_auth::config_map as map;
use super::aws_auth::config_map::ConfigMap;
use super::aws_auth::map::{Map, Parsed};
use super::decide::input::Input;
use super::entries::decode::StoredEntry;
use super::entries::known::{Freshness, KnownEntries, Objects};
use super::entries::withdrawals::{self, Withdrawals};
use super::mapping::Mapping;
use super::mapping::allow::AllowLists;
use super::mapping::stored::{StoredMapping, as_mapping, written};
use super::ownership::annotations::{self, Decoded};
use super::ownership::record::{Digest, Newer, Record, TYPE_ANNOTATION, Unreadable, owner_digest};
use super::recovery::memory::Memory;
use super::views::status;
use crate::controllers::identity::flags::Flags;
use crate::model::Object;

/// The objects of a cluster at one moment.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub objects: Vec<Rc<StoredMapping>>,
    /// The UID of the CRD that `objects` were read under.
    pub crd: Rc<str>,
    pub aws_auth: Option<Rc<Object<ConfigMap>>>,
    pub entries: Vec<Rc<StoredEntry>>,
    /// How well `entries` are known.
    pub freshness: Freshness,
}

/// A snapshot, with aws-auth and its record read.
pub struct Observed {
    objects: Vec<Rc<StoredMapping>>,
    crd: Rc<str>,
    pub found: Option<Rc<Object<ConfigMap>>>,
    pub map: Map,
    /// None if it is missing, or cannot be read.
    pub record: Option<Rc<Record>>,
    /// A record that only a later release reads.
    pub newer_record: Option<Newer>,
    pub stored_entries: Vec<Rc<StoredEntry>>,
    /// None while no EKS cluster is named.
    pub entries: Option<Objects>,
}

impl Observed {
    /// The objects that count, from the oldest.
    pub fn living(&self) -> Vec<&StoredMapping> {
        let mut objects: Vec<_> = self.objects.iter().map(Rc::as_ref).collect();
        objects.retain(|object| !object.meta.is_deleting());
        objects.sort_by_key(|object| object.meta.seniority());
        objects
    }
}

/// The settings, and the texts that were last read.
pub struct Observer {
    pub flags: Flags,
    pub parsed: Parsed,
    pub decoded: Decoded,
    allow: Rc<AllowLists>,
}

impl Observer {
    pub fn new(flags: &Flags) -> Self {
        Self {
            flags: flags.clone(),
            parsed: Parsed::default(),
            decoded: Decoded::default(),
            allow: flags.allow_lists().into(),
        }
    }

    pub fn observe(&self, snapshot: Snapshot) -> Observed {
        let Snapshot { objects, crd, aws_auth: found, entries: stored_entries, freshness } = snapshot;
        let texts = annotations::NAMES.map(|name| found.as_ref()?.meta.annotation(name));
        let (record, newer_record) = match self.decoded.read(texts) {
            Ok(record) => (Some(record), None),
            Err(Unreadable::Newer(newer)) => (None, Some(newer)),
            Err(Unreadable::Damaged) => (None, None),
        };
        let bodies = || stored_entries.iter().map(|object| object.body.clone()).collect();
        let entries = self.flags.access_entries().and_then(|settings| Objects::new(settings, freshness, bodies()));
        let map = map::read(&self.parsed, found.as_deref());
        Observed { objects, crd, map, found, record, newer_record, stored_entries, entries }
    }

    /// The chart's mappings, then one for each of `objects`.
    pub fn all_mappings<'a>(&'a self, objects: &[&'a StoredMapping]) -> Vec<Mapping<'a>> {
        let declared = self.flags.identity_mappings.iter().flat_map(|all| &all.0).map(|item| Mapping {
            name: &item.name,
            from_chart: true,
            owner: owner_digest(true, &item.name),
            wanted: Some(&item.checked.wanted),
            on_delete: item.on_delete,
        });
        declared.chain(objects.iter().copied().map(as_mapping)).collect()
    }

    pub fn input<'a>(
        &'a self,
        observed: &'a Observed,
        objects: &[&'a StoredMapping],
        mappings: &'a [Mapping<'a>],
        memory: &mut Memory,
        now: Timestamp,
    ) -> Input<'a> {
        let statuses = objects.iter().map(|object| (as_mapping(object), written(object)));
        Input {
            ownership: memory.ownership(observed.record.clone(), || status::claims(statuses, &observed.crd)),
            crd: observed.crd.clone(),
            chart_is_unknown: self.flags.identity_mappings.is_none(),
            adopt: self.flags.identity_adopt_existing,
            allow: self.allow.clone(),
            now,
            entries: self.entries(observed, objects).map(|known| memory.entries.recall(known)),
            ..memory.input(mappings, Instant::now())
        }
    }

    fn entries<'a>(&'a self, observed: &'a Observed, objects: &[&'a StoredMapping]) -> Option<KnownEntries<'a>> {
        let mut known = observed.entries.as_ref()?.known();
        known.types = self.chosen_types(objects);
        let withdrawn = observed.found.as_ref().and_then(|map| map.meta.annotation(withdrawals::ANNOTATION));
        known.stored_withdrawals = Withdrawals::decode(withdrawn);
        Some(known)
    }

    /// The types of access entry that mappings ask for, by their owners' digests.
    pub fn chosen_types<'a>(&'a self, objects: &[&'a StoredMapping]) -> HashMap<Digest, &'a str> {
        let declared = self.flags.identity_mappings.iter().flat_map(|all| &all.0);
        let of_chart = declared.filter_map(|item| Some((true, &item.name, item.access_entry_type.as_deref()?)));
        let of_objects =
            objects.iter().filter_map(|it| Some((false, &it.meta.name, it.meta.annotation(TYPE_ANNOTATION)?)));
        of_chart.chain(of_objects).map(|(from_chart, name, chosen)| (owner_digest(from_chart, name), chosen)).collect()
    }
}
