//! What one mapping asks for, checked once, as it is read.

mod allow;
mod api;
pub mod arn;
mod near_misses;
pub mod placeholders;
mod sso_role;
pub mod stored;

pub use allow::AllowLists;
pub use api::{IAMIdentityMapping, MAPPING, MappingFields};
pub use placeholders::{ACCOUNT_ID, NODE_NAME, SESSION_NAMES};
pub use sso_role::SsoRole;
pub use stored::{LIMITS, MappingBody, StoredMapping, Written};

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::aws_auth::NewLine;
use super::grant::{Grant, NODE_GROUPS, NODE_PREFIX};
use super::ownership::record::owner_digest;
use super::ownership::{Claim, Digest, ON_DELETE, OnDelete, Principal, expiry};
use crate::model::{Note, Reason};
use crate::rbac::MASTERS;
use arn::Arn;

/// Stands for a mapping in the ledger, and in a decision.
pub type MappingId = Digest;

/// An IAMIdentityMapping, or an item of the chart's `identity.mappings`.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub name: String,
    pub from_chart: bool,
    pub owner: MappingId,
    /// None if its spec cannot be decoded, which is no reason to revoke anything.
    pub wanted: Option<Result<Arc<Wanted>, Note>>,
    pub on_delete: OnDelete,
    /// The type of entry that it asks for.
    pub entry_type: Option<String>,
}

/// In order of precedence: the chart's, then objects from the oldest.
#[derive(Default)]
pub struct Mappings {
    all: Vec<Rc<Mapping>>,
    by_id: HashMap<MappingId, Rc<Mapping>>,
}

impl FromIterator<Rc<Mapping>> for Mappings {
    fn from_iter<I: IntoIterator<Item = Rc<Mapping>>>(mappings: I) -> Self {
        let all = Vec::from_iter(mappings);
        Self { by_id: all.iter().map(|mapping| (mapping.owner, mapping.clone())).collect(), all }
    }
}

impl Mappings {
    pub fn iter(&self) -> impl Iterator<Item = &Rc<Mapping>> {
        self.all.iter()
    }

    pub fn get(&self, id: &MappingId) -> Option<&Rc<Mapping>> {
        self.by_id.get(id)
    }
}

impl Mapping {
    pub fn new(from_chart: bool, name: &str, spec: Option<&Checked>, on_delete: OnDelete) -> Self {
        let owner = owner_digest(from_chart, name);
        Self {
            name: name.into(),
            from_chart,
            owner,
            wanted: spec.map(|spec| spec.wanted.clone()),
            on_delete,
            entry_type: None,
        }
    }

    /// What it asks for, if that is valid.
    pub fn valid(&self) -> Option<&Wanted> {
        self.wanted.as_ref()?.as_deref().ok()
    }

    /// An object's name has no slash, so the chart's mappings cannot be mistaken for one.
    pub fn audit_name(&self) -> String {
        audit_name(self.from_chart, &self.name)
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.valid()?.expires_at
    }

    /// Its claim once it has what it wants.
    pub fn claim(&self, wanted: &Wanted, origin: Rc<str>) -> Claim {
        let Self { owner, on_delete, .. } = *self;
        Claim { origin, owner, grant: wanted.digest, on_delete, expires_at: wanted.expires_at }
    }

    /// Whether the two ask for just the same, as a mapping does under its old name and its new one.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let terms = |mapping: &Self| mapping.valid().map(|it| (it.principal, it.digest, it.expires_at));
        terms(self) == terms(other) && self.on_delete == other.on_delete
    }
}

pub fn audit_name(from_chart: bool, name: &str) -> String {
    if from_chart { format!("identity.mappings/{name}") } else { name.into() }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub arn: Arn,
    /// The ARN as it was given, if `arn` has lost its path.
    given_arn: Option<Box<str>>,
    pub principal: Principal,
    pub grant: Grant,
    pub digest: Digest,
    pub expires_at: Option<Timestamp>,
    pub warnings: Box<[Note]>,
}

impl Wanted {
    pub fn arn_with_path(&self) -> &str {
        self.given_arn.as_deref().unwrap_or(&self.arn.text)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|time| time <= now)
    }

    pub fn line(&self) -> NewLine<'_> {
        NewLine { arn: &self.arn.text, grant: &self.grant }
    }
}

/// What a mapping says, as it was written.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub arn: String,
    pub username: String,
    pub groups: Option<Vec<String>>,
    pub expires_at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Spec")]
pub struct Checked {
    pub canonical_arn: String,
    pub wanted: Result<Arc<Wanted>, Note>,
}

impl From<Spec> for Checked {
    fn from(spec: Spec) -> Self {
        Self { canonical_arn: arn::canonical(&spec.arn), wanted: check(&spec).map(Arc::new) }
    }
}

fn check(spec: &Spec) -> Result<Wanted, Note> {
    let (arn, mut warnings) = arn::parse(&spec.arn)?;
    let expires_at = spec.expires_at.as_deref().map(expiry::parse).transpose()?;
    let grant = Grant::new(&spec.username, spec.groups.iter().flatten().map(String::as_str));
    warnings.extend(empty_username(&grant));
    warnings.extend(unknown_placeholder(&grant));
    warnings.extend(if arn.has_no_session() { no_session(&grant) } else { caller_chooses_name(&grant) });
    warnings.extend(near_misses::group(&grant));
    warnings.extend(reserved_name(&grant));
    let principal = Principal::of_arn(&arn.text);
    let given_arn = arn.path_dropped.then(|| spec.arn.trim().into());
    Ok(Wanted { arn, given_arn, principal, digest: grant.digest(), grant, expires_at, warnings: warnings.into() })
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

fn reserved_name(grant: &Grant) -> Option<Note> {
    let username = Some(grant.username()).filter(|name| !name.starts_with(NODE_PREFIX));
    let is_usual = |group: &str| group == MASTERS || NODE_GROUPS.contains(&group);
    let groups = grant.groups().filter(|group| !is_usual(group));
    let groups = groups.filter(|group| allow::is_reserved(group) && near_misses::meant_group(group).is_none());
    let name = username.filter(|name| allow::is_reserved(name)).into_iter().chain(groups).next()?;
    let message = format!(
        "{name:?} is a name that Kubernetes or EKS keeps for itself, and may have rights that you did not bind: \
         use a name of your own"
    );
    Some(Note::new(Reason::ReservedName, message))
}

fn unknown_placeholder(grant: &Grant) -> Option<Note> {
    let name = grant.names().find(|name| name.matches("{{").count() > placeholders::find(name).count())?;
    let known = placeholders::ALL.map(|known| known.trim_matches(['{', '}'])).join(", ");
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
    #[case("iam", "role/a", "a", "system:master", "NearMiss")]
    #[case("iam", "role/a", "system:kube-controller-manager", "g", "ReservedName")]
    #[case("iam", "role/a", "eks:addon-manager", "g", "ReservedName")]
    #[case("iam", "role/a", "system:masters", "g", "ReservedName")]
    #[case("iam", "role/a", "a", "system:serviceaccounts", "ReservedName")]
    #[case("iam", "role/a", "a", "eks:service-operations", "ReservedName")]
    #[case("iam", "role/a", "system:node:{{SessionName}}", "eks:kube-proxy-windows", "")]
    #[case("iam", "role/a", "a", "system:masters", "")]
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
        let checked =
            Checked::from(Spec { arn, username: username.into(), groups: Some(vec![group.into()]), expires_at: None });
        let warnings = checked.wanted.unwrap().warnings.clone();
        assert_eq!(warnings.iter().map(|note| note.reason.as_str()).collect::<String>(), expected);
    }
}
