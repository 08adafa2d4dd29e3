//! Which job runs next, and when a failed one runs again. There is no I/O here, and no clock.
//!
//! A *job* is the work on one key. It never runs twice at once, and any number of changes while it
//! waits or runs make one more run. A few jobs run at a time, but one that takes long stops counting,
//! so that slow ones do not hold up the rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::model::Key;
use crate::runtime::client::{Error, Retry};

/// A job is *prompt* for this long from its start.
const PATIENCE: Duration = Duration::from_millis(250);
const MOST_PROMPT: usize = 8;
/// Each running job holds a connection. A backlog may take half of them, and the rest are for fresh changes.
const MOST_RUNNING: usize = 128;
const FRESH: Duration = Duration::from_secs(1);
const LONGEST_URGENT_PAUSE: Duration = Duration::from_secs(5);

/// Why a job should run. The later ones cut more waits short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Something that it reads has changed.
    Change,
    /// Its own object was edited, so an earlier failure no longer says much.
    Edit,
}

/// A place in the line. Retries come after all changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_retry: bool,
    number: u64,
}

enum State {
    InLine(Turn),
    Running { again: Option<Cause> },
    Waiting(Instant),
}

struct Failure {
    retry: Retry,
    /// Before jitter.
    pause: Duration,
    /// The server's `Retry-After`, which nothing cuts short.
    not_before: Instant,
}

impl Failure {
    fn yields_to(&self, cause: Cause) -> bool {
        cause == Cause::Edit || self.retry == Retry::Now
    }
}

#[derive(Default)]
pub struct Schedule {
    states: HashMap<Key, State>,
    failures: HashMap<Key, Failure>,
    /// With the time of joining.
    line: BTreeMap<Turn, (Key, Instant)>,
    timers: BTreeSet<(Instant, Key)>,
    /// With the time of starting, from the earliest.
    running: Vec<(Key, Instant)>,
    /// This job waits for no other.
    pub urgent: Option<Key>,
    turns: u64,
    took_newest: bool,
}

impl Schedule {
    pub fn add(&mut self, key: &Key, cause: Cause, now: Instant) {
        let failure = self.failures.get(key);
        match self.states.get_mut(key) {
            Some(State::Running { again }) => *again = (*again).max(Some(cause)),
            _ if failure.is_some_and(|failure| !failure.yields_to(cause)) => {}
            _ => match failure.map(|failure| failure.not_before).filter(|time| now < *time) {
                Some(time) => self.wait_until(key, time),
                None => self.line_up(key, false, now),
            },
        }
    }

