//! Paces the search for the changes that an admission policy refuses.
//!
//! Each trial is a real write, so what is accepted is in force at once. A refused change stays out
//! of later writes until its next retry, and so delays no other.

use std::time::{Duration, Instant};

use super::{ChangeId, Held, Search};
use crate::model::Note;

/// A policy that refuses everything costs about this many writes for each retry.
const MOST_REFUSALS: usize = 32;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(24);

#[derive(Default)]
pub struct Refusals {
    search: Search,
    /// Since the last retry began.
    count: usize,
    wait: Duration,
    retry_at: Option<Instant>,
    /// What the server last said, while anything is held.
    pub note: Option<Note>,
}

impl Refusals {
    pub fn held(&self) -> &Held {
        &self.search.held
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub fn retry_if_due(&mut self, now: Instant) {
        if self.retry_at.take_if(|due| *due <= now).is_some() {
            self.count = 0;
            self.search.retry_failed();
            self.search.widen();
        }
    }

    /// Leaves some of `changes` out of the next plan, or if there is just one, moves on to the next group.
    pub fn refused(&mut self, changes: Vec<ChangeId>, note: &Note, now: Instant) {
        self.count += 1;
        self.note = Some(note.clone());
        let is_narrowed = self.search.narrow(changes, note);
        self.schedule(now);
        if !is_narrowed {
            self.widen();
        }
    }

    /// The plan was written, or had nothing to write. True if another should be tried at once.
    pub fn accepted(&mut self, now: Instant) -> bool {
        self.schedule(now);
        self.widen()
    }

    fn widen(&mut self) -> bool {
        self.count < MOST_REFUSALS && self.search.widen()
    }

    fn schedule(&mut self, now: Instant) {
        if self.search.held.is_empty() {
            *self = Self::default();
        } else if self.retry_at.is_none() {
            self.wait = (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
            self.retry_at = Some(now + self.wait);
        }
    }
}
