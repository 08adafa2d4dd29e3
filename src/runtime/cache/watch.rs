//! Lists, then watches, one resource in one scope.
//!
//! kube's watcher is not used because it lists with no deadline, retries a watch on a deleted CRD
//! for ever, and hides the revision that [`Store`] needs.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::crd;
use super::object::{Body, Meta, Object, Resource};
use super::store::Store;
use crate::runtime::client::api::{Api, is_outage};
use crate::runtime::client::error::Error;
use crate::runtime::wake::Wake;

const PAGE: usize = 250;
const WATCH_SECONDS: u64 = 120;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const REMINDER: Duration = Duration::from_secs(60);
const MOST_DEPARTED: usize = 10_000;

/// What a cache holds.
#[derive(Clone)]
pub struct Watch {
    pub(super) resource: Resource,
    pub(super) scopes: Vec<String>,
    selector: String,
    fallback: Option<&'static str>,
    guarded: bool,
    noisy: bool,
}

impl Watch {
    pub fn all(resource: Resource) -> Self {
        let scopes = vec![String::new()];
        Self { resource, scopes, selector: String::new(), fallback: None, guarded: false, noisy: false }
    }

    /// No namespaces means all of them.
    pub fn within(mut self, namespaces: &[impl ToString]) -> Self {
        if !namespaces.is_empty() {
            self.scopes = namespaces.iter().map(ToString::to_string).collect();
        }
        self
    }

    pub fn named(self, name: &str) -> Self {
        Self { selector: format!("&fieldSelector=metadata.name%3D{name}"), ..self }
    }

    pub fn labelled(self, selector: &str) -> Self {
        Self { selector: format!("&labelSelector={}", selector.replace('=', "%3D")), ..self }
    }

    /// The version to read when the resource's own is not served.
    pub fn or_version(self, version: &'static str) -> Self {
        Self { fallback: Some(version), ..self }
    }

    /// For inputs whose deletion removes an output: tracks which CRD the objects belong to.
    pub fn guarded(self) -> Self {
        Self { guarded: true, ..self }
    }

    /// For kinds with no status subresource, whose generation rises with every write.
    pub fn noisy(self) -> Self {
        Self { noisy: true, ..self }
    }
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Synced,
    /// The resource is not served.
    Missing,
    Loading,
    Failing,
}

/// What a cache shares with its watches.
pub(super) struct Shared<B> {
    pub api: Api,
    pub wake: Wake,
    pub watch: Watch,
    pub store: RefCell<Store<B>>,
    pub phases: Vec<Cell<Phase>>,
    pub crd_uid: RefCell<String>,
    pub departed: RefCell<Vec<Meta>>,
}

/// Where a watch can resume.
struct Position {
    resource: Resource,
    version: String,
    rotations: u64,
}

pub(super) struct Watcher<B> {
    pub shared: Rc<Shared<B>>,
    pub index: usize,
}

impl<B: Body> Watcher<B> {
    pub async fn run(self) {
        let Shared { api, watch, .. } = &*self.shared;
        let mut position = None;
        let mut pause = Duration::ZERO;
        let mut reported: Option<Instant> = None;
        loop {
            let started = Instant::now();
            let result = self.round(&mut position).await;
            match &result {
                Ok(()) => {}
                Err(error) if matches!(error, Error::Stale) || error.code() == Some(410) => {
                    self.enter(Phase::Loading);
                }
                Err(error) if error.code() == Some(404) => {
                    self.shared.store.borrow_mut().listed(self.scope(), Vec::new(), 0);
                    self.enter(Phase::Missing);
                }
                Err(error) => {
                    if !is_outage(error) && reported.is_none_or(|at| at.elapsed() > REMINDER) {
                        let (plane, resource) = (api.plane(), watch.resource.name());
                        tracing::warn!(plane, resource, error = error.to_string(), "cannot watch; retrying");
                        reported = Some(Instant::now());
                    }
                    self.enter(Phase::Failing);
                }
            }
            if !matches!(result, Ok(()) | Err(Error::Unreachable(_))) {
                position = None;
            }
            pause = match started.elapsed() < LONGEST_PAUSE {
                true => (pause * 2).clamp(Duration::from_millis(50), LONGEST_PAUSE),
                false => Duration::ZERO,
            };
            tokio::time::sleep(pause).await;
        }
    }

    fn scope(&self) -> &str {
        &self.shared.watch.scopes[self.index]
    }

    fn enter(&self, phase: Phase) {
        if self.shared.phases[self.index].replace(phase) != phase {
            self.shared.wake.set();
        }
    }

