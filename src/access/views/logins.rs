//! Who can log in through aws-auth, and as whom: the lines that the authenticator would use.

pub mod caller;
pub mod usage;

use strum::IntoStaticStr;

use crate::access::aws_auth::lookup::in_use;
use crate::access::aws_auth::{Located, Lookup, Map};
use crate::access::ownership::{Claim, Record};

/// One line for each principal, sorted by principal. Where the authenticator may use any of
/// several, an admin's counts.
pub fn logins(map: &Map) -> Vec<Located<'_>> {
    let lookup = Lookup::new(map);
    lookup.by_principal().filter_map(login).collect()
}

/// Of one principal's lines.
pub fn login<'a>(lines: &[Located<'a>]) -> Option<Located<'a>> {
    let matching = in_use(lines).into_iter().filter(|located| usage::never_matches(located.line).is_none());
    matching.min_by_key(|located| !located.line.grant.is_admin())
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Owner {
    Mapping,
    Chart,
    Foreign,
}

impl Owner {
    pub const ALL: [Self; 3] = [Self::Mapping, Self::Chart, Self::Foreign];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn of_claim(claim: Option<&Claim>) -> Self {
        match claim.filter(|claim| !claim.has_returned()) {
            Some(claim) if claim.is_from_chart() => Self::Chart,
            Some(_) => Self::Mapping,
            None => Self::Foreign,
        }
    }

    /// A line of ours that somebody has changed counts as foreign until it is repaired.
    pub fn of(login: &Located, record: &Record) -> Self {
        Self::of_claim(record.0.get(&login.line.principal).filter(|claim| claim.grant == login.line.digest))
    }
}
