//! What the guard keeps in the ledger, so that a restart changes none of its answers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{Cleared, LossId, LossKind, Settings};
use crate::access::decide::{Input, Plan};
use crate::access::entries::Backend;
use crate::access::ownership::Principal;

/// A confirmation may arrive with the change that it is for, and so before it. It does not wait for ever.
const CONFIRMATION_LASTS: SignedDuration = SignedDuration::from_hours(1);
const MOST_CONFIRMATIONS: usize = 100;
const DIGEST_BYTES: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// When losses passed with no confirmation, and how many.
    passed: Vec<(Timestamp, usize)>,
    /// Let through, and not yet over. What a failed write leaves of a batch is not judged anew.
    pub(super) cleared: BTreeSet<LossId>,
    pub(super) held: Vec<Batch>,
    /// Each value of `confirm` that has been seen, with the time at which it stops working.
    confirmations: BTreeMap<String, Timestamp>,
    /// The EKS cluster in which our entries are known to let admins in.
    pub entries_work_in: Option<String>,
}

/// Losses that were judged together, and that one confirmation lets through.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub kind: LossKind,
    pub principals: BTreeSet<Principal>,
    pub leaves_no_admin: bool,
    /// It was still growing when it had to be judged, so what comes before this time belongs to it.
    pub open_until: Option<Timestamp>,
}

impl State {
    pub fn cleared(&self, settings: &Settings) -> Cleared<'_> {
        if settings.enabled { Cleared::Only(&self.cleared) } else { Cleared::All }
    }

    /// Whether a loss has been let through since the plan was made.
    pub fn clears_more_than(&self, plan: &Plan) -> bool {
        plan.decision.losses.iter().any(|(id, loss)| !loss.passes && self.cleared.contains(id))
    }

    pub(super) fn holds(&self, (kind, principal): &LossId) -> bool {
        self.held.iter().any(|batch| batch.kind == *kind && batch.principals.contains(principal))
    }

    pub fn holds_revocation_of(&self, principal: &Principal) -> bool {
        self.holds(&(LossKind::Revocation, *principal))
    }

    /// A rollback does not change the cluster's authentication mode, so entries are relied on while any is left.
    pub(super) fn note_reliance(&mut self, cluster: Option<&str>, input: &Input) {
        let has_no_entry = input.entries.as_ref().is_none_or(|known| known.are_all_known() && known.ours.is_empty());
        if let Some(cluster) = cluster {
            self.entries_work_in = Some(cluster.into());
        } else if has_no_entry && input.settings.entries.backend == Backend::AwsAuth {
            self.entries_work_in = None;
        }
    }

    pub(super) fn passed_within(&self, window: Duration, now: Timestamp) -> usize {
        self.passed.iter().filter(|(time, _)| now < later(*time, window)).map(|(_, count)| count).sum()
    }

    pub(super) fn count_as_passed(&mut self, count: usize, window: Duration, now: Timestamp) {
        self.passed.retain(|(time, _)| now < later(*time, window));
        self.passed.push((now, count));
    }

    pub(super) fn note_confirmations(&mut self, values: &[String], now: Timestamp) {
        for value in values {
            self.confirmations.entry(value.clone()).or_insert(now.saturating_add(CONFIRMATION_LASTS).unwrap_or(now));
        }
        let unset = self.confirmations.iter().filter(|(value, _)| !values.contains(value));
        let oldest = unset.min_by_key(|(_, time)| **time).map(|(value, _)| value.clone());
        if let Some(oldest) = oldest.filter(|_| self.confirmations.len() > MOST_CONFIRMATIONS) {
            self.confirmations.remove(&oldest);
        }
    }

    /// So that it stays spent even if the clock is set back.
    pub(super) fn spend(&mut self, value: &str) {
        self.confirmations.insert(value.into(), Timestamp::UNIX_EPOCH);
    }

    /// What confirms these losses. It is never a value that has stopped working.
    pub(super) fn digest(&self, kind: LossKind, covered: &[&str], now: Timestamp) -> String {
        let mut text = covered.join("\n");
        if kind != LossKind::Revocation {
            text = format!("{}\n{text}", <&str>::from(kind));
        }
        loop {
            let value = letters(&text);
            if self.confirmations.get(&value).is_none_or(|lapses| now < *lapses) {
                return value;
            }
            text = value;
        }
    }
}

pub(super) fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.saturating_add(by).unwrap_or(Timestamp::MAX)
}

/// Only letters, so that neither YAML nor `--set` takes it for a number.
fn letters(text: &str) -> String {
    let hash = digest(&SHA256, text.as_bytes());
    let halves = hash.as_ref()[..DIGEST_BYTES].iter().flat_map(|byte| [byte >> 4, byte & 15]);
    halves.map(|half| char::from(b'a' + half)).collect()
}
