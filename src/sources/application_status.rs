//! What Argo CD says about an Application.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use strum::{EnumString, IntoStaticStr};

use crate::model::clip;

/// Every Application in the cluster may keep one.
const LONGEST_FAILURE: usize = 400;

/// What a team's tally needs of one Application.
#[derive(Debug, Default, PartialEq)]
pub struct Summary {
    /// Argo CD has said something about it.
    pub picked_up: bool,
    pub sync: SyncStatus,
    pub health: Health,
    pub failure: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, EnumString, IntoStaticStr)]
pub enum SyncStatus {
    Synced,
    OutOfSync,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, EnumString, IntoStaticStr)]
pub enum Health {
    Healthy,
    Progressing,
    Suspended,
    Missing,
    Degraded,
    #[default]
    Unknown,
}

/// Leaves out times and revisions, so that most of Argo CD's status writes are no change to us.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationStatus {
    pub sync: State,
    pub health: State,
    conditions: FirstError<Condition>,
    operation_state: Operation,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct State {
    pub status: Option<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    message: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Operation {
    phase: String,
    message: String,
    retry_count: u64,
    sync_result: SyncResult,
}

/// The operation's own message says only that a resource failed.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct SyncResult {
    resources: FirstError<SyncedResource>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
struct SyncedResource {
    status: Option<String>,
    message: Option<String>,
}

impl ApplicationStatus {
    pub fn error(&self) -> Option<&str> {
        let Operation { phase, message, retry_count, sync_result } = &self.operation_state;
        let is_failing = ["Failed", "Error"].contains(&phase.as_str()) || (phase == "Running" && *retry_count > 0);
        let is_synced = self.sync.status.as_deref() == Some("Synced");
        let cause = sync_result.resources.message.as_deref().unwrap_or(message);
        self.conditions.message.as_deref().or((is_failing && !is_synced).then_some(cause))
    }

    pub fn summary(&self) -> Summary {
        let health = self.health.parsed();
        let failure = self.error().or((health == Health::Degraded).then_some("its health is Degraded"));
        let has_state = self.sync.status.is_some() || self.health.status.is_some();
        Summary {
            picked_up: has_state || failure.is_some() || !self.operation_state.phase.is_empty(),
            sync: self.sync.parsed(),
            health,
            failure: failure.map(|message| clip(message, LONGEST_FAILURE).into()),
        }
    }
}

impl State {
    fn parsed<T: std::str::FromStr + Default>(&self) -> T {
        self.status.as_ref().and_then(|status| status.parse().ok()).unwrap_or_default()
    }
}

trait MayBeError {
    fn into_error(self) -> Option<String>;
}

impl MayBeError for Condition {
    fn into_error(self) -> Option<String> {
        self.r#type.ends_with("Error").then_some(self.message)
    }
}

impl MayBeError for SyncedResource {
    fn into_error(self) -> Option<String> {
        self.message.filter(|_| self.status.as_deref() == Some("SyncFailed"))
    }
}

/// The first error in a list of `T`, which is read one item at a time because others decide its length.
#[derive(Debug, Default, PartialEq)]
struct FirstError<T> {
    message: Option<String>,
    item: PhantomData<T>,
}

impl<'de, T: MayBeError + Deserialize<'de>> Deserialize<'de> for FirstError<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self { message: None, item: PhantomData })
    }
}

impl<'de, T: MayBeError + Deserialize<'de>> Visitor<'de> for FirstError<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<T>()? {
            self.message = self.message.or(item.into_error());
        }
        Ok(self)
    }
}
