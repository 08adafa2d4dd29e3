//! How long a job may take before it counts as slow, and another starts beside it.
//!
//! That gets the others past a job that a webhook holds up. But when every job takes long, the API
//! server is busy, and more requests would only lengthen the queue that a revocation has to join.

use std::ops::Range;
use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(2);
/// A quicker job made no request, and a slower one was held up. Neither says how busy the server is.
const TELLING: Range<Duration> = Duration::from_millis(5)..Duration::from_secs(4);
const SAMPLES: usize = 16;

#[derive(Default)]
pub struct Patience {
    /// How long the latest jobs took.
    latest: [Duration; SAMPLES],
    usual: Duration,
}

impl Patience {
    pub fn get(&self) -> Duration {
        (self.usual * 3).clamp(SHORTEST, LONGEST)
    }

    pub fn note_job(&mut self, took: Duration) {
        if TELLING.contains(&took) {
            self.latest.rotate_right(1);
            self.latest[0] = took;
            let mut sorted = self.latest;
            sorted.sort_unstable();
            self.usual = sorted[SAMPLES / 2];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case::a_few_slow_jobs(&[(7, 900)], 250)]
    #[case::a_busy_server(&[(8, 300), (100, 0)], 900)]
    #[case::a_very_busy_server(&[(8, 3000)], 2000)]
    #[case::a_slow_webhook(&[(24, 10_000)], 250)]
    #[case::after_the_rush(&[(16, 900), (9, 20)], 250)]
    fn it_grows_only_while_most_jobs_take_long(#[case] jobs: &[(usize, u64)], #[case] expected: u64) {
        let mut patience = Patience::default();
        for (count, milliseconds) in jobs {
            (0..*count).for_each(|_| patience.note_job(Duration::from_millis(*milliseconds)));
        }
        assert_eq!(patience.get(), Duration::from_millis(expected));
    }
}
