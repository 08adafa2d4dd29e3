//! One subject's permits. They are kept by what holds them, so that a group's are never copied for each member.

use std::mem::discriminant;
use std::rc::Rc;

use super::{Association, Login, Origin, Unknown};
use crate::access::mapping::{ACCOUNT_ID, SESSION_NAMES, placeholders};
use crate::rbac::{
    AUTHENTICATED, Basis, MASTERS, Missing, Name, Permit, Permits, Rbac, Request, RoleId, RoleKind, Scope,
    access_policies,
};

/// EKS binds this user to `cluster-admin`.
const ADDON_MANAGER: &str = "eks:addon-manager";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Name(Name),
    /// A name with a placeholder, which stands for each bound name that it could become.
    Template(Name),
    /// One in `mapAccounts`, whose principals log in under their own ARNs.
    Account(String),
    Policy(Association),
    Unknown(Unknown),
}

impl Holder {
    pub fn of_name(name: &Name) -> Vec<Self> {
        [name.clone()].into_iter().chain(name.implied_groups()).map(Self::Name).collect()
    }

    pub fn of_login(login: &Login) -> Vec<Self> {
        let account = login.arn.split(':').nth(4).unwrap_or_default();
        let filled = |text: &str| Rc::from(text.replace(ACCOUNT_ID, account));
        let has_admin_policy = login.policies.iter().any(Association::makes_an_admin);
        let groups = login.grant.groups().filter(|group| *group != MASTERS || !has_admin_policy);
        let names = groups.map(|group| Name::Group(filled(group))).chain([Name::User(filled(login.grant.username()))]);
        let of_name = |name: Name| match placeholders::find(name.text()).next() {
            Some(_) => Self::Template(name.clone()),
            None => Self::Name(name.clone()),
        };
        // The groups of ServiceAccounts come with a token, and not with a username.
        let mut all: Vec<_> = names.chain([Name::Group(AUTHENTICATED.into())]).map(of_name).collect();
        all.extend(
            (matches!(login.origin, Origin::Accounts) && login.arn.ends_with('*'))
                .then(|| Self::Account(account.into())),
        );
        all.extend(login.policies.iter().cloned().map(Self::Policy));
        all.extend(login.unknown.iter().filter(|it| it.may_bring_rights()).copied().map(Self::Unknown));
        all
    }

    pub fn permits(&self, rbac: &Rbac) -> Rc<Permits> {
        let permit = |role, scope, rules| Permit { basis: Basis { scope, role, binding: None, name: None }, rules };
        match self {
            Self::Name(name @ Name::User(user)) if &**user == ADDON_MANAGER && rbac.missing() == Missing::IsUnknown => {
                Permits::from_iter([Rbac::built_in_admin(name.clone())]).into()
            }
            Self::Name(name) => rbac.by_name().get(name).cloned().unwrap_or_default(),
            Self::Template(template) => {
                let start = template.with_text(template.text().split("{{").next().unwrap_or_default());
                of_names(rbac, &start, |name| could_become(template.text(), name))
            }
            Self::Account(account) => {
                of_names(rbac, &Name::User("arn:".into()), |arn| arn.split(':').nth(4) == Some(account))
            }
            Self::Policy(Association { policy, scopes }) => {
                let role = RoleId::new(RoleKind::AccessPolicy, "", policy);
                let rules = access_policies::rules(policy);
                Permits::from_iter(scopes.iter().map(|scope| permit(role.clone(), scope.clone(), rules.clone()))).into()
            }
            Self::Unknown(part) => {
                let role = RoleId::new(RoleKind::Unknown, "", &part.to_string());
                Permits::from_iter([permit(role, Scope::Cluster, None)]).into()
            }
        }
    }

    /// Whether its permits count only for some callers, such as one who picks the right session name.
    pub fn depends_on_the_caller(&self) -> bool {
        matches!(self, Self::Template(_) | Self::Account(_))
    }
}

