//! What all threads know of one API server: its credentials, whether it answers, and whether
//! connections to it and caches of it can still be trusted.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::connect::{self, Client};
use super::credentials::Source;
use super::error::Error;
use super::exchange;
use super::kubeconfig::Credentials;
use super::tls::Identity;
use crate::runtime::metrics::{Family, Gauge};
use crate::runtime::process::Process;

const CREDENTIALS_POLL: Duration = Duration::from_secs(2);
const OUTAGE_REMINDER: Duration = Duration::from_secs(60);

pub struct Server {
    pub plane: &'static str,
    pub process: Arc<Process>,
    source: Source,
    namespace: Option<String>,
    state: watch::Sender<State>,
    trust: watch::Sender<Trust>,
    reachable: Family<1, Gauge>,
    outage_reported: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Trust {
    has_answered: bool,
    /// Why the last request found a certificate that no retry can make good.
    fault: Option<String>,
}

struct State {
    credentials: Arc<Credentials>,
    connection_epoch: u64,
    cache_epoch: u64,
}

impl Server {
    /// Reads the credentials, and follows them from then on. Sends nothing yet.
    pub fn new(process: &Arc<Process>, plane: &'static str, source: Source) -> Result<Arc<Self>, String> {
        let credentials = Arc::new(source.load()?);
        let digest = credentials.digest.clone();
        connect::client(&credentials, &process.identity).map_err(|cause| source.unusable(&cause))?;
        let help = "1 if the last request to a control plane was served";
        let server = Arc::new(Self {
            plane,
            process: process.clone(),
            source,
            namespace: credentials.namespace.clone(),
            trust: watch::Sender::default(),
            state: watch::Sender::new(State { credentials, connection_epoch: 0, cache_epoch: 0 }),
            reachable: process.metrics.get("control_plane_reachable", help),
            outage_reported: Mutex::default(),
        });
        if matches!(server.source, Source::Files { .. }) {
            tokio::task::spawn_local(follow(Arc::downgrade(&server), digest));
        }
        Ok(server)
    }

    pub fn is_milo(&self) -> bool {
        self.plane == "milo"
    }

    pub fn url(&self) -> String {
        self.state.borrow().credentials.config.cluster_url.to_string().trim_end_matches('/').into()
    }

    /// Says which credentials have a problem, and which setting names them.
    pub fn unusable(&self, cause: &str) -> String {
        self.source.unusable(cause)
    }

    pub fn named_namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Our own namespace.
    pub fn namespace(&self) -> &str {
        self.named_namespace().unwrap_or("default")
    }

    /// A client whose connections belong to the calling thread.
    pub(super) fn client(&self) -> Result<Client, String> {
        let credentials = self.state.borrow().credentials.clone();
        connect::client(&credentials, &self.process.identity)
    }

    /// Connections from an earlier epoch must not be used.
    pub(super) fn connection_epoch(&self) -> u64 {
        self.state.borrow().connection_epoch
    }

    /// What was listed in an earlier epoch must be listed again.
    pub fn cache_epoch(&self) -> u64 {
        self.state.borrow().cache_epoch
    }

    pub(super) fn reconnect(&self) {
        self.state.send_modify(|state| state.connection_epoch += 1);
    }

    /// Makes every cache of this server list again, over new connections.
    pub fn distrust_caches(&self) {
        self.state.send_modify(State::start_over);
    }

    /// Completes when the connections that are open now should no longer be trusted.
    pub fn reconnected(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.state.subscribe();
        async move { drop(state.changed().await) }
    }

    pub fn refusal_of_credentials(&self) -> String {
        format!("{} does not accept the credentials{}: {}", self.url(), self.hint(), self.unusable("unauthorized"))
    }

    /// See [`Credentials::hint`].
    pub fn hint(&self) -> &'static str {
        self.state.borrow().credentials.hint()
    }

