//! Notices a fight over our lines. Each round of one rewrites the map that every login reads.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::{Note, Reason};

const MOST_REPAIRS: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Contest {
    repairs: VecDeque<Instant>,
    /// The field manager whose write was last undone. Our repair erases that from the object.
    rival: String,
}

impl Contest {
    pub fn repaired(&mut self, now: Instant, rival: &str) {
        self.repairs.push_front(now);
        self.repairs.truncate(MOST_REPAIRS);
        self.rival = rival.into();
    }

    /// When repairs may go on, if they are paused.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.repairs.get(MOST_REPAIRS - 1).map(|oldest| *oldest + WINDOW).filter(|until| now < *until)
    }

    pub fn warning(&self, now: Instant) -> Option<Note> {
        self.paused_until(now)?;
        let rival = &self.rival;
        let message = format!(
            "our lines were reverted five times in a minute, last by the field manager {rival:?}; \
             repairs are slowed until it stops"
        );
        Some(Note::new(Reason::Contested, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_repairs_in_a_minute_pause_the_sixth() {
        let (mut contest, start) = (Contest::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        for seconds in 0..5 {
            assert_eq!(contest.paused_until(at(seconds)), None);
            contest.repaired(at(seconds), "rival");
        }
        assert_eq!(contest.paused_until(at(59)), Some(at(60)));
        assert_eq!(contest.paused_until(at(60)), None);
    }
}
