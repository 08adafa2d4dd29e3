//! Which lines are ours in one snapshot: those that the ledger claims, and those that we took away and that
//! have come back.

use std::collections::HashSet;
use std::rc::Rc;

use super::Input;
use crate::access::aws_auth::{AwsAuth, Line, Lookup};
use crate::access::ownership::{Claim, Ledger, Principal, Record};
use crate::model::Note;

#[derive(Clone, Debug, Default)]
pub struct Ownership {
    pub ledger: Rc<Ledger>,
    pub record: Rc<Record>,
    /// Those whose lines have come back, and stay because an annotation on aws-auth says so.
    pub let_stay: HashSet<Principal>,
}

/// What a plan that is to be written must know, since a line is claimed before it is written.
#[derive(Clone)]
pub struct Claiming {
    /// The ledger as the next leader would find it.
    pub stored: Option<Rc<Ledger>>,
    /// Why that cannot be changed now.
    pub problem: Option<Note>,
}

impl Ownership {
    /// The input's own ownership is not looked at.
    pub fn of(ledger: Rc<Ledger>, aws_auth: &AwsAuth, input: &Input) -> Self {
        let mut record = ledger.lines.clone();
        if ledger.ended.0.is_empty() {
            return Self { ledger, record: record.into(), let_stay: HashSet::new() };
        }
        let lookup = Lookup::new(&aws_auth.map);
        let is_back = |it: &&Principal| !record.0.contains_key(it) && !lookup.lines_of(it).is_empty();
        let let_stay: HashSet<_> = aws_auth.lines_to_keep.iter().filter(is_back).copied().collect();
        for line in returned_lines(&ledger, &lookup, input) {
            if let Some(claim) = claim_to_returned(line, input).filter(|_| !let_stay.contains(&line.principal)) {
                record.0.entry(line.principal).or_insert(claim);
            }
        }
        Self { ledger, record: record.into(), let_stay }
    }
}

/// EKS may have written a node's line anew, for a new node group.
fn returned_lines<'a>(ledger: &Ledger, lookup: &Lookup<'a>, input: &Input) -> Vec<&'a Line> {
    let unclaimed = ledger.ended.0.iter().filter(|((principal, _), _)| !ledger.lines.0.contains_key(principal));
    let lines = unclaimed.filter_map(|((principal, grant), ended)| {
        let line = lookup.lines_of(principal).iter().find(|located| located.line.digest == *grant)?.line;
        let is_remembered = ended.is_recent(input.now) || ledger.guard.holds_revocation_of(principal);
        (is_remembered && !line.grant.is_a_node()).then_some(line)
    });
    lines.collect()
}

/// Beside an entry, the line does nothing while the entry's mapping lasts, and must go when the entry does.
fn claim_to_returned(line: &Line, input: &Input) -> Option<Claim> {
    let Some(entry) = input.entries.as_ref().and_then(|known| known.living(&line.principal)) else {
        return Some(Claim::to_returned(line.digest));
    };
    let is_wanted = input.is_still_wanted(&line.principal, &entry.claim);
    (!is_wanted).then(|| Claim { grant: line.digest, ..entry.claim.clone() })
}
