//! What a binding can name.

use std::fmt;
use std::rc::Rc;

/// Its members may do everything, whatever is bound.
pub const MASTERS: &str = "system:masters";
pub const AUTHENTICATED: &str = "system:authenticated";
pub const SERVICE_ACCOUNTS: &str = "system:serviceaccounts";
const UNAUTHENTICATED: &str = "system:unauthenticated";
const ANONYMOUS: &str = "system:anonymous";
const ACCOUNT_PREFIX: &str = "system:serviceaccount:";

/// A ServiceAccount is a user, since RBAC matches it by its username, whoever has authenticated that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    Group(Rc<str>),
    User(Rc<str>),
}

impl Name {
    pub fn of_account(namespace: &str, name: &str) -> Self {
        Self::User(format!("{ACCOUNT_PREFIX}{namespace}:{name}").into())
    }

    pub fn text(&self) -> &str {
        let (Self::Group(text) | Self::User(text)) = self;
        text
    }

    /// Another of the same kind.
    pub fn with_text(&self, text: &str) -> Self {
        match self {
            Self::Group(_) => Self::Group(text.into()),
            Self::User(_) => Self::User(text.into()),
        }
    }

    /// The namespace and name, if it is a ServiceAccount.
    pub fn account(&self) -> Option<(&str, &str)> {
        let Self::User(text) = self else { return None };
        text.strip_prefix(ACCOUNT_PREFIX)?.split_once(':').filter(|(_, name)| !name.contains(':'))
    }

    /// The namespace, if it is the group of that namespace's ServiceAccounts.
    pub fn accounts_of(&self) -> Option<&str> {
        let Self::Group(text) = self else { return None };
        text.strip_prefix(SERVICE_ACCOUNTS)?.strip_prefix(':')
    }

    /// The groups that Kubernetes gives to whoever has this name.
    pub fn implied_groups(&self) -> Vec<Self> {
        let own_namespace = self.account().map(|(namespace, _)| format!("{SERVICE_ACCOUNTS}:{namespace}"));
        let groups = match (self, self.text()) {
            (Self::User(_), ANONYMOUS) => vec![UNAUTHENTICATED],
            (Self::Group(_), UNAUTHENTICATED | AUTHENTICATED) => vec![],
            _ if own_namespace.is_some() || self.accounts_of().is_some() => vec![SERVICE_ACCOUNTS, AUTHENTICATED],
            _ => vec![AUTHENTICATED],
        };
        own_namespace.as_deref().into_iter().chain(groups).map(|group| Self::Group(group.into())).collect()
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Group(_) => "Group",
            Self::User(_) if self.account().is_some() => "ServiceAccount",
            Self::User(_) => "User",
        }
    }
}

/// Without its kind. A ServiceAccount is `NAMESPACE/NAME`.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.account() {
            Some((namespace, name)) => write!(f, "{namespace}/{name}"),
            None => f.write_str(self.text()),
        }
    }
}
