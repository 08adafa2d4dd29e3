//! What a dry run says in place of each write.

use std::collections::HashMap;

use crate::access::decide::{Decision, LineChange, MappingOutcome, Removal, Request};
use crate::access::mapping::{Mapping, MappingId, Written};
use crate::model::{Note, Reason};

pub struct Preview<'a> {
    changes: HashMap<MappingId, &'a LineChange>,
    /// What would be revoked, now or once the guard lets it: an ARN by its owner.
    leaving: HashMap<MappingId, &'a str>,
}

impl<'a> Preview<'a> {
    pub fn of(decision: &'a Decision) -> Self {
        let leaving = decision.revocations().chain(decision.guarded());
        Self {
            changes: decision
                .lines
                .iter()
                .filter_map(|change| Some((change.request()?.mapping.owner, change)))
                .collect(),
            leaving: leaving.map(|removal| (removal.owner, &*removal.line.arn)).collect(),
        }
    }

    pub fn changes_the_line_of(&self, mapping: &Mapping) -> bool {
        self.changes.contains_key(&mapping.owner)
    }

    /// `note` is why the mapping does not get what it asks for.
    pub fn with_revocation(&self, mapping: &Mapping, note: &Note) -> Note {
        match self.leaving.get(&mapping.owner) {
            Some(arn) => Note::new(note.reason, format!("would revoke {arn}: {}", note.message)),
            None => note.clone(),
        }
    }

    /// None for a mapping that is not served.
    pub fn of_line(&self, outcome: &MappingOutcome, before: Written) -> Option<Note> {
        let Request { mapping, wanted, .. } = outcome.served()?;
        let arn = &wanted.arn.text;
        let mut message = match self.changes.get(&mapping.owner) {
            Some(LineChange::Add(_)) if wanted.arn.path_dropped => {
                format!("would add {arn}: with its path dropped, this access would start to work")
            }
            Some(LineChange::Add(_)) => format!("would add {arn}"),
            Some(LineChange::Restore(_)) => format!("would put {arn} back into aws-auth"),
            Some(LineChange::Retire(..)) => {
                format!("would remove {arn} from aws-auth, since its AccessEntry is synced")
            }
            Some(LineChange::Replace(..)) => format!("would update the line for {arn}"),
            Some(LineChange::Adopt(_)) => format!("would adopt the equal line for {arn}"),
            _ if matches!(outcome, MappingOutcome::Shares(_)) => {
                format!("would share the line for {arn} with an equal mapping")
            }
            _ => format!("would leave {arn} as it is"),
        };
        if let Some(old) = before.arn.filter(|old| before.owned.is_some() && !old.eq_ignore_ascii_case(arn)) {
            message += &format!(", and would give up {old}");
        }
        Some(Note::new(Reason::DryRun, message))
    }
}

/// `next` is a verb, such as "create".
pub fn of_entry(next: &str) -> Note {
    Note::new(Reason::DryRun, format!("would {next} its AccessEntry"))
}

pub fn of_revocation(removal: &Removal) -> Note {
    Note::new(Reason::DryRun, format!("would revoke {}", removal.line.arn))
}
