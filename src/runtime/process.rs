//! What all threads of one process share.

use tokio::task::LocalSet;
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;

pub struct Process {
    /// Names this process in Leases, Events and its User-Agent.
    pub identity: String,
    pub metrics: Metrics,
    pub stop: CancellationToken,
}

impl Process {
    pub fn new() -> Self {
        let host = gethostname::gethostname();
        Self {
            // Under mirrord a laptop has the pod's host name, so that alone is not unique.
            identity: format!("{}_{:08x}", host.to_string_lossy(), fastrand::u32(..)),
            metrics: Metrics::new(),
            stop: CancellationToken::new(),
        }
    }
}

/// The event loop of one thread. Its tasks never move to another, so they need no locks.
pub struct EventLoop(tokio::runtime::Runtime);

impl EventLoop {
    pub fn new() -> Result<Self, String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map(Self).map_err(|e| format!("cannot start: {e}"))
    }

    pub fn run<T>(self, future: impl Future<Output = T>) -> T {
        let result = LocalSet::new().block_on(&self.0, Box::pin(future));
        // A hung name lookup must not hold up the exit.
        self.0.shutdown_background();
        result
    }
}
