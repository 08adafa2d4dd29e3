//! Runs the identity engine over a copy of the cluster, and collects what it would go on saying.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;

use super::logins::Logins;
use crate::access::decide::guard::LossId;
use crate::access::mapping::StoredMapping;
use crate::access::{Engine, Notice, Now, Settings};
use crate::model::Reason;
use crate::offline::{Cluster as _, InMemory, Settled};
use crate::plugin::entries::{EksCluster, Part};
use crate::plugin::identity::{self, aws_auth_id};
use crate::plugin::plan::report::Held;
use crate::plugin::plan::{Finding, Level};
use crate::plugin::{Id, Kind};

/// The cluster once the operator has nothing left to do.
#[derive(Default)]
pub struct Prediction {
    pub cluster: InMemory,
    pub findings: Vec<Finding>,
    pub held: Option<Held>,
    /// The losses that are held.
    pub guarded: BTreeSet<LossId>,
}

impl Prediction {
    pub fn untouched(cluster: InMemory) -> Self {
        Self { cluster, ..Self::default() }
    }
}

pub struct Operator {
    pub settings: Rc<Settings>,
    pub now: Timestamp,
}

impl Operator {
    /// `deleted` are the mappings that it has seen go.
    pub fn settle(&self, mut cluster: InMemory, deleted: &[&StoredMapping]) -> Result<Prediction, String> {
        let mut engine = Engine::new(self.settings.clone());
        deleted.iter().for_each(|mapping| engine.note_deleted(mapping));
        let Settled { notices, last } = cluster.settle(&mut engine, Now { time: self.now, instant: Instant::now() })?;
        let mut findings = on_the_way(&notices);
        for (object, report) in last.statuses.into_iter().flatten() {
            let id = Id::new(Kind::Mapping, "", &object.meta.name);
            findings.extend(Finding::of_outcome(&id, report.outcome));
            findings.extend(Finding::warnings(&id, report.warnings));
        }
        findings
            .extend(notices.last().into_iter().flatten().filter_map(|notice| lasting(notice, &last.chart_problems)));
        let held = Held::of(&last.guard, &self.settings.guard);
        Ok(Prediction { cluster, findings, held, guarded: last.guarded })
    }

    pub fn logins(&self, cluster: &InMemory, printed: &[Part], eks: &EksCluster) -> Logins {
        let input = cluster.snapshot().input(&self.settings, self.now);
        Logins::new(identity::logins(cluster, &input, printed, eks), &input)
    }
}

/// What is over by the last pass, and may be the most important thing to know.
fn on_the_way(passes: &[Vec<Notice>]) -> Vec<Finding> {
    let notices = passes.iter().flatten();
    let has_confirmed = notices.clone().any(|it| matches!(it, Notice::Done(note) if note.reason == Reason::Confirmed));
    let counts = |notice: &Notice| match notice {
        // The plan shows a foreign admin as a change of access.
        Notice::Warning(note) if note.reason == Reason::ForeignAdmin => None,
        // The files may just lack it.
        Notice::Warning(note) if note.reason == Reason::LedgerLost => None,
        Notice::Warning(note) => Some(note.clone()),
        Notice::Standing(note) if note.reason == Reason::LineReturned => Some(note.clone()),
        Notice::Standing(note) if note.reason == Reason::StaleConfirm && !has_confirmed => Some(note.clone()),
        Notice::Standing(note) if note.reason == Reason::MovingBack => Some(note.clone()),
        _ => None,
    };
    Finding::warnings(&aws_auth_id(), notices.filter_map(counts)).collect()
}

/// The chart's mappings have no status, so their refusals are among these.
fn lasting(notice: &Notice, chart_problems: &[Reason]) -> Option<Finding> {
    let is_refusal = |reason| reason == Reason::AwsAuthUnparsable || chart_problems.contains(&reason);
    let (level, note) = match notice {
        Notice::Standing(note) if note.reason == Reason::StaleConfirm => return None,
        Notice::Standing(note) if is_refusal(note.reason) => (Level::Refusal, note),
        Notice::Standing(note) | Notice::Remark(note) => (Level::Warning, note),
        _ => return None,
    };
    Some(Finding::new(level, &aws_auth_id(), note.clone()))
}
