//! One row for each line of aws-auth, whether it works or not.

use serde::Serialize;

use crate::access::Grant;
use crate::access::aws_auth::{ACCOUNTS, Key, Located, Lookup, Map};
use crate::access::decide::Input;
use crate::access::views::Usage;
use crate::access::views::logins::usage::{accounts, usages};
use crate::plugin::identity::{Access, account_access, account_pattern};

#[derive(Clone, Serialize)]
pub struct Row {
    pub arn: String,
    #[serde(flatten)]
    pub access: Access,
    pub admin: bool,
    pub state: &'static str,
    /// Why it is not active.
    pub cause: Option<String>,
    /// Where it stands in aws-auth, such as `mapRoles[0]`.
    pub position: String,
}

impl Row {
    fn new(arn: &str, access: Access, usage: &Usage, position: String) -> Self {
        let admin = access.grant().is_admin();
        Self { arn: arn.into(), access, admin, state: usage.as_str(), cause: usage.cause().map(String::from), position }
    }

    pub fn of_account(account: &str) -> Self {
        Self::new(&account_pattern(account), account_access(), &Usage::Active, ACCOUNTS.into())
    }
}

/// In the order of the text.
pub fn of_lines<'a>(input: &Input, map: &'a Map) -> Vec<(Located<'a>, Usage, Row)> {
    let lookup = Lookup::new(map);
    let row = |(located, usage): (Located<'a>, Usage)| {
        let line = located.line;
        let is_about_it = |claim: &_| lookup.as_claimed(&line.principal, claim).is_some_and(|it| it.is(&located));
        let claim = input.ownership.record.0.get(&line.principal).filter(|claim| is_about_it(claim));
        let row = Row::new(&line.arn, Access::of(&line.grant, claim, input), &usage, located.position());
        (located, usage, row)
    };
    usages(&lookup).into_iter().map(row).collect()
}

/// What the authenticator drops: items with no ARN, and whole keys.
pub fn of_lost(map: &Map) -> Vec<Row> {
    let row = |arn, usage: &Usage, position| Row::new(arn, Access::foreign(&Grant::new("", [])), usage, position);
    let mut rows = Vec::new();
    for key in Key::BOTH {
        match map.list(key) {
            Ok(list) => {
                let usage = Usage::Dead(format!("it has no {}, or an sso that is not valid", key.arn_field()));
                let dropped = list.items.iter().enumerate().filter(|(_, item)| item.line.is_none());
                rows.extend(dropped.map(|(index, _)| row("", &usage, format!("{}[{index}]", key.name()))));
            }
            Err(broken) => {
                let cause = format!("{} cannot be parsed", key.name());
                let usage = if broken.is_lost { Usage::Dead(cause) } else { Usage::Uncertain(cause) };
                rows.extend(broken.mentions().into_iter().map(|arn| row(arn, &usage, key.name().into())));
            }
        }
    }
    rows
}

/// Admins first, and then by ARN.
pub fn all(input: &Input, map: &Map) -> Vec<Row> {
    let mut rows: Vec<_> = of_lines(input, map).into_iter().map(|(_, _, row)| row).collect();
    rows.extend(accounts(map).into_iter().map(Row::of_account));
    rows.extend(of_lost(map));
    rows.sort_by_cached_key(|row| (!row.admin, row.arn.is_empty(), row.arn.to_lowercase()));
    rows
}
