//! Who is an admin, and who can become one.
//!
//! A permit may offer *steps*: to admin, or to another name. A name is *strong* if it is an admin's, or has a step to
//! admin or to a strong name.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use serde::Serialize;

use super::Rights;
use super::rights::Holder;
use super::ways::{DELETE_CONFIG_MAPS, EDIT_CONFIG_MAPS, Leads, Objects, RUN_PODS, WAYS, Way};
use crate::access::aws_auth::{NAME as AWS_AUTH, NAMESPACE as KUBE_SYSTEM};
use crate::access::entries::ACCESS_ENTRY;
use crate::access::mapping::AllowLists;
use crate::rbac::{AUTHENTICATED, Basis, Name, Permit, Permits, Rbac, RoleId, Rule, SERVICE_ACCOUNTS, Scope};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    #[default]
    Neither,
    CanBecomeAdmin,
    Admin,
}

impl Level {
    pub fn mark(self) -> Option<&'static str> {
        match self {
            Self::Admin => Some("[admin]"),
            Self::CanBecomeAdmin => Some("[can become admin]"),
            Self::Neither => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Standing {
    pub level: Level,
    /// For one who can become admin.
    pub route: Option<Route>,
}

/// The first step on a way to admin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    /// Follows "it may".
    pub action: String,
    /// What allows that. None for a team, which deploys with Argo CD's rights.
    pub basis: Option<Basis>,
    /// The strong name that it leads to, unless it leads straight to admin.
    pub acts_as: Option<Name>,
}

/// What bears on the ways to admin, beside RBAC.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// They bound what a mapping can ask for.
    pub allow: AllowLists,
    /// The operator's ServiceAccount, as its namespace and name, if that may write aws-auth.
    pub operator: Option<(String, String)>,
    /// Something shows that ACK is installed. It may then watch any namespace.
    pub has_ack: bool,
}

#[derive(Clone)]
enum Target {
    Admin,
    Name(Name),
    /// The ServiceAccounts of this name, or of any.
    Accounts(Scope, Option<String>),
    /// Any name that the allow-lists let a mapping have.
    Mapped,
}

#[derive(Clone)]
struct Step {
    words: &'static str,
    basis: Basis,
    target: Target,
}

