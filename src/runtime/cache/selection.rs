//! Which objects a cache holds, and how much of each.

use std::rc::Rc;

use kube::core::params::{ListParams, WatchParams};
use serde::de::DeserializeOwned;

use crate::model::{DecodeError, Limits, Object, Resource};
use crate::runtime::client::Error;

const PAGE: u32 = 250;
pub(super) const WATCH_SECONDS: u32 = 120;

type Decode<B> = Rc<dyn Fn(&str) -> Result<Object<B>, Error>>;

pub struct Watch<B> {
    pub(super) resource: Resource,
    /// Namespaces, or one empty string for all of them.
    pub(super) scopes: Vec<String>,
    pub(super) decode: Decode<B>,
    pub(super) group: Option<fn(&Object<B>) -> &str>,
    pub(super) limits: Option<Limits<B>>,
    pub(super) fallback: Option<&'static str>,
    pub(super) checks_history: bool,
    pub(super) guarded: bool,
    pub(super) noisy: bool,
    labels: Option<String>,
    fields: Option<String>,
}

impl<B: DeserializeOwned + 'static> Watch<B> {
    pub fn all(resource: Resource) -> Self {
        Self::decoded(resource, Object::decode)
    }
}

impl<B> Watch<B> {
    /// `decode` takes one object's JSON, and keeps what will be read of it.
    pub fn decoded(resource: Resource, decode: impl Fn(&str) -> Result<Object<B>, DecodeError> + 'static) -> Self {
        Self {
            resource,
            scopes: vec![String::new()],
            decode: Rc::new(move |json| Ok(decode(json)?)),
            group: None,
            limits: None,
            fallback: None,
            checks_history: false,
            guarded: false,
            noisy: false,
            labels: None,
            fields: None,
        }
    }

    /// No namespaces means all of them.
    pub fn within(mut self, namespaces: &[impl ToString]) -> Self {
        if !namespaces.is_empty() {
            self.scopes = namespaces.iter().map(ToString::to_string).collect();
        }
        self
    }

    pub fn named(self, name: &str) -> Self {
        Self { fields: Some(format!("metadata.name={name}")), ..self }
    }

    pub fn labelled(self, selector: &str) -> Self {
        Self { labels: Some(selector.into()), ..self }
    }

    /// Lets objects be looked up by one of their fields.
    pub fn grouped_by(self, group: fn(&Object<B>) -> &str) -> Self {
        Self { group: Some(group), ..self }
    }

    pub fn limited(self, limits: Limits<B>) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// The version to read when the resource's own is not served.
    pub fn or_version(self, version: &'static str) -> Self {
        Self { fallback: Some(version), ..self }
    }

    /// For a controller's own kind. This watch also notices, for all others, that etcd was restored.
    pub fn input(self) -> Self {
        Self { checks_history: true, ..self }
    }

    /// For inputs whose deletion removes an output: tracks which CRD the objects belong to.
    pub fn guarded(self) -> Self {
        Self { guarded: true, ..self }
    }

    /// For kinds with no status subresource, whose generation rises with every write.
    pub fn noisy(self) -> Self {
        Self { noisy: true, ..self }
    }

    pub(super) fn list_params(&self) -> ListParams {
        let mut params = ListParams::default().limit(PAGE);
        params.label_selector = self.labels.clone();
        params.field_selector = self.fields.clone();
        params
    }

    pub(super) fn watch_params(&self) -> WatchParams {
        let mut params = WatchParams::default().timeout(WATCH_SECONDS);
        params.label_selector = self.labels.clone();
        params.field_selector = self.fields.clone();
        params
    }
}
