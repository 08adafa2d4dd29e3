//! Access entries, from ACK's objects and from what Terraform and the AWS CLI print. Each source gives [`Part`]s,
//! which are joined into logins by their principal.

pub mod ack;
mod aws_cli;
mod printed;
mod terraform;

pub use printed::Printed;

use std::collections::{BTreeMap, BTreeSet};

use crate::access::Grant;
use crate::access::entries::EntryType;
use crate::access::inventory::{Association, Login, Origin, Store, Unknown};
use crate::access::mapping::{SESSION_NAMES, arn};
use crate::access::ownership::Principal;
use crate::access::views::Usage;
use crate::rbac::{MASTERS, Scope, access_policies};

/// Stands for a value that Terraform knows only after it has applied the plan.
pub const NOT_KNOWN: &str = "(unknown)";

/// What one object, resource or command says of one entry.
#[derive(Clone)]
pub struct Part {
    pub store: Store,
    /// Where its store has it.
    pub name: String,
    pub cluster: Option<String>,
    /// With its path. None if it is not known yet.
    pub arn: Option<String>,
    pub names: Option<Names>,
    pub policies: Option<Policies>,
}

#[derive(Clone, Default)]
pub struct Names {
    pub entry_type: String,
    /// Empty if EKS picks it.
    pub username: String,
    pub groups: Vec<String>,
    pub unknown: Vec<Unknown>,
}

#[derive(Clone, Default)]
pub struct Policies {
    pub known: Vec<Association>,
    pub has_unknown: bool,
}

/// Which EKS cluster's entries count.
#[derive(Clone, Debug, PartialEq)]
pub enum EksCluster {
    Named(String),
    /// None is named, and the entries are for at most this one.
    Only(Option<String>),
    Several,
}

impl EksCluster {
    /// `given` is `--cluster-name`, which wins over the operator's setting. A reader should know the `notices`.
    pub fn choose<'a>(
        given: Option<&str>,
        operators: Option<String>,
        parts: impl Iterator<Item = &'a Part>,
        notices: &mut Vec<String>,
    ) -> Result<Self, String> {
        let mut clusters: BTreeSet<_> = parts.filter_map(|part| part.cluster.as_deref()).collect();
        let Some(name) = given.map(String::from).or(operators) else {
            if clusters.len() <= 1 {
                return Ok(Self::Only(clusters.pop_first().map(String::from)));
            }
            notices.push(
                "the access entries are for several EKS clusters, and all are shown: pick one with --cluster-name"
                    .into(),
            );
            return Ok(Self::Several);
        };
        let has_entries = clusters.remove(name.as_str());
        let others = Vec::from_iter(clusters).join(", ");
        if given.is_some() && !has_entries && !others.is_empty() {
            return Err(format!("no access entry is for the EKS cluster {name}: they are for {others}"));
        }
        notices.extend(
            (!others.is_empty())
                .then(|| format!("the EKS cluster is {name}, so the access entries for {others} are left out")),
        );
        Ok(Self::Named(name))
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) | Self::Only(Some(name)) => Some(name),
            Self::Only(None) | Self::Several => None,
        }
    }

    pub fn has(&self, part: &Part) -> bool {
        self.name().zip(part.cluster.as_deref()).is_none_or(|(own, its)| own == its)
    }
}

/// `scope` is `cluster` or `namespace`.
fn association(policy_arn: &str, scope: &str, namespaces: &[String]) -> Association {
    let named = namespaces.iter().filter(|name| !name.is_empty()).map(|name| Scope::of(name));
    let scopes = if scope.eq_ignore_ascii_case("namespace") { named.collect() } else { vec![Scope::Cluster] };
    Association { policy: access_policies::name(policy_arn).into(), scopes }
}

/// One login for each principal that the parts are about.
pub fn joined(parts: &[Part], cluster: &EksCluster) -> Vec<Login> {
    let mut by_entry: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for part in parts.iter().filter(|part| cluster.has(part)) {
        let principal = part.arn.as_deref().map(str::to_lowercase).ok_or(&part.name);
        let of_cluster = part.cluster.as_ref().filter(|_| *cluster == EksCluster::Several);
        by_entry.entry((of_cluster, principal)).or_default().push(part);
    }
    by_entry.into_values().filter_map(|parts| login(&parts, cluster)).collect()
}

/// `parts` are about one entry.
fn login(parts: &[&Part], cluster: &EksCluster) -> Option<Login> {
    let main = parts.iter().find(|part| part.names.is_some()).or(parts.first())?;
    let written = main.arn.clone().unwrap_or_else(|| format!("{NOT_KNOWN}:{}", main.name));
    let parsed = arn::parse(&written).map(|(arn, _)| arn.text);
    let arn = parsed.as_deref().unwrap_or(&written);

    let unseen = || {
        let unknown = if main.arn.is_some() { vec![Unknown::Username, Unknown::Groups] } else { Vec::new() };
        Names { username: NOT_KNOWN.into(), unknown, ..Names::default() }
    };
    let names = main.names.clone().unwrap_or_else(unseen);
    let lists: Vec<_> = parts.iter().filter_map(|part| part.policies.as_ref()).collect();
    let policies: BTreeSet<_> = lists.iter().flat_map(|list| list.known.iter().cloned()).collect();
    let grant = grant(arn, &names, policies.iter().any(Association::makes_an_admin));
    let mut unknown = names.unknown;
    unknown.extend(main.arn.is_none().then_some(Unknown::Principal));
    unknown.extend((lists.is_empty() || lists.iter().any(|list| list.has_unknown)).then_some(Unknown::Policies));

    let origin = Origin::Entry { store: main.store, name: main.name.clone(), arn: written.clone() };
    let mut login = Login { policies: policies.into_iter().collect(), unknown, ..Login::new(arn, grant, origin) };
    match (&main.arn, &parsed, main.cluster.as_ref().filter(|_| *cluster == EksCluster::Several)) {
        (None, ..) => {}
        (_, Err(note), _) => login.usage = Usage::Dead(note.message.clone()),
        (_, _, Some(name)) => {
            login.principal = Principal::of([name, &*arn.to_lowercase()]);
            login.usage = Usage::Uncertain(format!("it is for the EKS cluster {name}"));
        }
        _ => {}
    }
    Some(login)
}

fn grant(arn: &str, Names { entry_type, username, groups, .. }: &Names, has_admin_policy: bool) -> Grant {
    if let Some(grant) = entry_type.parse().ok().and_then(EntryType::node_grant) {
        return grant;
    }
    let username = if username.is_empty() { &default_username(arn) } else { username };
    Grant::new(username, has_admin_policy.then_some(MASTERS).into_iter().chain(groups.iter().map(String::as_str)))
}

fn default_username(arn: &str) -> String {
    match arn.split_once(":role/") {
        Some((start, name)) => format!("{}:assumed-role/{name}/{}", start.replace(":iam:", ":sts:"), SESSION_NAMES[0]),
        None => arn.into(),
    }
}
