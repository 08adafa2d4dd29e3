//! What passes between the engine and whoever drives it.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value;

use super::aws_auth::Map;
use super::decide::guard::LossId;
use super::decide::{Input, Plan, Verdict};
use super::entries::{EntryWrite, StoredEntry};
use super::mapping::{MappingFields, StoredMapping};
use super::snapshot::Snapshot;
use super::views::{Census, Notice, Preview, status, warnings};
use crate::model::{Note, Reason, Report};

/// The time of day, for what expires, and a clock that is never set, for pauses.
#[derive(Clone, Copy)]
pub struct Now {
    pub time: Timestamp,
    pub instant: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Write,
    DryRun,
}

pub struct Step {
    pub notices: Vec<Notice>,
    /// When to begin another pass, even if nothing changes.
    pub again_at: Option<Instant>,
    pub next: Next,
}

/// What the driver is to do, and which method of the engine to call then.
pub enum Next {
    /// Take a snapshot: `look`.
    Look,
    /// Ask the server about the mappings' CRD: `crd_checked`.
    CheckCrd(Box<Look>),
    /// Write aws-auth: `answered`.
    Write(Box<MapWrite>),
    /// The pass is over.
    Done(Box<PassResult>),
    /// The pass is over with no result, since its write got no verdict. Begin another after a pause.
    Retry,
}

/// A snapshot that has yet to be decided about.
pub struct Look {
    pub snapshot: Snapshot,
    pub(super) mode: Mode,
    pub(super) input: Input,
}

pub struct MapWrite {
    /// The whole ConfigMap, at the version of the snapshot.
    pub object: Value,
    pub attempt: Attempt,
}

/// One plan of a pass.
pub struct Attempt {
    pub snapshot: Snapshot,
    pub plan: Plan,
    pub(super) mode: Mode,
    pub verdict: Verdict,
    /// It was written, or needed no write.
    pub(super) is_in_force: bool,
}

pub enum WriteResult {
    Stored,
    /// It was made from an old version.
    Stale(Note),
    /// Someone has to change something.
    Refused(Note),
    /// The server, or a webhook that it calls, is in trouble. It may have been stored all the same.
    Failed(Note),
    /// It may have been stored.
    NoAnswer(Note),
}

/// The writes that are left to the driver, and the state of things.
#[derive(Default)]
pub struct PassResult {
    /// None while nothing can be said yet, so that earlier ones stand.
    pub statuses: Option<Vec<(Rc<StoredMapping>, Report<MappingFields>)>>,
    /// The driver is to go through `begin_ledger_write` and `ledger_answered`.
    pub writes_ledger: bool,
    /// Lines wait for that write, so the next pass should follow it at once.
    pub awaits_ledger: bool,
    /// Each must go through `begin_entry_write` and `entry_answered`.
    pub entry_writes: Vec<EntryWrite>,
    /// The admins' writes that follow, one by one, as each is synced.
    pub waiting_for_turn: Vec<EntryWrite>,
    /// What `entry_writes` were planned from.
    pub entries: Vec<Rc<StoredEntry>>,
    /// Why mappings of the chart do not get what they ask for. They have no status.
    pub chart_problems: Vec<Reason>,
    pub guard: Verdict,
    /// The losses that the guard holds, or waits with.
    pub guarded: BTreeSet<LossId>,
    /// None if the ledger cannot be read, or if lines wait for it, so that they do not wait for this too.
    pub census: Option<Census>,
    /// How many entries should have gone, and have not.
    pub stuck: usize,
}

impl Attempt {
    /// aws-auth as it stands now.
    pub(super) fn map(&self) -> Map {
        self.snapshot.map().with(if self.is_in_force { &self.plan.lists } else { &[] })
    }

    /// The result of a pass that ends with this.
    pub(super) fn into_result(self) -> PassResult {
        let record = if self.is_in_force { &self.plan.record } else { &self.plan.input.ownership.record };
        let census = (!self.plan.awaits_ledger())
            .then(|| Census::of(&self.map(), record, &self.snapshot.entries, &self.plan.input));
        let Self { snapshot, plan, mode, verdict, .. } = self;
        let waiting = plan.decision.losses.iter().filter(|(_, loss)| !loss.passes);
        let preview = (mode == Mode::DryRun).then(|| Preview::of(&plan.decision));
        let report =
            |object: &Rc<StoredMapping>| Some((object.clone(), status::report(object, &plan, preview.as_ref())?));
        let is_loading = plan.entries.as_ref().is_some_and(|entries| entries.is_loading);
        let result = PassResult {
            statuses: (!is_loading).then(|| snapshot.living().into_iter().filter_map(report).collect()),
            entries: snapshot.entries,
            chart_problems: warnings::chart_problems(&plan),
            guard: verdict,
            guarded: waiting.map(|(loss, _)| *loss).collect(),
            awaits_ledger: plan.awaits_ledger(),
            census,
            stuck: plan.entries.as_ref().map_or(0, |entries| entries.stuck),
            ..PassResult::default()
        };
        match plan.entries {
            Some(entries) if mode == Mode::Write => {
                PassResult { entry_writes: entries.writes, waiting_for_turn: entries.waiting_for_turn, ..result }
            }
            _ => result,
        }
    }
}
