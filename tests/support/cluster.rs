//! A bare etcd and kube-apiserver on loopback. With no kubelet, [`Operator`] stands in for the pod.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::*;
use jiff::Timestamp;
use tempfile::TempDir;

use super::helm::{NAMESPACE, QUICK_HELM};
use super::pki::Authority;
use super::reuse::{self, Pristine};
use super::server::Server;
use super::*;

pub const MILO_USER: &str = "gitops-runtime";

/// One test's use of an API server.
pub struct Cluster {
    kube: Kube,
    pub port: u16,
    pub authority: Authority,
    server: Mutex<Option<Server>>,
    /// Present while the server is fit for another test.
    pristine: Mutex<Option<Pristine>>,
    began: Timestamp,
    audit_log: PathBuf,
    files: AtomicU32,
    pub folder: TempDir,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !std::thread::panicking()
            && let Some(pristine) = self.pristine.get_mut().unwrap().take()
            && let Some(server) = self.server.get_mut().unwrap().take()
        {
            reuse::give_back(server, pristine);
        }
    }
}

impl Deref for Cluster {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.kube
    }
}

/// `KUBERNETES=oldest` selects the oldest supported version.
pub fn server_tool(name: &str) -> Command {
    tool_from(server_set(), name)
}

fn server_set() -> &'static str {
    if std::env::var("KUBERNETES").as_deref() == Ok("oldest") { "oldest" } else { "main" }
}

pub fn kubeconfig(cluster: Value, user: Value, namespace: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
    })
}

/// Values that turn on only these gates.
pub fn only(gates: &[&str]) -> Value {
    let all = gitops_operator::controllers::CONTROLLERS.iter();
    let switches: Value = all.map(|controller| (controller.gate, gates.contains(&controller.gate))).collect();
    json!({"featureGates": switches, "kops": {"namespaces": ["*"]}})
}

