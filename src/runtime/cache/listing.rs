//! The two ways to read a whole collection: as the first events of a watch, and page by page.

use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use kube::core::params::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::page;
use super::selection::Watch;
use super::store::Store;
use crate::model::{Collection, Meta};
use crate::runtime::client::exchange::LARGEST_OBJECT;
use crate::runtime::client::{Api, Error, LIST_PATIENCE};

const END_OF_INITIAL_EVENTS: &str = "k8s.io/initial-events-end";
/// What the buffer for one event shrinks to after a large object.
const KEPT_BUFFER: usize = 64 << 10;

/// The events of one watch request, one at a time.
pub struct Events {
    body: Box<dyn AsyncBufRead + Unpin>,
    line: String,
}

pub enum Event<'a> {
    /// Added or modified.
    Applied(&'a str),
    Deleted(&'a str),
    Bookmark(&'a str),
}

impl Events {
    pub fn new(body: impl AsyncBufRead + Unpin + 'static) -> Self {
        Self { body: Box::new(body), line: String::new() }
    }

    /// None when the server ends the watch.
    pub async fn next(&mut self) -> Result<Option<Event<'_>>, Error> {
        self.line.clear();
        self.line.shrink_to(KEPT_BUFFER);
        if (&mut self.body).take(LARGEST_OBJECT as u64).read_line(&mut self.line).await? == 0 {
            return Ok(None);
        }
        let (kind, json) = type_and_object(&self.line)?;
        Ok(Some(match kind {
            "ERROR" => return Err(Error::of_status(&serde_json::from_str(json)?, None)),
            "ADDED" | "MODIFIED" => Event::Applied(json),
            "DELETED" => Event::Deleted(json),
            _ => Event::Bookmark(json),
        }))
    }
}

/// A line in the API server's own layout is split with no scan of the object, which is most of an event's cost.
fn type_and_object(line: &str) -> Result<(&str, &str), Error> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let inner = line.strip_prefix(r#"{"type":""#).and_then(|rest| rest.strip_suffix("}\n"));
    let parts = inner.and_then(|inner| inner.split_once('"'));
    if let Some(parts) = parts.and_then(|(kind, rest)| Some((kind, rest.strip_prefix(r#","object":"#)?))) {
        return Ok(parts);
    }
    let envelope: Envelope = serde_json::from_str(line)?;
    Ok((envelope.r#type, envelope.object.get()))
}

pub struct Listing<B> {
    pub objects: Store<B>,
    pub version: String,
    /// The watch that brought the objects, if one did. It goes on from `version`.
    pub events: Option<Events>,
}

/// Kubernetes 1.30, and any version on an old etcd, refuses a watch with initial events. How it
/// refuses varies, so every answer that paging could improve on leads to paging.
pub async fn list<B>(api: &Api, collection: &Collection, watch: &Watch<B>) -> Result<Listing<B>, Error> {
    match by_watch(api, collection, watch).await {
        Err(error) if !error.is_outage() && !matches!(error.code(), Some(403 | 404 | 429)) => {
            tracing::debug!(resource = watch.resource.name(), cause = error.to_string(), "listing in pages");
        }
        result => return result,
    }
    let mut objects = Store::new(None, watch.limits);
    let mut take = |json: &str| add(&mut objects, watch, json);
    let version = by_pages(api, collection, watch.list_params(), &mut take).await?;
    Ok(Listing { objects, version, events: None })
}

fn add<B>(objects: &mut Store<B>, watch: &Watch<B>, json: &str) -> Result<(), Error> {
    let object = (watch.decode)(json)?;
    objects.insert(&object.meta.key(), object.into());
    Ok(())
}

async fn by_watch<B>(api: &Api, collection: &Collection, watch: &Watch<B>) -> Result<Listing<B>, Error> {
    let mut events = Events::new(api.watch(collection, &watch.watch_params().initial_events(), "").await?);
    let mut objects = Store::new(None, watch.limits);
    loop {
        let event = tokio::time::timeout(LIST_PATIENCE, events.next()).await;
        match event.unwrap_or(Ok(None))? {
            Some(Event::Applied(json)) => add(&mut objects, watch, json)?,
            Some(Event::Bookmark(json)) => {
                let meta = Meta::keeping(json, END_OF_INITIAL_EVENTS)?;
                if meta.annotation(END_OF_INITIAL_EVENTS) == Some("true") {
                    return Ok(Listing { objects, version: meta.resource_version, events: Some(events) });
                }
            }
            Some(Event::Deleted(json)) => drop(objects.remove(&Meta::bare(json)?.key())),
            None => return Err(Error::Decode("the watch did not finish its initial events".into())),
        }
    }
}

/// Gives each object's JSON to `take`, and returns the list's version.
pub async fn by_pages(
    api: &Api,
    collection: &Collection,
    mut params: ListParams,
    take: &mut dyn FnMut(&str) -> Result<(), Error>,
) -> Result<String, Error> {
    loop {
        let metadata = page::read(api.list(collection, &params).await?, take).await?;
        params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(metadata.resource_version.unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("{\"type\":\"ADDED\",\"object\":{\"a\":1}}\n")]
    #[case("{\"object\":{\"a\":1},\"type\":\"ADDED\"}\n")]
    #[case("{\"type\":\"ADDED\", \"object\": {\"a\":1}}\r\n")]
    fn an_event_reads_the_same_in_any_layout(#[case] line: &str) {
        assert_eq!(type_and_object(line), Ok(("ADDED", r#"{"a":1}"#)));
    }

    #[test]
    fn an_event_that_is_cut_short_is_an_error() {
        assert!(type_and_object(r#"{"type":"DELETED","object":{"metadata":{}}"#).is_err());
    }
}
