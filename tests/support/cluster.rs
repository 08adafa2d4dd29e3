//! A bare etcd and kube-apiserver on loopback. With no kubelet, [`Operator`] stands in for the pod.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::*;
use tempfile::TempDir;

use super::helm::NAMESPACE;
use super::pki::Authority;
use super::*;

pub const MILO_USER: &str = "gitops-runtime";

pub struct Cluster {
    kube: Kube,
    pub port: u16,
    pub authority: Authority,
    server: Mutex<(Option<Process>, Command)>,
    etcd: Mutex<(Option<Process>, Command)>,
    etcd_urls: [String; 2],
    files: AtomicU32,
    pub folder: TempDir,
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
    json!({"featureGates": all.map(|controller| (controller.gate, gates.contains(&controller.gate))).collect::<Value>()})
}

/// Timings under which a dead leader is replaced soon.
pub fn quick_leases() -> Value {
    json!({"leaderElection": {"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "300ms"}})
}

pub fn is_write(request: &Value) -> bool {
    !["get", "list", "watch"].contains(&text(&request["verb"]).as_str())
}

impl Cluster {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        Self::start_from(server_set(), flags)
    }

    /// With the API server of one of the sets of `ci/tools`.
    pub fn start_from(set: &'static str, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, content: &str| {
            std::fs::write(folder.path().join(name), content).unwrap();
            folder.path().join(name).display().to_string()
        };
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = tool("etcd");
        etcd.arg("--data-dir").arg(folder.path().join("etcd")).args([
            "--unsafe-no-fsync",
            // A lone member otherwise waits about a second to elect itself.
            "--heartbeat-interval=10",
            "--election-timeout=100",
            "--initial-cluster",
            &format!("default={peer}"),
        ]);
        etcd.args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
        etcd.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
        let etcd = Mutex::new((Some(Process::spawn(&mut etcd, folder.path().join("etcd.log"))), etcd));

        let (authority, port, token) = (Authority::new(), free_port(), format!("{:032x}", fastrand::u128(..)));
        let (serving, signing) = (authority.issue("127.0.0.1", 86_400), rcgen::KeyPair::generate().unwrap());
        let audit = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [
            {"level": "None", "userGroups": ["system:masters"]},
            {"level": "Request", "resources": [{"group": "coordination.k8s.io"}]},
            {"level": "Metadata"},
        ]});
        let mut server = tool_from(set, "kube-apiserver");
        for (flag, value) in [
            ("etcd-servers", client.clone()),
            ("secure-port", port.to_string()),
            ("tls-cert-file", write("server.crt", &serving.certificate)),
            ("tls-private-key-file", write("server.key", &serving.key)),
            ("client-ca-file", write("ca.crt", &authority.pem())),
            ("token-auth-file", write("tokens.csv", &format!("{token},admin,admin,system:masters\n"))),
            ("service-account-signing-key-file", write("sa.key", &signing.serialize_pem())),
            ("service-account-key-file", write("sa.pub", &signing.public_key_pem())),
            ("audit-policy-file", write("audit.json", &audit.to_string())),
            ("audit-log-path", write("audit.log", "")),
        ] {
            server.arg(format!("--{flag}={value}"));
        }
        server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]);
        server.args(["--authorization-mode=RBAC", "--service-account-issuer=https://127.0.0.1"]);
        // Services get loopback addresses, so the server can call a webhook that runs beside it.
        // The range follows from the port, so that two clusters never hand out the same address.
        server.arg(format!("--service-cluster-ip-range=127.{}.{}.0/24", port / 256, port % 256)).args(flags);

        let address = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": BASE64_STANDARD.encode(authority.pem())});
        let admin = write("admin.kubeconfig", &kubeconfig(address, json!({"token": token}), NAMESPACE).to_string());
        let (kube, server) = (Kube::new(admin.as_ref()), Mutex::new((None, server)));
        let cluster =
            Self { kube, port, authority, server, etcd, etcd_urls: [client, peer], files: AtomicU32::new(0), folder };
        cluster.start_server();
        cluster
    }

    pub fn stop_server(&self) {
        self.server.lock().unwrap().0 = None;
    }

    pub fn start_server(&self) {
        let (process, command) = &mut *self.server.lock().unwrap();
        *process = Some(Process::spawn(command, self.file("apiserver.log")));
        let answers = |path| self.request("GET", path, &Value::Null).is_ok();
        until("the API server", || {
            ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"].into_iter().all(answers)
        });
    }

    /// Saves what etcd holds now.
    pub fn snapshot(&self) -> PathBuf {
        let file = self.file("snapshot.db");
        run(tool("etcdctl").args(["--endpoints", &self.etcd_urls[0], "snapshot", "save"]).arg(&file));
        file
    }

    /// Stops the API server and etcd, and starts both again from `snapshot`.
    pub fn restore(&self, snapshot: &std::path::Path) {
        self.stop_server();
        let (process, command) = &mut *self.etcd.lock().unwrap();
        *process = None;
        let data = self.folder.path().join("etcd");
        std::fs::remove_dir_all(&data).unwrap();
        let peer = &self.etcd_urls[1];
        let members = ["--initial-cluster", &format!("default={peer}"), "--initial-advertise-peer-urls", peer];
        run(tool("etcdctl").args(["snapshot", "restore"]).arg(snapshot).args(members).arg("--data-dir").arg(data));
        *process = Some(Process::spawn(command, self.file("etcd.log")));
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

    /// Installs or upgrades the chart. The webhook is off unless the values say otherwise.
    #[track_caller]
    pub fn install(&self, values: Value) -> &Self {
        self.install_with(values, &[])
    }

    #[track_caller]
    pub fn install_with(&self, values: Value, options: &[&str]) -> &Self {
        self.upgrade(&merged(json!({"webhook": {"enabled": false}}), values), options).unwrap();
        self.await_crds();
        self
    }

    /// The requests of everyone but the admin, in the order in which they ended.
    pub fn audit(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.folder.path().join("audit.log")).unwrap();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn requests_of(&self, operator: &Operator) -> Vec<Value> {
        let identity = operator.identity();
        self.audit().into_iter().filter(|request| text(&request["userAgent"]).contains(&identity)).collect()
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