    /// Starts a job, if one may start.
    pub fn next(&mut self, now: Instant) -> Option<Key> {
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.line_up(&key, true, now);
        }
        let key = self.urgent_in_line().or_else(|| self.next_in_line(now))?;
        self.leave(&key);
        self.states.insert(key.clone(), State::Running { again: None });
        self.running.push((key.clone(), now));
        Some(key)
    }

    /// `again_at` asks for another run, even if nothing changes.
    pub fn succeeded(&mut self, key: &Key, again_at: Option<Instant>, now: Instant) {
        self.failures.remove(key);
        self.finish(key, again_at, now);
    }

    /// Returns the pause until the next try. `chance` is a random number from 0 to 1.
    pub fn failed(&mut self, key: &Key, error: &Error, chance: f64, now: Instant) -> Duration {
        let retry = error.retry();
        let (shortest, mut longest) = pauses(retry);
        if self.urgent.as_ref() == Some(key) && retry == Retry::Gently {
            longest = LONGEST_URGENT_PAUSE;
        }
        let doubled = self.failures.get(key).map_or(Duration::ZERO, |failure| failure.pause * 2);
        let pause = doubled.clamp(shortest, longest);
        // Jobs that failed together must not all come back together.
        let jittered = pause.max(error.retry_after()).mul_f64(1.0 + chance / 4.0);
        self.failures.insert(key.clone(), Failure { retry, pause, not_before: now + error.retry_after() });
        self.finish(key, Some(now + jittered), now);
        pause
    }

    /// Cuts short the pause of a job that has failed, though not the server's `Retry-After`.
    pub fn run_no_later_than(&mut self, key: &Key, time: Instant) {
        let time = self.failures.get(key).map_or(time, |failure| time.max(failure.not_before));
        if matches!(self.states.get(key), Some(State::Waiting(due)) if time < *due) {
            self.wait_until(key, time);
        }
    }

    /// When [`Self::next`] may have a job, if nothing else happens first.
    pub fn next_due(&self, now: Instant) -> Option<Instant> {
        let freed = self.prompt(now).next().filter(|_| !self.line.is_empty()).map(|started| started + PATIENCE);
        let timer = self.timers.first().map(|(due, _)| *due);
        timer.into_iter().chain(freed).min()
    }

    /// Whether every job has had its run, or is one of the slow ones.
    pub fn has_caught_up(&self, now: Instant) -> bool {
        self.line.keys().next().is_none_or(|turn| turn.is_retry) && self.prompt(now).next().is_none()
    }

    fn prompt(&self, now: Instant) -> impl Iterator<Item = Instant> {
        self.running.iter().map(|(_, started)| *started).filter(move |started| now < *started + PATIENCE)
    }

    fn urgent_in_line(&self) -> Option<Key> {
        self.urgent.clone().filter(|key| matches!(self.states.get(key), Some(State::InLine(_))))
    }

    /// Takes turns between the newest change and the oldest, so that neither a backlog nor a
    /// stream of changes shuts the other out.
    fn next_in_line(&mut self, now: Instant) -> Option<Key> {
        if self.prompt(now).count() >= MOST_PROMPT || self.running.len() >= MOST_RUNNING {
            return None;
        }
        let newest = self.line.range(..Turn { is_retry: true, number: 0 }).next_back().map(|(_, entry)| entry);
        let newest = newest.filter(|(_, joined)| now < *joined + FRESH);
        let oldest = self.line.values().next().filter(|_| self.running.len() < MOST_RUNNING / 2);
        let (key, _) = if self.took_newest { oldest.or(newest) } else { newest.or(oldest) }?;
        self.took_newest = !self.took_newest;
        Some(key.clone())
    }

    fn finish(&mut self, key: &Key, due: Option<Instant>, now: Instant) {
        self.running.retain(|(running, _)| running != key);
        let state = self.states.remove(key);
        if let Some(due) = due {
            self.wait_until(key, due);
        }
        if let Some(State::Running { again: Some(cause) }) = state {
            self.add(key, cause, now);
        }
    }

    fn line_up(&mut self, key: &Key, is_retry: bool, now: Instant) {
        self.leave(key);
        self.turns += 1;
        let turn = Turn { is_retry, number: self.turns };
        self.line.insert(turn, (key.clone(), now));
        self.states.insert(key.clone(), State::InLine(turn));
    }

    fn wait_until(&mut self, key: &Key, due: Instant) {
        self.leave(key);
        self.timers.insert((due, key.clone()));
        self.states.insert(key.clone(), State::Waiting(due));
    }

    fn leave(&mut self, key: &Key) {
        match self.states.remove(key) {
            Some(State::InLine(turn)) => drop(self.line.remove(&turn)),
            Some(State::Waiting(due)) => drop(self.timers.remove(&(due, key.clone()))),
            _ => {}
        }
    }
}

