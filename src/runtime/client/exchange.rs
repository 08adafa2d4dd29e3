//! One request and its reply. kube's own helpers hide the reply's `Retry-After`.

use futures::{AsyncBufRead, TryStreamExt};
use http_body_util::BodyExt;
use hyper::header::RETRY_AFTER;
use kube::Client;
use kube::client::Body;
use kube::core::Status;

use super::error::Error;

pub type Request = hyper::Request<Vec<u8>>;

pub async fn text(client: &Client, request: Request) -> Result<String, Error> {
    let bytes = send(client, request).await?.collect_bytes().await?;
    String::from_utf8(bytes.into()).map_err(|e| Error::Decode(e.to_string()))
}

pub async fn stream(client: &Client, request: Request) -> Result<impl AsyncBufRead + Unpin + use<>, Error> {
    let chunks = send(client, request).await?.into_data_stream();
    Ok(chunks.map_err(std::io::Error::other).into_async_read())
}

async fn send(client: &Client, mut request: Request) -> Result<Body, Error> {
    // kube starts every query with "?&", which would show in audit logs.
    let tidy = request.uri().to_string().replacen("?&", "?", 1);
    *request.uri_mut() = tidy.trim_end_matches('?').parse().map_err(|_| Error::Decode("a bad URL".into()))?;
    let (head, body) = client.send(request.map(Body::from)).await?.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let bytes = body.collect_bytes().await?;
    let status = serde_json::from_slice(&bytes);
    let status = status.unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&bytes).trim(), ""));
    let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    Err(Error::of_status(&status.with_code(head.status.as_u16()), retry_after))
}
