//! When each piece of failed work may be tried again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::runtime::client::error::Retry;

/// Work that nobody has asked about for this long after it fell due no longer exists.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(120);

struct Failure {
    generation: i64,
    pause: Duration,
    due: Instant,
}

#[derive(Default)]
pub struct Retries(HashMap<String, Failure>);

impl Retries {
    /// Returns when the work is due again.
    pub fn failed(&mut self, key: &str, generation: i64, retry: Retry, now: Instant) -> Instant {
        let (shortest, longest) = match retry {
            Retry::Now => (20, 30_000),
            Retry::Soon => (100, 2_000),
            Retry::Later => (1_000, 30_000),
        };
        let doubled = self.0.get(key).map_or(Duration::ZERO, |failure| failure.pause * 2);
        let pause = doubled.clamp(Duration::from_millis(shortest), Duration::from_millis(longest));
        self.0.insert(key.into(), Failure { generation, pause, due: now + pause });
        now + pause
    }

    pub fn succeeded(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// When the work is due, if that is still to come. A new generation does not wait.
    pub fn waits_until(&self, key: &str, generation: i64, now: Instant) -> Option<Instant> {
        let failure = self.0.get(key)?;
        (failure.generation == generation && now < failure.due).then_some(failure.due)
    }

    pub fn tidy(&mut self, now: Instant) {
        self.0.retain(|_, failure| now < failure.due + FORGOTTEN_AFTER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_to_a_limit_and_an_edit_skips_them() {
        let (mut retries, now) = (Retries::default(), Instant::now());
        let pauses: Vec<_> = (0..7).map(|_| (retries.failed("a", 1, Retry::Later, now) - now).as_secs()).collect();
        assert_eq!(pauses, [1, 2, 4, 8, 16, 30, 30]);
        assert!(retries.waits_until("a", 1, now).is_some());
        assert!(retries.waits_until("a", 2, now).is_none());
    }
}
