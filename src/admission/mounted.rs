//! A certificate that someone else issues, in a mounted folder.

use std::path::Path;
use std::time::Instant;

use super::POLL;
use super::serving::{Pair, Serving};
use super::trust::Trust;
use crate::runtime::api::Api;
use crate::runtime::cache::Loads;
use crate::runtime::error::Retry;
use crate::runtime::probes::Hold;
use crate::runtime::wake::Wake;
use crate::runtime::watch::Phase;

const PEM_END: &str = "-----END CERTIFICATE-----";
/// Replicas see a new Secret at different times, so earlier CAs stay trusted beside the new one.
const EARLIER_CAS: usize = 2;

/// Serves the folder's pair for ever, and publishes its `ca.crt` if it has one. Lets go of `hold`
/// once the API server could call us.
pub async fn follow(api: &Api, configuration: &str, folder: &Path, serving: &Serving<'_>, hold: Hold) {
    let wake = Wake::default();
    let trust = Trust::watch(api, &wake, configuration);
    let (mut hold, mut complaint) = (Some(hold), None);
    let read = |name| std::fs::read(folder.join(name)).map_err(|e| format!("cannot read {name}: {e}"));
    loop {
        let pair = read("tls.crt").and_then(|certificate| Ok(Pair { certificate, key: read("tls.key")? }));
        let authority = read("ca.crt").unwrap_or_default();
        let wanted = trust.current().and_then(|(meta, bundle)| Some((meta, widened(&bundle, &authority)?)));
        let published = match wanted {
            Some((meta, bundle)) => trust.publish(&meta, bundle.as_bytes()).await,
            None => Ok(()),
        };
        let refused = published.as_ref().err().filter(|error| error.retry() != Retry::Now);
        let problem = pair.and_then(|pair| serving.offer(pair)).err().or(refused.map(ToString::to_string));
        match &problem {
            None if published.is_ok() && trust.cache.phase() == Phase::Synced => drop(hold.take()),
            Some(cause) if problem != complaint => {
                let folder = folder.to_string_lossy();
                tracing::warn!(folder = &*folder, cause, "cannot use the webhook certificate (--webhook-cert-dir)");
            }
            _ => {}
        }
        complaint = problem;
        wake.wait(Some(Instant::now() + POLL)).await;
    }
}

/// The bundle with `authority` added, unless it is there already.
fn widened(bundle: &[u8], authority: &[u8]) -> Option<String> {
    let (bundle, authority) = (String::from_utf8_lossy(bundle), String::from_utf8_lossy(authority));
    let earlier = bundle.split_inclusive(PEM_END).take(EARLIER_CAS).map(str::trim);
    let all: Vec<_> = std::iter::once(authority.trim()).chain(earlier).collect();
    (!bundle.contains(authority.trim())).then(|| all.join("\n"))
}
