//! What one mapping asks for, checked once, as it is read.

use serde::Deserialize;

use super::arn::{self, Arn};
use super::aws_auth::edit::NewEntry;
use super::grant::Grant;
use super::record::{Digest, ON_DELETE, OnDelete, Principal};
use crate::reason::{Note, Reason};

const PLACEHOLDERS: [&str; 5] = ["AccountID", "SessionName", "SessionNameRaw", "AccessKeyID", "EC2PrivateDNSName"];
const SESSION_NAMES: [&str; 2] = ["{{SessionName}}", "{{SessionNameRaw}}"];
const NODE_NAME: &str = "{{EC2PrivateDNSName}}";

/// An IAMIdentityMapping, or an item of the chart's `identity.mappings`.
#[derive(Clone, Debug)]
pub struct Mapping<'a> {
    pub name: &'a str,
    pub from_chart: bool,
    /// Stands for it in the ownership record.
    pub owner: Digest,
    /// None if its spec cannot be decoded, which is no reason to revoke anything.
    pub wanted: Option<&'a Result<Wanted, Note>>,
    pub on_delete: OnDelete,
}

impl<'a> Mapping<'a> {
    /// What it asks for, if that is valid.
    pub fn valid(&self) -> Option<&'a Wanted> {
        self.wanted?.as_ref().ok()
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

impl Wanted {
    pub fn entry(&self) -> NewEntry<'_> {
        NewEntry { arn: &self.arn.text, grant: &self.grant }
    }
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
        let grant = Grant::new(&spec.username, spec.groups.iter().flatten().map(String::as_str));
        let wanted = arn::parse(&spec.arn).map(|(arn, mut warnings)| {
            warnings.extend(empty_username(&grant));
            warnings.extend(unknown_placeholder(&grant));
            warnings.extend(if arn.has_no_session() { no_session(&grant) } else { caller_chooses_name(&grant) });
            Wanted { principal: Principal::of_arn(&arn.text), arn, digest: grant.digest(), grant, warnings }
        });
        Self { canonical_arn: arn::canonical(&spec.arn), wanted }
    }
}

/// Reads a mapping's on-delete annotation.
pub fn on_delete(annotation: Option<&str>) -> Result<OnDelete, Note> {
    OnDelete::parse(annotation).ok_or_else(|| {
        let given = annotation.unwrap_or_default();
        Note::new(Reason::InvalidOnDelete, format!("{ON_DELETE} is {given:?}, which is ignored: use keep or remove"))
    })
}

fn empty_username(grant: &Grant) -> Option<Note> {
    let message = "the username is empty, so audit logs name nobody and some APIs answer Unauthorized: set one";
    grant.username().trim().is_empty().then(|| Note::new(Reason::EmptyUsername, message))
}

fn unknown_placeholder(grant: &Grant) -> Option<Note> {
    let is_known = |rest: &str| rest.split_once("}}").is_some_and(|(name, _)| PLACEHOLDERS.contains(&name));
    let name = grant.names().find(|name| !name.split("{{").skip(1).all(is_known))?;
    let known = PLACEHOLDERS.join(", ");
    let message = format!("{name:?} has a placeholder that stays literal text; the known ones are {known}");
    Some(Note::new(Reason::UnknownPlaceholder, message))
}

fn caller_chooses_name(grant: &Grant) -> Option<Note> {
    let name = grant.names().find(|name| SESSION_NAMES.contains(name))?;
    let message = format!("whoever assumes the role picks {name}, and so their Kubernetes name: give it a prefix");
    Some(Note::new(Reason::CallerChoosesName, message))
}

fn no_session(grant: &Grant) -> Option<Note> {
    let is_used = |placeholder: &&str| grant.names().any(|name| name.contains(placeholder));
    let placeholder = [NODE_NAME].into_iter().chain(SESSION_NAMES).find(is_used)?;
    let effect = if placeholder == NODE_NAME { "denies every login" } else { "becomes empty" };
    let message = format!("an IAM user has no session, so {placeholder} {effect}: write the name itself");
    Some(Note::new(Reason::NoSession, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("iam", "role/a", "dev:{{SessionName}}", "g", "")]
    #[case("iam", "role/a", "{{SessionNameRaw}}", "g", "CallerChoosesName")]
    #[case("iam", "role/a", "dev:{{ SessionName }}", "g", "UnknownPlaceholder")]
    #[case("iam", "role/a", "{{AccountID}}:{{sessionname}}", "g", "UnknownPlaceholder")]
    #[case("iam", "role/a", "", "g", "EmptyUsername")]
    #[case("iam", "user/a", "{{SessionName}}", "g", "NoSession")]
    #[case("iam", "user/a", "a", "team:{{SessionNameRaw}}", "NoSession")]
    #[case("iam", "user/a", "node:{{EC2PrivateDNSName}}", "g", "NoSession")]
    #[case("iam", "user/a", "{{AccountID}}:{{AccessKeyID}}", "g", "")]
    fn names_are_checked(
        #[case] service: &str,
        #[case] resource: &str,
        #[case] username: &str,
        #[case] group: &str,
        #[case] expected: &str,
    ) {
        let arn = format!("arn:aws:{service}::111122223333:{resource}");
        let checked = Checked::from(Spec { arn, username: username.into(), groups: Some(vec![group.into()]) });
        let warnings = checked.wanted.unwrap().warnings;
        assert_eq!(warnings.iter().map(|note| note.reason.as_str()).collect::<String>(), expected);
    }
}
