//! The engine over a cluster whose answers to writes of aws-auth a test chooses.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::world::full;
use crate::access::engine::Engine;
use crate::access::entries::EntryWrite;
use crate::access::mapping::stored;
use crate::access::snapshot::Snapshot;
use crate::access::step::{Mode, Now, WriteResult};
use crate::access::views::Notice;
use crate::model::{FIELD_MANAGER, Note, Reason};
use crate::offline::{self, Cluster, InMemory, Pass};

/// From the text of `mapRoles` that is sent: whether it is stored, and the answer.
pub type Server = fn(&str) -> (bool, WriteResult);

pub fn accepting(_: &str) -> (bool, WriteResult) {
    (true, WriteResult::Stored)
}

pub fn losing(_: &str) -> (bool, WriteResult) {
    (false, WriteResult::NoAnswer(Note::new(Reason::RequestFailed, "504")))
}

pub struct Driven {
    pub engine: Engine,
    pub now: Now,
    pub again_at: Option<Instant>,
    pub notices: Vec<Notice>,
    pub cluster: InMemory,
}

struct Answering<'a> {
    cluster: &'a mut InMemory,
    /// The watch brings nothing during a pass but the replies to writes.
    watched: Snapshot,
    server: Server,
    stored: Vec<bool>,
}

impl Cluster for Answering<'_> {
    fn snapshot(&self) -> Snapshot {
        Snapshot { ledger: self.cluster.ledger.clone(), ..self.watched.clone() }
    }

    fn write_aws_auth(&mut self, object: &Value) -> WriteResult {
        let (is_stored, result) = (self.server)(object["data"]["mapRoles"].as_str().unwrap_or_default());
        self.stored.push(is_stored);
        if is_stored {
            self.cluster.write_aws_auth(object);
        }
        if matches!(result, WriteResult::Stored) {
            self.watched = self.cluster.snapshot();
        }
        result
    }

    fn write_ledger(&mut self, fields: &Value) -> WriteResult {
        self.cluster.write_ledger(fields)
    }

    fn write_entry(&mut self, write: &EntryWrite) -> WriteResult {
        self.cluster.write_entry(write)
    }
}

impl Driven {
    pub fn new() -> Self {
        let mut cluster = InMemory::default();
        cluster.crd = "crd".into();
        let now = Now { time: Timestamp::UNIX_EPOCH, instant: Instant::now() };
        Self { engine: Engine::default(), now, again_at: None, notices: Vec::new(), cluster }
    }

    /// Each is a name and a group.
    pub fn map(&mut self, mappings: &[(impl AsRef<str>, &str)]) {
        let object = |(name, group): &(_, &str)| {
            let name: &str = AsRef::as_ref(name);
            let spec = json!({"arn": full(&format!("R/{name}")), "username": "u", "groups": [group]});
            stored::decode(&json!({"metadata": {"name": name}, "spec": spec}).to_string()).unwrap().into()
        };
        self.cluster.mappings = mappings.iter().map(object).collect();
    }

    /// Says of each write whether it was stored.
    pub fn pass(&mut self, server: Server) -> Vec<bool> {
        let mut cluster =
            Answering { watched: self.cluster.snapshot(), cluster: &mut self.cluster, server, stored: Vec::new() };
        let Pass { notices, again_at, .. } = offline::pass(&mut self.engine, &mut cluster, Mode::Write, self.now);
        self.notices = notices;
        self.again_at = again_at;
        cluster.stored
    }

    pub fn roles(&self) -> String {
        self.cluster.aws_auth.body.to_json()["data"]["mapRoles"].as_str().unwrap_or_default().into()
    }

    pub fn set_roles(&mut self, text: &str) {
        let mut object = self.cluster.aws_auth.body.to_json();
        object["data"]["mapRoles"] = text.into();
        self.cluster.write_aws_auth(&object);
    }

    /// Of the last pass, such as `Revoke a by unknown`, with the reason of each warning.
    pub fn trail(&self) -> Vec<String> {
        let short = |notice: &Notice| match notice {
            Notice::Audit { line, manager, .. } => {
                let by = if manager == FIELD_MANAGER { "us" } else { manager };
                Some(format!("{} {} by {by}", line.change, line.arn.rsplit('/').next().unwrap()))
            }
            Notice::Warning(note) => Some(note.reason.as_str().into()),
            _ => None,
        };
        self.notices.iter().filter_map(short).collect()
    }
}
