//! The binary, with the installed Deployment's arguments and the chart's own ServiceAccount.

use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::Command;

use super::helm::{self, DEPLOYMENT, NAMESPACE};
use super::*;

pub struct Launch<'a> {
    cluster: &'a Cluster,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    address: Value,
    user: Value,
    webhook: Option<SocketAddr>,
}

pub struct Operator {
    process: Process,
    health: u16,
    metrics: u16,
    pub webhook: Option<SocketAddr>,
}

impl Cluster {
    pub fn launch(&self) -> Launch<'_> {
        let deployment = self.get(DEPLOYMENT);
        let service = &self.get("/api/v1/namespaces/gitops-runtime/services/gitops-runtime-webhook")["spec"];
        let webhook = format!("{}:{}", text(&service["clusterIP"]), service["ports"][0]["port"]).parse().ok();
        Launch {
            cluster: self,
            program: env!("CARGO_BIN_EXE_gitops-operator").into(),
            arguments: helm::arguments(&deployment),
            variables: helm::variables(&deployment),
            address: self.address(),
            user: self.token(&text(&deployment["spec"]["template"]["spec"]["serviceAccountName"])),
            webhook,
        }
    }

    /// Installs the chart, and starts one operator.
    #[track_caller]
    pub fn operate(&self, values: Value) -> Operator {
        self.install(values).launch().start()
    }
}

impl Launch<'_> {
    pub fn arg(mut self, argument: impl Into<String>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        Self { address: proxy.address_for(&self.user), ..self }
    }

    /// For a second replica, which cannot have the Service's address.
    pub fn off_the_service(self) -> Self {
        Self { webhook: Some(([127, 0, 0, 1], free_port()).into()), ..self }
    }

    pub fn spawn(self) -> Operator {
        let (health, metrics) = (free_port(), free_port());
        let kubeconfig = self.cluster.write("pod.kubeconfig", kubeconfig(self.address, self.user, NAMESPACE));
        let mut command = Command::new(self.program);
        command.env_clear().envs(self.variables).env("KUBECONFIG", kubeconfig).args(self.arguments);
        command.arg(format!("--health-probe-bind-address=127.0.0.1:{health}"));
        command.arg(format!("--metrics-bind-address=127.0.0.1:{metrics}"));
        command.args(self.webhook.map(|address| format!("--webhook-bind-address={address}")));
        Operator {
            process: Process::spawn(&mut command, self.cluster.file("operator.log")),
            health,
            metrics,
            webhook: self.webhook,
        }
    }

    /// Spawns it, and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Operator {
        let mut operator = self.spawn();
        until("/readyz", || {
            assert_eq!(operator.exited(), None);
            operator.probe("/readyz") == 200
        });
        operator
    }
}

fn fetch(port: u16, path: &str) -> Reply {
    send(&agent(Default::default()), ureq::http::Request::get(format!("http://127.0.0.1:{port}{path}")), "")
}

impl Operator {
    pub fn into_process(self) -> Process {
        self.process
    }

    pub fn probe(&self, path: &str) -> u16 {
        fetch(self.health, path).code
    }

    pub fn metrics(&self) -> String {
        fetch(self.metrics, "/metrics").text
    }

    /// By its name and labels, without the prefix.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let start = format!("gitops_runtime_{series} ");
        self.metrics().lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    #[track_caller]
    pub fn metric_becomes(&self, series: &str, expected: f64) {
        becomes(|| self.metric(series), Some(expected));
    }

    pub fn leads(&self, plane: &str) -> bool {
        self.metric(&format!("leader{{plane=\"{plane}\"}}")) == Some(1.0)
    }

    /// Waits until the controller has been through all its objects in this term.
    #[track_caller]
    pub fn await_pass(&self, gate: &str) {
        eventually("a pass", || self.metric(&format!("objects_not_ready{{controller=\"{gate}\"}}")));
    }

    #[track_caller]
    pub fn await_log(&self, part: &str) {
        until(&format!("{part:?} in the log"), || self.log().contains(part));
    }

    pub fn identity(&self) -> String {
        eventually("the first log line", || {
            Some(self.log().split_once("identity")?.1.trim_start_matches(['"', ':', '=']).split_once('"')?.0.into())
        })
    }

    #[track_caller]
    pub fn stop(mut self) {
        self.signal("TERM");
        assert_eq!(self.exit_code(), Some(0));
    }
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Operator {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
