//! The two clusters, which all cases share and take turns on.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock};

use base64::prelude::*;

use crate::support::helm::*;
use crate::support::*;

pub const PODS: &str = "/api/v1/namespaces/gitops-runtime/pods";
pub const MILO_SECRET: &str = "/api/v1/namespaces/gitops-runtime/secrets/milo-kubeconfig";
/// The namespace that Milo's kubeconfig names.
pub const FROM_CONTEXT: &str = "from-context";

pub struct Case {
    pub host: Kube,
    pub milo: Kube,
    values: RefCell<Value>,
    /// Whoever holds this has the turn. It tells the values of the release, where they are known.
    deployed: RefCell<MutexGuard<'static, Option<Value>>>,
}

fn cluster(name: &str) -> Kube {
    let kubeconfig = root().join(format!(".state/gitops-runtime-{name}.kubeconfig"));
    assert!(kubeconfig.exists(), "the kind clusters are missing: run these tests with ci/test e2e");
    Kube::new(&kubeconfig)
}

pub fn name_of(object: &Value) -> String {
    text(&object["metadata"]["name"])
}

pub fn with_milo() -> Value {
    json!({"milo": example_values("milo")["milo"]})
}

fn brisk(values: Value) -> Value {
    let election = json!({"leaseDuration": "5s", "renewDeadline": "4s", "retryPeriod": "1s"});
    let quick = json!({"webhook": {"drainSeconds": 0}, "leaderElection": election});
    // The cases share one release, and none may meet what the guard held for another.
    let shared = json!({"allowDroppedValues": true, "identity": {"revocationGuard": {"enabled": false}}});
    merged(merged(quick, shared), values)
}

