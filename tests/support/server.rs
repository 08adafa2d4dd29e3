//! A kube-apiserver on loopback, with an etcd of its own.

use std::path::PathBuf;
use std::process::Command;

use base64::prelude::*;
use tempfile::TempDir;

use super::etcd::Etcd;
use super::helm::NAMESPACE;
use super::pki::Authority;
use super::*;

/// The server makes these in the background, some of them after it says that it is ready.
const FIRST_OBJECTS: [&str; 7] = [
    "/api/v1/namespaces/default",
    "/api/v1/namespaces/kube-node-lease",
    "/api/v1/namespaces/kube-public",
    "/api/v1/namespaces/kube-system",
    "/api/v1/namespaces/default/services/kubernetes",
    "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication",
    "/api/v1/namespaces/kube-system/configmaps/kube-apiserver-legacy-service-account-token-tracking",
];

pub struct Server {
    process: Option<Process>,
    command: Command,
    pub etcd: Etcd,
    pub port: u16,
    pub authority: Authority,
    pub admin: Kube,
    pub folder: TempDir,
}

fn audit_policy() -> Value {
    json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [
        {"level": "None", "userGroups": ["system:masters"]},
        {"level": "Request", "resources": [{"group": "coordination.k8s.io"}]},
        {"level": "Metadata"},
    ]})
}

impl Server {
    /// `set` is one of the sets of `ci/tools`.
    pub fn start(set: &'static str, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, content: &str| {
            std::fs::write(folder.path().join(name), content).unwrap();
            folder.path().join(name).display().to_string()
        };
        let etcd = Etcd::start(folder.path());
        let authority = Authority::new();
        let port = free_port();
        let token = format!("{:032x}", fastrand::u128(..));
        let serving = authority.issue("127.0.0.1", 86_400);
        let signing = super::pki::new_key();
        let mut command = tool_from(set, "kube-apiserver");
        for (flag, value) in [
            ("etcd-servers", etcd.url.clone()),
            ("secure-port", port.to_string()),
            ("tls-cert-file", write("server.crt", &serving.certificate)),
            ("tls-private-key-file", write("server.key", &serving.key)),
            ("client-ca-file", write("ca.crt", &authority.pem())),
            ("token-auth-file", write("tokens.csv", &format!("{token},admin,admin,system:masters\n"))),
            ("service-account-signing-key-file", write("sa.key", &signing.serialize_pem())),
            ("service-account-key-file", write("sa.pub", &signing.public_key_pem())),
            ("audit-policy-file", write("audit.json", &audit_policy().to_string())),
            ("audit-log-path", write("audit.log", "")),
        ] {
            command.arg(format!("--{flag}={value}"));
        }
        command.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]);
        command.args(["--authorization-mode=RBAC", "--service-account-issuer=https://127.0.0.1"]);
        // Services get loopback addresses, so the server can call a webhook that runs beside it.
        // The range follows from the port, so that two clusters never hand out the same address.
        command.arg(format!("--service-cluster-ip-range=127.{}.{}.0/24", port / 256, port % 256)).args(flags);

        let address = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": BASE64_STANDARD.encode(authority.pem())});
        let admin = write("admin.kubeconfig", &kubeconfig(address, json!({"token": token}), NAMESPACE).to_string());
        let mut server =
            Self { process: None, command, etcd, port, authority, admin: Kube::new(admin.as_ref()), folder };
        server.resume();
        server
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Starts the API server, over whatever etcd holds.
    pub fn resume(&mut self) {
        let process = self.process.insert(Process::spawn(&mut self.command, self.folder.path().join("apiserver.log")));
        for path in ["/readyz"].iter().chain(&FIRST_OBJECTS) {
            until(&format!("the API server's {path}"), || {
                assert_eq!(process.exited(), None, "the API server has exited");
                self.admin.request("GET", path, &Value::Null).is_ok()
            });
        }
    }

    pub fn process_ids(&self) -> impl Iterator<Item = u32> {
        self.process.as_ref().map(Process::id).into_iter().chain(self.etcd.id())
    }

    pub fn audit_log(&self) -> PathBuf {
        self.folder.path().join("audit.log")
    }
}
