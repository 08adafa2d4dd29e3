//! Runs the identity engine over a copy of the cluster, and collects what it would go on saying.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;

use super::logins::Logins;
use crate::access::mapping::StoredMapping;
use crate::access::ownership::Principal;
use crate::access::{Engine, Notice, Now, Settings};
use crate::model::Reason;
use crate::offline::{Cluster as _, InMemory, Settled};
use crate::plugin::identity::aws_auth_id;
use crate::plugin::plan::report::Held;
use crate::plugin::plan::{Finding, Level};
use crate::plugin::{Id, Kind};

/// The cluster once the operator has nothing left to do.
#[derive(Default)]
pub struct Prediction {
    pub cluster: InMemory,
    pub findings: Vec<Finding>,
    pub held: Option<Held>,
    /// Those whose revocation is held.
    pub guarded: HashSet<Principal>,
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
        let held =
            last.guard.digest.map(|digest| Held { count: last.guard.held, max: self.settings.guard.max, digest });
        Ok(Prediction { cluster, findings, held, guarded: last.guarded })
    }

    pub fn logins(&self, cluster: &InMemory) -> Logins {
        let snapshot = cluster.snapshot();
        Logins::of(&snapshot, &snapshot.input(&self.settings, self.now))
    }
}

/// What is over by the last pass, and may be the most important thing to know.
fn on_the_way(passes: &[Vec<Notice>]) -> Vec<Finding> {
    let counts = |is_first: bool, notice: &Notice| match notice {
        // The plan shows a foreign admin as a change of access.
        Notice::Warning(note) if note.reason != Reason::ForeignAdmin => Some(note.clone()),
        // After the first pass, a digest may just have done its work.
        Notice::Standing(note) if note.reason == Reason::StaleConfirm && is_first => Some(note.clone()),
        Notice::Standing(note) if note.reason == Reason::MovingBack => Some(note.clone()),
        _ => None,
    };
    let notes =
        passes.iter().enumerate().flat_map(|(number, pass)| pass.iter().filter_map(move |it| counts(number == 0, it)));
    Finding::warnings(&aws_auth_id(), notes).collect()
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