impl Case {
    pub fn begin() -> Self {
        static DEPLOYED: Mutex<Option<Value>> = Mutex::new(None);
        static PREPARED: OnceLock<()> = OnceLock::new();
        let deployed = RefCell::new(DEPLOYED.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
        let case = Self { host: cluster("host"), milo: cluster("milo"), values: RefCell::default(), deployed };
        PREPARED.get_or_init(|| case.prepare());
        case
    }

    fn prepare(&self) {
        for namespace in ["milo-system", FROM_CONTEXT] {
            self.milo.namespace(namespace);
            self.milo.apply(&milo_manifests().replace("milo-system", namespace), &["--server-side"]);
        }
        self.host.namespace("milo-system");
        self.host.namespace(NAMESPACE);
        self.host.try_create(&aws_auth(json!({"mapRoles": NODE_ENTRY})));
        self.host.try_create(&object("v1", "Secret", NAMESPACE, "milo-kubeconfig", json!({})));
        self.set_milo_kubeconfig(&self.milo_kubeconfig());
        // On clusters that were kept, the pod may be running an earlier build.
        self.uninstall();
        // Every case may count on the CRDs of the default gates.
        self.helm(json!({}), &QUICK_HELM).unwrap();
    }

    /// With a new client certificate for the user of docs/milo.md.
    pub fn milo_kubeconfig(&self) -> Value {
        let (key, mut params) = (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
        params.distinguished_name.push(rcgen::DnType::CommonName, MILO_USER);
        let request = BASE64_STANDARD.encode(params.serialize_request(&key).unwrap().pem().unwrap());
        let spec = json!({"spec": {"request": request, "signerName": "kubernetes.io/kube-apiserver-client", "usages": ["client auth"]}});
        let name = format!("e2e-{}", fastrand::u32(..));
        let path = self.milo.create(object("certificates.k8s.io/v1", "CertificateSigningRequest", "", &name, spec));
        run(&mut self.milo.kubectl(&["certificate", "approve", &name]));
        let certificate = eventually("a certificate", || self.milo.get(&path)["status"].get("certificate").cloned());
        let admin = yaml_documents(&std::fs::read_to_string(&self.milo.kubeconfig).unwrap()).remove(0);
        let server = json!({"server": format!("https://{}:6443", std::env::var("MILO_ADDRESS").unwrap())});
        let user = json!({"client-certificate-data": certificate, "client-key-data": BASE64_STANDARD.encode(key.serialize_pem())});
        kubeconfig(merged(admin["clusters"][0]["cluster"].clone(), server), user, FROM_CONTEXT)
    }

    pub fn set_milo_kubeconfig(&self, kubeconfig: &Value) {
        self.host.patch(MILO_SECRET, json!({"stringData": {"kubeconfig": kubeconfig.to_string()}}));
    }

    /// Installs or upgrades from the archive that `ci/package` made.
    pub fn helm(&self, values: Value, options: &[&str]) -> Result<String, String> {
        self.values.replace(brisk(values));
        self.forget_release();
        let archive = root().join(format!("dist/gitops-runtime-{}.tgz", env!("CARGO_PKG_VERSION")));
        let mut helm = self.host.helm(&["upgrade", "--install", RELEASE]);
        with_values(helm.arg(archive).args(options).current_dir(std::env::temp_dir()), &self.values.borrow())
    }

    /// Returns the pods, once only new ones are left.
    #[track_caller]
    pub fn deploy(&self, values: Value) -> Vec<Value> {
        if self.deployed.borrow().as_ref() == Some(&values) {
            self.values.replace(brisk(values));
        } else {
            self.helm(values.clone(), &QUICK_HELM).unwrap();
            **self.deployed.borrow_mut() = Some(values);
        }
        self.ready_pods()
    }

    /// Makes the next [`Self::deploy`] run Helm, whatever its values.
    pub fn forget_release(&self) {
        **self.deployed.borrow_mut() = None;
    }

    #[track_caller]
    pub fn ready_pods(&self) -> Vec<Value> {
        let pods = eventually("the rollout", || {
            let (deployment, pods) = (self.host.get(DEPLOYMENT), self.host.list(PODS));
            let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
            let rolled = status["observedGeneration"] == deployment["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == *wanted);
            let ready = |pod: &Value| {
                condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null()
            };
            (rolled && *wanted == pods.len() && pods.iter().all(ready)).then_some(pods)
        });
        assert!(pods.iter().all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0));
        pods
    }

    pub fn uninstall(&self) {
        self.forget_release();
        run(&mut self.host.helm(&["uninstall", RELEASE, "--ignore-not-found"]));
        until("the pods to go", || self.host.list(PODS).is_empty());
    }

    pub fn log(&self, pod: &Value) -> String {
        let reply = self.host.request("GET", &format!("{PODS}/{}/log", name_of(pod)), &Value::Null);
        assert!(reply.is_ok() && !reply.text.is_empty(), "{reply:?}");
        reply.text
    }

    /// The Leases that `pod` holds, as `SERVER NAMESPACE/NAME`.
    pub fn leases_of(&self, pod: &Value) -> Vec<String> {
        let mut held = Vec::new();
        for (server, kube) in [("host", &self.host), ("milo", &self.milo)] {
            let leases = kube.list("/apis/coordination.k8s.io/v1/leases").into_iter();
            let ours = leases.filter(|lease| text(&lease["spec"]["holderIdentity"]).starts_with(&name_of(pod)));
            held.extend(
                ours.map(|lease| format!("{server} {}/{}", text(&lease["metadata"]["namespace"]), name_of(&lease))),
            );
        }
        held
    }

    fn save_evidence(&self, test: &str) -> std::io::Result<PathBuf> {
        let folder = root().join(".state/e2e-failures").join(test.replace("::", "-"));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("values.json"), format!("{:#}", self.values.borrow()))?;
        let logs = ["logs", "--selector=app.kubernetes.io/instance=gitops-runtime", "--tail=-1", "--prefix"];
        for (file, arguments) in [
            ("pods.txt", &["describe", "pods"][..]),
            ("events.txt", &["events", "--all-namespaces"]),
            ("pods.log", &logs),
        ] {
            let (Ok(text) | Err(text)) = attempt(self.host.kubectl(arguments).args(["--namespace", NAMESPACE]));
            std::fs::write(folder.join(file), text)?;
        }
        Ok(folder)
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.forget_release();
            let test = std::thread::current().name().unwrap_or("unknown").to_owned();
            eprintln!(
                "Logs, Events and values: {:?}\nTo run this case alone: ci/test e2e {test}",
                self.save_evidence(&test)
            );
        }
    }
}

/// A name that no earlier case, or earlier run on kept clusters, has used.
pub fn fresh_name() -> String {
    format!("e2e-{}", fastrand::u32(..))
}

#[track_caller]
pub fn assert_discloses(kube: &Kube) {
    kube.reaches(&kube.create(vendor(&fresh_name())), "True Reconciled");
}
