//! The ownership record: an annotation on aws-auth that says which lines are ours.
//!
//! Format 1 is `{"v":1,"claims":{ORIGIN:"TOKEN TOKEN"}}`. ORIGIN is `chart`, or the UID of the CRD
//! that the owner was read under, or empty if that could not be read. A token is 33 characters: digests of the principal (16), of the
//! owner's name (8) and of the grant as we wrote it (8), then `k`, `r` or `-` for on-delete. Only
//! meaning is digested, so the record survives reformatting. It is this terse because all of an
//! object's annotations must fit in 256 KiB.

use std::collections::BTreeMap;
use std::rc::Rc;

use base64::prelude::*;
use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

pub const ANNOTATION: &str = "gitops-runtime.io/owned";
/// The annotation on a mapping that says what its deletion does.
pub const ON_DELETE: &str = "gitops-runtime.io/on-delete";
/// The annotation on a mapping that chooses between types of access entry that look alike.
pub const TYPE_ANNOTATION: &str = "gitops-runtime.io/access-entry-type";
pub const CHART: &str = "chart";
/// A token and its separator.
const CLAIM_BYTES: usize = 34;
/// The same in the annotation that holds times.
pub const EXPIRY_BYTES: usize = 40;
const VERSION: u64 = 1;

/// The start of a SHA-256 in URL-safe base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag<const N: usize>([u8; N]);
pub type Principal = Tag<16>;
pub type Digest = Tag<8>;

impl<const N: usize> Tag<N> {
    /// Each part is preceded by its length, as eight bytes, most significant first.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut context = Context::new(&SHA256);
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part.as_bytes());
        }
        let mut text = [0; 43];
        // It cannot fail: that is the length of a SHA-256 in base64.
        let _ = BASE64_URL_SAFE_NO_PAD.encode_slice(context.finish(), &mut text);
        Self(std::array::from_fn(|index| text[index]))
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.as_bytes().try_into().ok().map(Self)
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl Principal {
    pub fn of_arn(arn: &str) -> Self {
        Self::of([arn.to_lowercase().as_str()])
    }
}

pub fn owner_digest(from_chart: bool, name: &str) -> Digest {
    Digest::of([if from_chart { CHART } else { "object" }, name])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDelete {
    Default,
    Keep,
    Remove,
}

impl OnDelete {
    pub fn parse(text: Option<&str>) -> Option<Self> {
        match text.unwrap_or_default().trim().to_lowercase().as_str() {
            "" => Some(Self::Default),
            "keep" => Some(Self::Keep),
            "remove" => Some(Self::Remove),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub origin: Rc<str>,
    pub owner: Digest,
    pub grant: Digest,
    pub on_delete: OnDelete,
    /// Stored in an annotation of its own: see `expiry`.
    pub expires_at: Option<Timestamp>,
}

impl Claim {
    pub fn is_from_chart(&self) -> bool {
        &*self.origin == CHART
    }

    /// What it takes of aws-auth's annotations.
    pub fn bytes(&self) -> usize {
        claim_bytes(self.expires_at)
    }
}

pub fn claim_bytes(expires_at: Option<Timestamp>) -> usize {
    CLAIM_BYTES + expires_at.map_or(0, |_| EXPIRY_BYTES)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record(pub BTreeMap<Principal, Claim>);

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    Damaged,
    /// A later release wrote it, and guessing could lose its claims.
    Newer(Newer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Newer {
    pub annotation: &'static str,
    pub version: u64,
}

pub fn check_version(annotation: &'static str, text: &str, known: u64) -> Result<(), Unreadable> {
    let version = serde_json::from_str::<Stored<serde::de::IgnoredAny>>(text).map_err(|_| Unreadable::Damaged)?.v;
    if version > known { Err(Unreadable::Newer(Newer { annotation, version })) } else { Ok(()) }
}

#[derive(Serialize, Deserialize)]
struct Stored<C> {
    v: u64,
    #[serde(default)]
    claims: C,
}

impl Record {
    pub fn decode(text: &str) -> Result<Self, Unreadable> {
        check_version(ANNOTATION, text, VERSION)?;
        let stored: Stored<BTreeMap<String, String>> = serde_json::from_str(text).map_err(|_| Unreadable::Damaged)?;
        let mut claims = Vec::new();
        for (origin, tokens) in stored.claims {
            let origin = Rc::from(origin);
            for token in tokens.split_whitespace() {
                claims.push(decode_token(token, &origin).ok_or(Unreadable::Damaged)?);
            }
        }
        Ok(Self(claims.into_iter().collect()))
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(Claim::bytes).sum()
    }

    /// None when nothing is owned, and the annotation should go.
    pub fn encode(&self) -> Option<String> {
        let mut claims: BTreeMap<&str, String> = BTreeMap::new();
        for (principal, claim) in &self.0 {
            let tokens = claims.entry(&claim.origin).and_modify(|tokens| tokens.push(' ')).or_default();
            let on_delete = match claim.on_delete {
                OnDelete::Default => "-",
                OnDelete::Keep => "k",
                OnDelete::Remove => "r",
            };
            tokens.extend([principal.as_str(), claim.owner.as_str(), claim.grant.as_str(), on_delete]);
        }
        serde_json::to_string(&Stored { v: VERSION, claims }).ok().filter(|_| !self.0.is_empty())
    }
}

fn decode_token(token: &str, origin: &Rc<str>) -> Option<(Principal, Claim)> {
    let on_delete = match token.get(32..)? {
        "-" => OnDelete::Default,
        "k" => OnDelete::Keep,
        "r" => OnDelete::Remove,
        _ => return None,
    };
    let principal = Tag::parse(token.get(..16)?)?;
    let owner = Tag::parse(token.get(16..24)?)?;
    let grant = Tag::parse(token.get(24..32)?)?;
    Some((principal, Claim { origin: origin.clone(), owner, grant, on_delete, expires_at: None }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every later release must read this text as this record.
    #[test]
    fn format_1_is_fixed() {
        let text = r#"{"v":1,"claims":{"chart":"xQziJtj9HGBDDDkXeM7EnGH063mDTdt8k"}}"#;
        let grant = Digest::of(["dev", "a", "b"]);
        let owner = owner_digest(false, "dev");
        let claim = Claim { origin: CHART.into(), owner, grant, on_delete: OnDelete::Keep, expires_at: None };
        let record = Record([(Principal::of_arn("arn:aws:iam::111122223333:role/Dev"), claim)].into());
        assert_eq!(record.encode().unwrap(), text);
        assert_eq!(Record::decode(text), Ok(record));
    }

    #[test]
    fn a_newer_record_is_told_from_a_damaged_one() {
        assert_eq!(
            Record::decode(r#"{"v":2,"claims":[1]}"#),
            Err(Unreadable::Newer(Newer { annotation: ANNOTATION, version: 2 }))
        );
        for text in
            ["", "{}", r#"{"v":1,"claims":{"chart":"short"}}"#, r#"{"v":1,"claims":{"chart":"aéééééééééééééééé"}}"#]
        {
            assert_eq!(Record::decode(text), Err(Unreadable::Damaged), "{text}");
        }
    }
}
