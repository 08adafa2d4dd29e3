//! How often a source's counts of Applications may be written. There is no clock here.

use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The first change after a quiet time is written at once. While changes keep coming, the pauses double.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub next: Instant,
    pause: Duration,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { next: now, pause: Duration::ZERO }
    }

    /// Says whether a change may be written now, and if so starts the next pause.
    pub fn take_turn(&mut self, now: Instant) -> bool {
        if now < self.next {
            return false;
        }
        let was_quiet = now >= self.next + self.pause;
        self.pause = if was_quiet { SHORTEST_PAUSE } else { (self.pause * 2).min(LONGEST_PAUSE) };
        self.next = now + self.pause;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(changes: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        changes.into_iter().filter(|second| pace.take_turn(start + Duration::from_secs(*second))).collect()
    }

    #[test]
    fn a_team_that_changes_every_second_settles_at_two_writes_a_minute() {
        assert_eq!(written(0..130), [0, 2, 6, 14, 30, 60, 90, 120]);
    }

    #[test]
    fn after_a_quiet_time_the_pauses_are_short_again() {
        assert_eq!(written((0..31).chain(100..104)), [0, 2, 6, 14, 30, 100, 102]);
    }
}
