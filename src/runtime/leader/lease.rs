//! Leader election with client-go's Lease semantics.
//!
//! The crates for this either keep reporting leadership while their requests hang, or judge expiry
//! by the holder's wall clock, or never release. So it is here: `elector` decides, and this file
//! talks to the server. Leadership is a deadline ([`Fence`]), so it ends with no help from either.

use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::elector::{Elector, Record, Step, Timings};
use super::fence::Fence;
use crate::model::Resource;
use crate::runtime::cache::{Cache, Watch};
use crate::runtime::client::{Api, Error, Retry};
use crate::runtime::wake::Wake;

const LEASE: Resource = Resource::new("coordination.k8s.io", "v1", "Lease", "leases");
const RELEASE_DEADLINE: Duration = Duration::from_secs(2);
const REMINDER: Duration = Duration::from_secs(60);

pub struct Election {
    pub name: String,
    pub namespace: String,
    pub timings: Timings,
    /// What to tell a user whose Lease cannot be used.
    pub remedy: &'static str,
}

pub enum Standing {
    /// A term begins.
    Elected(Fence),
    /// The first attempt did not win.
    Following,
}

/// Untyped, so that no timestamp can fail to decode, and unknown fields survive our updates.
type Lease = Value;

/// Fails unless fields can be set in its spec.
fn parse(json: &str) -> Result<Lease, Error> {
    let lease: Lease = serde_json::from_str(json)?;
    let has_a_spec = lease.is_object() && (lease["spec"].is_object() || lease["spec"].is_null());
    if has_a_spec { Ok(lease) } else { Err(Error::Decode("it is not a Lease".into())) }
}

/// Makes every change to a Lease a wake-up.
#[derive(Deserialize, PartialEq)]
struct Watched {
    spec: Option<Value>,
}

pub struct Campaign<'a> {
    api: Api,
    election: &'a Election,
    elector: Elector,
    lease: Option<Lease>,
    fence: Option<Fence>,
    /// A write was sent, so the Lease may be ours even if no reply said so.
    claimed: bool,
}

impl<'a> Campaign<'a> {
    pub fn new(api: &Api, election: &'a Election) -> Self {
        // Two attempts fit in the deadline, with time left for the replies.
        let deadline = (election.timings.renew_deadline * 2 / 5).max(Duration::from_secs(1));
        Self {
            api: api.with_deadline(deadline),
            elector: Elector::new(&api.process().identity, election.timings),
            election,
            lease: None,
            fence: None,
            claimed: false,
        }
    }

    /// Tries the write that a campaign would make, so that a follower also learns of a refusal.
    pub async fn rehearse(&self) -> Result<(), Error> {
        let lease = self.read().await?;
        let (holder, duration) = (&self.api.process().identity, self.election.timings.lease_duration);
        self.write(&self.api.dry_run(), lease, holder, duration).await.map(drop)
    }

    pub fn explain(&self, error: &Error) -> String {
        let Election { name, namespace, remedy, .. } = self.election;
        let server = self.api.server.url();
        match error.code() {
            Some(404) => {
                format!("namespace {namespace:?} does not exist on {server}, so the Lease cannot be created: {remedy}")
            }
            Some(401) => self.api.server.refusal_of_credentials(),
            _ => {
                let hint = self.api.server.hint();
                format!("cannot use the Lease {name:?} in namespace {namespace:?} on {server}: {error}{hint}: {remedy}")
            }
        }
    }

    /// Campaigns for ever, and says where it stands.
    pub async fn run(&mut self, announce: impl Fn(Standing)) {
        let Election { name, namespace, timings, .. } = self.election;
        let wake = Wake::default();
        let leases = Cache::<Watched>::start(&self.api, &wake, Watch::all(LEASE).within(&[namespace]).named(name));
        leases.wake_on_change(&wake);
        let mut is_first = true;
        let mut current = false;
        let mut reported: Option<Instant> = None;
        loop {
            let retry_at = Instant::now() + timings.retry_period;
            let result = self.attempt(current).await;
            let until = self.move_fence();
            if let Some(until) = until.filter(|_| !self.fence.as_ref().is_some_and(Fence::is_open)) {
                announce(Standing::Elected(self.fence.insert(Fence::until(until)).clone()));
            } else if is_first {
                announce(Standing::Following);
            }
            is_first = false;
            current = until.is_some() && result.is_ok();
            match result {
                Ok(Some(expiry)) => wake.wait(Some(expiry.min(retry_at))).await,
                Err(error) if error.code() == Some(409) => tokio::time::sleep(timings.retry_period / 20).await,
                Err(error) if !error.is_outage() && reported.is_none_or(|at| at.elapsed() > REMINDER) => {
                    let detail = if error.retry() == Retry::Gently { error.to_string() } else { self.explain(&error) };
                    tracing::error!(plane = self.api.server.plane, detail, "cannot take or renew the Lease");
                    reported = Some(Instant::now());
                    tokio::time::sleep(error.retry_after()).await;
                }
                Err(error) => tokio::time::sleep_until(retry_at.max(Instant::now() + error.retry_after()).into()).await,
                Ok(None) => tokio::time::sleep_until(retry_at.into()).await,
            }
        }
    }

