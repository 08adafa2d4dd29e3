//! A blocking Kubernetes client over JSON. Objects are named by their URL paths.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::*;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::*;

#[derive(Clone)]
pub struct Kube {
    pub kubeconfig: PathBuf,
    pub url: String,
    agent: ureq::Agent,
    token: String,
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if there was no reply.
    pub code: u16,
    pub text: String,
    pub warnings: String,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.code)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.is_ok(), "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }
}

pub fn agent(tls: TlsConfig) -> ureq::Agent {
    #[expect(deprecated, reason = "ring is the only provider linked")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
    // A server that refuses a body may never read it, so the body must not be sent unasked.
    let config = config.timeout_await_100(Some(PATIENCE));
    config.max_idle_connections_per_host(10).tls_config(tls).build().into()
}

pub fn send(agent: &ureq::Agent, request: ureq::http::request::Builder, body: &str) -> Reply {
    let reply = agent.run(request.body(body).unwrap()).and_then(|mut response| {
        let warnings =
            response.headers().get_all("warning").iter().map(|w| String::from_utf8_lossy(w.as_bytes())).collect();
        let text = response.body_mut().with_config().limit(1 << 30).read_to_string()?;
        Ok(Reply { code: response.status().as_u16(), text, warnings })
    });
    reply.unwrap_or_else(|error| Reply { code: 0, text: error.to_string(), warnings: String::new() })
}

pub fn at(collection: &str, name: &str) -> String {
    format!("{collection}/{name}")
}

pub fn plural_of(kind: &str) -> String {
    let kind = kind.to_lowercase();
    kind.strip_suffix('y').map_or_else(|| format!("{kind}s"), |stem| format!("{stem}ies"))
}

/// The collection that an object belongs in.
pub fn collection_of(object: &Value) -> String {
    let (version, plural) = (text(&object["apiVersion"]), plural_of(&text(&object["kind"])));
    let root = if version.contains('/') { "apis" } else { "api" };
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
        None => format!("/{root}/{version}/{plural}"),
    }
}

pub fn path_of(object: &Value) -> String {
    at(&collection_of(object), &text(&object["metadata"]["name"]))
}

pub fn condition(object: &Value, kind: &str) -> Value {
    items(&object["status"]["conditions"]).iter().find(|c| c["type"] == kind).cloned().unwrap_or_default()
}

/// Ready's status and reason, such as "True Reconciled", once they describe the present spec.
pub fn readiness(object: &Value) -> String {
    let ready = condition(object, "Ready");
    match object["status"]["observedGeneration"] == object["metadata"]["generation"] {
        true => format!("{} {}", text(&ready["status"]), text(&ready["reason"])),
        false => "not observed".into(),
    }
}

impl Kube {
    /// From a kubeconfig with one cluster and one user, and no files beside it.
    pub fn new(kubeconfig: &Path) -> Self {
        let config = &yaml_documents(&std::fs::read_to_string(kubeconfig).unwrap())[0];
        let (cluster, user) = (&config["clusters"][0]["cluster"], &config["users"][0]["user"]);
        let pem = |value: &Value| BASE64_STANDARD.decode(text(value)).unwrap();
        let certificate = |value| Certificate::from_pem(&pem(value)).unwrap();
        let client = user.get("client-key-data").map(|key| {
            ClientCert::new_with_certs(
                &[certificate(&user["client-certificate-data"])],
                PrivateKey::from_pem(&pem(key)).unwrap(),
            )
        });
        let roots = RootCerts::new_with_certs(&[certificate(&cluster["certificate-authority-data"])]);
        let agent = agent(TlsConfig::builder().root_certs(roots).client_cert(client).build());
        Self { kubeconfig: kubeconfig.into(), url: text(&cluster["server"]), agent, token: text(&user["token"]) }
    }

    fn prepare(&self, method: &str, path: &str) -> ureq::http::request::Builder {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        request.header("content-type", content_type).header("authorization", format!("Bearer {}", self.token))
    }

    pub fn request_text(&self, method: &str, path: &str, body: &str) -> Reply {
        send(&self.agent, self.prepare(method, path), body)
    }

    pub fn request(&self, method: &str, path: &str, body: &Value) -> Reply {
        self.request_text(method, path, &if body.is_null() { String::new() } else { body.to_string() })
    }

    pub fn stream(&self, path: &str) -> impl std::io::BufRead + use<> {
        let response = self.agent.run(self.prepare("GET", path).body(()).unwrap()).unwrap();
        std::io::BufReader::with_capacity(1 << 20, response.into_body().into_reader())
    }

    /// Asks admission about the object, and stores nothing.
    pub fn dry_create(&self, object: &Value) -> Reply {
        self.request("POST", &format!("{}?dryRun=All", collection_of(object)), object)
    }

