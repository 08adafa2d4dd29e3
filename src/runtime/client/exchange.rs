//! One request and its reply. kube's own helpers hide the reply's `Retry-After`.

use std::sync::Arc;

use futures::{AsyncBufRead, TryStreamExt};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::RETRY_AFTER;
use kube::core::Status;
use tokio::sync::Semaphore;
use tower::ServiceExt;

use super::connect::Client;
use super::error::Error;

pub type Request = hyper::Request<Vec<u8>>;

/// Far above what an API server stores as one object. It bounds what an endless reply can cost.
pub const LARGEST_OBJECT: usize = 16 << 20;
const LARGE_REPLY: usize = 64 << 10;

thread_local! {
    /// Only so many large replies are read at a time, however many requests a controller has under way.
    static TURNS: Arc<Semaphore> = Arc::new(Semaphore::new(4));
}

/// Every authenticated user may read `/api`, and an anonymous one may not.
pub fn ping() -> Request {
    let mut request = Request::default();
    *request.uri_mut() = hyper::Uri::from_static("/api");
    request
}

pub async fn text(client: &Client, request: Request) -> Result<String, Error> {
    text_within(LARGEST_OBJECT, client, request).await
}

pub async fn text_within(limit: usize, client: &Client, request: Request) -> Result<String, Error> {
    let bytes = collect(send(client, request).await?, limit).await?;
    String::from_utf8(bytes).map_err(|e| Error::Decode(e.to_string()))
}

pub async fn stream(client: &Client, request: Request) -> Result<impl AsyncBufRead + Unpin + use<>, Error> {
    let chunks = send(client, request).await?.into_data_stream();
    Ok(chunks.map_err(std::io::Error::other).into_async_read())
}

async fn collect(mut body: Incoming, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let mut turn = None;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Error::of_transport(&error))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > limit {
            return Err(Error::Decode(format!("it has more than {limit} bytes")));
        }
        if bytes.len() > LARGE_REPLY && turn.is_none() {
            turn = TURNS.with(Arc::clone).acquire_owned().await.ok();
        }
    }
    Ok(bytes)
}

async fn send(client: &Client, mut request: Request) -> Result<Incoming, Error> {
    // kube starts every query with "?&", which would show in audit logs.
    let tidy = request.uri().to_string().replacen("?&", "?", 1);
    *request.uri_mut() = tidy.trim_end_matches('?').parse().map_err(|_| Error::Decode("a bad URL".into()))?;
    let reply = client.clone().oneshot(request.map(Full::from)).await;
    let (head, body) = reply.map_err(|error| Error::of_transport(&*error))?.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let bytes = collect(body, LARGEST_OBJECT).await?;
    let status = serde_json::from_slice(&bytes);
    let status = status.unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&bytes).trim(), ""));
    let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    Err(Error::of_status(&status.with_code(head.status.as_u16()), retry_after))
}
