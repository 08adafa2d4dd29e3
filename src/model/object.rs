//! Objects as we keep them: a few fields of metadata, and a body that holds only what is read.

use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{self, DeserializeOwned, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{DecodeError, Resource};

const OUR_PREFIX: &str = "gitops-runtime.io/";
/// Of an object's finalizers, and of its owners, no more than this are kept.
const MOST_ITEMS: usize = 64;

/// `NAMESPACE/NAME`, where the namespace may be empty.
pub type Key = Rc<str>;

pub fn key(namespace: &str, name: &str) -> Key {
    [namespace, name].join("/").into()
}

#[derive(Clone, Debug, Default)]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// RFC 3339 in UTC, so it sorts as text.
    pub creation_timestamp: String,
    pub deleting: bool,
    /// Only ours, and those that the cache asked for. The same holds for annotations.
    pub labels: Marks,
    pub annotations: Marks,
    pub finalizers: Box<[String]>,
    pub owner_references: Box<[Owner]>,
}

pub type Marks = Box<[(String, String)]>;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl Owner {
    pub fn size(&self) -> usize {
        self.api_version.len() + self.kind.len() + self.name.len() + self.uid.len()
    }

    /// Versions come and go, so only group and kind count.
    pub fn is(&self, resource: &Resource) -> bool {
        self.kind == resource.kind && self.api_version.split('/').next() == Some(resource.group)
    }
}

/// Metadata with its large parts still text. As a field of a body, it is read in the same pass.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawMeta<'a> {
    name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    generation: i64,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(borrow)]
    labels: Option<&'a RawValue>,
    annotations: Option<&'a RawValue>,
    finalizers: Option<&'a RawValue>,
    owner_references: Option<&'a RawValue>,
}

impl<'a> RawMeta<'a> {
    pub fn of(json: &'a str) -> Result<Self, DecodeError> {
        let mut found = None;
        let ended = serde_json::Deserializer::from_str(json).deserialize_map(UntilMetadata(&mut found));
        // Stopping early is an error to serde.
        found.ok_or_else(|| ended.map_or_else(DecodeError::from, |()| DecodeError("there is no metadata".into())))
    }

    /// Also those past the ones that a [`Meta`] keeps.
    pub fn all_finalizers(&self) -> Result<Vec<String>, DecodeError> {
        Ok(self.finalizers.map(|list| serde_json::from_str(list.get())).transpose()?.unwrap_or_default())
    }

    /// [`Meta::bare`], and our labels.
    pub fn into_labelled(self) -> Result<Meta, DecodeError> {
        Ok(Meta { labels: marks(self.labels, &|key| key.starts_with(OUR_PREFIX))?, ..self.into_bare() })
    }

    fn into_bare(self) -> Meta {
        let Self { name, namespace, uid, resource_version, .. } = self;
        Meta { name, namespace, uid, resource_version, deleting: self.deletion_timestamp.is_some(), ..Meta::default() }
    }
}

/// Reads an object only as far as its metadata, which comes before its large parts.
struct UntilMetadata<'a, 'de>(&'a mut Option<RawMeta<'de>>);

impl<'de> Visitor<'de> for UntilMetadata<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with metadata")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_key::<String>()?.ok_or_else(|| de::Error::missing_field("metadata"))? != "metadata" {
            map.next_value::<IgnoredAny>()?;
        }
        *self.0 = Some(map.next_value()?);
        Ok(())
    }
}

impl Meta {
    /// Only which object and version this is, and whether it is being deleted.
    pub fn bare(json: &str) -> Result<Self, DecodeError> {
        RawMeta::of(json).map(RawMeta::into_bare)
    }

    pub fn of(json: &str) -> Result<Self, DecodeError> {
        Self::keeping(json, OUR_PREFIX)
    }

    /// Also keeps the labels and annotations that start with `prefix`.
    pub fn keeping(json: &str, prefix: &str) -> Result<Self, DecodeError> {
        Self::keeping_if(json, &|key| key.starts_with(OUR_PREFIX) || key.starts_with(prefix))
    }

    /// Keeps the labels and annotations whose keys pass `is_read`.
    pub fn keeping_if(json: &str, is_read: &dyn Fn(&str) -> bool) -> Result<Self, DecodeError> {
        let mut raw = RawMeta::of(json)?;
        Ok(Self {
            generation: raw.generation,
            creation_timestamp: raw.creation_timestamp.take().unwrap_or_default(),
            labels: marks(raw.labels, is_read)?,
            annotations: marks(raw.annotations, is_read)?,
            finalizers: items(raw.finalizers)?,
            owner_references: items(raw.owner_references)?,
            ..raw.into_bare()
        })
    }

    pub fn into_bare(self) -> Self {
        let Self { name, namespace, uid, resource_version, deleting, .. } = self;
        Self { name, namespace, uid, resource_version, deleting, ..Self::default() }
    }

