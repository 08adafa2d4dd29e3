//! How far a mapping's access entry has got.

use crate::model::Note;

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Synced(Note),
    /// Not synced yet, and nothing is wrong.
    Waiting(Note),
    Problem(Note),
    /// The mapping can have no entry, and has its line.
    NotRepresentable(Note),
    /// The backend is aws-auth, and the object has yet to go.
    Leaving(Note),
    /// The backend is aws-auth, and somebody else's entry overrides the line.
    Overridden(Note),
}

impl Progress {
    pub(super) fn at_rest(self) -> EntryState {
        EntryState { progress: self, next: None }
    }

    pub(super) fn then(self, next: &'static str) -> EntryState {
        EntryState { progress: self, next: Some(next) }
    }

    pub fn note(&self) -> &Note {
        match self {
            Self::Synced(note) | Self::Waiting(note) | Self::Problem(note) => note,
            Self::NotRepresentable(note) | Self::Leaving(note) | Self::Overridden(note) => note,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct EntryState {
    pub progress: Progress,
    /// What is to be done to the object next, such as "create". A dry run shows this.
    pub next: Option<&'static str>,
}
