//! Requests to one API server. Each has a deadline, and each write passes the fence.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use futures::AsyncBufRead;
use hyper::header::{CONTENT_TYPE, USER_AGENT};
use hyper::{Method, Request};
use kube::{Client, Config};
use serde_json::Value;
use tokio::sync::watch;

use super::credentials::{Credentials, Source};
use super::error::Error;
use crate::runtime::Process;
use crate::runtime::leader::fence::Fence;

pub const FIELD_MANAGER: &str = "gitops-runtime";
const DEADLINE: Duration = Duration::from_secs(15);
const CREDENTIALS_POLL: Duration = Duration::from_secs(2);
const OUTAGE_REMINDER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Create,
    Replace,
    Merge,
    /// Server-side apply, never forced.
    Apply,
    Delete,
}

#[derive(Clone)]
pub struct Api {
    server: Rc<Server>,
    fence: Option<Fence>,
    deadline: Duration,
    dry_run: bool,
}

struct Server {
    plane: &'static str,
    process: Rc<Process>,
    source: Source,
    namespace: Option<String>,
    config: RefCell<Config>,
    client: watch::Sender<Client>,
    rotations: Cell<u64>,
    outage_reported: Cell<Option<Instant>>,
}

impl Api {
    /// Reads the credentials, and follows them from then on. Sends nothing yet.
    pub async fn connect(process: &Rc<Process>, plane: &'static str, source: Source) -> Result<Self, String> {
        let Credentials { config, namespace, digest } = source.load().await?;
        let client = client(&config, process).map_err(|cause| source.unusable(&cause))?;
        let server = Rc::new(Server {
            plane,
            process: process.clone(),
            source,
            namespace,
            config: RefCell::new(config),
            client: watch::Sender::new(client),
            rotations: Cell::new(0),
            outage_reported: Cell::new(None),
        });
        if matches!(server.source, Source::Files { .. }) {
            tokio::task::spawn_local(follow(Rc::downgrade(&server), digest));
        }
        Ok(Self { server, fence: None, deadline: DEADLINE, dry_run: false })
    }

    pub fn behind(&self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn dry_run(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    pub fn plane(&self) -> &'static str {
        self.server.plane
    }

    pub fn process(&self) -> &Process {
        &self.server.process
    }

    pub fn server(&self) -> String {
        self.server.config.borrow().cluster_url.to_string().trim_end_matches('/').into()
    }

    /// Says which credentials have a problem, and which setting names them.
    pub fn unusable(&self, cause: &str) -> String {
        self.server.source.unusable(cause)
    }

    pub fn named_namespace(&self) -> Option<&str> {
        self.server.namespace.as_deref()
    }

    /// Our own namespace.
    pub fn namespace(&self) -> &str {
        self.named_namespace().unwrap_or("default")
    }

    /// Counts new credentials, which may also name another server.
    pub fn rotations(&self) -> u64 {
        self.server.rotations.get()
    }

    /// Completes when open connections should no longer be trusted.
    pub fn reconnected(&self) -> impl Future<Output = ()> + use<> {
        let mut client = self.server.client.subscribe();
        async move { drop(client.changed().await) }
    }

    pub async fn read(&self, path: &str) -> Result<String, Error> {
        let request = request(Method::GET, path, "application/json", Vec::new())?;
        self.call(self.client().request_text(request)).await
    }

    /// Like [`Self::read`], with "not found" as an answer.
    pub async fn find(&self, path: &str) -> Result<Option<String>, Error> {
        match self.read(path).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn stream(&self, path: &str) -> Result<impl AsyncBufRead + use<>, Error> {
        let request = request(Method::GET, path, "application/json", Vec::new())?;
        self.call(self.client().request_stream(request)).await
    }

    pub async fn write(&self, verb: Verb, path: &str, body: &Value) -> Result<String, Error> {
        let (method, content_type) = match verb {
            Verb::Create => (Method::POST, "application/json"),
            Verb::Replace => (Method::PUT, "application/json"),
            Verb::Merge => (Method::PATCH, "application/merge-patch+json"),
            Verb::Apply => (Method::PATCH, "application/apply-patch+yaml"),
            Verb::Delete => (Method::DELETE, "application/json"),
        };
        let path = match verb {
            _ if self.dry_run => format!("{path}?dryRun=All"),
            Verb::Delete => path.into(),
            _ => format!("{path}?fieldManager={FIELD_MANAGER}"),
        };
        tracing::debug!(plane = self.plane(), %method, path, "writing");
        let request = request(method, &path, content_type, serde_json::to_vec(body)?)?;
        let client = self.client();
        let call = self.call(client.request_text(request));
        match &self.fence {
            Some(fence) => fence.guard(call).await,
            None => call.await,
        }
    }

    fn client(&self) -> Client {
        self.server.client.borrow().clone()
    }

    async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        let result = match tokio::time::timeout(self.deadline, request).await {
            Ok(result) => result.map_err(Error::from),
            Err(_) => {
                // One silent connection means that the idle ones, and the watches, may be dead too.
                if let Ok(fresh) = client(&self.server.config.borrow(), self.process()) {
                    self.server.client.send_replace(fresh);
                }
                Err(Error::Unreachable(format!("no answer in {:?}", self.deadline)))
            }
        };
        self.note_outage(result.as_ref().err().filter(|error| is_outage(error)));
        result
    }

    fn note_outage(&self, outage: Option<&Error>) {
        let (plane, reported) = (self.plane(), &self.server.outage_reported);
        self.process().metrics.set_reachable(plane, outage.is_none());
        match outage {
            Some(error) if reported.get().is_none_or(|at| at.elapsed() > OUTAGE_REMINDER) => {
                tracing::warn!(plane, server = self.server(), error = error.to_string(), "unreachable; retrying");
                reported.set(Some(Instant::now()));
            }
            None if reported.take().is_some() => tracing::info!(plane, "reachable again"),
            _ => {}
        }
    }
}

/// Failures that concern the whole server. They are logged here, so callers need not.
pub fn is_outage(error: &Error) -> bool {
    matches!(error, Error::Unreachable(_) | Error::Status { code: 401 | 502..=504, .. })
}

fn request(method: Method, path: &str, content_type: &str, body: Vec<u8>) -> Result<Request<Vec<u8>>, Error> {
    let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type);
    request.body(body).map_err(|e| Error::Decode(e.to_string()))
}