    /// A server answers an expired client certificate with a bare 401.
    pub(super) fn blame_expiry(&self, error: Error) -> Error {
        let has_expired = || self.state.borrow().credentials.identity.as_ref().is_some_and(Identity::has_expired);
        match error.code() {
            Some(401) if has_expired() => Error::Untrusted("the client-certificate has expired: renew it".into()),
            _ => error,
        }
    }

    pub fn is_distrusted(&self) -> bool {
        self.trust.borrow().fault.is_some()
    }

    /// Completes, with a message for the user, if the server cannot be trusted and never could.
    pub async fn distrusted_from_the_start(&self) -> String {
        let mut trust = self.trust.subscribe();
        let trust = trust.wait_for(|trust| trust.fault.is_some() && !trust.has_answered).await;
        self.distrust_message(&trust.ok().and_then(|trust| trust.fault.clone()).unwrap_or_default())
    }

    fn distrust_message(&self, cause: &str) -> String {
        self.unusable(&format!("the connection to {} cannot be trusted: {cause}", self.url()))
    }

    /// Takes in how a request ended. One that got no answer says nothing about trust.
    pub(super) fn note_trust(&self, error: Option<&Error>) {
        let fault = match error {
            Some(Error::Unreachable(_)) => return,
            Some(Error::Untrusted(cause)) => Some(cause.clone()),
            _ => None,
        };
        self.trust.send_if_modified(|trust| {
            trust.has_answered |= fault.is_none();
            std::mem::replace(&mut trust.fault, fault) != trust.fault
        });
    }

    pub(super) fn note_outage(&self, outage: Option<&Error>) {
        let plane = self.plane;
        self.reachable.get_or_create(&[("plane", plane)]).set(outage.is_none().into());
        let mut reported = self.outage_reported.lock().unwrap_or_else(PoisonError::into_inner);
        match outage {
            Some(error) if reported.is_none_or(|at| at.elapsed() > OUTAGE_REMINDER) => {
                match error {
                    Error::Untrusted(cause) => tracing::warn!(plane, "{}", self.distrust_message(cause)),
                    _ => tracing::warn!(plane, server = self.url(), error = error.to_string(), "unreachable; retrying"),
                }
                *reported = Some(Instant::now());
            }
            None if reported.take().is_some() => tracing::info!(plane, "reachable again"),
            _ => {}
        }
    }

    async fn rotate(&self, digest: &mut String) -> Result<(), String> {
        let fresh = self.source.load()?;
        if fresh.digest == *digest {
            return Ok(());
        }
        let new = connect::client(&fresh, &self.process.identity).map_err(|cause| self.unusable(&cause))?;
        // An outage proves nothing about the new credentials, so they are tried again after it.
        if let Err(error) = probe(&new).await
            && (error.is_outage() || probe(&self.client()?).await.is_ok())
        {
            return Err(self.unusable(&error.to_string()));
        }
        tracing::info!(plane = self.plane, "credentials reloaded");
        digest.clone_from(&fresh.digest);
        // They may name another server.
        self.state.send_modify(|state| {
            state.credentials = fresh.into();
            state.start_over();
        });
        Ok(())
    }
}

impl State {
    fn start_over(&mut self) {
        self.connection_epoch += 1;
        self.cache_epoch += 1;
    }
}

/// kube reloads neither client certificates nor a kubeconfig's CA, so a change means new clients.
async fn follow(server: Weak<Server>, mut digest: String) {
    let mut complaint = None;
    loop {
        tokio::time::sleep(CREDENTIALS_POLL).await;
        let Some(server) = server.upgrade() else { return };
        let problem = server.rotate(&mut digest).await.err();
        if let Some(cause) = problem.as_ref().filter(|_| problem != complaint) {
            tracing::warn!(plane = server.plane, cause, "keeping the previous credentials");
        }
        complaint = problem;
    }
}

async fn probe(client: &Client) -> Result<(), Error> {
    let reply = tokio::time::timeout(CREDENTIALS_POLL, exchange::text(client, exchange::ping())).await;
    reply.map_err(|_| Error::Unreachable("no answer".into()))?.map(drop)
}