    pub fn key(&self) -> Key {
        key(&self.namespace, &self.name)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// The first owner of this kind.
    pub fn owner(&self, resource: &Resource) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.is(resource))
    }

    /// Fails if some finalizers were not kept, so that a write which depends on them would do harm.
    pub fn knows_all_finalizers(&self) -> Result<(), DecodeError> {
        if self.finalizers.len() < MOST_ITEMS {
            return Ok(());
        }
        Err(DecodeError(format!("{:?} has {MOST_ITEMS} finalizers or more, so it is left as it is", self.name)))
    }

    pub fn is_deleting(&self) -> bool {
        self.deleting
    }

    /// Sorts older objects first. Creation times are whole seconds, so names break ties.
    pub fn seniority(&self) -> (&str, &str) {
        (&self.creation_timestamp, &self.name)
    }

    /// Versions of one resource are increasing numbers on every etcd-backed API server.
    pub fn revision(&self) -> u128 {
        self.resource_version.parse().unwrap_or(0)
    }

    /// Whether anything differs apart from the version and the generation.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.uid != other.uid
            || self.deleting != other.deleting
            || self.labels != other.labels
            || self.annotations != other.annotations
            || self.finalizers != other.finalizers
            || self.owner_references != other.owner_references
    }
}

fn items<T: DeserializeOwned>(list: Option<&RawValue>) -> serde_json::Result<Box<[T]>> {
    list.map_or_else(|| Ok(Box::default()), |list| list.deserialize_seq(FirstItems(PhantomData)))
}

struct FirstItems<T>(PhantomData<T>);

impl<'de, T: DeserializeOwned> Visitor<'de> for FirstItems<T> {
    type Value = Box<[T]>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Box<[T]>, A::Error> {
        let mut kept = Vec::new();
        while kept.len() < MOST_ITEMS {
            let Some(item) = list.next_element()? else { return Ok(kept.into()) };
            kept.push(item);
        }
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(kept.into())
    }
}

fn marks(map: Option<&RawValue>, is_read: &dyn Fn(&str) -> bool) -> serde_json::Result<Marks> {
    map.map_or_else(|| Ok(Marks::default()), |map| map.deserialize_map(ReadMarks(is_read)))
}

struct ReadMarks<'a>(&'a dyn Fn(&str) -> bool);

impl<'de> Visitor<'de> for ReadMarks<'_> {
    type Value = Marks;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map of strings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Marks, A::Error> {
        let mut kept = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            if self.0(&key) {
                kept.push((key, map.next_value::<Option<String>>()?.unwrap_or_default()));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept.into())
    }
}

/// The part of an object, apart from metadata, that a controller reads.
pub trait Body: PartialEq + 'static {}
impl<T: PartialEq + 'static> Body for T {}

/// For objects of which only metadata is read.
#[derive(Debug, Default, Deserialize, PartialEq)]
pub struct Nothing {}

#[derive(Debug, Default)]
pub struct Object<B> {
    pub meta: Meta,
    pub body: B,
}

impl<B: DeserializeOwned> Object<B> {
    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        Self::decode_keeping(json, OUR_PREFIX)
    }

    /// See [`Meta::keeping`].
    pub fn decode_keeping(json: &str, prefix: &str) -> Result<Self, DecodeError> {
        Ok(Self { meta: Meta::keeping(json, prefix)?, body: serde_json::from_str(json)? })
    }

    /// For other people's objects. See [`Meta::bare`].
    pub fn decode_bare(json: &str) -> Result<Self, DecodeError> {
        Ok(Self { meta: Meta::bare(json)?, body: serde_json::from_str(json)? })
    }

    #[cfg(test)]
    pub fn from_json(value: serde_json::Value) -> Self {
        Self::decode(&value.to_string()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn long_lists_are_cut_and_their_finalizers_are_then_not_relied_on() {
        let meta = |count| {
            let metadata = json!({"finalizers": vec!["f"; count], "ownerReferences": vec![json!({}); count]});
            Meta::of(&json!({"metadata": metadata}).to_string()).unwrap()
        };
        assert_eq!((meta(1000).finalizers.len(), meta(1000).owner_references.len()), (MOST_ITEMS, MOST_ITEMS));
        assert!(meta(MOST_ITEMS - 1).knows_all_finalizers().is_ok() && meta(1000).knows_all_finalizers().is_err());
    }

    #[test]
    fn only_the_marks_that_are_read_are_kept() {
        let marks = json!({"gitops-runtime.io/a": "ours", "example.com/b": "asked for", "other": "x"});
        let json = json!({"metadata": {"name": "n", "labels": null, "annotations": marks}}).to_string();
        let kept = |meta: Meta| meta.annotations.into_iter().map(|(_, value)| value).collect::<Vec<_>>();
        assert_eq!(kept(Meta::keeping(&json, "example.com/").unwrap()), ["asked for", "ours"]);
        assert_eq!(kept(Meta::of(&json).unwrap()), ["ours"]);
        assert_eq!(kept(Meta::bare(&json).unwrap()), [""; 0]);
    }
}
