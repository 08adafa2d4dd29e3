//! Turns the flags into running parts, and stops them together.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::admission::{self, Validator};
use crate::cli::Cli;
use crate::controllers::Controller;
use crate::gates;
use crate::runtime::client::{Api, Server, Source};
use crate::runtime::leader::{Election, Plane, Worker};
use crate::runtime::metrics::Gauge;
use crate::runtime::process::{EventLoop, Process};
use crate::runtime::serve::http;
use crate::runtime::serve::probes::{self, Readiness};
use crate::runtime::wake::Wake;
use crate::vendors::api::VENDOR;

/// Milo's own compliance controller takes this Lease, so the two never run together.
const MILO_LEASE: &str = "compliance.miloapis.com";
const DEBUG_REMINDER: Duration = Duration::from_secs(180);

/// A part of the process. An error is a message for the user, and stops all the others.
type Part<'a> = LocalBoxFuture<'a, Result<(), String>>;

/// The calling thread keeps the Leases, and serves the probes and the webhook. Each controller gets another.
pub fn run(cli: Cli) -> Result<(), String> {
    EventLoop::new()?.run(serve(cli))
}

async fn serve(cli: Cli) -> Result<(), String> {
    let process = Arc::new(Process::new());
    stop_on_signals(&process.stop)?;
    let enabled = gates::enabled(&cli.feature_gates);
    let gates: Vec<_> = enabled.iter().map(|controller| controller.gate).collect();
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(version, identity = process.identity, gates = gates.join(","), "starting");
    process.metrics.get::<Gauge>("debug_mode", "1 in debug mode").set(cli.debug.into());
    admission::expiry_gauge(&process.metrics);

    let host = Api::new(Server::new(&process, "host", Source::host(cli.kubeconfig.as_deref())?)?);
    let readiness = Rc::new(Readiness::default());
    serve_probes(&cli, &process, &readiness)?;
    let webhook =
        cli.webhook_bind_address.map(|address| http::listen(address, "webhook.port (--webhook-bind-address)"));
    let webhook = webhook.transpose()?;
    let mut workers = Workers { cli: &cli, validators: Vec::new() };
    let mut parts: FuturesUnordered<Part> = FuturesUnordered::new();
    if cli.debug {
        readiness.waive();
        let judges: Vec<_> = enabled.into_iter().filter(|controller| controller.validates.is_some()).collect();
        workers.spawn(&host, &judges)?.iter().for_each(Worker::follow);
        parts.push(idle(process.stop.clone()).boxed_local());
    } else {
        for plane in planes(&mut workers, &host, enabled).await? {
            if plane.is_essential {
                parts.push(exit_if_never_trusted(plane.api.server.clone()).boxed_local());
            }
            readiness.needs_trust_in(&plane.api.server);
            let hold = readiness.hold();
            parts.push(plane.run(|| drop(hold)).boxed_local());
        }
    }
    if let Some(listener) = webhook {
        let certificate = certificate(&cli, &host);
        parts.push(
            admission::serve(listener, &process, readiness.hold(), certificate, workers.validators)
                .map(Ok)
                .boxed_local(),
        );
    }
    readiness.assembled();

    let mut result = Ok(());
    while let Some(ended) = parts.next().await {
        process.stop.cancel();
        result = result.and(ended);
    }
    process.stop.cancelled().await;
    result
}

fn serve_probes(cli: &Cli, process: &Arc<Process>, readiness: &Rc<Readiness>) -> Result<(), String> {
    if let Some(address) = cli.health_probe_bind_address {
        let listener = http::listen(address, "health.port (--health-probe-bind-address)")?;
        tokio::task::spawn_local(probes::serve_health(listener, process.clone(), readiness.clone()));
    }
    if let Some(address) = cli.metrics_bind_address {
        let listener = http::listen(address, "metrics.port (--metrics-bind-address)")?;
        tokio::task::spawn_local(probes::serve_metrics(listener, process.clone()));
    }
    Ok(())
}

/// Starts the controllers' threads, and collects the webhook's ways to them.
struct Workers<'a> {
    cli: &'a Cli,
    validators: Vec<Validator>,
}

impl Workers<'_> {
    fn spawn(&mut self, api: &Api, controllers: &[&'static Controller]) -> Result<Vec<Worker>, String> {
        let spawn = |controller: &&'static Controller| {
            let validated = controller.validates.filter(|_| self.cli.webhook_bind_address.is_some());
            let reviews = validated.map(|resource| {
                let (reviews, receiver) = mpsc::unbounded_channel();
                self.validators.push(Validator { resource, reviews });
                receiver
            });
            let flags = self.cli.controllers.clone();
            let open = controller.open;
            let open = Box::new(move |api: &Api, wake: &Wake| open(api, wake, &flags));
            Worker::spawn(controller.gate, controller.goes_first, api.server.clone(), open, reviews)
        };
        controllers.iter().map(spawn).collect()
    }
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
    workers: &mut Workers<'_>,
    host: &Api,
    enabled: Vec<&'static Controller>,
) -> Result<Vec<Plane>, String> {
    let cli = workers.cli;
    let (on_milo, on_host): (Vec<_>, Vec<_>) =
        enabled.into_iter().partition(|controller| controller.milo && cli.milo_kubeconfig.is_some());
    let mut planes = Vec::new();
    if !on_host.is_empty() {
        let election = cli.leader_elect.then(|| host_election(cli, &host.server));
        let workers = workers.spawn(host, &on_host)?;
        planes.push(Plane { api: host.clone(), election, workers, needed: None, is_essential: true });
    }
    if let Some(path) = cli.milo_kubeconfig.as_ref().filter(|_| !on_milo.is_empty()) {
        let api = Api::new(Server::new(&host.server.process, "milo", Source::milo(path))?);
        let election = cli.leader_elect.then(|| milo_election(cli, &api.server, path)).transpose()?;
        let workers = workers.spawn(&api, &on_milo)?;
        // Milo must not stop the host's controllers, since revocations must go on.
        planes.push(Plane { api, election, workers, needed: Some(VENDOR), is_essential: on_host.is_empty() });
    }
    Ok(planes)
}

fn host_election(cli: &Cli, host: &Server) -> Election {
    let (namespace, remedy) = match cli.milo_kubeconfig {
        None => (cli.leader_election_namespace.as_deref().unwrap_or(host.namespace()), CHOOSE_NAMESPACE),
        Some(_) => (host.namespace(), "the host's Lease is in the operator's own namespace: check rbac.create"),
    };
    Election { name: cli.leader_election_id.clone(), namespace: namespace.into(), timings: cli.timings(), remedy }
}

fn milo_election(cli: &Cli, milo: &Server, kubeconfig: &Path) -> Result<Election, String> {
    let namespace = cli.leader_election_namespace.as_deref().or(milo.named_namespace()).ok_or_else(|| {
        format!(
            "the Lease on {} has no namespace, since the context in {} names none: {CHOOSE_NAMESPACE}",
            milo.url(),
            kubeconfig.display()
        )
    })?;
    Ok(Election {
        name: MILO_LEASE.into(),
        namespace: namespace.into(),
        timings: cli.timings(),
        remedy: CHOOSE_NAMESPACE,
    })
}

const CHOOSE_NAMESPACE: &str = "set leaderElection.namespace (--leader-election-namespace) to a namespace that \
    exists there and where the operator may get, create and update Leases";

async fn exit_if_never_trusted(server: Arc<Server>) -> Result<(), String> {
    server.process.stop.run_until_cancelled(server.distrusted_from_the_start()).await.map_or(Ok(()), Err)
}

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
