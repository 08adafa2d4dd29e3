//! Claims: which access is ours, and on what terms.
//!
//! As JSON a record is `{ORIGIN:"TOKEN TOKEN"}`. ORIGIN is `chart`, or the UID of the CRD that the owner was read
//! under, or empty if that could not be read. A token is digests of the principal (16 characters), of the owner's
//! name (8) and of the grant as we wrote it (8), then `k`, `r` or `-` for on-delete, and then any time of expiry in
//! milliseconds since 1970. Only meaning is digested, so a claim survives reformatting. It is this terse because a
//! ConfigMap holds 1 MiB.

use std::collections::BTreeMap;
use std::rc::Rc;

use base64::prelude::*;
use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize, Serializer};

pub const ANNOTATION: &str = "gitops-runtime.io/owned";
/// The annotation on a mapping that says what its deletion does.
pub const ON_DELETE: &str = "gitops-runtime.io/on-delete";
/// The annotation on a mapping that chooses between types of access entry that look alike.
pub const TYPE_ANNOTATION: &str = "gitops-runtime.io/access-entry-type";
pub const CHART: &str = "chart";
/// The origin of a claim to a line that we took away, and that has come back. Such a claim is never stored.
const RETURNED: &str = "returned";
/// A token and its separator.
const CLAIM_BYTES: usize = 34;
const EXPIRY_BYTES: usize = 15;

/// The start of a SHA-256 in URL-safe base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Tag<const N: usize>([u8; N]);
pub type Principal = Tag<16>;
pub type Digest = Tag<8>;

impl<const N: usize> Tag<N> {
    /// Sorts before all others.
    pub const FIRST: Self = Self([0; N]);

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

impl<const N: usize> Serialize for Tag<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<const N: usize> TryFrom<String> for Tag<N> {
    type Error = Unreadable;

    fn try_from(text: String) -> Result<Self, Unreadable> {
        Self::parse(&text).ok_or(Unreadable::Damaged)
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
    pub expires_at: Option<Timestamp>,
}

impl Claim {
    /// It belongs to no mapping.
    pub fn to_returned(grant: Digest) -> Self {
        Self { origin: RETURNED.into(), owner: Digest::FIRST, grant, on_delete: OnDelete::Default, expires_at: None }
    }

    pub fn has_returned(&self) -> bool {
        &*self.origin == RETURNED
    }

    pub fn is_from_chart(&self) -> bool {
        &*self.origin == CHART
    }

    /// What it takes of the ledger.
    pub fn bytes(&self) -> usize {
        claim_bytes(self.expires_at)
    }
}

pub fn claim_bytes(expires_at: Option<Timestamp>) -> usize {
    CLAIM_BYTES + expires_at.map_or(0, |_| EXPIRY_BYTES)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Record(pub BTreeMap<Principal, Claim>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is damaged")]
    Damaged,
    /// Guessing could lose its claims.
    #[error("a later release wrote it")]
    Newer(Newer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Newer {
    /// An annotation, or a ConfigMap.
    pub place: &'static str,
    pub version: u64,
}

/// For an annotation that is JSON with a field `v`.
pub fn check_version(place: &'static str, text: &str, known: u64) -> Result<(), Unreadable> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u64,
    }
    let Versioned { v: version } = serde_json::from_str(text).map_err(|_| Unreadable::Damaged)?;
    if version > known { Err(Unreadable::Newer(Newer { place, version })) } else { Ok(()) }
}

impl Record {
    pub fn bytes(&self) -> usize {
        self.0.values().map(Claim::bytes).sum()
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut by_origin: BTreeMap<&str, String> = BTreeMap::new();
        for (principal, claim) in &self.0 {
            let tokens = by_origin.entry(&claim.origin).and_modify(|tokens| tokens.push(' ')).or_default();
            let on_delete = match claim.on_delete {
                OnDelete::Default => "-",
                OnDelete::Keep => "k",
                OnDelete::Remove => "r",
            };
            tokens.extend([principal.as_str(), claim.owner.as_str(), claim.grant.as_str(), on_delete]);
            tokens.extend(claim.expires_at.map(|time| time.as_millisecond().to_string()));
        }
        by_origin.serialize(serializer)
    }
}

impl TryFrom<BTreeMap<String, String>> for Record {
    type Error = Unreadable;

    fn try_from(by_origin: BTreeMap<String, String>) -> Result<Self, Unreadable> {
        let mut claims = Vec::new();
        for (origin, tokens) in by_origin {
            let origin = Rc::from(origin);
            for token in tokens.split_whitespace() {
                claims.push(decode_token(token, &origin).ok_or(Unreadable::Damaged)?);
            }
        }
        Ok(Self(claims.into_iter().collect()))
    }
}

fn decode_token(token: &str, origin: &Rc<str>) -> Option<(Principal, Claim)> {
    let principal = Tag::parse(token.get(..16)?)?;
    let owner = Tag::parse(token.get(16..24)?)?;
    let grant = Tag::parse(token.get(24..32)?)?;
    let on_delete = match token.get(32..33)? {
        "-" => OnDelete::Default,
        "k" => OnDelete::Keep,
        "r" => OnDelete::Remove,
        _ => return None,
    };
    let expires_at = match token.get(33..)? {
        "" => None,
        time => Some(Timestamp::from_millisecond(time.parse().ok()?).ok()?),
    };
    Some((principal, Claim { origin: origin.clone(), owner, grant, on_delete, expires_at }))
}
