//! Turns the flags into running parts, and stops them together.

use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::admission::Validator;
use crate::cli::Cli;
use crate::controllers::{Controller, Flags, OpenRules};
use crate::runtime::Process;
use crate::runtime::client::api::Api;
use crate::runtime::client::credentials::Source;
use crate::runtime::leader::plane::{Election, Plane, Task};
use crate::runtime::serve::{http, probes};
use crate::runtime::wake::Wake;
use crate::{admission, gates};

/// Milo's own compliance controller takes this Lease, so the two never run together.
const MILO_LEASE: &str = "compliance.miloapis.com";
const DEBUG_REMINDER: Duration = Duration::from_secs(180);

/// A part of the process. An error is a message for the user, and stops all the others.
type Part = LocalBoxFuture<'static, Result<(), String>>;

/// Everything runs on one thread: the work is waiting for API servers.
pub fn run(cli: Cli) -> Result<(), String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|e| format!("cannot start: {e}"))?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, serve(cli));
    // A hung name lookup must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn serve(cli: Cli) -> Result<(), String> {
    let process = Rc::new(Process::new());
    stop_on_signals(&process.stop)?;
    let enabled = gates::enabled(&cli.feature_gates);
    let gates: Vec<_> = enabled.iter().map(|controller| controller.gate).collect();
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(version, identity = process.identity, gates = gates.join(","), "starting");

    let host = Api::connect(&process, "host", Source::host(cli.kubeconfig.as_deref())?).await?;
    let flags = Rc::new(cli.controllers.clone());
    let mut parts: FuturesUnordered<Part> = FuturesUnordered::new();
    if let Some(address) = cli.health_probe_bind_address {
        let listener = http::listen(address, "health.port (--health-probe-bind-address)")?;
        tokio::task::spawn_local(probes::serve_health(listener, process.clone()));
    }
    if let Some(address) = cli.metrics_bind_address {
        let listener = http::listen(address, "metrics.port (--metrics-bind-address)")?;
        tokio::task::spawn_local(probes::serve_metrics(listener, process.clone()));
    }
    if let Some(address) = cli.webhook_bind_address {
        let listener = http::listen(address, "webhook.port (--webhook-bind-address)")?;
        let rules = enabled.iter().filter_map(|controller| controller.rules);
        let validator = |(resource, open): (_, OpenRules)| {
            let (api, flags) = (host.clone(), flags.clone());
            Validator::new(resource, move || open(&api, &Wake::default(), &flags))
        };
        let validators = rules.map(validator).collect();
        let certificate = certificate(&cli, &host);
        parts.push(admission::serve(listener, &process, certificate, validators).boxed_local());
    }
    process.metrics.debug.set(cli.debug.into());
    if cli.debug {
        process.readiness.waive();
        parts.push(idle(process.stop.clone()).boxed_local());
    } else {
        for plane in planes(&cli, &flags, &process, host, enabled).await? {
            parts.push(plane.run(&process).boxed_local());
        }
    }
    process.readiness.assembled();

    let mut result = Ok(());
    while let Some(ended) = parts.next().await {
        process.stop.cancel();
        result = result.and(ended);
    }
    process.stop.cancelled().await;
    result
}

fn certificate(cli: &Cli, host: &Api) -> admission::Certificate {
    match &cli.webhook_cert_dir {
        Some(folder) => admission::Certificate::Mounted {
            api: host.clone(),
            configuration: cli.webhook_configuration.clone(),
            folder: folder.clone(),
        },
        None => admission::Certificate::Issued(admission::Issuer {
            api: host.clone(),
            service: cli.webhook_service.clone(),
            configuration: cli.webhook_configuration.clone(),
            lifetime: cli.webhook_cert_lifetime,
        }),
    }
}

async fn planes(
    cli: &Cli,
    flags: &Rc<Flags>,
    process: &Rc<Process>,
    host: Api,
    enabled: Vec<&'static Controller>,
) -> Result<Vec<Plane>, String> {
    let (on_milo, on_host): (Vec<_>, Vec<_>) =
        enabled.into_iter().partition(|controller| controller.milo && cli.milo_kubeconfig.is_some());
    let tasks = |controllers: Vec<&'static Controller>| {
        let task = |controller: &'static Controller| {
            let flags = flags.clone();
            Task { name: controller.gate, run: Box::new(move |context| (controller.run)(context, flags.clone())) }
        };
        controllers.into_iter().map(task).collect()
    };
    let election = |name: &str, namespace: &str, remedy| Election {
        name: name.into(),
        namespace: namespace.into(),
        timings: cli.timings(),
        remedy,
    };
    let chosen = cli.leader_election_namespace.as_deref();
    let mut planes = Vec::new();
    if !on_host.is_empty() {
        let (namespace, remedy) = match chosen {
            Some(namespace) if cli.milo_kubeconfig.is_none() => (namespace, CHOOSE_NAMESPACE),
            None if cli.milo_kubeconfig.is_none() => (host.namespace(), CHOOSE_NAMESPACE),
            _ => (host.namespace(), "the host's Lease is in the operator's own namespace: check rbac.create"),
        };
        let election = cli.leader_elect.then(|| election(&cli.leader_election_id, namespace, remedy));
        planes.push(Plane { api: host, election, tasks: tasks(on_host) });
    }
    if let Some(path) = cli.milo_kubeconfig.as_ref().filter(|_| !on_milo.is_empty()) {
        let api = Api::connect(process, "milo", Source::milo(path)).await?;
        let election = match chosen.or(api.named_namespace()) {
            _ if !cli.leader_elect => None,
            Some(namespace) => Some(election(MILO_LEASE, namespace, CHOOSE_NAMESPACE)),
            None => {
                return Err(format!(
                    "the Lease on {} has no namespace, since the context in {} names none: {CHOOSE_NAMESPACE}",
                    api.server(),
                    path.display()
                ));
            }
        };
        planes.push(Plane { api, election, tasks: tasks(on_milo) });
    }
    Ok(planes)
}

const CHOOSE_NAMESPACE: &str = "set leaderElection.namespace (--leader-election-namespace) to a namespace that \
    exists there and where the operator may get, create and update Leases";

async fn idle(stop: CancellationToken) -> Result<(), String> {
    let remind = async {
        loop {
            tracing::warn!("debug mode: this pod reconciles nothing; set operator.debug=false to switch back");
            tokio::time::sleep(DEBUG_REMINDER).await;
        }
    };
    stop.run_until_cancelled(remind).await;
    Ok(())
}

fn stop_on_signals(stop: &CancellationToken) -> Result<(), String> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signal = signal(kind).map_err(|e| format!("cannot handle signals: {e}"))?;
        let stop = stop.clone();
        tokio::task::spawn_local(async move {
            signal.recv().await;
            tracing::info!("stopping");
            stop.cancel();
        });
    }
    Ok(())
}