/// Those of the bound names that are of the kind of `start`, begin with it, and match.
fn of_names(rbac: &Rbac, start: &Name, matches: impl Fn(&str) -> bool) -> Rc<Permits> {
    let is_near = |name: &Name| discriminant(name) == discriminant(start) && name.text().starts_with(start.text());
    let near = rbac.by_name().range(start..).take_while(|(name, _)| is_near(name));
    Rc::new(near.filter(|(name, _)| matches(name.text())).flat_map(|(_, permits)| permits.iter().cloned()).collect())
}

impl Association {
    pub fn makes_an_admin(&self) -> bool {
        self.policy == access_policies::CLUSTER_ADMIN && self.scopes.contains(&Scope::Cluster)
    }
}

/// Whether the authenticator could make `name` of `template`. No placeholder becomes text with a colon or a blank.
fn could_become(template: &str, name: &str) -> bool {
    let mut rests = vec![name];
    let mut literal_start = 0;
    for (offset, placeholder) in placeholders::find(template) {
        let literal = &template[literal_start..offset];
        literal_start = offset + placeholder.len();
        let others = if placeholder == SESSION_NAMES[0] { "+=,._-" } else { "+=,._-@" };
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || others.contains(it);
        let after_some = |rest: &'_ str| rest.len() - rest.trim_start_matches(is_allowed).len();
        let started = rests.iter().filter_map(|rest| rest.strip_prefix(literal));
        rests = started.flat_map(|rest| (1..=after_some(rest).min(64)).map(move |taken| &rest[taken..])).collect();
        rests.sort_by_key(|rest| rest.len());
        rests.dedup();
    }
    rests.contains(&&template[literal_start..])
}

/// Sorted by holder, and without those that have no permit.
#[derive(Clone, Default)]
pub struct Rights(pub(super) Vec<(Holder, Rc<Permits>)>);

/// Why a subject may make a request.
#[derive(Default)]
pub struct Answer {
    pub sure: Vec<Basis>,
    /// These allow it for some callers.
    pub by_caller: Vec<Basis>,
    /// The roles that we cannot see.
    pub unknown: Vec<Basis>,
}

impl Rights {
    pub fn permits(&self) -> impl Iterator<Item = &Permit> {
        self.0.iter().flat_map(|(_, permits)| permits.iter())
    }

    /// Those that count throughout `scope`.
    pub fn covering<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a Permit> {
        self.0.iter().flat_map(move |(_, permits)| permits.covering(scope))
    }

    pub(super) fn holders(&self) -> Vec<Holder> {
        self.0.iter().map(|(holder, _)| holder.clone()).collect()
    }

    /// A request for a URL, or for what is in no namespace, has the scope of the cluster.
    pub fn answer(&self, request: &Request, scope: &Scope) -> Answer {
        let mut answer = Answer::default();
        for (holder, permits) in &self.0 {
            for permit in permits.covering(scope).filter(|it| it.rules.is_none() || it.allows(request)) {
                let list = match permit.rules {
                    None => &mut answer.unknown,
                    Some(_) if holder.depends_on_the_caller() => &mut answer.by_caller,
                    Some(_) => &mut answer.sure,
                };
                list.push(permit.basis.clone());
            }
        }
        answer
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("dev:{{SessionName}}", "dev:kim", true)]
    #[case("dev:{{SessionName}}", "dev:", false)]
    #[case("dev:{{SessionName}}", "dev:kim@example.com", false)]
    #[case("dev:{{SessionNameRaw}}", "dev:kim@example.com", true)]
    #[case("{{SessionName}}", "system:masters", false)]
    #[case("{{SessionName}}-x-{{AccessKeyID}}", "a-x-x-b", true)]
    #[case("{{SessionName}}.dev", "kim.prod", false)]
    fn a_placeholder_becomes_only_what_a_caller_can_pick(
        #[case] template: &str,
        #[case] name: &str,
        #[case] can: bool,
    ) {
        assert_eq!(could_become(template, name), can);
    }
}
