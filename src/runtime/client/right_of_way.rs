//! Lets the job that revokes access tell all threads to spare the API server for a moment.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A job that takes longer is held up by something else, such as a webhook.
const LONGEST: Duration = Duration::from_secs(1);

/// Holds the time at which it was taken.
#[derive(Default)]
pub struct RightOfWay(Mutex<Option<Instant>>);

/// Dropping it ends the right of way.
pub struct Taken<'a>(&'a RightOfWay);

impl RightOfWay {
    pub fn take(&self, now: Instant) -> Taken<'_> {
        *self.since() = Some(now);
        Taken(self)
    }

    pub fn is_taken(&self, now: Instant) -> bool {
        self.since().is_some_and(|since| now < since + LONGEST)
    }

    fn since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        *self.0.since() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_ends_with_the_job_or_after_a_second() {
        let way = RightOfWay::default();
        let now = Instant::now();
        let taken = way.take(now);
        assert!(way.is_taken(now + LONGEST / 2));
        assert!(!way.is_taken(now + LONGEST));
        drop(taken);
        assert!(!way.is_taken(now));
    }
}
