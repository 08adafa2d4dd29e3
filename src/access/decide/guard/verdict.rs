//! What the guard has to say after one look.

use std::time::Instant;

use jiff::SignedDuration;

use super::{LossKind, Settings};
use crate::model::{Note, Reason};

pub const CONFIRM: &str = "identity.revocationGuard.confirm";

#[derive(Debug, Default)]
pub struct Verdict {
    pub holds: Vec<Hold>,
    /// One for each batch that has just been let through by its digest.
    pub confirmed: Vec<Note>,
    /// A value of `confirm` matches nothing.
    pub stale_confirm: Option<Note>,
    pub has_begun_to_wait: bool,
    /// When to look again, even if nothing changes.
    pub due: Option<Instant>,
}

impl Verdict {
    /// How many losses wait for a confirmation.
    pub fn held(&self) -> usize {
        self.holds.iter().map(|hold| hold.arns.len()).sum()
    }
}

/// A batch that waits for its confirmation.
#[derive(Clone, Debug)]
pub struct Hold {
    pub kind: LossKind,
    /// In lower case, and sorted.
    pub arns: Vec<String>,
    pub digest: String,
    pub leaves_no_admin: bool,
    /// It has stopped changing, or has been announced as it is.
    pub is_steady: bool,
}

impl Hold {
    /// Such as "revocations".
    pub fn noun(&self) -> &'static str {
        let (one, many) = match self.kind {
            LossKind::Revocation => ("revocation", "revocations"),
            LossKind::Replacement => ("replacement of an access entry", "replacements of access entries"),
            LossKind::Demotion => ("demotion", "demotions"),
            LossKind::Retirement => ("removal of a line", "removals of lines"),
            LossKind::GoingBack => ("deletion of an access entry", "deletions of access entries"),
            LossKind::OtherCluster => ("move to another cluster", "moves to another cluster"),
        };
        if self.arns.len() == 1 { one } else { many }
    }

    /// Follows "since".
    pub fn cause(&self, settings: &Settings) -> String {
        match self.kind {
            LossKind::Retirement => "no admin would have a line in aws-auth any more".into(),
            LossKind::GoingBack => "identity.backend is aws-auth again".into(),
            LossKind::OtherCluster => {
                let name = "identity.accessEntries.clusterName";
                format!("{name} has changed, and the entries in the old cluster would be deleted")
            }
            _ if self.leaves_no_admin => "no admin would be left".into(),
            _ => {
                let window = SignedDuration::try_from(settings.window).unwrap_or(SignedDuration::MAX);
                format!("at most {} may go within {window:#}", settings.max)
            }
        }
    }

    /// What to check before confirming.
    pub fn advice(&self) -> &'static str {
        match self.kind {
            LossKind::Revocation | LossKind::Demotion if self.leaves_no_admin => {
                "If that is a mistake, restore the mappings. If not, first check that you have another way in as admin."
            }
            LossKind::Revocation | LossKind::Demotion => {
                "If that is a mistake, restore the mappings. If not, first check that each of these should lose access."
            }
            LossKind::Replacement => {
                "First check that each ARN is as `aws iam get-role` prints it, and that each mapping can be an access \
                 entry. The old entry is deleted before a new one is made."
            }
            LossKind::Retirement => {
                "First check that the entry lets the admin in: `aws eks list-access-entries` must name it for this very \
                 cluster, and as that admin `kubectl auth whoami` and `kubectl auth can-i '*' '*'` must succeed."
            }
            LossKind::GoingBack => {
                "First check with `aws eks describe-cluster` that the authentication mode is not API, which ignores \
                 aws-auth."
            }
            LossKind::OtherCluster => {
                "First check with `aws eks describe-cluster` that the new name is that of this very cluster. If not, \
                 put the old name back."
            }
        }
    }

    pub fn confirmed(&self) -> Note {
        let message = format!("{CONFIRM}={} lets {} {} through now", self.digest, self.arns.len(), self.noun());
        Note::new(Reason::Confirmed, message)
    }

    /// An Event is cut short, so the ARNs come last.
    pub fn announcement(&self, settings: &Settings) -> String {
        format!(
            "{CONFIRM}={} lets {} held {} through. The guard holds that since {}. {} It concerns {}",
            self.digest,
            self.arns.len(),
            self.noun(),
            self.cause(settings),
            self.advice(),
            self.arns.join(", ")
        )
    }
}

pub fn stale_confirm(value: &str) -> Note {
    let message = format!(
        "nothing that is held has the digest {value:?} that {CONFIRM} gives. A digest works once, so if it has done \
         its work, unset it. If not, use the digest of the latest RevocationsHeld Event"
    );
    Note::new(Reason::StaleConfirm, message)
}