/// The first pause and the longest.
fn pauses(retry: Retry) -> (Duration, Duration) {
    let (shortest, longest) = match retry {
        Retry::Now => (20, 30_000),
        Retry::Soon => (100, 2_000),
        Retry::Gently => (250, 24_000),
        Retry::Later => (1_000, 24_000),
    };
    (Duration::from_millis(shortest), Duration::from_millis(longest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(code: u16, retry_after: Option<u64>) -> Error {
        Error::Status { code, message: String::new(), retry_after: retry_after.map(Duration::from_secs) }
    }

    fn running(key: &Key, now: Instant) -> Schedule {
        let mut schedule = Schedule::default();
        schedule.add(key, Cause::Change, now);
        assert_eq!(schedule.next(now).as_ref(), Some(key));
        schedule
    }

    fn start_all(schedule: &mut Schedule, now: Instant) -> Vec<Key> {
        std::iter::from_fn(|| schedule.next(now)).collect()
    }

    #[test]
    fn changes_during_a_run_make_one_more_run() {
        let key = Key::from("a");
        let now = Instant::now();
        let mut schedule = running(&key, now);
        schedule.add(&key, Cause::Change, now);
        schedule.add(&key, Cause::Edit, now);
        assert_eq!(schedule.next(now), None);
        schedule.succeeded(&key, None, now);
        assert_eq!(start_all(&mut schedule, now), std::slice::from_ref(&key));
        schedule.succeeded(&key, None, now);
        assert!(schedule.states.is_empty() && schedule.has_caught_up(now));
    }

    #[test]
    fn pauses_double_to_a_limit_with_jitter() {
        let key = Key::from("a");
        let mut now = Instant::now();
        let mut schedule = running(&key, now);
        let mut waits = Vec::new();
        for chance in [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0] {
            schedule.failed(&key, &status(403, None), chance, now);
            let due = schedule.next_due(now).unwrap();
            waits.push((due - now).as_secs());
            now = due;
            assert!(schedule.next(now).is_some());
        }
        assert_eq!(waits, [1, 2, 5, 8, 16, 24, 30]);
    }

    #[test]
    fn an_edit_skips_the_pause_but_not_retry_after() {
        let key = Key::from("a");
        let now = Instant::now();
        let mut schedule = running(&key, now);
        schedule.failed(&key, &status(403, None), 0.0, now);
        schedule.add(&key, Cause::Change, now);
        assert_eq!(schedule.next(now), None);
        schedule.add(&key, Cause::Edit, now);
        assert!(schedule.next(now).is_some());
        schedule.failed(&key, &status(429, Some(40)), 0.0, now);
        schedule.add(&key, Cause::Edit, now);
        assert_eq!(schedule.next_due(now), Some(now + Duration::from_secs(40)));
    }

    #[test]
    fn a_time_that_the_job_asked_for_cuts_the_pause_short_but_not_retry_after() {
        let key = Key::from("a");
        let now = Instant::now();
        let soon = now + Duration::from_millis(10);
        for (retry_after, expected) in [(None, soon), (Some(40), now + Duration::from_secs(40))] {
            let mut schedule = running(&key, now);
            schedule.failed(&key, &status(403, retry_after), 1.0, now);
            schedule.run_no_later_than(&key, soon);
            assert_eq!(schedule.next_due(now), Some(expected));
        }
    }

    #[test]
    fn jobs_that_never_end_leave_room_for_a_fresh_change_and_the_urgent_job() {
        let mut now = Instant::now();
        let mut schedule = Schedule { urgent: Some("urgent".into()), ..Schedule::default() };
        (0..1000).for_each(|n| schedule.add(&n.to_string().into(), Cause::Edit, now));
        assert_eq!(start_all(&mut schedule, now).len(), MOST_PROMPT);
        schedule.add(&"urgent".into(), Cause::Edit, now);
        assert_eq!(start_all(&mut schedule, now), [Key::from("urgent")]);
        while let Some(due) = schedule.next_due(now) {
            now = due;
            start_all(&mut schedule, now);
        }
        assert_eq!(schedule.running.len(), MOST_RUNNING / 2);
        schedule.add(&"fresh".into(), Cause::Edit, now);
        assert_eq!(start_all(&mut schedule, now), [Key::from("fresh")]);
    }
}
