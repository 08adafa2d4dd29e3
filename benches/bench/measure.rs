//! What all parts of the benchmark measure with.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::time::{Duration, Instant};

use crate::support::*;

pub fn runs() -> usize {
    std::env::var("RUNS").map_or(3, |runs| runs.parse().unwrap())
}

pub fn binary() -> String {
    std::env::var("OPERATOR_BIN").expect("run the benchmark with ci/bench")
}

pub fn release(cluster: &Cluster) -> Launch<'_> {
    let mut launch = cluster.launch();
    launch.program = binary().into();
    launch
}

/// With the chart's defaults, and Argo CD's CRDs so that no controller is waiting. The revocation guard judges, but
/// neither waits nor holds.
pub fn installed(values: Value) -> Cluster {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    let guard = json!({"enabled": true, "settle": "0s", "max": 1_000_000});
    cluster.install(merged(json!({"webhook": {"enabled": true}, "identity": {"revocationGuard": guard}}), values));
    cluster
}

#[derive(Default)]
pub struct Samples(BTreeMap<&'static str, Vec<f64>>);

impl Samples {
    pub fn add(&mut self, name: &'static str, value: f64) {
        self.0.entry(name).or_default().push(value);
    }

    pub fn median(&self, name: &str) -> Option<f64> {
        let mut values = self.0.get(name)?.clone();
        values.sort_by(f64::total_cmp);
        Some(values[values.len() / 2])
    }

    pub fn largest(&self, name: &str) -> f64 {
        self.0[name].iter().copied().fold(0.0, f64::max)
    }
}

/// Seconds on a CPU, over all threads.
pub fn cpu(process: &Process) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.id())).unwrap().flatten();
    let nanoseconds = threads.filter_map(|thread| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    });
    nanoseconds.sum::<f64>() / 1e9
}

/// Waits for a second with under 4 ms of CPU, and returns the CPU used until then.
pub fn quiet(process: &Process) -> f64 {
    let started = Instant::now();
    loop {
        let before = cpu(process);
        std::thread::sleep(Duration::from_secs(1));
        if cpu(process) - before < 0.004 {
            return cpu(process);
        }
        assert!(started.elapsed() < Duration::from_secs(900), "it never became quiet");
    }
}

/// Returns a function that waits for the next revision of aws-auth whose JSON satisfies a test.
pub fn watch_aws_auth(cluster: &Cluster) -> impl FnMut(&dyn Fn(&str) -> bool) + use<> {
    let since = text(&cluster.get(AWS_AUTH)["metadata"]["resourceVersion"]);
    let query = format!("watch=true&fieldSelector=metadata.name%3Daws-auth&resourceVersion={since}");
    let mut lines = cluster.stream(&format!("/api/v1/namespaces/kube-system/configmaps?{query}")).lines();
    move |wanted| while !wanted(&lines.next().unwrap().unwrap()) {}
}

/// A watch takes the client's open connection, and the handshake for the next one must not be timed.
pub fn reconnect(client: &Kube) {
    client.request("GET", "/api", &Value::Null).json();
}

pub fn milliseconds(action: impl FnOnce()) -> f64 {
    let started = Instant::now();
    action();
    started.elapsed().as_secs_f64() * 1000.0
}

/// An object of the gate's own kind.
pub fn create_input(cluster: &Cluster, api: ClusterApi, gate: &str, name: &str) {
    cluster.create(match gate {
        "GitSources" => source(name),
        "IdentityMappings" => mapping(name),
        "Compliance" => vendor(name),
        _ => merged(kops_config(name), api.owner(cluster, "Machine", name)),
    });
}

/// Asks seldom, since each answer costs the operator CPU.
pub fn await_all_ready(operator: &Operator, gate: &str) {
    let started = Instant::now();
    while operator.metric(&format!("objects_not_ready{{controller=\"{gate}\"}}")) != Some(0.0) {
        assert!(started.elapsed() < Duration::from_secs(900), "{gate} never became Ready");
        std::thread::sleep(Duration::from_millis(500));
    }
}

/// The milliseconds that the slowest answer of `/healthz` took during `action`.
pub fn slowest_probe(operator: &Operator, action: impl FnOnce() + Send) -> f64 {
    std::thread::scope(|scope| {
        let action = scope.spawn(action);
        let mut slowest = 0.0;
        while !action.is_finished() {
            slowest = milliseconds(|| assert_eq!(operator.probe("/healthz"), 200)).max(slowest);
            std::thread::sleep(Duration::from_millis(200));
        }
        slowest
    })
}
