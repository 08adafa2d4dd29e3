//! A control plane: an API server, the controllers that run against it, and one Lease on it.

use std::future::pending;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::mpsc;

use super::fence::Fence;
use super::lease::{Campaign, Election, Standing};
use super::worker::Worker;
use crate::runtime::client::Api;
use crate::runtime::metrics::{Family, Gauge};

/// How long writes that are under way may take to finish when the process stops.
const DRAIN: Duration = Duration::from_secs(5);
/// Listing a crowded cluster keeps the API server busy for seconds, and a revocation must not wait behind that.
const HEAD_START: Duration = Duration::from_secs(1);
const FIRST_ANSWER: Duration = Duration::from_secs(5);

pub struct Plane {
    pub api: Api,
    /// None when leader election is off.
    pub election: Option<Election>,
    pub workers: Vec<Worker>,
}

impl Plane {
    /// Runs until the process stops. An error is a wrong configuration found at start, and
    /// `checked` is called once there is none.
    pub async fn run(self, checked: impl FnOnce()) -> Result<(), String> {
        self.set_leading(false);
        let Some(election) = &self.election else {
            self.check_credentials().await?;
            checked();
            self.term(None).await;
            return Ok(());
        };
        let stop = &self.api.process().stop;
        let mut campaign = Campaign::new(&self.api, election);
        stop.run_until_cancelled(campaign.check()).await.transpose()?;
        checked();
        let (announce, mut standings) = mpsc::unbounded_channel();
        let obey = async {
            while let Some(Some(standing)) = stop.run_until_cancelled(standings.recv()).await {
                if let Standing::Elected(fence) = standing {
                    self.term(Some(fence)).await;
                }
                self.workers.iter().for_each(Worker::follow);
            }
        };
        tokio::select! {
            () = campaign.run(|standing| drop(announce.send(standing))) => {}
            () = obey => {}
        }
        campaign.release().await;
        Ok(())
    }

    /// With leader election, the Lease's check does this.
    async fn check_credentials(&self) -> Result<(), String> {
        let api = self.api.with_deadline(FIRST_ANSWER);
        match api.process().stop.run_until_cancelled(api.ping()).await {
            Some(Err(error)) if error.code() == Some(401) => Err(api.server.refusal_of_credentials()),
            _ => Ok(()),
        }
    }

    /// Lets the controllers lead until the fence closes, or until they have drained.
    async fn term(&self, fence: Option<Fence>) {
        let plane = self.api.server.plane;
        tracing::info!(plane, server = self.api.server.url(), "leading");
        self.set_leading(true);
        let lost = async {
            match &fence {
                Some(fence) => fence.closed().await,
                None => pending().await,
            }
        };
        let drained = async {
            self.start_workers(&fence).await;
            self.api.process().stop.cancelled().await;
            let _ = tokio::time::timeout(DRAIN, join_all(self.workers.iter().map(Worker::drained))).await;
        };
        tokio::select! {
            () = lost => tracing::warn!(plane, "no longer leading; campaigning again"),
            () = drained => {}
        }
        self.set_leading(false);
    }

    async fn start_workers(&self, fence: &Option<Fence>) {
        let start = |worker: &Worker| worker.lead(fence.clone()).cancelled_owned();
        let (first, others): (Vec<_>, Vec<_>) = self.workers.iter().partition(|worker| worker.goes_first);
        let _ = tokio::time::timeout(HEAD_START, join_all(first.into_iter().map(start))).await;
        others.into_iter().for_each(|worker| drop(worker.lead(fence.clone())));
    }

    fn set_leading(&self, leading: bool) {
        let help = "1 while this process reconciles a control plane";
        let leader: Family<1, Gauge> = self.api.process().metrics.get("leader", help);
        leader.get_or_create(&[("plane", self.api.server.plane)]).set(leading.into());
    }
}
