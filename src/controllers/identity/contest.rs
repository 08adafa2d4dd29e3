//! Notices a fight over our entries. Each round of one rewrites the map that every login reads.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const MOST_REPAIRS: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Contest(VecDeque<Instant>);

impl Contest {
    pub fn repaired(&mut self, now: Instant) {
        self.0.push_front(now);
        self.0.truncate(MOST_REPAIRS);
    }

    /// When repairs may go on, if they are paused.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.0.get(MOST_REPAIRS - 1).map(|oldest| *oldest + WINDOW).filter(|until| now < *until)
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
            contest.repaired(at(seconds));
        }
        assert_eq!(contest.paused_until(at(59)), Some(at(60)));
        assert_eq!(contest.paused_until(at(60)), None);
    }
}
