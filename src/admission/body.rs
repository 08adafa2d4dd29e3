//! Reads a request's body, so that no number of requests can take much memory.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::runtime::serve::http::{Response, plain};

/// An update carries two objects, each within etcd's 1.5 MiB.
const LARGEST: usize = 4 << 20;
/// Bodies up to this size wait for no other. The limit on connections bounds them.
const SMALL: usize = 32 << 10;
/// Inside the five seconds that the chart gives the webhook.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The bytes that large bodies may take together.
pub struct Budget(Semaphore);

pub struct Received<'a> {
    pub bytes: Vec<u8>,
    /// To be held until the request is answered.
    pub share: Option<SemaphorePermit<'a>>,
}

impl Budget {
    pub fn new() -> Self {
        Self(Semaphore::new(LARGEST))
    }

    pub async fn receive(&self, mut body: Incoming) -> Result<Received<'_>, Response> {
        let too_large = || plain(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 4 MiB, or was cut short\n");
        let length = body.size_hint().exact().map_or(Some(LARGEST), |length| length.try_into().ok());
        let length = length.filter(|length| *length <= LARGEST).ok_or_else(too_large)?;
        let share = if length > SMALL { Some(self.take(length).await?) } else { None };
        let mut bytes = Vec::with_capacity(length);
        while let Some(frame) = body.frame().await {
            let chunk = frame.map_err(|_| too_large())?.into_data().unwrap_or_default();
            if bytes.len() + chunk.len() > length {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Received { bytes, share })
    }

    async fn take(&self, bytes: usize) -> Result<SemaphorePermit<'_>, Response> {
        let share = tokio::time::timeout(LONGEST_WAIT, self.0.acquire_many(bytes as u32)).await;
        let busy = || plain(StatusCode::SERVICE_UNAVAILABLE, "over 4 MiB of large reviews are under way\n");
        share.ok().and_then(Result::ok).ok_or_else(busy)
    }
}
