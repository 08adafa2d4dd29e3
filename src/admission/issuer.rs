//! Keeps the webhook's own certificate in one Secret, and its CA in the webhook configuration.
//!
//! Every replica does this, with no Lease, because a debug pod has none. Versioned writes settle
//! the races.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::renewal::{self, Data, Step};
use super::serving::{POLL, Serving};
use super::trust::{Trust, covers};
use crate::model::{Object, Resource};
use crate::runtime::cache::{Cache, Phase, Watch, worst};
use crate::runtime::client::{Api, Error, Retry};
use crate::runtime::serve::probes::Hold;
use crate::runtime::wake::Wake;

/// The chart puts this on the empty Secret that it makes. One without it is someone else's.
const FORMAT: (&str, &str) = ("gitops-runtime.io/webhook-certificate", "1");

pub struct Issuer {
    pub api: Api,
    /// Names both the Service and the Secret.
    pub service: String,
    pub configuration: String,
    pub lifetime: Duration,
}

#[derive(Deserialize, PartialEq)]
struct Secret {
    #[serde(default)]
    data: Data,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Api(#[from] Error),
    #[error("{0}")]
    Other(String),
}

struct Keeper<'a> {
    issuer: &'a Issuer,
    secrets: Cache<Secret>,
    trust: Trust,
    /// The bundle that the configuration holds, and since when.
    published: Option<(Vec<u8>, Instant)>,
}

impl Issuer {
    /// Runs for ever. Lets go of `hold` once the API server could call us.
    pub(super) async fn run(&self, serving: &Serving, hold: Hold) {
        let (api, wake) = (&self.api, Wake::default());
        let secret = Watch::all(Resource::SECRET).within(&[api.server.namespace()]).named(&self.service);
        let mut keeper = Keeper {
            issuer: self,
            secrets: Cache::start(api, &wake, secret),
            trust: Trust::watch(api, &wake, &self.configuration),
            published: None,
        };
        keeper.secrets.wake_on_change(&wake);
        let (mut hold, mut complaint, mut pause) = (Some(hold), String::new(), POLL);
        loop {
            wake.wait(Some(Instant::now() + pause)).await;
            pause = POLL;
            if worst(&[&keeper.secrets, &keeper.trust.cache]) != Phase::Synced {
                continue;
            }
            match keeper.keep(serving).await {
                Ok(None) => {}
                Ok(Some(rest)) => (pause, _) = (rest, hold.take()),
                Err(Failure::Api(error)) if error.retry() == Retry::Now || error.is_outage() => {}
                Err(failure) if failure.to_string() == complaint => {}
                Err(failure) => {
                    complaint = failure.to_string();
                    tracing::warn!(secret = self.service, cause = complaint, "cannot keep the webhook certificate");
                }
            }
        }
    }
}

impl Keeper<'_> {
    /// Makes at most one write. With none to make, returns how long to rest.
    async fn keep(&mut self, serving: &Serving) -> Result<Option<Duration>, Failure> {
        let Issuer { api, service, lifetime, .. } = self.issuer;
        let secret = self.secrets.get(api.server.namespace(), service);
        let secret = secret.as_deref();
        if secret.is_some_and(|secret| secret.meta.label(FORMAT.0) != Some(FORMAT.1)) {
            return Err(Failure::Other(format!(
                "the Secret is not ours: it lacks the label {}={}",
                FORMAT.0, FORMAT.1
            )));
        }
        let empty = Data::new();
        let data = secret.map_or(&empty, |secret| &secret.body.data);
        let (name, now) = (format!("{service}.{}.svc", api.server.namespace()), Timestamp::now().as_second());
        let step = renewal::step(data, &name, now);
        if let Some(pair) = renewal::pair(data, "tls").filter(|_| step != Step::Replace) {
            serving.offer(pair).map_err(Failure::Other)?;
            let Some(published_for) = self.publish(renewal::bundle(data)).await? else { return Ok(None) };
            match step {
                Step::Keep => return Ok(Some((*lifetime / 30).clamp(POLL, POLL * 60))),
                Step::Promote(settle) if published_for < settle => return Ok(Some(settle - published_for)),
                _ => {}
            }
        }
        let data = renewal::take(&step, data, &name, now, *lifetime).map_err(|e| Failure::Other(e.to_string()))?;
        self.store(secret, &data).await?;
        Ok(None)
    }

    async fn store(&self, secret: Option<&Object<Secret>>, data: &Data) -> Result<(), Error> {
        let Issuer { api, service, .. } = self.issuer;
        let new = json!({"metadata": {"labels": {FORMAT.0: FORMAT.1}}, "data": data});
        match secret {
            Some(secret) => self.secrets.edit(&secret.meta, &json!(data), |data, it| it.set(&["data"], data)).await,
            None => self.secrets.create_by_name(api.server.namespace(), service, new).await,
        }
        .map(drop)
    }

    /// Says how long the configuration has held `bundle`, or writes it there.
    async fn publish(&mut self, bundle: &[u8]) -> Result<Option<Duration>, Error> {
        let Issuer { api, service, .. } = self.issuer;
        let Some((configuration, _)) = self.trust.current().filter(|(_, held)| !covers(held, bundle)) else {
            self.published.take_if(|(published, _)| published != bundle);
            return Ok(Some(self.published.get_or_insert_with(|| (bundle.into(), Instant::now())).1.elapsed()));
        };
        self.published = None;
        // Our view of the Secret may be behind that of the replica which wrote the configuration.
        let fresh = self.secrets.fetch(api.server.namespace(), service).await?;
        if fresh.is_none_or(|secret| renewal::bundle(&secret.body.data) != bundle) {
            return Err(Error::Stale);
        }
        self.trust.publish(&configuration, bundle).await?;
        Ok(None)
    }
}
