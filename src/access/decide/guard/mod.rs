//! The revocation guard: waits until a burst of revocations is complete, and holds a large one.
//!
//! The *pending* set is what would be revoked now with the guard off, less what is never held.
//! Nothing is stored. After a restart the same set is found again, and its wait begins afresh.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use ring::digest::{SHA256, digest};

use super::{Input, decide};
use crate::access::aws_auth::Map;
use crate::access::ownership::Principal;
use crate::model::{Note, Reason};

const CONFIRM: &str = "identity.revocationGuard.confirm";
/// In units of `settle`.
const LONGEST_WAIT: u32 = 6;
const DIGEST_BYTES: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub enabled: bool,
    pub max: usize,
    pub settle: Duration,
    pub confirm: Option<String>,
}

/// The revocations that the guard lets through.
pub enum Cleared {
    All,
    Only(HashSet<Principal>),
}

impl Cleared {
    pub fn includes(&self, principal: &Principal) -> bool {
        match self {
            Self::All => true,
            Self::Only(principals) => principals.contains(principal),
        }
    }
}

/// What the guard has to say after one look.
#[derive(Debug, Default)]
pub struct Verdict {
    /// How many revocations are pending, if that is more than `max` and they are not confirmed.
    pub held: usize,
    /// The digest that confirms them, while they are held.
    pub digest: Option<String>,
    /// Names them all, once the set has settled.
    pub announcement: Option<String>,
    /// The value of `confirm` matches nothing.
    pub stale_confirm: Option<Note>,
    pub has_begun_to_wait: bool,
    /// When to look again, even if nothing changes.
    pub due: Option<Instant>,
}

#[derive(Default)]
pub struct Guard {
    wait: Option<Wait>,
    /// Let through, but not yet written. What a failed write leaves of a set is not judged anew.
    cleared: HashSet<Principal>,
}

struct Wait {
    digest: String,
    is_over_max: bool,
    last_change: Instant,
    /// Since then the set has kept to its side of `max`, with no verdict.
    began: Instant,
    is_judged: bool,
}

impl Guard {
    pub fn review(&mut self, input: &Input, map: &Map, now: Instant) -> (Cleared, Verdict) {
        let settings = &input.settings.guard;
        if !settings.enabled {
            let stale_confirm = settings.confirm.as_deref().map(stale_confirm);
            return (Cleared::All, Verdict { stale_confirm, ..Verdict::default() });
        }
        let mut pending = withheld(input, map);
        self.cleared = pending.iter().map(|(_, principal)| *principal).filter(|it| self.cleared.contains(it)).collect();
        pending.retain(|(_, principal)| !self.cleared.contains(principal));
        let arns: Vec<_> = pending.iter().map(|(arn, _)| arn.as_str()).collect();
        let (passes, verdict) = self.judge(settings, &arns, now);
        if passes {
            self.cleared.extend(pending.iter().map(|(_, principal)| *principal));
        }
        (Cleared::Only(self.cleared.clone()), verdict)
    }

    /// A dry run revokes nothing, so the next look must judge the whole set again.
    pub fn forget_cleared(&mut self) {
        self.cleared.clear();
    }

    /// Says whether the set goes through.
    fn judge(&mut self, settings: &Settings, arns: &[&str], now: Instant) -> (bool, Verdict) {
        let digest = set_digest(arns);
        let is_confirmed =
            settings.confirm.as_ref().is_some_and(|confirm| confirm.trim().eq_ignore_ascii_case(&digest));
        let unmatched = settings.confirm.as_deref().filter(|_| !is_confirmed && self.cleared.is_empty());
        let mut verdict = Verdict { stale_confirm: unmatched.map(stale_confirm), ..Verdict::default() };
        let earlier = self.wait.take();
        if arns.is_empty() {
            return (false, verdict);
        }
        verdict.has_begun_to_wait = earlier.as_ref().is_none_or(|wait| wait.is_judged && wait.digest != digest);
        let wait = self.wait.insert(Wait::after(earlier, digest, arns.len() > settings.max, now));
        let settled = wait.last_change + settings.settle;
        let latest = wait.began + settings.settle * LONGEST_WAIT;
        // A confirmed set may be one that a larger prune is only passing through.
        let due = if wait.is_over_max && is_confirmed { settled } else { settled.min(latest) };
        let is_held = wait.is_over_max && !is_confirmed;
        wait.is_judged = now >= due;
        verdict.due = (!wait.is_judged).then_some(due);
        if is_held {
            verdict.held = arns.len();
            verdict.digest = Some(wait.digest.clone());
            verdict.announcement = wait.is_judged.then(|| announcement(&wait.digest, arns, settings.max));
        }
        (wait.is_judged && !is_held, verdict)
    }
}

impl Wait {
    fn after(earlier: Option<Self>, digest: String, is_over_max: bool, now: Instant) -> Self {
        let began = match earlier {
            Some(earlier) if earlier.digest == digest => return earlier,
            Some(earlier) if earlier.is_over_max == is_over_max && !earlier.is_judged => earlier.began,
            _ => now,
        };
        Self { digest, is_over_max, last_change: now, began, is_judged: false }
    }
}

/// Their ARNs in lower case, sorted.
fn withheld(input: &Input, map: &Map) -> Vec<(String, Principal)> {
    let decision = decide(input, map, &input.held, &Cleared::Only(HashSet::new()));
    let mut all: Vec<_> = decision.guarded().map(|it| (it.line.arn.to_lowercase(), it.line.principal)).collect();
    all.sort();
    all
}

/// Only letters, so that neither YAML nor `--set` takes it for a number.
fn set_digest(arns: &[&str]) -> String {
    let hash = digest(&SHA256, arns.join("\n").as_bytes());
    let halves = hash.as_ref()[..DIGEST_BYTES].iter().flat_map(|byte| [byte >> 4, byte & 15]);
    halves.map(|half| char::from(b'a' + half)).collect()
}

fn announcement(digest: &str, arns: &[&str], max: usize) -> String {
    format!(
        "{CONFIRM}={digest} lets {} held revocations through, which are more than the {max} that may go at once. \
         If they are a mistake, restore their mappings. They are {}",
        arns.len(),
        arns.join(", ")
    )
}

fn stale_confirm(confirm: &str) -> Note {
    let message = format!(
        "no set of revocations has the digest {confirm:?} that {CONFIRM} gives. If it has done its work, unset it, \
         or it will let the same set through again. If not, use the digest of the latest RevocationsHeld Event"
    );
    Note::new(Reason::StaleConfirm, message)
}