    /// Null if it does not exist.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let reply = self.request("GET", path, &Value::Null);
        if reply.code == 404 { Value::Null } else { reply.json() }
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path)["items"]).to_vec()
    }

    pub fn exists(&self, path: &str) -> bool {
        !self.get(path).is_null()
    }

    pub fn try_create(&self, object: &Value) -> Reply {
        self.request("POST", &collection_of(object), object)
    }

    /// Returns its path.
    #[track_caller]
    pub fn create(&self, object: Value) -> String {
        let reply = self.try_create(&object);
        assert!(reply.is_ok(), "{reply:?}");
        path_of(&object)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.request("PATCH", path, &patch).json()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.request("DELETE", path, &Value::Null).json();
    }

    #[track_caller]
    pub fn gone(&self, path: &str) {
        until(&format!("{path} to go"), || !self.exists(path));
    }

    /// Waits for a [`readiness`], and returns the object.
    #[track_caller]
    pub fn reaches(&self, path: &str, expected: &str) -> Value {
        becomes(|| readiness(&self.get(path)), expected);
        self.get(path)
    }

    #[track_caller]
    pub fn field_becomes(&self, path: &str, pointer: &str, expected: Value) {
        becomes(|| self.get(path).pointer(pointer).cloned().unwrap_or_default(), expected);
    }

    pub fn namespace(&self, name: &str) {
        let reply = self.try_create(&object("v1", "Namespace", "", name, json!({})));
        assert!(reply.is_ok() || reply.code == 409, "{reply:?}");
    }

    pub fn events(&self, reason: &str) -> Vec<Value> {
        self.list(&format!("/api/v1/events?fieldSelector=reason%3D{reason}"))
    }

    /// Waits for a Warning, and returns its message.
    #[track_caller]
    pub fn warning(&self, reason: &str) -> String {
        let event = eventually(&format!("a {reason} Event"), || self.events(reason).pop());
        assert_eq!(event["type"], "Warning");
        text(&event["message"])
    }

    /// Every watch event of `collection` after the version `since`.
    pub fn history(&self, collection: &str, since: &Value) -> Vec<Value> {
        let number = |version: &Value| text(version).parse::<u64>().unwrap();
        let version_of = |object: &Value| number(&object["metadata"]["resourceVersion"]);
        let newest = self.list(collection).iter().map(version_of).max().unwrap_or(0);
        // A busy server can end the watch before it has replayed everything.
        eventually("the whole history", || {
            let events = self.watch_briefly(collection, since);
            let reached = events.last().map_or(number(since), |event| version_of(&event["object"]));
            (reached >= newest).then_some(events)
        })
    }

    fn watch_briefly(&self, collection: &str, since: &Value) -> Vec<Value> {
        let reply = self.request(
            "GET",
            &format!("{collection}?watch=true&timeoutSeconds=2&resourceVersion={}", text(since)),
            &Value::Null,
        );
        let events: Vec<Value> = reply.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(reply.is_ok() && events.iter().all(|event| event["type"] != "ERROR"), "{reply:?}");
        events
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Command {
        let mut command = tool("kubectl");
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.kubeconfig.with_extension("cache"))
            .args(arguments);
        command
    }

    /// `kubectl apply`, then waits until its CRDs are served.
    pub fn apply(&self, yaml: &str, options: &[&str]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, yaml).unwrap();
        run(self.kubectl(&["apply", "--filename"]).arg(file.path()).args(options));
        self.await_crds();
    }

    pub fn await_crds(&self) {
        // Some CRDs are hundreds of kilobytes, so this reads only their names, and looks for those in discovery.
        let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
        let crds = send(&self.agent, self.prepare("GET", CRDS).header("accept", accept), "").json();
        for crd in items(&crds["items"]) {
            self.await_crd(&text(&crd["metadata"]["name"]));
        }
    }

    /// Discovery lists a kind only once its CRD is established.
    fn await_crd(&self, name: &str) {
        let (plural, group) = name.split_once('.').unwrap();
        let serves = |version: &Value| {
            let resources = self.get(&at("/apis", &text(&version["groupVersion"])));
            items(&resources["resources"]).iter().any(|resource| resource["name"] == plural)
        };
        until(&format!("the CRD {name}"), || items(&self.get(&at("/apis", group))["versions"]).iter().any(serves));
    }

    pub fn lease_holder(&self, namespace: &str, name: &str) -> String {
        text(&self.get(&lease(namespace, name))["spec"]["holderIdentity"])
    }

    pub fn map_roles(&self) -> String {
        text(&self.get(AWS_AUTH)["data"]["mapRoles"])
    }
}
