//! What still lets a principal in, as far as the cluster shows. Only if nothing does is a removal a revocation.

use super::AuditLine;
use super::audit::Kind;
use super::logins::login;
use super::logins::usage::accounts;
use crate::access::aws_auth::{ACCOUNTS, Lookup, Map, letter_case};
use crate::access::decide::Input;
use crate::access::ownership::Principal;
use crate::model::{Note, Reason};

pub struct Remaining<'a> {
    input: &'a Input,
    lookup: Lookup<'a>,
    accounts: Vec<&'a str>,
}

impl<'a> Remaining<'a> {
    pub fn new(input: &'a Input, map: &'a Map) -> Self {
        Self { input, lookup: Lookup::new(map), accounts: accounts(map) }
    }

    /// Turns a `Revoke` that ends no access into a `Remove`, and then says what keeps the access. An entry of ours
    /// needs no warning, since its deletion follows.
    pub fn correct(&self, line: &mut AuditLine) -> Option<Note> {
        if line.change != Kind::Revoke {
            return None;
        }
        let has_our_entry = self.has_our_entry(&principal(&line.arn));
        let note = self.beside_our_entry(&line.arn);
        if has_our_entry || note.is_some() {
            line.change = Kind::Remove;
        }
        note.filter(|_| !has_our_entry)
    }

    /// While the objects cannot be seen, the ledger says which there were.
    fn has_our_entry(&self, principal: &Principal) -> bool {
        let Some(known) = &self.input.entries else { return false };
        let was_there = self.input.ownership.ledger.entries.0.contains_key(principal);
        known.ours.contains_key(principal) || (was_there && !known.are_all_known())
    }

    pub fn has_line(&self, principal: &Principal) -> bool {
        self.line_arn(principal).is_some()
    }

    /// As the line in use spells it.
    pub fn line_arn(&self, principal: &Principal) -> Option<&'a str> {
        Some(&login(self.lookup.lines_of(principal))?.line.arn)
    }

    pub fn beside_our_entry(&self, arn: &str) -> Option<Note> {
        let message =
            format!("{arn} can still log in, since {}: remove that if the access should end", self.cause(arn)?);
        Some(Note::new(Reason::StillMapped, message))
    }

    fn cause(&self, arn: &str) -> Option<String> {
        let principal = principal(arn);
        if let Some(object) = self.input.entries.as_ref().and_then(|known| known.foreign.get(&principal)) {
            return Some(format!("it has the AccessEntry {}, which is not ours", object.key));
        }
        if let Some(line) = login(self.lookup.lines_of(&principal)) {
            return Some(format!("{} has a line for it that is not ours", line.list.key.name()));
        }
        if self.lookup.has_sso_line_for(arn) {
            return Some("an sso line in mapRoles matches it".into());
        }
        if self.lookup.broken_mentioning(&principal).is_some_and(|broken| !broken.is_lost) {
            return Some("a key of aws-auth that is beyond the operator's limits names it".into());
        }
        let account = arn.split(':').nth(4).filter(|account| self.accounts.contains(account))?;
        Some(format!("{ACCOUNTS} lets in all of the account {account}, with no groups"))
    }
}

fn principal(arn: &str) -> Principal {
    Principal::of_arn(&letter_case::in_ascii(arn))
}
