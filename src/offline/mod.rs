//! Drives the identity engine with no API server, for the plugin and the tests.

mod in_memory;
#[cfg(test)]
mod simulation;

use std::time::Instant;

use serde_json::Value;

use crate::access::decide::CrdState;
use crate::access::entries::EntryWrite;
use crate::access::{Engine, Mode, Next, Notice, Now, PassResult, Snapshot, WriteResult};

pub use in_memory::{InMemory, Settled};

/// All that the engine's driver reads and writes. A test's may refuse writes, or lose the answers.
pub trait Cluster {
    fn snapshot(&self) -> Snapshot;
    fn write_aws_auth(&mut self, object: &Value) -> WriteResult;
    /// `fields` are merged into what is there.
    fn write_ledger(&mut self, fields: &Value) -> WriteResult;
    fn write_entry(&mut self, write: &EntryWrite) -> WriteResult;
}

#[derive(Default)]
pub struct Pass {
    pub notices: Vec<Notice>,
    pub again_at: Option<Instant>,
    /// None if a write got no verdict.
    pub result: Option<PassResult>,
}

/// One pass with its writes, and a second if lines waited for the ledger. The mappings' CRD is always there.
pub fn pass(engine: &mut Engine, cluster: &mut impl Cluster, mode: Mode, now: Now) -> Pass {
    let mut first = one_pass(engine, cluster, mode, now);
    if !first.result.as_ref().is_some_and(|result| result.awaits_ledger) {
        return first;
    }
    let second = one_pass(engine, cluster, mode, now);
    first.notices.retain(|notice| !notice.lasts());
    Pass { notices: [first.notices, second.notices].concat(), ..second }
}

fn one_pass(engine: &mut Engine, cluster: &mut impl Cluster, mode: Mode, now: Now) -> Pass {
    let mut pass = Pass::default();
    let mut step = engine.begin(now);
    let result = loop {
        pass.notices.extend(step.notices);
        pass.again_at = pass.again_at.into_iter().chain(step.again_at).min();
        step = match step.next {
            Next::Look => engine.look(cluster.snapshot(), mode, now),
            Next::CheckCrd(look) => engine.crd_checked(*look, CrdState::Live, now),
            Next::Write(write) => {
                let result = cluster.write_aws_auth(&write.object);
                engine.answered(*write, result, now)
            }
            Next::Done(result) => break *result,
            Next::Retry => return pass,
        };
    };
    if result.writes_ledger
        && let Some(fields) = engine.begin_ledger_write(&cluster.snapshot().ledger.body)
    {
        engine.ledger_answered(cluster.write_ledger(&fields));
    }
    for write in &result.entry_writes {
        if let Some(notices) = engine.begin_entry_write(write, || cluster.snapshot(), now) {
            pass.notices.extend(notices);
            pass.notices.extend(engine.entry_answered(write, cluster.write_entry(write), now));
        }
    }
    Pass { result: Some(result), ..pass }
}
