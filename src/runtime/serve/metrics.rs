//! Prometheus metrics. Labels hold fixed words only, never an object's name.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::reason::Reason;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    reconciles: Family<Labels<1>, Counter>,
    errors: Family<Labels<2>, Counter>,
    duration: Family<Labels<1>, Histogram>,
    not_ready: Family<Labels<1>, Gauge>,
    waiting: Family<Labels<1>, Gauge>,
    unparsable: Family<Labels<1>, Gauge>,
    leader: Family<Labels<1>, Gauge>,
    reachable: Family<Labels<1>, Gauge>,
    pub debug: Gauge,
    pub certificate_expiry: Gauge,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("gitops_runtime");
        let r = &mut registry;
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let duration = Family::new_with_constructor(histogram);
        r.register("reconcile_duration_seconds", "How long passes took", duration.clone());
        Self {
            reconciles: add(r, "reconciles", "Passes over all of a controller's objects"),
            errors: add(r, "reconcile_errors", "Failed requests, and problems and warnings as they appear"),
            not_ready: add(r, "objects_not_ready", "Objects whose Ready condition is not True"),
            waiting: add(r, "waiting_for_crd", "1 while a controller waits for a CRD"),
            unparsable: add(r, "aws_auth_unparsable", "1 while a key of aws-auth cannot be parsed"),
            leader: add(r, "leader", "1 while this process reconciles a control plane"),
            reachable: add(r, "control_plane_reachable", "1 if the last request to a control plane was served"),
            debug: add(r, "debug_mode", "1 in debug mode"),
            certificate_expiry: add(
                r,
                "webhook_certificate_expiry_timestamp_seconds",
                "When the served certificate expires; 0 with none",
            ),
            duration,
            registry,
        }
    }

    pub fn reconciled(&self, controller: &'static str, took: Duration) {
        let labels = [("controller", controller)];
        self.reconciles.get_or_create(&labels).inc();
        self.duration.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub fn failed(&self, controller: &'static str, reason: Reason) {
        self.errors.get_or_create(&[("controller", controller), ("reason", reason.as_str())]).inc();
    }

    pub fn set_not_ready(&self, controller: &'static str, count: usize) {
        self.not_ready.get_or_create(&[("controller", controller)]).set(count as i64);
    }

    pub fn set_waiting(&self, controller: &'static str, waiting: bool) {
        self.waiting.get_or_create(&[("controller", controller)]).set(waiting.into());
    }

    pub fn set_unparsable(&self, key: &'static str, broken: bool) {
        self.unparsable.get_or_create(&[("key", key)]).set(broken.into());
    }

    pub fn clear_unparsable(&self) {
        self.unparsable.clear();
    }

    /// A follower's last view of a controller would contradict the leader's.
    pub fn forget(&self, controller: &'static str) {
        self.not_ready.remove(&[("controller", controller)]);
        self.waiting.remove(&[("controller", controller)]);
    }

    pub fn set_leader(&self, plane: &'static str, leading: bool) {
        self.leader.get_or_create(&[("plane", plane)]).set(leading.into());
    }

    pub fn set_reachable(&self, plane: &'static str, reachable: bool) {
        self.reachable.get_or_create(&[("plane", plane)]).set(reachable.into());
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
