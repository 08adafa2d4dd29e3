//! What every controller needs, with no knowledge of any of them.

pub mod api;
pub mod cache;
pub mod context;
pub mod crd;
pub mod credentials;
pub mod error;
pub mod events;
pub mod fence;
pub mod http;
pub mod lease;
pub mod logging;
pub mod metrics;
pub mod names;
pub mod object;
pub mod plane;
pub mod probes;
pub mod retry;
pub mod status;
pub mod store;
pub mod wake;
pub mod watch;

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