/// Timings under which a dead leader is replaced soon.
pub fn quick_leases() -> Value {
    json!({"leaderElection": {"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "300ms"}})
}

pub fn is_write(request: &Value) -> bool {
    !["get", "list", "watch"].contains(&text(&request["verb"]).as_str())
}

impl Cluster {
    /// An empty cluster. Its server may have served earlier tests.
    pub fn start() -> Self {
        if IS_BENCHMARK {
            return Self::start_with(&[]);
        }
        let (server, pristine) = reuse::take(server_set());
        Self::on(server, Some(pristine))
    }

    /// With a new server, which no other test will use.
    pub fn start_with(flags: &[&str]) -> Self {
        Self::start_from(server_set(), flags)
    }

    /// The same, with the API server of one of the sets of `ci/tools`.
    pub fn start_from(set: &'static str, flags: &[&str]) -> Self {
        Self::on(Server::start(set, flags), None)
    }

    fn on(server: Server, pristine: Option<Pristine>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Helm and kubectl keep their discovery cache beside the kubeconfig, so each test has a copy.
        let kubeconfig = folder.path().join("admin.kubeconfig");
        std::fs::copy(&server.admin.kubeconfig, &kubeconfig).unwrap();
        Self {
            kube: Kube::new(&kubeconfig),
            port: server.port,
            authority: server.authority.clone(),
            audit_log: server.audit_log(),
            server: Mutex::new(Some(server)),
            pristine: Mutex::new(pristine),
            began: Timestamp::now(),
            files: AtomicU32::new(0),
            folder,
        }
    }

    /// Ends this test's use of the server, and begins another as the next test would.
    pub fn reused(self) -> Self {
        let server = self.server.lock().unwrap().take().unwrap();
        let pristine = self.pristine.lock().unwrap().take().unwrap();
        reuse::wipe(&server, &pristine);
        Self::on(server, Some(pristine))
    }

    /// Does something to the server after which no other test may have it.
    fn disturb(&self, action: impl FnOnce(&mut Server)) {
        *self.pristine.lock().unwrap() = None;
        action(self.server.lock().unwrap().as_mut().unwrap());
    }

    pub fn stop_server(&self) {
        self.disturb(Server::stop);
    }

    pub fn start_server(&self) {
        self.disturb(Server::resume);
    }

    /// Saves what etcd holds now.
    pub fn snapshot(&self) -> PathBuf {
        let file = self.file("snapshot.db");
        self.disturb(|server| server.etcd.save(&file));
        file
    }

    /// Stops the API server and etcd, and starts both again from `snapshot`.
    pub fn restore(&self, snapshot: &Path) {
        self.stop_server();
        self.disturb(|server| server.etcd.restart_from(snapshot));
        self.start_server();
    }

    /// A new path in the cluster's folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("{}-{name}", self.files.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let path = self.file(name);
        std::fs::write(&path, content.to_string()).unwrap();
        path
    }

    /// The `cluster` of a kubeconfig.
    pub fn address(&self) -> Value {
        json!({"server": self.url, "certificate-authority-data": BASE64_STANDARD.encode(self.authority.pem())})
    }

    /// The `user` of a kubeconfig, for a ServiceAccount in our namespace, which is made if missing.
    pub fn token(&self, account: &str) -> Value {
        let account = object("v1", "ServiceAccount", NAMESPACE, account, json!({}));
        self.try_create(&account);
        let reply = self.request("POST", &at(&path_of(&account), "token"), &json!({"spec": {}}));
        json!({"token": reply.json()["status"]["token"]})
    }

    /// Installs or upgrades the chart. Unless the values say otherwise, the webhook and the revocation guard are off, and
    /// values may be dropped. `upgrade` has the chart's own defaults.
    #[track_caller]
    pub fn install(&self, values: Value) -> &Self {
        self.install_with(values, &[])
    }

    #[track_caller]
    pub fn install_with(&self, values: Value, options: &[&str]) -> &Self {
        let identity = json!({"revocationGuard": {"enabled": false}});
        let usual = json!({"webhook": {"enabled": false}, "identity": identity, "allowDroppedValues": true});
        self.upgrade(&merged(usual, values), &[options, &QUICK_HELM].concat()).unwrap();
        self.await_crds();
        self
    }

    /// The requests of everyone but the admin, in the order in which they ended.
    pub fn audit(&self) -> Vec<Value> {
        self.audit_lines_with("")
    }

    fn audit_lines_with(&self, part: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.audit_log).unwrap();
        let lines = log.lines().filter(|line| line.contains(part));
        let requests = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        // A request of the server's previous test may have ended late.
        let received = |request: &Value| text(&request["requestReceivedTimestamp"]).parse::<Timestamp>().unwrap();
        requests.filter(|request| received(request) >= self.began).collect()
    }

    /// Waits for the first one, so that no check passes on an empty log.
    #[track_caller]
    pub fn requests_of(&self, operator: &Operator) -> Vec<Value> {
        let identity = operator.identity();
        eventually("a request of the operator's in the audit log", || {
            let mut requests = self.audit_lines_with(&identity);
            requests.retain(|request| text(&request["userAgent"]).contains(&identity));
            (!requests.is_empty()).then_some(requests)
        })
    }

    /// The URLs that `operator` wrote to, Leases aside.
    pub fn writes_of(&self, operator: &Operator) -> Vec<String> {
        let writes =
            self.requests_of(operator).into_iter().filter(|r| is_write(r) && r["objectRef"]["resource"] != "leases");
        writes.map(|request| text(&request["requestURI"])).collect()
    }

    /// Replaces `operator`, and checks that the new one writes only Leases.
    #[track_caller]
    pub fn assert_quiet_restart(&self, operator: Operator, gate: &str) -> Operator {
        operator.stop();
        let again = self.launch().start();
        again.await_pass(gate);
        assert_eq!(self.writes_of(&again), [""; 0]);
        again
    }
}
