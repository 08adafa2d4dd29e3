//! The registry of Prometheus metrics. Each part of the process adds its own.
//!
//! Labels hold fixed words only, never an object's name.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

pub use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family;
pub use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

/// A metric with `N` labels.
pub type Family<const N: usize, M> = family::Family<[(&'static str, &'static str); N], M>;

pub struct Metrics(Mutex<Registered>);

struct Registered {
    registry: Registry,
    by_name: HashMap<&'static str, Box<dyn Any + Send>>,
}

impl Metrics {
    pub fn new() -> Self {
        Self(Mutex::new(Registered { registry: Registry::with_prefix("gitops_runtime"), by_name: HashMap::new() }))
    }

    /// The metric `gitops_runtime_NAME`, which is registered the first time it is asked for.
    pub fn get<M: Metric + Clone + Default>(&self, name: &'static str, help: &str) -> M {
        self.get_or_make(name, help, M::default)
    }

    pub fn get_or_make<M: Metric + Clone>(&self, name: &'static str, help: &str, make: impl FnOnce() -> M) -> M {
        let mut registered = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(metric) = registered.by_name.get(name).and_then(|metric| metric.downcast_ref::<M>()) {
            return metric.clone();
        }
        let metric = make();
        registered.registry.register(name, help, metric.clone());
        registered.by_name.insert(name, Box::new(metric.clone()));
        metric
    }

    pub fn encode(&self) -> String {
        let registered = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::prometheus_text::encode(&mut text, &registered.registry);
        text
    }
}
