//! What makes an object ours: its name, a label, and an annotation that holds its claim.
//!
//! Format 1 of the annotation is [`Marks`] as JSON.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::target::EntryType;
use crate::access::ownership::record::{self, check_version};
use crate::access::ownership::{Claim, Digest, OnDelete, Unreadable};
use crate::model::{clip, sha256};

pub const LABEL: &str = "gitops-runtime.io/access-entry";
pub const ANNOTATION: &str = record::ANNOTATION;
/// ACK's own annotation. Its default is a setting of ACK, so we never rely on it.
pub const DELETION_POLICY: &str = "services.k8s.aws/deletion-policy";
/// With this one ACK skips updates but reports them synced, and leaves the entry in AWS when the object goes.
pub const READ_ONLY: &str = "services.k8s.aws/read-only";
const VERSION: u64 = 1;
/// The origin in marks that were lost.
const UNKNOWN: &str = "unknown";
const LONGEST_HINT: usize = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Marks {
    pub(super) v: u64,
    #[serde(flatten)]
    pub identity: Identity,
    #[serde(flatten)]
    pub holder: Holder,
    /// In seconds since 1970, by our clock.
    pub(super) created_at: i64,
    /// ACK has reported it synced at least once, so its policy is attached.
    pub established: bool,
    /// The time of ACK's last pass before we changed the spec. What that pass said no longer counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_pass: Option<String>,
    /// We changed the spec while a pass may have been under way, whose end would look like the sync of our change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overlaps: bool,
}

/// What can never be edited, as the object was created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub arn: String,
    pub cluster: String,
    #[serde(rename = "type")]
    pub entry_type: EntryType,
}

/// A [`Claim`], with the name of its mapping.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// As the audit trail names it.
    pub mapping: String,
    origin: String,
    owner: String,
    grant: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_delete: Option<String>,
    /// In milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<i64>,
}

impl Holder {
    pub fn new(mapping: String, claim: &Claim) -> Self {
        let on_delete = match claim.on_delete {
            OnDelete::Default => None,
            OnDelete::Keep => Some("keep".into()),
            OnDelete::Remove => Some("remove".into()),
        };
        Self {
            mapping,
            origin: claim.origin.to_string(),
            owner: claim.owner.as_str().into(),
            grant: claim.grant.as_str().into(),
            on_delete,
            expires_at: claim.expires_at.map(Timestamp::as_millisecond),
        }
    }

    /// What is damaged matches no mapping, so the object is then an orphan.
    pub fn claim(&self) -> Claim {
        let digest = |text: &str| Digest::parse(text).unwrap_or_else(|| Digest::of([]));
        Claim {
            origin: self.origin.as_str().into(),
            owner: digest(&self.owner),
            grant: digest(&self.grant),
            on_delete: OnDelete::parse(self.on_delete.as_deref()).unwrap_or(OnDelete::Default),
            expires_at: self.expires_at.and_then(|time| Timestamp::from_millisecond(time).ok()),
        }
    }
}

impl Marks {
    pub fn new(identity: Identity, holder: Holder, now: Timestamp) -> Self {
        let created_at = now.as_second();
        Self { v: VERSION, identity, holder, created_at, established: false, stale_pass: None, overlaps: false }
    }

    /// For an object whose annotation is lost. It counts as established, so that it is never withdrawn.
    pub fn lost(identity: Identity) -> Self {
        let holder = Holder { origin: UNKNOWN.into(), ..Holder::default() };
        Self { established: true, ..Self::new(identity, holder, Timestamp::UNIX_EPOCH) }
    }

    pub fn are_lost(&self) -> bool {
        self.holder.origin == UNKNOWN
    }

    pub fn created(&self) -> Timestamp {
        Timestamp::from_second(self.created_at).unwrap_or_default()
    }

    pub fn decode(text: &str) -> Result<Self, Unreadable> {
        check_version(ANNOTATION, text, VERSION)?;
        serde_json::from_str(text).map_err(|_| Unreadable::Damaged)
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// One name for each principal, so that there can never be two objects of ours for it. `arn` is as in aws-auth.
pub fn object_name(arn: &str) -> String {
    let arn = arn.to_lowercase();
    let last_part = arn.rsplit('/').next().unwrap_or_default();
    let hint = last_part.chars().take(LONGEST_HINT).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    format!("gitops-runtime-{}-{}", String::from_iter(hint), clip(&sha256(arn.as_bytes()), 16))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::ownership::record::owner_digest;

    /// Every later release must read this text as these marks, and give the principal this name.
    #[test]
    fn format_1_is_fixed() {
        let text = concat!(
            r#"{"v":1,"arn":"arn:aws:iam::111122223333:role/a/Dev","cluster":"prod","type":"EC2_LINUX","#,
            r#""mapping":"dev","origin":"uid","owner":"eM7EnGH0","grant":"63mDTdt8","onDelete":"keep","#,
            r#""expiresAt":9000,"createdAt":5,"established":true,"stalePass":"1970-01-01T00:00:06Z"}"#
        );
        let marks = Marks::decode(text).unwrap();
        let claim = Claim {
            origin: "uid".into(),
            owner: owner_digest(false, "dev"),
            grant: Digest::of(["dev", "a", "b"]),
            on_delete: OnDelete::Keep,
            expires_at: Timestamp::from_second(9).ok(),
        };
        assert_eq!(marks.holder.claim(), claim);
        assert_eq!(Marks { holder: Holder::new("dev".into(), &claim), ..marks }.encode(), text);
        assert_eq!(object_name("arn:aws:iam::111122223333:role/Dev_1"), "gitops-runtime-dev-1-74ae4384d8f80d7d");
        assert!(matches!(Marks::decode(r#"{"v":2}"#), Err(Unreadable::Newer(_))));
    }
}
