//! Who may lead, as a state machine with no I/O and no clock of its own.
//!
//! A record expires on our monotonic clock, counted from when we last saw it change. Timestamps in
//! it are never read, so no two clocks need agree on the time.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl Timings {
    /// client-go's rules.
    pub fn check(&self) -> Result<(), String> {
        const LEASE: &str = "leaderElection.leaseDuration (--leader-elect-lease-duration)";
        const RENEW: &str = "leaderElection.renewDeadline (--leader-elect-renew-deadline)";
        const RETRY: &str = "leaderElection.retryPeriod (--leader-elect-retry-period)";
        if self.retry_period < Duration::from_millis(10) {
            Err(format!("{RETRY} must be at least 10ms"))
        } else if self.renew_deadline.as_secs_f64() <= self.retry_period.as_secs_f64() * 1.2 {
            Err(format!("{RENEW} must be more than 1.2 times {RETRY}"))
        } else if self.lease_duration <= self.renew_deadline {
            Err(format!("{LEASE} must be more than {RENEW}"))
        } else if self.lease_duration > Duration::from_secs(86_400) {
            Err(format!("{LEASE} must be at most 24h"))
        } else {
            Ok(())
        }
    }
}

/// The parts of a Lease that decide anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub version: String,
    /// Empty when released.
    pub holder: String,
    pub duration: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    WaitUntil(Instant),
    /// Write this over the last observed record, or create it if there was none.
    Write {
        holder: String,
        duration: Duration,
    },
}

/// Stands in a recreated Lease for whoever held the deleted one.
const UNKNOWN_HOLDER: &str = "unknown-holder-of-a-deleted-lease";

pub struct Elector {
    identity: String,
    timings: Timings,
    /// The last record seen, and when it was first seen.
    seen: Option<(Record, Instant)>,
    deleted: bool,
    leads_until: Option<Instant>,
}

impl Elector {
    pub fn new(identity: &str, timings: Timings) -> Self {
        Self { identity: identity.into(), timings, seen: None, deleted: false, leads_until: None }
    }

    /// Takes in the reply to a read. `now` is when it arrived.
    pub fn observe(&mut self, record: Option<Record>, now: Instant) {
        if record.as_ref().is_none_or(|record| record.holder != self.identity) {
            self.leads_until = None;
        }
        self.deleted = record.is_none();
        if let Some(record) = record.filter(|new| self.seen.as_ref().is_none_or(|(old, _)| old != new)) {
            self.seen = Some((record, now));
        }
    }

    /// Takes in the reply to a write. The server may have stored it as early as `sent`, and the
    /// followers count from there.
    pub fn wrote(&mut self, record: Record, sent: Instant, now: Instant) {
        if record.holder == self.identity {
            self.leads_until = Some(sent + self.timings.renew_deadline);
        }
        self.observe(Some(record), now);
    }

    pub fn leads_until(&self, now: Instant) -> Option<Instant> {
        self.leads_until.filter(|until| now < *until)
    }

    pub fn step(&self, now: Instant) -> Step {
        let duration = self.timings.lease_duration;
        match &self.seen {
            // Someone may have taken it just before it went, so everyone waits out a full duration.
            Some((last, _)) if self.deleted => {
                Step::Write { holder: UNKNOWN_HOLDER.into(), duration: duration.max(last.duration) }
            }
            Some((record, since))
                if !record.holder.is_empty() && record.holder != self.identity && now < *since + record.duration =>
            {
                Step::WaitUntil(*since + record.duration)
            }
            _ => Step::Write { holder: self.identity.clone(), duration },
        }
    }
}
