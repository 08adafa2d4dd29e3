//! What every controller needs, with no knowledge of any of them.

pub mod cache;
pub mod client;
pub mod leader;
pub mod names;
pub mod reconcile;
pub mod serve;
pub mod wake;

use serve::{metrics, probes};
use tokio_util::sync::CancellationToken;

/// What all parts of one process share.
pub struct Process {
    /// Names this process in Leases, Events and its User-Agent.
    pub identity: String,
    pub metrics: metrics::Metrics,
    pub readiness: probes::Readiness,
    pub stop: CancellationToken,
}

impl Process {
    pub fn new() -> Self {
        let host = gethostname::gethostname();
        Self {
            // Under mirrord a laptop has the pod's host name, so that alone is not unique.
            identity: format!("{}_{:08x}", host.to_string_lossy(), fastrand::u32(..)),
            metrics: metrics::Metrics::new(),
            readiness: probes::Readiness::default(),
            stop: CancellationToken::new(),
        }
    }
}
