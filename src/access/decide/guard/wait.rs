//! A prune arrives one deletion at a time, so losses are judged only once they have stopped changing.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::LossId;

/// In units of `settle`.
const LONGEST_WAIT: u32 = 6;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    Changing,
    /// They are still changing, but the oldest may wait no longer.
    Overdue,
    Settled,
}

pub struct Wait {
    /// Fresh or held.
    pub losses: BTreeSet<LossId>,
    last_change: Instant,
    /// The first change that has not been judged.
    began: Instant,
    pub phase: Phase,
}

impl Wait {
    pub fn after(earlier: Option<Self>, losses: BTreeSet<LossId>, settle: Duration, now: Instant) -> Self {
        let (last_change, began) = match earlier {
            Some(earlier) if earlier.losses == losses => (earlier.last_change, earlier.began),
            Some(earlier) if earlier.phase == Phase::Changing => (now, earlier.began),
            _ => (now, now),
        };
        let phase = match now {
            _ if now >= last_change + settle => Phase::Settled,
            _ if now >= began + settle * LONGEST_WAIT => Phase::Overdue,
            _ => Phase::Changing,
        };
        Self { losses, last_change, began, phase }
    }

    /// When the phase changes by itself.
    pub fn due(&self, settle: Duration) -> Option<Instant> {
        let settled = self.last_change + settle;
        match self.phase {
            Phase::Changing => Some(settled.min(self.began + settle * LONGEST_WAIT)),
            Phase::Overdue => Some(settled),
            Phase::Settled => None,
        }
    }
}
