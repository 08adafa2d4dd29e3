//! Finds a principal's lines across both lists: which one is ours, and what the others say.

use std::collections::HashSet;

use super::splice::spell;
use super::{Broken, Key, Line, List, Map, NewLine, letter_case};
use crate::access::mapping::Wanted;
use crate::access::ownership::{Claim, Principal};
use crate::model::{Note, Reason};

/// A line, and where it is.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub list: &'a List,
    pub index: usize,
    pub line: &'a Line,
}

impl Located<'_> {
    pub fn is(&self, other: &Self) -> bool {
        self.list.key == other.list.key && self.index == other.index
    }

    /// Such as `mapRoles[0]`.
    pub fn position(&self) -> String {
        format!("{}[{}]", self.list.key.name(), self.index)
    }

    pub fn is_aliased(&self) -> bool {
        self.list.items.get(self.index).is_some_and(|item| item.is_aliased)
    }

    /// The bytes that its text takes.
    pub fn size(&self) -> usize {
        self.list.text_of(self.index).len()
    }

    /// Of the lines that have the same, the authenticator keeps the last.
    pub fn filed_under(&self) -> (Key, String) {
        match self.list.key {
            Key::Roles => (Key::Roles, letter_case::filed_under(&self.line.arn)),
            Key::Users => (Key::Users, self.line.arn.to_string()),
        }
    }

    pub fn is_in_our_spelling(&self) -> bool {
        let ours = spell(self.list, NewLine { arn: &self.line.arn, grant: &self.line.grant });
        self.list.text_of(self.index).lines().eq(ours.lines())
    }
}

pub struct Lookup<'a> {
    pub map: &'a Map,
    /// Sorted by principal, and then in the order of the text.
    lines: Vec<Located<'a>>,
    sso: Vec<&'a Line>,
}

impl<'a> Lookup<'a> {
    pub fn new(map: &'a Map) -> Self {
        let mut lines = Vec::with_capacity(map.readable().map(|list| list.items.len()).sum());
        for list in map.readable() {
            lines.extend(list.lines().map(|(index, line)| Located { list, index, line }));
        }
        lines.sort_by_key(|located| located.line.principal);
        let sso = lines.iter().map(|located| located.line).filter(|line| line.is_sso).collect();
        Self { map, lines, sso }
    }

    /// The lines of each principal.
    pub fn by_principal(&self) -> impl Iterator<Item = &[Located<'a>]> {
        self.lines.chunk_by(|one, other| one.line.principal == other.line.principal)
    }

    pub fn lines_of(&self, principal: &Principal) -> &[Located<'a>] {
        let rest = &self.lines[self.lines.partition_point(|located| located.line.principal < *principal)..];
        &rest[..rest.iter().take_while(|located| located.line.principal == *principal).count()]
    }

    /// A key that cannot be read, and may have a line for the principal.
    pub fn broken_mentioning(&self, principal: &Principal) -> Option<&'a Broken> {
        self.map.broken().find(|broken| broken.mention_of(principal).is_some())
    }

    /// The line that says what a claim says we wrote, in our spelling if there is a choice.
    pub fn as_claimed(&self, principal: &Principal, claim: &Claim) -> Option<Located<'a>> {
        let lines = self.lines_of(principal);
        let is_as_written = |located: &&Located| located.line.digest == claim.grant;
        let is_respelled = |located: &&Located| lines.len() > 1 && !located.is_in_our_spelling();
        lines.iter().filter(is_as_written).min_by_key(is_respelled).copied()
    }

    /// The principal's line, if it surely has just one.
    pub fn only_line(&self, principal: &Principal) -> Option<Located<'a>> {
        match self.lines_of(principal) {
            [only] if self.broken_mentioning(principal).is_none() => Some(*only),
            _ => None,
        }
    }

    /// The principal's lines apart from `ours`.
    pub fn foreign(&self, principal: &Principal, ours: Option<Located>) -> Vec<Located<'a>> {
        let is_foreign = |located: &&Located| ours.is_none_or(|ours| !ours.is(located));
        self.lines_of(principal).iter().filter(is_foreign).copied().collect()
    }

    pub fn has_sso_line_for(&self, arn: &str) -> bool {
        self.sso.iter().any(|line| line.sso_matches(arn))
    }

    /// Says why `wanted` cannot stand beside the principal's `foreign` lines.
    pub fn conflict(&self, foreign: &[Located], wanted: &Wanted) -> Option<Note> {
        let arn = &wanted.arn.text;
        let differing = in_use(foreign).into_iter().find(|located| located.line.grant != wanted.grant);
        let blocking = || foreign.iter().find(|located| !letter_case::can_match(&located.line.arn));
        let found = match differing {
            Some(Located { list, line, .. }) => {
                let key = list.key.name();
                let username = line.grant.username();
                let groups: Vec<_> = line.grant.groups().collect();
                format!("{key} already maps {arn} to the user {username:?} with the groups {groups:?}")
            }
            None if self.has_sso_line_for(arn) => {
                format!("an sso line in mapRoles also matches {arn}")
            }
            None => format!(
                "{} has {arn} with a dotted capital I, which can keep it from logging in",
                blocking()?.position()
            ),
        };
        let message = format!("{found}, and that line is not ours: remove it, or make this mapping equal to it");
        Some(Note::new(Reason::ForeignEntryConflict, message))
    }
}

/// Of one principal's lines, those that the authenticator may use: those that it keeps of `mapRoles`, or else of `mapUsers`.
pub fn in_use<'a>(lines: &[Located<'a>]) -> Vec<Located<'a>> {
    let mut filed = HashSet::new();
    let kept = lines.iter().rev().filter(|located| lines.len() == 1 || filed.insert(located.filed_under()));
    let mut used: Vec<_> = kept.filter(|located| letter_case::can_match(&located.line.arn)).copied().collect();
    if used.iter().any(|located| located.list.key == Key::Roles) {
        used.retain(|located| located.list.key == Key::Roles);
    }
    used
}
