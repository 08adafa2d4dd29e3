//! Mappings and aws-auth as the identity controller would hold them, and its planner's input from those.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jiff::Timestamp;
use serde::Serialize;

use super::kind::Kind;
use super::live::Crds;
use super::objects::{Id, Manifest, Objects};
use crate::access::aws_auth::config_map::ConfigMap;
use crate::access::aws_auth::map::{NAME, NAMESPACE};
use crate::access::decide::input::{CrdState, Input};
use crate::access::grant::Grant;
use crate::access::mapping::{Mapping, stored};
use crate::access::ownership::record::{Claim, Digest, Record};
use crate::access::recovery::memory::Memory;
use crate::access::snapshot::{Observed, Observer, Snapshot};
use crate::access::views::logins::Owner;
use crate::access::views::warnings;
use crate::model::Object;

/// As long as a real UID, since the record's size counts.
pub const UNKNOWN_CRD: &str = "00000000-0000-0000-0000-000000000000";

pub fn aws_auth_id() -> Id {
    Id::new(Kind::AwsAuth, NAMESPACE, NAME)
}

pub fn decode_aws_auth(manifest: &Manifest) -> Result<Rc<Object<ConfigMap>>, String> {
    manifest.decode(&aws_auth_id(), Object::decode).map(Rc::new)
}

pub fn snapshot(objects: &Objects, crds: &Crds, observer: &Observer) -> Result<Snapshot, String> {
    let mappings = objects.of(Kind::Mapping).map(|(id, manifest)| manifest.decode(id, stored::decode).map(Rc::new));
    let aws_auth = objects.0.get(&aws_auth_id()).map(|manifest| decode_aws_auth(manifest)).transpose()?;
    let mut snapshot = Snapshot { aws_auth, ..Snapshot::default() };
    let observed = observer.observe(snapshot.clone());
    if let Some(newer) = observed.newer_record {
        return Err(format!("{}, and this plugin", warnings::record_too_new(newer).message));
    }
    snapshot.crd = match crds.read.get(&Kind::Mapping) {
        Some(crd) => crd.uid.as_str().into(),
        None => likely_crd(&observed.record.unwrap_or_default()),
    };
    snapshot.objects = mappings.collect::<Result<_, _>>()?;
    Ok(snapshot)
}

/// The CRD that most claims were made under.
fn likely_crd(record: &Record) -> Rc<str> {
    let origins = record.0.values().filter(|claim| !claim.is_from_chart()).map(|claim| claim.origin.clone());
    most_common(origins).unwrap_or_else(|| UNKNOWN_CRD.into())
}

pub fn most_common<T: Ord>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0_usize) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}

/// Gives `look` the input that the controller would plan from.
pub fn with_input<T>(
    observer: &Observer,
    snapshot: &Snapshot,
    memory: &mut Memory,
    now: Timestamp,
    look: impl FnOnce(&Observed, Input, &mut Memory) -> T,
) -> T {
    let objects = stored::LIMITS.apply(snapshot.objects.iter().cloned());
    let observed = observer.observe(Snapshot { objects, ..snapshot.clone() });
    let objects = observed.living();
    let mappings = observer.all_mappings(&objects);
    let mut input = observer.input(&observed, &objects, &mappings, memory, now);
    input.crd_state = CrdState::Live;
    look(&observed, input, memory)
}

/// What an entry gives, and whose it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub username: String,
    pub groups: Vec<String>,
    pub expires_at: Option<String>,
    /// `mapping`, `chart` or `foreign`.
    pub owner: &'static str,
    /// The owner's name. The record has only its digest, so the mapping must be at hand.
    pub mapping: Option<String>,
}

impl Access {
    pub fn foreign(grant: &Grant) -> Self {
        Self {
            username: grant.username().into(),
            groups: grant.groups().map(String::from).collect(),
            expires_at: None,
            owner: Owner::Foreign.as_str(),
            mapping: None,
        }
    }

    pub fn is_foreign(&self) -> bool {
        self.owner == Owner::Foreign.as_str()
    }

    pub fn grant(&self) -> Grant {
        Grant::new(&self.username, self.groups.iter().map(String::as_str))
    }
}

pub struct Owners<'a>(HashMap<Digest, &'a str>);

impl<'a> Owners<'a> {
    pub fn of(mappings: &[Mapping<'a>]) -> Self {
        Self(mappings.iter().map(|mapping| (mapping.owner, mapping.name)).collect())
    }

    /// `claim` is the one about this very entry.
    pub fn access(&self, grant: &Grant, claim: Option<&Claim>) -> Access {
        let Some(claim) = claim else { return Access::foreign(grant) };
        Access {
            expires_at: claim.expires_at.map(|time| time.to_string()),
            owner: if claim.is_from_chart() { Owner::Chart } else { Owner::Mapping }.as_str(),
            mapping: self.0.get(&claim.owner).map(|name| (*name).into()),
            ..Access::foreign(grant)
        }
    }
}

/// Stands for every principal of an account in `mapAccounts`.
pub fn account_pattern(account: &str) -> String {
    format!("arn:*:iam::{account}:*")
}

/// What those principals get.
pub fn account_access() -> Access {
    Access::foreign(&Grant::new("(the caller's ARN)", []))
}
