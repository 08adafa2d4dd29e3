//! Lists, then watches, one resource in one scope. `docs/architecture.md` says why this is not kube's watcher.

use std::future::pending;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::crd;
use super::listing::{self, Event, Events, Listing};
use super::selection::WATCH_SECONDS;
use super::shared::{Phase, Shared};
use super::store::Store;
use crate::model::{Body, Collection, Crd, Meta};
use crate::runtime::client::{Error, Retry};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A server that has just started throttles watches until its own caches are filled.
const LONGEST_THROTTLED_LOAD: Duration = Duration::from_secs(30);
const REMINDER: Duration = Duration::from_secs(60);
const HISTORY_CHECK: Duration = Duration::from_secs(10);
/// The server should have ended the watch by now.
const OVERDUE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);

/// Where a watch can resume.
struct Position {
    collection: Collection,
    version: String,
    cache_epoch: u64,
}

pub struct Watcher<B> {
    pub shared: Rc<Shared<B>>,
    pub index: usize,
}

impl<B: Body> Watcher<B> {
    pub async fn run(self) {
        tokio::join!(self.keep_watching(), self.keep_checking_history(), self.keep_restoring());
    }

    async fn keep_watching(&self) {
        let mut position = None;
        let mut pause = Duration::ZERO;
        let mut reported = None;
        let first_try = Instant::now();
        loop {
            let started = Instant::now();
            let reconnected = self.shared.api.server.reconnected();
            let result = tokio::select! {
                biased;
                result = self.round(&mut position) => result,
                () = reconnected => Ok(()),
            };
            pause = match started.elapsed() < LONGEST_PAUSE {
                true => (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
                false => Duration::ZERO,
            };
            let mut asked = Duration::ZERO;
            if let Err(error) = result {
                // A server that was away may be back with an older etcd, so only throttling keeps the position.
                if error.code() != Some(429) {
                    position = None;
                }
                asked = error.retry_after();
                let is_early = self.phase() == Phase::Loading && first_try.elapsed() < LONGEST_THROTTLED_LOAD;
                if error.code() != Some(429) || !is_early {
                    self.enter(self.phase_after(&error, &mut reported));
                }
            }
            tokio::time::sleep(pause.max(asked)).await;
        }
    }

    fn phase_after(&self, error: &Error, reported: &mut Option<Instant>) -> Phase {
        if *error == Error::Stale || error.code() == Some(410) {
            return Phase::Loading;
        }
        if error.code() == Some(404) {
            self.shared.replace(self.scope(), &Store::new(None, None), 0);
            return Phase::Missing;
        }
        if !error.is_outage() && reported.is_none_or(|at| at.elapsed() > REMINDER) {
            let plane = self.shared.api.server.plane;
            let resource = self.shared.watch.resource.name();
            tracing::warn!(plane, resource, error = error.to_string(), "cannot watch; retrying");
            *reported = Some(Instant::now());
        }
        Phase::Failing
    }

    fn scope(&self) -> &str {
        &self.shared.watch.scopes[self.index]
    }

    fn phase(&self) -> Phase {
        self.shared.phases[self.index].get()
    }

    fn enter(&self, phase: Phase) {
        self.shared.enter(self.index, phase);
    }

    /// Follows one watch request to its end, after a list if there is no position to resume from.
    async fn round(&self, position: &mut Option<Position>) -> Result<(), Error> {
        let Shared { api, watch, crd, .. } = &*self.shared;
        let (at, open) = match position.take().filter(|at| at.cache_epoch == api.server.cache_epoch()) {
            Some(at) => (at, None),
            None => self.load().await?,
        };
        let at = position.insert(at);
        // Deleting a CRD ends its watches, so this is the moment to notice a replacement.
        let present = self.read_crd().await?;
        if present.as_ref().is_some_and(|present| *present != *crd.borrow()) {
            return Err(Error::Stale);
        }
        let events = match open {
            Some(events) => events,
            None => Events::new(api.watch(&at.collection, &watch.watch_params(), &at.version).await?),
        };
        self.enter(Phase::Synced);
        let followed = tokio::select! {
            followed = tokio::time::timeout(OVERDUE, self.follow(events, &mut at.version)) => followed,
            () = self.until_crd_is_readable(), if present.is_none() => return Ok(()),
        };
        match followed {
            // A cut connection says nothing about the server. The next request will.
            Ok(Err(Error::Unreachable(_))) | Err(_) => Ok(()),
            Ok(result) => result,
        }
    }

    /// Empty unless the watch is guarded. None if we may not read it, which must hold up only removals.
    async fn read_crd(&self) -> Result<Option<Crd>, Error> {
        let Shared { api, watch, .. } = &*self.shared;
        if !watch.guarded {
            return Ok(Some(Crd::default()));
        }
        match crd::read(api, &watch.resource).await {
            Err(error) if error.retry() == Retry::Later => Ok(None),
            read => Ok(Some(Crd::of(&read?))),
        }
    }

    async fn until_crd_is_readable(&self) {
        loop {
            tokio::time::sleep(crd::RECHECK).await;
            if let Ok(Some(_)) = self.read_crd().await {
                return;
            }
        }
    }

    async fn load(&self) -> Result<(Position, Option<Events>), Error> {
        let Shared { api, watch, crd, .. } = &*self.shared;
        if self.phase() == Phase::Synced {
            self.enter(Phase::Loading);
        }
        let cache_epoch = api.server.cache_epoch();
        let present = self.read_crd().await?;
        let mut resource = watch.resource;
        let mut listed = listing::list(api, &resource.collection(self.scope()), watch).await;
        if let (Err(Error::Status { code: 404, .. }), Some(version)) = (&listed, watch.fallback) {
            resource.version = version;
            listed = listing::list(api, &resource.collection(self.scope()), watch).await;
        }
        let Listing { objects, version, events } = listed?;
        self.shared.replace(self.scope(), &objects, version.parse().unwrap_or(0));
        if let Some(present) = present {
            crd.replace(present);
        }
        Ok((Position { collection: resource.collection(self.scope()), version, cache_epoch }, events))
    }

    async fn follow(&self, mut events: Events, version: &mut String) -> Result<(), Error> {
        while let Some(event) = events.next().await? {
            *version = self.apply(&event)?;
        }
        Ok(())
    }

    /// Returns the version that the event brings the watch to.
    fn apply(&self, event: &Event) -> Result<String, Error> {
        let shared = &*self.shared;
        let (Event::Applied(json) | Event::Deleted(json) | Event::Bookmark(json)) = event;
        let meta = Meta::bare(json)?;
        let key = meta.key();
        shared.store.borrow_mut().set_cursor(self.scope(), meta.revision());
        let is_news = shared.store.borrow().is_news(&key, &meta);
        let is_held = || shared.store.borrow().get(&key).is_some_and(|held| held.meta.uid == meta.uid);
        match event {
            Event::Applied(_) if is_news => shared.insert(&key, (shared.watch.decode)(json)?.into()),
            Event::Deleted(_) if is_news || is_held() => shared.remove(&key),
            _ => {}
        }
        Ok(meta.resource_version)
    }

    /// Fetches the objects that were cut, once there is room for them. One watcher does so for all scopes.
    async fn keep_restoring(&self) {
        if self.index > 0 {
            return pending().await;
        }
        loop {
            let next = self.shared.store.borrow().next_to_restore().cloned();
            let Some(cut) = next else {
                self.shared.has_room.wait(None).await;
                continue;
            };
            if let Err(error) = self.restore(&cut.meta).await {
                tokio::time::sleep(LONGEST_PAUSE.max(error.retry_after())).await;
            }
        }
    }

    /// Any other version than the one that was cut is the watch's to bring.
    async fn restore(&self, cut: &Meta) -> Result<(), Error> {
        let shared = &*self.shared;
        let whole = (shared.watch.decode)(&shared.fetch_json(cut).await?)?;
        let key = cut.key();
        let held = shared.store.borrow().get(&key).cloned();
        if held.is_none_or(|held| held.meta.resource_version != whole.meta.resource_version) {
            return Err(Error::Stale);
        }
        shared.insert(&key, whole.into());
        Ok(())
    }

    /// After etcd is restored from a snapshot, a watch from a version that lies in its future is
    /// accepted and stays silent. Only asking for the present version shows that.
    async fn keep_checking_history(&self) {
        let Shared { api, watch, store, .. } = &*self.shared;
        if !watch.checks_history {
            return pending().await;
        }
        let collection = watch.resource.collection(self.scope());
        let mut pause = HISTORY_CHECK;
        // With the cache epoch that it belongs to.
        let mut last_answer = (0, 0);
        loop {
            tokio::time::sleep(std::mem::replace(&mut pause, HISTORY_CHECK)).await;
            if self.phase() != Phase::Synced {
                last_answer = (0, 0);
                continue;
            }
            let epoch = api.server.cache_epoch();
            let (_, reached) = last_answer.max((epoch, store.borrow().cursor(self.scope()).unwrap_or(0)));
            match api.peek(&collection).await.and_then(|list| Ok(Meta::bare(&list)?)) {
                Ok(list) if list.revision() < reached => {
                    let plane = api.server.plane;
                    tracing::warn!(plane, "resource versions went back, as after a restore of etcd; listing again");
                    api.server.distrust_caches();
                }
                Ok(list) => last_answer = (epoch, list.revision()),
                // The watches may be waiting on a server that is gone.
                Err(Error::Unreachable(_)) if api.server.cache_epoch() == epoch => api.server.distrust_caches(),
                Err(error) => pause = pause.max(error.retry_after()),
            }
        }
    }
}
