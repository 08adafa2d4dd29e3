//! The metrics that every controller has, and its log of failed requests.

use std::cell::Cell;
use std::time::{Duration, Instant};

use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use strum::VariantArray;

use crate::model::Reason;
use crate::runtime::client::{Error, Retry};
use crate::runtime::metrics::{Counter, Family, Gauge, Metrics};

/// One broken webhook can fail every object, again and again.
const FAILURE_LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Meters {
    label: (&'static str, &'static str),
    reconciles: Counter,
    duration: Histogram,
    errors: Family<2, Counter>,
    not_ready: Family<1, Gauge>,
    waiting: Family<1, Gauge>,
    failure_logged: Cell<Option<Instant>>,
    failures_not_logged: Cell<u64>,
}

impl Meters {
    pub fn new(metrics: &Metrics, controller: &'static str) -> Self {
        let label = ("controller", controller);
        let reconciles: Family<1, Counter> = metrics.get("reconciles", "Times that an object was looked at");
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let durations = metrics.get_or_make("reconcile_duration_seconds", "How long that took", || {
            Family::<1, Histogram>::new_with_constructor(histogram)
        });
        let errors: Family<2, Counter> =
            metrics.get("reconcile_errors", "Failed requests, and problems and warnings as they appear");
        // Prometheus sees no increase in a series that starts at 1.
        for reason in Reason::VARIANTS.iter().filter(|reason| reason.is_trouble()) {
            errors.get_or_create_owned(&[label, ("reason", reason.as_str())]);
        }
        Self {
            label,
            reconciles: reconciles.get_or_create_owned(&[label]),
            duration: durations.get_or_create_owned(&[label]),
            errors,
            not_ready: metrics.get("objects_not_ready", "Objects whose Ready condition is not True"),
            waiting: metrics.get("waiting_for_crd", "1 while a controller waits for a CRD"),
            failure_logged: Cell::default(),
            failures_not_logged: Cell::default(),
        }
    }

    pub fn reconciled(&self, took: Duration) {
        self.reconciles.inc();
        self.duration.observe(took.as_secs_f64());
    }

    pub fn count(&self, reason: Reason) {
        self.errors.get_or_create(&[self.label, ("reason", reason.as_str())]).inc();
    }

    pub fn set_not_ready(&self, count: i64) {
        self.not_ready.get_or_create(&[self.label]).set(count);
    }

    pub fn set_waiting(&self, waiting: bool) {
        self.waiting.get_or_create(&[self.label]).set(waiting.into());
    }

    /// `pause` is how long the job now backs off.
    pub fn request_failed(&self, object: &str, error: &Error, pause: Duration) {
        let object = object.trim_start_matches('/');
        // A stale read that rereading does not cure is something else, such as a CRD with no status.
        if error.retry() == Retry::Now && pause < Duration::from_secs(2) {
            return tracing::debug!(object, error = error.to_string(), "reading again");
        }
        self.count(error.reason());
        if error.retry() == Retry::Soon {
            return; // The client logs outages.
        }
        if self.failure_logged.get().is_some_and(|at| at.elapsed() < FAILURE_LOG_INTERVAL) {
            self.failures_not_logged.update(|count| count + 1);
            return tracing::debug!(object, error = error.to_string(), "a request failed; retrying");
        }
        self.failure_logged.set(Some(Instant::now()));
        let others = self.failures_not_logged.take();
        tracing::warn!(object, error = error.to_string(), others, "a request failed; retrying");
    }
}

/// A follower's last view of a controller would contradict the leader's.
impl Drop for Meters {
    fn drop(&mut self) {
        self.not_ready.remove(&[self.label]);
        self.waiting.remove(&[self.label]);
    }
}