    /// Returns when the present holder's time is up, if we have to wait for that.
    async fn attempt(&mut self, current: bool) -> Result<Option<Instant>, Error> {
        if !current {
            self.lease = self.read().await?;
            self.elector.observe(self.lease.as_ref().map(|lease| self.record(lease)), Instant::now());
            self.move_fence();
        }
        let sent = Instant::now();
        let (holder, duration) = match self.elector.step(sent) {
            Step::WaitUntil(expiry) => return Ok(Some(expiry)),
            Step::Write { holder, duration } => (holder, duration),
        };
        self.claimed = true;
        let lease = self.write(&self.api, self.lease.clone(), &holder, duration).await?;
        self.elector.wrote(self.record(&lease), sent, Instant::now());
        self.lease = Some(lease);
        Ok(None)
    }

    /// Brings the present term's fence in line with the elector, and says until when we lead.
    fn move_fence(&self) -> Option<Instant> {
        let now = Instant::now();
        let until = self.elector.leads_until(now);
        if let Some(fence) = &self.fence {
            fence.move_to(until.unwrap_or(now));
        }
        until
    }

    /// Hands the Lease back, so that a successor need not wait for it to expire.
    pub async fn release(&mut self) {
        if let Some(fence) = self.fence.take() {
            fence.move_to(Instant::now());
        }
        let release = async {
            loop {
                let lease = self.read().await?;
                if lease.as_ref().is_none_or(|lease| self.record(lease).holder != self.api.process().identity) {
                    return Ok(());
                }
                match self.write(&self.api, lease, "", Duration::from_secs(1)).await {
                    // Our last renewal was still on its way.
                    Err(error) if error.code() == Some(409) => {}
                    result => return result.map(drop),
                }
            }
        };
        if self.claimed && tokio::time::timeout(RELEASE_DEADLINE, release).await != Ok(Ok::<_, Error>(())) {
            tracing::warn!(plane = self.api.server.plane, "cannot release the Lease, so it will have to expire");
        }
    }

    async fn read(&self) -> Result<Option<Lease>, Error> {
        let json = self.api.find(&LEASE.collection(&self.election.namespace), &self.election.name).await?;
        json.as_deref().map(parse).transpose()
    }

    /// An update carries the UID as well as the version: without it the server would recreate a
    /// deleted Lease.
    async fn write(&self, api: &Api, old: Option<Lease>, holder: &str, duration: Duration) -> Result<Lease, Error> {
        let Election { name, namespace, .. } = self.election;
        let exists = old.is_some();
        let mut lease = old.unwrap_or_else(|| json!({"metadata": {"name": name}}));
        let (spec, now) = (&mut lease["spec"], json!(MicroTime(Timestamp::now())));
        if spec["holderIdentity"] != holder {
            let transitions = spec["leaseTransitions"]
                .as_i64()
                .map_or(0, |count| count.saturating_add(i64::from(!holder.is_empty())));
            spec["leaseTransitions"] = i32::try_from(transitions).unwrap_or(0).into();
            spec["acquireTime"] = now.clone();
        }
        spec["holderIdentity"] = holder.into();
        spec["leaseDurationSeconds"] = (duration.as_secs_f64().ceil() as i32).into();
        spec["renewTime"] = now;
        let leases = LEASE.collection(namespace);
        let body = serde_json::to_vec(&lease)?;
        let reply = if exists { api.replace(&leases, name, body).await } else { api.create(&leases, body).await };
        parse(&reply?)
    }

    fn record(&self, lease: &Lease) -> Record {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let seconds = lease["spec"]["leaseDurationSeconds"].as_u64().and_then(|seconds| u32::try_from(seconds).ok());
        Record {
            version: text(&lease["metadata"]["resourceVersion"]),
            holder: text(&lease["spec"]["holderIdentity"]),
            duration: seconds
                .map_or(self.election.timings.lease_duration, |seconds| Duration::from_secs(seconds.into())),
        }
    }
}