/// A way that a role has the right for.
type Opening = (&'static Way, Objects);

/// Those of one holder.
#[derive(Default)]
struct Steps {
    complete: Vec<Step>,
    /// The ways whose second right another of a subject's holders may have.
    unfinished: Vec<(Permit, Opening)>,
}

pub struct Escalation {
    rbac: Rc<Rbac>,
    allow: AllowLists,
    has_ack: bool,
    strong: Strong,
    openings: RefCell<HashMap<RoleId, Rc<[Opening]>>>,
    steps: RefCell<HashMap<Holder, Rc<Steps>>>,
    routes: RefCell<HashMap<Holder, Option<Route>>>,
}

#[derive(Default)]
struct Strong {
    names: BTreeSet<Name>,
    /// By namespace, the first ServiceAccount or group of them that was found.
    namespaces: BTreeMap<String, Name>,
    /// The first that a mapping may have.
    mapped: Option<Name>,
}

impl Escalation {
    pub fn new(rbac: Rc<Rbac>, Surroundings { allow, operator, has_ack }: Surroundings) -> Self {
        let mut strong = Strong::default();
        operator.into_iter().for_each(|(namespace, name)| strong.insert(Name::of_account(&namespace, &name), &allow));
        let (openings, steps, routes) = Default::default();
        Self { rbac, allow, has_ack, strong, openings, steps, routes }
    }

    /// Round by round, so that a route names the ServiceAccount that is nearest to admin.
    pub fn find_strong_names(&mut self, names: &[(Name, Rights)]) {
        let mut open = Vec::new();
        for (name, rights) in names {
            let Some((holder, permits)) = rights.0.iter().find(|(it, _)| *it == Holder::Name(name.clone())) else {
                continue;
            };
            match admins_permit(permits) {
                Some(_) => self.strong.insert(name.clone(), &self.allow),
                None => open.push((name, self.steps_of(holder, permits), self.joint_steps(rights))),
            }
        }
        open.retain(|(_, own, joint)| !own.complete.is_empty() || !joint.is_empty());
        loop {
            let leads_on = |step: &Step| self.strong.route(step).is_some();
            let found = open.extract_if(.., |(_, own, joint)| own.complete.iter().chain(&*joint).any(leads_on));
            let found: Vec<_> = found.map(|(name, ..)| name.clone()).collect();
            if found.is_empty() {
                return;
            }
            found.into_iter().for_each(|name| self.strong.insert(name, &self.allow));
        }
    }

    pub fn standing(&self, rights: &Rights) -> Standing {
        let mut sure = rights.0.iter().filter(|(holder, _)| !holder.depends_on_the_caller());
        if sure.any(|(_, permits)| admins_permit(permits).is_some()) {
            return Standing { level: Level::Admin, route: None };
        }
        let own = rights.0.iter().find_map(|(holder, permits)| self.route_of(holder, permits));
        let route = own.or_else(|| self.joint_steps(rights).iter().find_map(|step| self.strong.route(step)));
        Standing { level: if route.is_some() { Level::CanBecomeAdmin } else { Level::Neither }, route }
    }

    /// `literal` is the only namespace that `can_deploy_to` accepts, if there is just one.
    pub fn route_by_deploying(&self, can_deploy_to: &dyn Fn(&str) -> bool, literal: Option<&str>) -> Option<Route> {
        let name = self.strong.account_in(can_deploy_to, literal)?;
        Some(Route { action: RUN_PODS.into(), basis: None, acts_as: Some(name.clone()) })
    }

    fn route_of(&self, holder: &Holder, permits: &Rc<Permits>) -> Option<Route> {
        let find = || {
            if let Some(Permit { basis, .. }) = admins_permit(permits) {
                let action = "log in under a name that is bound".into();
                return Some(Route { action, basis: Some(basis.clone()), acts_as: basis.name.clone() });
            }
            self.steps_of(holder, permits).complete.iter().find_map(|step| self.strong.route(step))
        };
        self.routes.borrow_mut().entry(holder.clone()).or_insert_with(find).clone()
    }

    fn steps_of(&self, holder: &Holder, permits: &Rc<Permits>) -> Rc<Steps> {
        let find = || {
            let alone = Rights(vec![(holder.clone(), permits.clone())]);
            let mut steps = Steps::default();
            for permit in permits.iter() {
                for opening in self.openings(permit).iter().filter(|opening| counts_in(&permit.basis.scope, opening)) {
                    steps.complete.extend(self.steps(permit, opening, &alone));
                    let is_finished = opening.0.needs.iter().all(|need| need.given_by(permit.known_rules()).is_some());
                    steps.unfinished.extend((!is_finished).then(|| (permit.clone(), opening.clone())));
                }
            }
            steps.into()
        };
        self.steps.borrow_mut().entry(holder.clone()).or_insert_with(find).clone()
    }

    /// The steps that take rights from more than one holder.
    fn joint_steps(&self, rights: &Rights) -> Vec<Step> {
        let mut all = Vec::new();
        for (holder, permits) in &rights.0 {
            let unfinished = &self.steps_of(holder, permits).unfinished;
            all.extend(unfinished.iter().flat_map(|(permit, opening)| self.steps(permit, opening, rights)));
        }
        all
    }

    fn openings(&self, permit: &Permit) -> Rc<[Opening]> {
        let mut known = self.openings.borrow_mut();
        known.entry(permit.basis.role.clone()).or_insert_with(|| openings(permit.known_rules())).clone()
    }

    /// Where `opening` leads for one who has `rights`.
    fn steps(&self, permit: &Permit, (way, objects): &Opening, rights: &Rights) -> Vec<Step> {
        let scopes = scopes_with_all_needs(way, &permit.basis.scope, rights);
        let targets = scopes.iter().flat_map(|scope| self.targets(way, objects, scope, permit.known_rules()));
        targets.map(|target| Step { words: way.words, basis: permit.basis.clone(), target }).collect()
    }

    /// `rules` are those of the role that has the right.
    fn targets(&self, way: &Way, objects: &Objects, scope: &Scope, rules: &[Rule]) -> Vec<Target> {
        let each = |all: Target, named: &dyn Fn(&str) -> Target| match objects {
            Objects::All => vec![all],
            Objects::Named(names) => names.iter().map(|name| named(name)).collect(),
        };
        let any_account = || Target::Accounts(scope.clone(), None);
        match (way.leads, objects) {
            (Leads::ThroughAwsAuth, _) if !can_replace_aws_auth(rules) => Vec::new(),
            (Leads::ThroughAnEntry, _) if !self.has_ack && !names_acks_group(rules) => Vec::new(),
            (Leads::ThroughAMapping, _) => vec![Target::Mapped],
            (Leads::ToEveryAccountThere | Leads::ToEveryAccountsToken, _) => vec![any_account()],
            (Leads::ToThatAccount, _) => {
                each(any_account(), &|name| Target::Accounts(scope.clone(), Some(name.into())))
            }
            (Leads::ToThatUser, _) => each(Target::Admin, &|name| Target::Name(Name::User(name.into()))),
            (Leads::ToThatGroup, _) => each(Target::Admin, &|name| Target::Name(Name::Group(name.into()))),
            (Leads::ToThatClusterRole | Leads::ToThatRole, Objects::Named(names)) => {
                let namespace = scope.namespace().filter(|_| way.leads == Leads::ToThatRole).unwrap_or_default();
                let of_role = |name: &String| match way.leads == Leads::ToThatRole && namespace.is_empty() {
                    // It may be a Role of that name in any namespace.
                    true => vec![any_account()],
                    false => {
                        self.targets_of_role(self.rbac.rules(&RoleId::of_object(namespace, name)).as_deref(), scope)
                    }
                };
                names.iter().flat_map(of_role).collect()
            }
            (Leads::ToThatClusterRole | Leads::ToThatRole | Leads::ToAnyRules, _) => self.targets_of_role(None, scope),
            _ => vec![Target::Admin],
        }
    }

    /// For one who can give themselves a role in `scope`. One that is unknown, or that can bind more, may hold anything.
    fn targets_of_role(&self, rules: Option<&[Rule]>, scope: &Scope) -> Vec<Target> {
        let everything = [Rule::every_resource()];
        let gives_more = |rules: &&[Rule]| openings(rules).iter().any(|(way, _)| !way.needs.is_empty());
        let rules = rules.filter(|rules| !gives_more(rules)).unwrap_or(&everything);
        if *scope == Scope::Cluster && rules.iter().any(Rule::allows_everything) {
            return vec![Target::Admin];
        }
        let openings = openings(rules);
        let simple = openings.iter().filter(|opening| opening.0.needs.is_empty() && counts_in(scope, opening));
        simple.flat_map(|(way, objects)| self.targets(way, objects, scope, rules)).collect()
    }
}

impl Strong {
    fn insert(&mut self, name: Name, allow: &AllowLists) {
        if let Some(namespace) = name.account().map(|(namespace, _)| namespace).or(name.accounts_of()) {
            self.namespaces.entry(namespace.into()).or_insert_with(|| name.clone());
        }
        if self.mapped.is_none() && allow.admits(&name) {
            self.mapped = Some(name.clone());
        }
        self.names.insert(name);
    }

    /// The name itself, or a group that comes with it.
    fn find(&self, name: &Name) -> Option<&Name> {
        self.names.get(name).or_else(|| name.implied_groups().iter().find_map(|group| self.names.get(group)))
    }

    fn account_in(&self, is_within: &dyn Fn(&str) -> bool, literal: Option<&str>) -> Option<&Name> {
        let of_one_namespace = match literal {
            Some(namespace) => self.namespaces.get(namespace),
            None => self.namespaces.iter().find(|(namespace, _)| is_within(namespace)).map(|(_, name)| name),
        };
        let of_all =
            || [SERVICE_ACCOUNTS, AUTHENTICATED].iter().find_map(|it| self.names.get(&Name::Group((*it).into())));
        of_one_namespace.or_else(of_all)
    }

    fn route(&self, Step { words, basis, target }: &Step) -> Option<Route> {
        let acts_as = match target {
            Target::Admin => None,
            Target::Name(name) => Some(self.find(name)?),
            Target::Mapped => Some(self.mapped.as_ref()?),
            Target::Accounts(scope, name) => {
                let literal = scope.namespace().filter(|_| !scope.is_a_pattern());
                let named = |namespace: &str| self.find(&Name::of_account(namespace, name.as_ref()?));
                Some(match (name, literal) {
                    (None, _) => self.account_in(&|namespace| scope.has(namespace), literal)?,
                    (Some(_), Some(namespace)) => named(namespace)?,
                    (Some(_), None) => self.namespaces.keys().filter(|it| scope.has(it)).find_map(|it| named(it))?,
                })
            }
        };
        Some(Route { action: (*words).into(), basis: Some(basis.clone()), acts_as: acts_as.cloned() })
    }
}

fn admins_permit(permits: &Permits) -> Option<&Permit> {
    permits.covering(&Scope::Cluster).find(|permit| permit.allows_everything())
}

fn openings(rules: &[Rule]) -> Rc<[Opening]> {
    WAYS.iter().filter_map(|way| Some((way, way.right.given_by(rules)?))).collect()
}

/// Whether the right means anything in this scope, and on these objects.
fn counts_in(scope: &Scope, (way, objects): &Opening) -> bool {
    let is_cluster_wide = *scope == Scope::Cluster;
    match way.leads {
        _ if way.needs_the_cluster && !is_cluster_wide => false,
        Leads::ToAdmin | Leads::ThroughAMapping | Leads::ToThatUser | Leads::ToThatGroup => is_cluster_wide,
        Leads::ToAdminOnAll => is_cluster_wide && *objects == Objects::All,
        Leads::ToAdminOn(names) => is_cluster_wide && names.iter().any(|name| objects.has(name)),
        Leads::ThroughAwsAuth => scope.has(KUBE_SYSTEM) && objects.has(AWS_AUTH),
        Leads::ToEveryAccountsToken => *objects == Objects::All,
        _ => true,
    }
}

/// A wildcard is no sign that there is an ACK.
fn names_acks_group(rules: &[Rule]) -> bool {
    rules.iter().any(|rule| rule.api_groups.iter().any(|group| group == ACCESS_ENTRY.group))
}

fn can_replace_aws_auth(rules: &[Rule]) -> bool {
    [EDIT_CONFIG_MAPS, DELETE_CONFIG_MAPS].iter().any(|it| it.given_by(rules).is_some_and(|on| on.has(AWS_AUTH)))
}

/// `scope` if all that the way needs is held there, and otherwise those within it in which it is.
fn scopes_with_all_needs(way: &Way, scope: &Scope, rights: &Rights) -> Vec<Scope> {
    let has_all = |scope: &Scope| {
        way.needs.iter().all(|need| rights.covering(scope).any(|it| need.given_by(it.known_rules()).is_some()))
    };
    if has_all(scope) {
        return vec![scope.clone()];
    }
    if way.needs_the_cluster || (*scope != Scope::Cluster && !scope.is_a_pattern()) {
        return Vec::new();
    }
    let within: BTreeSet<_> = rights.permits().map(|it| &it.basis.scope).filter(|it| scope.covers(it)).collect();
    within.into_iter().filter(|scope| has_all(scope)).cloned().collect()
}
