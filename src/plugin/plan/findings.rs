//! The refusals and warnings that the operator would give.

use serde::Serialize;

use crate::model::{Note, Outcome, Reason};
use crate::plugin::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The object does not get what it asks for.
    Refusal,
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    #[serde(skip)]
    pub level: Level,
    #[serde(skip)]
    pub id: Id,
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// The file and line, if the object is among the files.
    pub file: Option<String>,
    pub reason: &'static str,
    pub message: String,
    /// The base, or the cluster, does not have it.
    pub new: bool,
}

impl Finding {
    pub fn new(level: Level, id: &Id, note: Note) -> Self {
        Self {
            level,
            id: id.clone(),
            kind: id.kind.name(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            file: None,
            reason: note.reason.as_str(),
            message: note.message,
            new: true,
        }
    }

    /// None for an object that is simply Ready.
    pub fn of_outcome(id: &Id, outcome: Outcome) -> Option<Self> {
        match outcome {
            Outcome::Ready(note) if matches!(note.reason, Reason::Mapped | Reason::Reconciled) => None,
            Outcome::Ready(note) | Outcome::Waiting(note) => Some(Self::new(Level::Warning, id, note)),
            Outcome::Problem(note) => Some(Self::new(Level::Refusal, id, note)),
        }
    }

    pub fn warnings(id: &Id, notes: impl IntoIterator<Item = Note>) -> impl Iterator<Item = Self> {
        notes.into_iter().map(move |note| Self::new(Level::Warning, id, note))
    }

    /// Equal for two that say the same of the same object.
    pub fn key(&self) -> (Id, Level, &'static str, String) {
        (self.id.clone(), self.level, self.reason, self.message.clone())
    }
}
