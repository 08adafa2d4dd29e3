//! Every subject, with its logins and its rights.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::escalation::Escalation;
use super::rights::Holder;
use super::{Login, Rights, Route, Standing, Surroundings};
use crate::access::ownership::Principal;
use crate::rbac::{Name, Permits, Rbac};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Name(Name),
    Principal(Principal),
}

pub struct Inventory {
    pub logins: Vec<Login>,
    pub rbac: Rc<Rbac>,
    /// Where in `logins` those are that work.
    by_principal: BTreeMap<Principal, Vec<usize>>,
    permits: RefCell<HashMap<Holder, Rc<Permits>>>,
    escalation: Escalation,
}

impl Inventory {
    pub fn new(logins: Vec<Login>, rbac: Rc<Rbac>, surroundings: Surroundings) -> Self {
        let mut by_principal: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, login) in logins.iter().enumerate().filter(|(_, login)| login.works()) {
            by_principal.entry(login.principal).or_default().push(index);
        }
        let escalation = Escalation::new(rbac.clone(), surroundings);
        let mut inventory = Self { logins, rbac, by_principal, permits: RefCell::default(), escalation };
        let names = inventory.rbac.by_name().keys();
        let rights: Vec<_> = names.map(|name| (name.clone(), inventory.rights_of_name(name))).collect();
        inventory.escalation.find_strong_names(&rights);
        inventory
    }

    pub fn subjects(&self) -> impl Iterator<Item = Subject> {
        let names = self.rbac.by_name().keys().cloned().map(Subject::Name);
        names.chain(self.by_principal.keys().copied().map(Subject::Principal))
    }

    /// Those that work. There are several if any request may get either.
    pub fn logins_of(&self, principal: &Principal) -> impl Iterator<Item = &Login> {
        self.by_principal.get(principal).into_iter().flatten().filter_map(|index| self.logins.get(*index))
    }

    /// A name that no binding has still has those of the groups that Kubernetes gives it.
    pub fn rights(&self, subject: &Subject) -> Rights {
        match subject {
            Subject::Name(name) => self.rights_of_name(name),
            Subject::Principal(principal) => {
                self.held_by(self.logins_of(principal).flat_map(Holder::of_login).collect())
            }
        }
    }

    /// Whether the login works or not.
    pub fn rights_of_login(&self, login: &Login) -> Rights {
        self.held_by(Holder::of_login(login))
    }

    fn rights_of_name(&self, name: &Name) -> Rights {
        self.held_by(Holder::of_name(name))
    }

    fn held_by(&self, mut holders: Vec<Holder>) -> Rights {
        holders.sort();
        holders.dedup();
        let mut known = self.permits.borrow_mut();
        let with_permits = |holder: Holder| {
            let permits = known.entry(holder.clone()).or_insert_with(|| holder.permits(&self.rbac));
            (!permits.is_empty()).then(|| (holder, permits.clone()))
        };
        Rights(holders.into_iter().filter_map(with_permits).collect())
    }

    pub fn standing(&self, rights: &Rights) -> Standing {
        self.escalation.standing(rights)
    }

    /// The way to admin for a team that may run Pods in the namespaces that `can_deploy_to` accepts.
    pub fn route_by_deploying(&self, can_deploy_to: &dyn Fn(&str) -> bool, literal: Option<&str>) -> Option<Route> {
        self.escalation.route_by_deploying(can_deploy_to, literal)
    }
}
