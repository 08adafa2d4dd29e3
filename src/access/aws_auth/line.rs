//! What the authenticator makes of one item of a list.
//!
//! Go's JSON decoder matches field names ignoring case, visits them in sorted order, and skips a
//! value of the wrong type.

use std::rc::Rc;

use super::{Key, letter_case};
use crate::access::Grant;
use crate::access::ownership::{Digest, Principal};
use crate::go_yaml::Value;

pub const PARTITIONS: [&str; 8] =
    ["aws", "aws-cn", "aws-us-gov", "aws-iso", "aws-iso-b", "aws-iso-e", "aws-iso-f", "aws-eusc"];

/// One mapping in aws-auth, however many lines of text it takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// As written. For an `sso` line, the pattern that it stands for, ending in `*`.
    pub arn: Rc<str>,
    pub principal: Principal,
    pub grant: Grant,
    pub digest: Digest,
    pub is_sso: bool,
    /// It has a field that we would not write, or one of the wrong type.
    pub has_other_fields: bool,
}

impl Line {
    /// None if the authenticator drops the item.
    pub(super) fn read(key: Key, item: &Value) -> Option<Self> {
        let arn = text_field(item, key.arn_field()).unwrap_or_default();
        let sso = if key == Key::Roles { sso_values(item) } else { Vec::new() };
        let arn: Rc<str> = match (arn.is_empty(), sso.is_empty()) {
            (false, true) => arn.into(),
            (true, false) => sso_pattern(&sso)?.into(),
            _ => return None,
        };
        let grant = Grant::new(text_field(item, "username").unwrap_or_default(), groups(item));
        Some(Self {
            principal: Principal::of_arn(&letter_case::in_ascii(&arn)),
            arn,
            digest: grant.digest(),
            grant,
            is_sso: !sso.is_empty(),
            has_other_fields: has_other_fields(key, item),
        })
    }

    /// Whether this is an `sso` line for the role `arn`, in any partition.
    pub fn sso_matches(&self, arn: &str) -> bool {
        self.is_sso && sso_pattern_matches(&self.arn, arn)
    }
}

/// `pattern` is the ARN of an `sso` line.
pub fn sso_pattern_matches(pattern: &str, arn: &str) -> bool {
    let start_of_role = pattern.split_once(":iam:").and_then(|(_, rest)| rest.strip_suffix('*'));
    start_of_role.is_some_and(|start| arn.to_lowercase().contains(&start.to_lowercase()))
}

/// Go also takes the long s for an s.
fn is_name(written: &str, name: &str) -> bool {
    let folded = written.chars().map(|letter| if letter == 'ſ' { 's' } else { letter.to_ascii_lowercase() });
    folded.eq(name.chars())
}

fn values<'v, 'a>(map: &'v Value<'a>, name: &'static str) -> impl Iterator<Item = &'v Value<'a>> {
    let named = map.fields().iter().filter(move |field| field.name().is_some_and(|written| is_name(written, name)));
    named.map(|field| &field.value)
}

fn text_field<'v>(map: &'v Value, name: &'static str) -> Option<&'v str> {
    values(map, name).filter_map(Value::text).last()
}

/// A group that is not text keeps what an earlier spelling of the field had in its place, or is empty.
fn groups<'v>(item: &'v Value) -> Vec<&'v str> {
    let mut groups = Vec::new();
    let mut count = 0;
    for value in values(item, "groups") {
        let list: &[Value] = match value {
            Value::List(list) => list,
            Value::Null => &[],
            _ => continue,
        };
        count = list.len();
        groups.resize(if count == 0 { 0 } else { count.max(groups.len()) }, "");
        for (group, value) in groups.iter_mut().zip(list) {
            *group = value.text().unwrap_or(group);
        }
    }
    groups.truncate(count);
    groups
}

/// The values of `sso` after the last null, which Go reads into one another.
fn sso_values<'v, 'a>(item: &'v Value<'a>) -> Vec<&'v Value<'a>> {
    let mut found = Vec::new();
    for value in values(item, "sso") {
        match value {
            Value::Null => found.clear(),
            _ => found.push(value),
        }
    }
    found
}

fn sso_pattern(sso: &[&Value]) -> Option<String> {
    let field = |name| sso.iter().rev().find_map(|value| text_field(value, name)).unwrap_or_default();
    let account = field("accountid");
    let permission_set = field("permissionsetname");
    let partition = Some(field("partition")).filter(|given| !given.is_empty()).unwrap_or("aws");
    let is_valid = account.len() == 12
        && account.bytes().all(|byte| byte.is_ascii_digit())
        && (1..=32).contains(&permission_set.len())
        && permission_set.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_+=,.@-".contains(&byte))
        && PARTITIONS.contains(&partition);
    is_valid.then(|| format!("arn:{partition}:iam::{account}:role/AWSReservedSSO_{permission_set}_*"))
}

fn has_other_fields(key: Key, item: &Value) -> bool {
    !item.fields().iter().all(|field| {
        let is = |name| field.name().is_some_and(|written| is_name(written, name));
        match &field.value {
            Value::Text(_) => is(key.arn_field()) || is("username"),
            Value::List(groups) => is("groups") && groups.iter().all(|group| group.text().is_some()),
            Value::Null => is("groups") || is("username"),
            _ => false,
        }
    })
}
