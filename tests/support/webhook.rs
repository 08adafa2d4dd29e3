//! Someone else's admission webhook, on loopback.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

/// Takes the object, and returns a JSON patch for it.
type Mutate = dyn Fn(&Value) -> Value + Send + Sync;

pub struct Webhook {
    port: u16,
    stopped: Arc<AtomicBool>,
}

impl Cluster {
    /// Sends creates and updates of `resource` to a port, and returns the configuration's path.
    pub fn register_webhook(&self, resource: &str, port: u16) -> String {
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource], "operations": ["CREATE", "UPDATE"]});
        let client = json!({"url": format!("https://127.0.0.1:{port}/"), "caBundle": BASE64_STANDARD.encode(self.authority.pem())});
        let webhook = json!({
            "name": "theirs.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
            "clientConfig": client, "rules": [rule],
        });
        let name = format!("theirs-{port}");
        self.create(object(
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
            "",
            &name,
            json!({"webhooks": [webhook]}),
        ))
    }

    /// Returns once the API server calls `mutate` for objects like `sample`.
    pub fn webhook(&self, sample: &Value, mutate: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Webhook {
        let resource = collection_of(sample).rsplit('/').next().unwrap().to_owned();
        self.start_webhook(&resource, || self.dry_create(sample), mutate)
    }

    /// The same for the status of objects like the one at `path`.
    pub fn status_webhook(&self, path: &str, mutate: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Webhook {
        let resource = format!("{}/status", path.rsplit('/').nth(1).unwrap());
        self.start_webhook(
            &resource,
            || self.request("PUT", &format!("{path}/status?dryRun=All"), &self.get(path)),
            mutate,
        )
    }

    fn start_webhook(
        &self,
        resource: &str,
        trial: impl Fn() -> Reply,
        mutate: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> Webhook {
        let called = Arc::new(AtomicBool::new(false));
        let note_call = called.clone();
        let noting = move |object: &Value| {
            note_call.store(true, SeqCst);
            mutate(object)
        };
        let webhook = Webhook::serve(self, Arc::new(noting));
        self.register_webhook(resource, webhook.port);
        until("the webhook to be called", || trial().is_ok() && called.load(SeqCst));
        webhook
    }
}

impl Webhook {
    fn serve(cluster: &Cluster, mutate: Arc<Mutate>) -> Self {
        let pair = cluster.authority.issue("127.0.0.1", 3600);
        let chain = vec![CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
        #[expect(deprecated, reason = "ring is the only provider linked")]
        let tls = Arc::new(rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap());
        let webhook = Self { port: free_port(), stopped: Arc::default() };
        let listener = TcpListener::bind(("127.0.0.1", webhook.port)).unwrap();
        let stopped = webhook.stopped.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !stopped.load(SeqCst)) {
                let stream = rustls::StreamOwned::new(rustls::ServerConnection::new(tls.clone()).unwrap(), client);
                let mutate = mutate.clone();
                std::thread::spawn(move || answer(stream, &*mutate));
            }
        });
        webhook
    }
}

fn answer(mut stream: impl std::io::Read + std::io::Write, mutate: &Mutate) -> std::io::Result<()> {
    let request = &serde_json::from_slice::<Value>(&read_request(&mut stream)?.1)?["request"];
    let patch = BASE64_STANDARD.encode(mutate(&request["object"]).to_string());
    let response = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    write_response(&mut stream, 200, &review)?;
    stream.flush()
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
