//! Who can log in through aws-auth, and as whom: the lines that the authenticator would use.

pub mod caller;
pub mod usage;

use strum::IntoStaticStr;

use crate::access::aws_auth::lookup::in_use;
use crate::access::aws_auth::{Located, Lookup, Map};
use crate::access::ownership::Record;

/// One line for each principal, sorted by principal. Where the authenticator may use any of
/// several, an admin's counts.
pub fn logins(map: &Map) -> Vec<Located<'_>> {
    let lookup = Lookup::new(map);
    lookup.by_principal().filter_map(login).collect()
}

/// Of one principal's lines.
pub fn login<'a>(lines: &[Located<'a>]) -> Option<Located<'a>> {
    in_use(lines).into_iter().min_by_key(|located| !located.line.grant.is_admin())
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

    /// A line of ours that somebody has changed counts as foreign until it is repaired.
    pub fn of(login: &Located, record: &Record) -> Self {
        let claim = record.0.get(&login.line.principal);
        match claim.filter(|claim| claim.grant == login.line.digest && !claim.has_returned()) {
            Some(claim) if claim.is_from_chart() => Self::Chart,
            Some(_) => Self::Mapping,
            None => Self::Foreign,
        }
    }
}

/// How many principals can log in, and which keys cannot be parsed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Census {
    counts: [[usize; 2]; 3],
    pub unparsable: [bool; 2],
}

impl Census {
    pub fn of(map: &Map, record: &Record) -> Self {
        let mut census = Self { unparsable: map.lists.each_ref().map(Result::is_err), ..Self::default() };
        for login in logins(map) {
            census.counts[Owner::of(&login, record) as usize][usize::from(login.line.grant.is_admin())] += 1;
        }
        census
    }

    pub fn count(&self, owner: Owner, is_admin: bool) -> usize {
        self.counts[owner as usize][usize::from(is_admin)]
    }
}
