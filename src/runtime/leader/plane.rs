//! A control plane: an API server, the controllers that run against it, and one Lease on it.

use std::future::pending;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::mpsc;

use super::entrance::Entrance;
use super::fence::Fence;
use super::lease::{Campaign, Election, Standing};
use super::worker::Worker;
use crate::model::Resource;
use crate::runtime::client::Api;
use crate::runtime::metrics::{Family, Gauge};

/// How long writes that are under way may take to finish when the process stops.
const DRAIN: Duration = Duration::from_secs(5);
/// Listing a crowded cluster keeps the API server busy for seconds, and a revocation must not wait behind that.
const HEAD_START: Duration = Duration::from_secs(1);

pub struct Plane {
    pub api: Api,
    /// None when leader election is off.
    pub election: Option<Election>,
    pub workers: Vec<Worker>,
    /// A kind that we must be allowed to list.
    pub needed: Option<Resource>,
    /// Whether the process should end if this server refuses it, or cannot be trusted, from the start.
    pub is_essential: bool,
}

impl Plane {
    /// Runs until the process stops. An error is a wrong configuration found at start, and
    /// `checked` is called once there is none.
    pub async fn run(self, checked: impl FnOnce()) -> Result<(), String> {
        self.set_leading(false);
        let stop = &self.api.process().stop;
        let campaign = self.election.as_ref().map(|election| Campaign::new(&self.api, election));
        let Some(entered) = stop.run_until_cancelled(self.enter(campaign.as_ref())).await else { return Ok(()) };
        entered?;
        checked();
        let Some(mut campaign) = campaign else {
            self.term(None).await;
            return Ok(());
        };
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

    async fn enter(&self, campaign: Option<&Campaign<'_>>) -> Result<(), String> {
        let entrance = Entrance { api: &self.api, campaign, needed: self.needed };
        match entrance.check().await {
            Err(cause) if !self.is_essential => entrance.wait_out(cause).await,
            result => result?,
        }
        Ok(())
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
