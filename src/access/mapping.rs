//! What one mapping asks for, checked once, as it is read.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::arn::{self, Arn};
use super::record::{Digest, Principal};
use crate::reason::{Note, Reason};

const PLACEHOLDERS: [&str; 5] = ["AccountID", "SessionName", "SessionNameRaw", "AccessKeyID", "EC2PrivateDNSName"];

/// What a principal becomes. The order of groups means nothing.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    pub username: String,
    pub groups: Vec<String>,
}

impl Grant {
    fn group_set(&self) -> BTreeSet<&str> {
        self.groups.iter().map(String::as_str).collect()
    }

    pub fn digest(&self) -> Digest {
        Digest::of(std::iter::once(self.username.as_str()).chain(self.group_set()))
    }

    pub fn is_for_nodes(&self) -> bool {
        self.groups.iter().any(|group| group == "system:nodes")
    }
}

impl PartialEq for Grant {
    fn eq(&self, other: &Self) -> bool {
        self.username == other.username && (self.groups == other.groups || self.group_set() == other.group_set())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub arn: Arn,
    pub principal: Principal,
    pub grant: Grant,
    pub digest: Digest,
    pub warnings: Vec<Note>,
}

/// What a mapping says, as it was written.
#[derive(Deserialize)]
pub struct Spec {
    pub arn: String,
    pub username: String,
    pub groups: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Spec")]
pub struct Checked {
    pub canonical_arn: String,
    pub wanted: Result<Wanted, Note>,
}

impl From<Spec> for Checked {
    fn from(spec: Spec) -> Self {
        let grant = Grant { username: spec.username, groups: spec.groups.unwrap_or_default() };
        let wanted = arn::parse(&spec.arn).map(|(arn, mut warnings)| {
            warnings.extend(placeholder_warnings(&grant));
            Wanted { principal: Principal::of_arn(&arn.text), arn, digest: grant.digest(), grant, warnings }
        });
        Self { canonical_arn: arn::canonical(&spec.arn), wanted }
    }
}

fn placeholder_warnings(grant: &Grant) -> Vec<Note> {
    let mut warnings = Vec::new();
    let texts = || std::iter::once(&grant.username).chain(&grant.groups);
    let known = |rest: &str| rest.split_once("}}").is_some_and(|(name, _)| PLACEHOLDERS.contains(&name));
    if let Some(text) = texts().find(|text| !text.split("{{").skip(1).all(known)) {
        let message = format!(
            "{text:?} has a placeholder that stays literal text; the known ones are {}",
            PLACEHOLDERS.join(", ")
        );
        warnings.push(Note::new(Reason::UnknownPlaceholder, message));
    }
    if let Some(text) = texts().find(|text| ["{{SessionName}}", "{{SessionNameRaw}}"].contains(&text.as_str())) {
        let message = format!("whoever assumes the role picks {text}, and so their Kubernetes name: give it a prefix");
        warnings.push(Note::new(Reason::CallerChoosesName, message));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("dev:{{SessionName}}", "")]
    #[case("{{SessionNameRaw}}", "CallerChoosesName")]
    #[case("dev:{{ SessionName }}", "UnknownPlaceholder")]
    #[case("{{AccountID}}:{{sessionname}}", "UnknownPlaceholder")]
    fn placeholders_are_checked(#[case] username: &str, #[case] expected: &str) {
        let warnings = placeholder_warnings(&Grant { username: username.into(), groups: Vec::new() });
        assert_eq!(warnings.iter().map(|note| note.reason.as_str()).collect::<String>(), expected);
    }
}
