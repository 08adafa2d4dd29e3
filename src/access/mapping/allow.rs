//! The allow-lists, which bound what an IAMIdentityMapping may ask for.
//!
//! A pattern has `*` for any text and `?` for one character. A name is allowed only if it is allowed
//! whatever its placeholders become, so a placeholder can only be part of what a `*` stands for.

use super::placeholders;
use crate::access::Grant;
use crate::model::{Note, Reason};
use crate::rbac::Name;

/// A name that starts with one of these needs a pattern that starts with it too.
const RESERVED: [&str; 2] = ["system:", "eks:"];
/// For what is granted already. Windows nodes have an `eks:` group, and revoking that would cut them off.
const RESERVED_FOR_OLD_GRANTS: [&str; 1] = ["system:"];
const LONGEST_SHOWN: usize = 200;

/// A list that is None is unset. An empty one allows nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllowLists {
    pub accounts: Option<Vec<String>>,
    pub groups: Option<Vec<String>>,
    pub usernames: Option<Vec<String>>,
}

pub fn is_reserved(name: &str) -> bool {
    RESERVED.iter().any(|prefix| name.starts_with(prefix))
}

impl AllowLists {
    /// Says which value of a new grant is outside which list.
    pub fn check(&self, arn: &str, grant: &Grant) -> Result<(), Note> {
        self.check_with(&RESERVED, arn, grant)
    }

    /// Whether a grant that is in force may stay.
    pub fn lets_stay(&self, arn: &str, grant: &Grant) -> bool {
        self.check_with(&RESERVED_FOR_OLD_GRANTS, arn, grant).is_ok()
    }

    /// Whether a new grant may have this username or group.
    pub fn admits(&self, name: &Name) -> bool {
        let patterns = match name {
            Name::Group(_) => &self.groups,
            Name::User(_) => &self.usernames,
        };
        let has_an_account = self.accounts.as_ref().is_none_or(|accounts| !accounts.is_empty());
        *self == Self::default() || (has_an_account && objection(name.text(), patterns.as_deref(), &RESERVED).is_none())
    }

    fn check_with(&self, reserved: &[&str], arn: &str, grant: &Grant) -> Result<(), Note> {
        if self.accounts.is_none() && self.groups.is_none() && self.usernames.is_none() {
            return Ok(());
        }
        let account = arn.split(':').nth(4).unwrap_or_default();
        check("account", account, self.accounts.as_deref(), reserved)?;
        grant.groups().try_for_each(|group| check("group", group, self.groups.as_deref(), reserved))?;
        check("username", grant.username(), self.usernames.as_deref(), reserved)
    }
}

fn check(kind: &str, name: &str, patterns: Option<&[String]>, reserved: &[&str]) -> Result<(), Note> {
    let Some(hint) = objection(name, patterns, reserved) else { return Ok(()) };
    let name = &name[..name.floor_char_boundary(LONGEST_SHOWN)];
    let list = patterns.map_or_else(|| "unset".into(), |patterns| format!("{patterns:?}"));
    let message = format!("the {kind} {name:?} is not allowed by identity.allow.{kind}s: {hint}. The list is {list}");
    Err(Note::new(Reason::NotAllowed, message))
}

/// None if `name` is allowed.
fn objection(name: &str, patterns: Option<&[String]>, reserved: &[&str]) -> Option<String> {
    // An aggregated API server gets names in HTTP headers, which lose such spaces.
    if name.trim() != name {
        return Some("it starts or ends with a space".into());
    }
    let prefix = reserved.iter().find(|prefix| name.starts_with(*prefix));
    let is_listed = |patterns: &[String]| {
        let mut usable = patterns.iter().filter(|pattern| prefix.is_none_or(|prefix| pattern.starts_with(prefix)));
        usable.any(|pattern| matches(pattern, name))
    };
    let has_placeholder = placeholders::find(name).next().is_some();
    if !patterns.map_or(prefix.is_none(), is_listed) {
        return Some(match prefix {
            Some(prefix) => format!("a name that starts with {prefix} needs a pattern that starts with {prefix}"),
            None if has_placeholder => "no pattern matches it, and a placeholder matches only inside a *".into(),
            None => "no pattern matches it".into(),
        });
    }
    if let Some(prefix) = reserved.iter().find(|prefix| could_come_to_start_with(prefix, name)) {
        return Some(format!("its placeholder could make it start with {prefix}, so add a prefix"));
    }
    (has_placeholder && has_stray_brace(name)).then(|| "its braces could become another placeholder".into())
}

/// An account's number is digits, and nobody's choice.
fn could_come_to_start_with(prefix: &str, name: &str) -> bool {
    placeholders::find(name).next().is_some_and(|(offset, first)| {
        first != placeholders::ACCOUNT_ID && offset < prefix.len() && prefix.starts_with(&name[..offset])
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
