//! The allow-lists, which bound what an IAMIdentityMapping may ask for.
//!
//! A pattern has `*` for any text and `?` for one character. A name is allowed only if it is allowed
//! whatever its placeholders become, so a placeholder can only be part of what a `*` stands for.

use super::placeholders;
use crate::access::Grant;
use crate::model::{Note, Reason};

const RESERVED: &str = "system:";
const LONGEST_SHOWN: usize = 200;

/// A list that is None is unset. An empty one allows nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllowLists {
    pub accounts: Option<Vec<String>>,
    pub groups: Option<Vec<String>>,
    pub usernames: Option<Vec<String>>,
}

impl AllowLists {
    /// Says which value is outside which list.
    pub fn check(&self, arn: &str, grant: &Grant) -> Result<(), Note> {
        if self.accounts.is_none() && self.groups.is_none() && self.usernames.is_none() {
            return Ok(());
        }
        let account = arn.split(':').nth(4).unwrap_or_default();
        check("account", account, self.accounts.as_deref())?;
        grant.groups().try_for_each(|group| check("group", group, self.groups.as_deref()))?;
        check("username", grant.username(), self.usernames.as_deref())
    }
}

fn check(kind: &str, name: &str, patterns: Option<&[String]>) -> Result<(), Note> {
    let Some(hint) = objection(name, patterns) else { return Ok(()) };
    let name = &name[..name.floor_char_boundary(LONGEST_SHOWN)];
    let list = patterns.map_or_else(|| "unset".into(), |patterns| format!("{patterns:?}"));
    let message = format!("the {kind} {name:?} is not allowed by identity.allow.{kind}s: {hint}. The list is {list}");
    Err(Note::new(Reason::NotAllowed, message))
}

/// None if `name` is allowed.
fn objection(name: &str, patterns: Option<&[String]>) -> Option<&'static str> {
    // An aggregated API server gets names in HTTP headers, which lose such spaces.
    if name.trim() != name {
        return Some("it starts or ends with a space");
    }
    let is_reserved = name.starts_with(RESERVED);
    let is_listed = |patterns: &[String]| {
        patterns.iter().any(|pattern| (!is_reserved || pattern.starts_with(RESERVED)) && matches(pattern, name))
    };
    let has_placeholder = placeholders::find(name).next().is_some();
    match patterns.map_or(!is_reserved, is_listed) {
        false if is_reserved => Some("a name that starts with system: needs a pattern that starts with system:"),
        false if has_placeholder => Some("no pattern matches it, and a placeholder matches only inside a *"),
        false => Some("no pattern matches it"),
        true if could_become_reserved(name) => {
            Some("its placeholder could make it start with system:, so add a prefix")
        }
        true if has_placeholder && has_stray_brace(name) => Some("its braces could become another placeholder"),
        true => None,
    }
}

/// An account's number is digits, and nobody's choice.
fn could_become_reserved(name: &str) -> bool {
    placeholders::find(name).next().is_some_and(|(offset, first)| {
        first != placeholders::ACCOUNT_ID && offset < RESERVED.len() && RESERVED.starts_with(&name[..offset])
    })
}

/// The authenticator fills in one placeholder after another, so one can complete the next.
fn has_stray_brace(name: &str) -> bool {
    name.matches(['{', '}']).count() > "{{}}".len() * placeholders::find(name).count()
}

fn matches(mut pattern: &str, mut name: &str) -> bool {
    // The pattern after the last `*`, and the name after what that `*` has taken so far.
    let mut after_star = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            if rest.is_empty() {
                return true;
            }
            pattern = rest;
            after_star = Some((pattern, name));
        } else if name.is_empty() {
            return pattern.is_empty();
        } else if let Some(rests) = match_one(pattern, name) {
            (pattern, name) = rests;
        } else if let Some((star_pattern, star_name)) = after_star {
            pattern = star_pattern;
            name = without_first(star_name);
            after_star = Some((pattern, name));
        } else {
            return false;
        }
    }
}

/// What is left of both, if their first characters match.
fn match_one<'p, 'n>(pattern: &'p str, name: &'n str) -> Option<(&'p str, &'n str)> {
    let mut pattern_chars = pattern.chars();
    let mut name_chars = name.chars();
    let expected = pattern_chars.next()?;
    let found = name_chars.next()?;
    let is_match = (expected == '?' || expected == found) && placeholders::at_start(name).is_none();
    is_match.then_some((pattern_chars.as_str(), name_chars.as_str()))
}

/// Without its first character, or the whole placeholder that it starts with.
fn without_first(name: &str) -> &str {
    let length = placeholders::at_start(name).map_or_else(|| name.ceil_char_boundary(1), str::len);
    &name[length..]
}
