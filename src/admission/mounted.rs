//! A certificate that someone else issues, in a mounted folder.

use std::path::Path;
use std::time::Instant;

use super::serving::{POLL, Pair, Serving};
use super::trust::{Trust, certificates, covers, to_pem};
use crate::runtime::cache::{Loads, Phase};
use crate::runtime::client::{Api, Retry};
use crate::runtime::serve::probes::Hold;
use crate::runtime::wake::Wake;

/// Replicas see a new Secret at different times, so earlier CAs stay trusted beside the new one.
const EARLIER_CAS: usize = 2;

/// Serves the folder's pair for ever, and publishes its `ca.crt` if it has one. Lets go of `hold`
/// once the API server could call us.
pub async fn follow(api: &Api, configuration: &str, folder: &Path, serving: &Serving, hold: Hold) {
    let wake = Wake::default();
    let trust = Trust::watch(api, &wake, configuration);
    let (mut hold, mut complaint) = (Some(hold), None);
    let read = |name| std::fs::read(folder.join(name)).map_err(|e| format!("cannot read {name}: {e}"));
    let mut switch_at = Instant::now();
    loop {
        let pair = read("tls.crt").and_then(|certificate| Ok(Pair { certificate, key: read("tls.key")? }));
        let authority = read("ca.crt").unwrap_or_default();
        let mut problem = None;
        match trust.current() {
            Some((configuration, bundle)) if !covers(&bundle, &authority) => {
                match trust.publish(&configuration, &widened(&bundle, &authority)).await {
                    Err(error) if error.retry() != Retry::Now => problem = Some(error.to_string()),
                    // The API server needs a moment to learn of the new CA.
                    _ => switch_at = Instant::now() + POLL,
                }
            }
            Some((_, bundle)) if bundle.is_empty() => {
                problem = Some("there is no ca.crt, and nothing else has set the webhook's caBundle".into());
            }
            _ => {}
        }
        if Instant::now() >= switch_at || serving.acceptor().is_none() {
            let served = pair.and_then(|pair| serving.offer(pair));
            hold.take_if(|_| served.is_ok() && Instant::now() >= switch_at && trust.cache.phase() == Phase::Synced);
            problem = served.err().or(problem);
        }
        if let Some(cause) = problem.as_ref().filter(|_| problem != complaint) {
            let folder = folder.to_string_lossy();
            tracing::warn!(folder = &*folder, cause, "cannot use the webhook certificate (--webhook-cert-dir)");
        }
        complaint = problem;
        wake.wait(Some(Instant::now() + POLL)).await;
    }
}

fn widened(bundle: &[u8], authority: &[u8]) -> Vec<u8> {
    let earlier = certificates(bundle).into_iter().take(EARLIER_CAS);
    to_pem(certificates(authority).into_iter().chain(earlier))
}
