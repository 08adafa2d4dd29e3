//! Each way in, whether it works or not: a line of aws-auth, an account, or an access entry.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;
use strum::{Display, IntoStaticStr};

use crate::access::Grant;
use crate::access::aws_auth::{ACCOUNTS, Key, Line, Located, Lookup, Map};
use crate::access::ownership::{Claim, Principal, Record};
use crate::access::views::Usage;
use crate::access::views::logins::usage::{accounts, usages};
use crate::rbac::Scope;

#[derive(Clone, Debug)]
pub struct Login {
    pub principal: Principal,
    /// As a line spells it. An entry's has no path.
    pub arn: Rc<str>,
    /// An entry with EKS's admin policy has `system:masters` here, as the line that it amounts to would.
    pub grant: Grant,
    pub policies: Vec<Association>,
    /// What its source does not say.
    pub unknown: Vec<Unknown>,
    pub origin: Origin,
    pub usage: Usage,
    /// None unless it is ours.
    pub claim: Option<Claim>,
}

/// One access policy of an entry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Association {
    pub policy: String,
    pub scopes: Vec<Scope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Unknown {
    Principal,
    Username,
    Groups,
    Policies,
    /// Terraform knows these only after it has applied them, but the configuration leaves them to EKS.
    #[strum(serialize = "username")]
    DefaultUsername,
    #[strum(serialize = "groups")]
    DefaultGroups,
}

impl Unknown {
    pub fn may_bring_rights(self) -> bool {
        matches!(self, Self::Username | Self::Groups | Self::Policies)
    }
}

#[derive(Clone, Debug)]
pub enum Origin {
    Line {
        key: Key,
        index: usize,
        is_sso: bool,
    },
    /// A key of aws-auth that cannot be parsed mentions it.
    Key(Key),
    Accounts,
    /// A mapping that has yet to get its line.
    Mapping(String),
    Entry {
        store: Store,
        /// Where its store has it, such as `NAMESPACE/NAME`.
        name: String,
        /// With the role's path.
        arn: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Store {
    AwsAuth,
    Mapping,
    /// One of ACK's objects.
    AccessEntry,
    Terraform,
    AwsCli,
}

impl Origin {
    pub fn store(&self) -> Store {
        match self {
            Self::Line { .. } | Self::Key(_) | Self::Accounts => Store::AwsAuth,
            Self::Mapping(_) => Store::Mapping,
            Self::Entry { store, .. } => *store,
        }
    }

    pub fn is_entry(&self) -> bool {
        matches!(self, Self::Entry { .. })
    }

    /// Where it stands in its store, such as `mapRoles[0]`.
    pub fn position(&self) -> String {
        match self {
            Self::Line { key, index, .. } => format!("{}[{index}]", key.name()),
            Self::Key(key) => key.name().into(),
            Self::Accounts => ACCOUNTS.into(),
            Self::Mapping(name) | Self::Entry { name, .. } => name.clone(),
        }
    }
}

impl Login {
    /// An active one that is not ours.
    pub fn new(arn: &str, grant: Grant, origin: Origin) -> Self {
        Self::of_principal(Principal::of_arn(arn), arn.into(), grant, origin)
    }

    pub fn of_line(line: &Line, origin: Origin) -> Self {
        Self::of_principal(line.principal, line.arn.clone(), line.grant.clone(), origin)
    }

    fn of_principal(principal: Principal, arn: Rc<str>, grant: Grant, origin: Origin) -> Self {
        let (policies, unknown) = Default::default();
        Self { principal, arn, grant, policies, unknown, origin, usage: Usage::Active, claim: None }
    }

    /// Stands for every principal of an account in `mapAccounts`.
    pub fn of_account(account: &str) -> Self {
        Self::new(&format!("arn:*:iam::{account}:*"), Grant::new("(the caller's ARN)", []), Origin::Accounts)
    }

    pub fn works(&self) -> bool {
        self.usage.may_be_used()
    }
}

/// The lines of aws-auth and `entries`, each with whether it is used. `record` says which lines are ours.
pub fn logins(map: &Map, record: &Record, entries: Vec<Login>, now: Timestamp) -> Vec<Login> {
    let mut all: Vec<_> = of_lines(&Lookup::new(map), record).into_iter().map(|(_, login)| login).collect();
    let with_a_line: HashSet<_> = all.iter().map(|line| line.principal).collect();
    let overriding = entries.iter().filter(|entry| entry.usage == Usage::Active);
    let overriding = overriding.filter(|entry| with_a_line.contains(&entry.principal));
    let overriding: HashMap<_, _> = overriding.map(|entry| (entry.principal, &entry.origin)).collect();
    for line in all.iter_mut().filter(|line| line.works()) {
        if let Some(entry) = overriding.get(&line.principal) {
            line.usage = Usage::Overridden(format!("the access entry {} is used in its place", entry.position()));
        }
    }
    all.extend(accounts(map).into_iter().map(Login::of_account));
    all.extend(of_lost(map));
    all.extend(entries);
    for login in all.iter_mut().filter(|login| login.usage == Usage::Active) {
        if let Some(time) = login.claim.as_ref().and_then(|claim| claim.expires_at).filter(|time| *time <= now) {
            login.usage = Usage::Overdue(format!("it expired at {time}, and works until the operator removes it"));
        }
    }
    all
}

/// In the order of the text.
pub fn of_lines<'a>(lookup: &Lookup<'a>, record: &Record) -> Vec<(Located<'a>, Login)> {
    let login = |(located, usage): (Located<'a>, Usage)| {
        let Located { line, list, index } = located;
        let is_about_it = |claim: &&Claim| lookup.as_claimed(&line.principal, claim).is_some_and(|it| it.is(&located));
        let claim = record.0.get(&line.principal).filter(is_about_it).filter(|claim| !claim.has_returned()).cloned();
        let origin = Origin::Line { key: list.key, index, is_sso: line.is_sso };
        (located, Login { usage, claim, ..Login::of_line(line, origin) })
    };
    usages(lookup).into_iter().map(login).collect()
}

/// What the authenticator drops: items with no ARN, and whole keys.
pub fn of_lost(map: &Map) -> Vec<Login> {
    let lost =
        |arn, usage: &Usage, origin| Login { usage: usage.clone(), ..Login::new(arn, Grant::new("", []), origin) };
    let mut all = Vec::new();
    for key in Key::BOTH {
        match map.list(key) {
            Ok(list) => {
                let usage = Usage::Dead(format!("it has no {}, or an sso that is not valid", key.arn_field()));
                let dropped = list.items.iter().enumerate().filter(|(_, item)| item.line.is_none());
                all.extend(dropped.map(|(index, _)| lost("", &usage, Origin::Line { key, index, is_sso: false })));
            }
            Err(broken) => {
                let cause = format!("{} cannot be parsed", key.name());
                let usage = if broken.is_lost { Usage::Dead(cause) } else { Usage::Uncertain(cause) };
                let unknown = if broken.is_lost { vec![] } else { vec![Unknown::Username, Unknown::Groups] };
                let login = |arn| Login { unknown: unknown.clone(), ..lost(arn, &usage, Origin::Key(key)) };
                all.extend(broken.mentions().into_iter().map(login));
            }
        }
    }
    all
}
