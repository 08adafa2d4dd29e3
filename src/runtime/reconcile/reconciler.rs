//! What a controller is to the runtime, and how an admission review reaches its rules.

use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::LocalBoxFuture;
use tokio::sync::oneshot;

use super::context::Context;
use crate::model::{Note, Reason};
use crate::runtime::cache::{Loads, Phase, worst};
use crate::runtime::client::Error;

/// Inside the five seconds that the chart gives the webhook.
const LOAD_DEADLINE: Duration = Duration::from_secs(3);
/// A conflict may be with an object that was deleted a moment ago, which a watch is about to say.
const CONFLICT_GRACE: Duration = Duration::from_millis(400);
const POLL: Duration = Duration::from_millis(10);

/// Warnings, or the reason for a refusal.
pub type Verdict = Result<Vec<Note>, Note>;

/// A controller's caches, with what it does from them. A leader opens one for each term. A follower
/// has one only to answer admission reviews.
pub trait Reconciler {
    /// Reconciles until the process stops, through [`Context::drive`].
    fn lead<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, ()>;

    /// Decides on an object at admission, as the controller would if it were stored.
    fn judge(&self, _object: &str) -> Result<Verdict, Error> {
        Ok(Ok(Vec::new()))
    }

    /// The caches that [`Self::judge`] reads.
    fn judged_from(&self) -> Vec<&dyn Loads> {
        Vec::new()
    }
}

/// An object's JSON, on its way from the webhook to a controller's thread.
pub struct Review {
    pub object: String,
    pub verdict: oneshot::Sender<Verdict>,
}

impl Review {
    /// Judges from the caches alone. `current` may give another reconciler as leadership changes.
    pub async fn answer(self, current: impl Fn() -> Rc<dyn Reconciler>) {
        let started = Instant::now();
        // A review whose sender has gone holds memory that no longer counts against the webhook's limit.
        while !self.verdict.is_closed() {
            let seen = Caches::of(&*current());
            let verdict = current().judge(&self.object);
            let verdict = verdict.unwrap_or_else(|error| Err(Note::undecodable(&error.to_string())));
            let deadline = started + patience(&verdict, seen.phase);
            while Caches::of(&*current()) == seen && Instant::now() < deadline && !self.verdict.is_closed() {
                tokio::time::sleep(POLL).await;
            }
            if Instant::now() >= deadline {
                return drop(self.verdict.send(with_caveat(verdict, seen.phase)));
            }
        }
    }
}

#[derive(PartialEq)]
struct Caches {
    phase: Phase,
    changes: u64,
}

impl Caches {
    fn of(reconciler: &dyn Reconciler) -> Self {
        let caches = reconciler.judged_from();
        Self { phase: worst(&caches), changes: caches.iter().map(|cache| cache.object_changes()).sum() }
    }
}

/// How long it is worth waiting for the caches to change the verdict.
fn patience(verdict: &Verdict, phase: Phase) -> Duration {
    match verdict {
        Err(note) if !note.reason.is_conflict() => Duration::ZERO,
        _ if phase == Phase::Loading => LOAD_DEADLINE,
        Err(_) => CONFLICT_GRACE,
        Ok(_) => Duration::ZERO,
    }
}

fn with_caveat(verdict: Verdict, phase: Phase) -> Verdict {
    let message = "other objects could not be read, so conflicts with them will show only in status";
    let caveat = (phase > Phase::Missing).then(|| Note::new(Reason::NotChecked, message));
    verdict.map(|warnings| warnings.into_iter().chain(caveat).collect())
}