    async fn round(&self, position: &mut Option<Position>) -> Result<(), Error> {
        let Shared { api, watch, crd_uid, .. } = &*self.shared;
        let reconnected = api.reconnected();
        let at = match position.take().filter(|at| at.rotations == api.rotations()) {
            Some(at) => position.insert(at),
            None => position.insert(self.load().await?),
        };
        // Deleting a CRD ends its watches, so this is the moment to notice a replacement.
        if watch.guarded && self.read_crd_uid().await? != *crd_uid.borrow() {
            return Err(Error::Stale);
        }
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={}{}",
            at.resource.collection(self.scope()),
            at.version,
            watch.selector
        );
        let mut lines = pin!(api.stream(&path).await?.lines());
        self.enter(Phase::Synced);
        let read = async {
            while let Some(line) = lines.next().await {
                at.version = self.receive(&line.map_err(|e| Error::Unreachable(e.to_string()))?)?;
            }
            Ok(())
        };
        tokio::select! {
            result = read => result,
            () = reconnected => Ok(()),
            () = tokio::time::sleep(Duration::from_secs(WATCH_SECONDS + 5)) => Ok(()),
        }
    }

    async fn read_crd_uid(&self) -> Result<String, Error> {
        Ok(crd::read(&self.shared.api, &self.shared.watch.resource).await?.uid)
    }

    async fn load(&self) -> Result<Position, Error> {
        let Shared { api, watch, store, phases, crd_uid, .. } = &*self.shared;
        if phases[self.index].get() == Phase::Synced {
            self.enter(Phase::Loading);
        }
        let rotations = api.rotations();
        let uid = if watch.guarded { self.read_crd_uid().await? } else { String::new() };
        let mut resource = watch.resource;
        let mut listed = list(api, &resource.collection(self.scope()), &watch.selector).await;
        if let (Err(Error::Status { code: 404, .. }), Some(version)) = (&listed, watch.fallback) {
            resource.version = version;
            listed = list(api, &resource.collection(self.scope()), &watch.selector).await;
        }
        let (objects, version) = listed?;
        store.borrow_mut().listed(self.scope(), objects, version.parse().unwrap_or(0));
        crd_uid.replace(uid);
        Ok(Position { resource, version, rotations })
    }

    /// Applies one event, and returns the version that it brings the watch to.
    fn receive(&self, line: &str) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let Shared { watch, wake, store, departed, .. } = &*self.shared;
        let event: Event = serde_json::from_str(line)?;
        let json = event.object.get();
        if event.r#type == "ERROR" {
            return Err(kube::Error::Api(serde_json::from_str(json)?).into());
        }
        let meta = Meta::of(json)?;
        let version = meta.resource_version.clone();
        let mut store = store.borrow_mut();
        let news = store.advance(self.scope(), &meta);
        match event.r#type {
            "ADDED" | "MODIFIED" if news => {
                let new = Object { meta, body: serde_json::from_str(json)? };
                if store.get(&new.meta).is_none_or(|old| differs(old, &new, watch.noisy)) {
                    wake.set();
                }
                store.insert(new);
            }
            "DELETED" if news => {
                store.remove(&meta);
                wake.set();
                if watch.guarded && departed.borrow().len() < MOST_DEPARTED {
                    departed.borrow_mut().push(meta);
                }
            }
            _ => {}
        }
        Ok(version)
    }
}

/// Whether anything that a controller reads has changed.
fn differs<B: Body>(old: &Object<B>, new: &Object<B>, noisy: bool) -> bool {
    let (a, b) = (&old.meta, &new.meta);
    old.body != new.body
        || (!noisy && a.generation != b.generation)
        || (&a.uid, &a.labels, &a.annotations) != (&b.uid, &b.labels, &b.annotations)
        || (&a.deletion_timestamp, &a.finalizers) != (&b.deletion_timestamp, &b.finalizers)
        || a.owner_references != b.owner_references
}

/// Reads a whole collection, a page at a time. Returns it with its version.
pub(super) async fn list<B: Body>(api: &Api, path: &str, selector: &str) -> Result<(Vec<Object<B>>, String), Error> {
    #[derive(Deserialize)]
    struct Page<'a> {
        metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }
    let mut objects = Vec::new();
    let mut next = String::new();
    loop {
        let text = api.read(&format!("{path}?limit={PAGE}{selector}{next}")).await?;
        let page: Page = serde_json::from_str(&text)?;
        for item in page.items.unwrap_or_default() {
            objects.push(Object::decode(item.get())?);
        }
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => next = format!("&continue={token}"),
            None => return Ok((objects, page.metadata.resource_version.unwrap_or_default())),
        }
    }
}
