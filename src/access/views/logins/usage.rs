//! Whether the authenticator would ever use a line, and which accounts need none.

use strum::IntoStaticStr;

use crate::access::aws_auth::lookup::in_use;
use crate::access::aws_auth::{Line, Located, Lookup, Map, letter_case};
use crate::access::mapping::arn;
use crate::go_yaml::{Value, read_document};

const MOST_ACCOUNTS: usize = 100_000;

/// Each but the first says why.
#[derive(Clone, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Usage {
    Active,
    /// It may be used, or may not.
    Uncertain(String),
    /// Another line for the principal is used in its place.
    Shadowed(String),
    /// An access entry is used in its place.
    #[strum(serialize = "shadowed")]
    Overridden(String),
    /// It is used, although it has expired.
    Overdue(String),
    /// It has been asked for, and is not in force yet.
    Pending(String),
    /// No caller ever matches it.
    Dead(String),
}

impl Usage {
    pub fn as_str(&self) -> &'static str {
        self.into()
    }

    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::Active => None,
            Self::Uncertain(cause) | Self::Overdue(cause) | Self::Pending(cause) => Some(cause),
            Self::Shadowed(cause) | Self::Overridden(cause) | Self::Dead(cause) => Some(cause),
        }
    }

    pub fn may_be_used(&self) -> bool {
        matches!(self, Self::Active | Self::Uncertain(_) | Self::Overdue(_))
    }
}

/// Every line, in the order of the text.
pub fn usages<'a>(lookup: &Lookup<'a>) -> Vec<(Located<'a>, Usage)> {
    let mut all = Vec::new();
    for lines in lookup.by_principal() {
        let used = in_use(lines);
        all.extend(lines.iter().map(|located| (*located, usage(located, &used, lines))));
    }
    all.sort_by_key(|(located, _)| (located.list.key, located.index));
    all
}

/// `used` are those of `all` the principal's lines that the authenticator may use.
fn usage(located: &Located, used: &[Located], all: &[Located]) -> Usage {
    if let Some(cause) = never_matches(located.line) {
        return Usage::Dead(cause);
    }
    match used.first().or(all.last()) {
        Some(winner) if !used.iter().any(|other| other.is(located)) => {
            Usage::Shadowed(format!("{} is used in its place", winner.position()))
        }
        _ if located.line.is_sso => {
            Usage::Uncertain("an sso line works only where the authenticator's gate SSORoleMatch is on".into())
        }
        _ if used.iter().any(|other| other.line.grant != located.line.grant) => Usage::Uncertain(format!(
            "{} has this ARN in another letter case too, and any request may get either line",
            located.list.key.name()
        )),
        _ => Usage::Active,
    }
}

pub fn never_matches(line: &Line) -> Option<String> {
    let spelt = letter_case::in_ascii(&line.arn);
    match arn::parse(&spelt) {
        _ if line.is_sso => None,
        _ if !letter_case::can_match(&line.arn) => {
            Some("its ARN has a dotted capital I, which matches no caller".into())
        }
        Err(note) => Some(note.message),
        Ok((arn, _)) if arn.path_dropped => Some(format!("callers arrive without the role's path, as {}", arn.text)),
        Ok((arn, _)) => (arn.text != spelt).then(|| "its ARN has blanks around it".into()),
    }
}

/// The accounts in `mapAccounts`, whose principals all log in. The authenticator keeps digits as they are
/// written, so they are taken from the text.
pub fn accounts(map: &Map) -> Vec<&str> {
    let read = read_document(&map.accounts, MOST_ACCOUNTS);
    let is_list = read.is_ok_and(|document| matches!(document.value, Value::List(_)));
    let lines = map.accounts.lines().filter(|_| is_list).filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split(|it: char| it.is_whitespace() || "\"'[],".contains(it)));
    let mut accounts: Vec<_> =
        words.filter(|word| word.len() == 12 && word.bytes().all(|byte| byte.is_ascii_digit())).collect();
    accounts.sort();
    accounts.dedup();
    accounts
}