fn client(config: &Config, process: &Process) -> Result<Client, String> {
    let mut config = config.clone();
    // kube's own retries go on for minutes inside one call, out of sight of the fence.
    config.default_retry = false;
    let agent = format!("gitops-operator/{} ({})", env!("CARGO_PKG_VERSION"), process.identity);
    config.headers.extend(agent.parse().ok().map(|agent| (USER_AGENT, agent)));
    Client::try_from(config).map_err(|e| e.to_string())
}

/// kube reloads neither client certificates nor a kubeconfig's CA, so a change means a new client.
async fn follow(server: Weak<Server>, mut digest: String) {
    let mut complaint = None;
    loop {
        tokio::time::sleep(CREDENTIALS_POLL).await;
        let Some(server) = server.upgrade() else { return };
        let problem = rotate(&server, &mut digest).await.err();
        if let Some(cause) = problem.as_ref().filter(|_| problem != complaint) {
            tracing::warn!(plane = server.plane, cause, "keeping the previous credentials");
        }
        complaint = problem;
    }
}

async fn rotate(server: &Server, digest: &mut String) -> Result<(), String> {
    let source = &server.source;
    let fresh = source.load().await?;
    if fresh.digest == *digest {
        return Ok(());
    }
    let new = client(&fresh.config, &server.process).map_err(|cause| source.unusable(&cause))?;
    let old = server.client.borrow().clone();
    // An outage proves nothing about the new credentials, so they are tried again after it.
    if let Err(error) = probe(&new).await
        && (is_outage(&error) || probe(&old).await.is_ok())
    {
        return Err(source.unusable(&error.to_string()));
    }
    tracing::info!(plane = server.plane, "credentials reloaded");
    *digest = fresh.digest;
    server.config.replace(fresh.config);
    server.rotations.set(server.rotations.get() + 1);
    server.client.send_replace(new);
    Ok(())
}

/// Every authenticated user may read `/api`, and an anonymous one may not.
async fn probe(client: &Client) -> Result<(), Error> {
    let call = client.request_text(request(Method::GET, "/api", "application/json", Vec::new())?);
    let reply = tokio::time::timeout(CREDENTIALS_POLL, call).await;
    reply.map_err(|_| Error::Unreachable("no answer".into()))??;
    Ok(())
}
