//! Every name's permits.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{AdminNames, Basis, MASTERS, Name, Objects, Permit, Permits, RoleId, Rule, Rules, Scope};

/// What a binding gives whose role is not among the objects.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    /// The objects are all that a cluster has.
    GivesNothing,
    IsUnknown,
}

pub struct Rbac {
    roles: HashMap<RoleId, Rc<[Rule]>>,
    missing: Missing,
    by_name: BTreeMap<Name, Rc<Permits>>,
    pub admins: Rc<AdminNames>,
}

impl Rbac {
    /// Takes each role's rules as they stand, as the API server does.
    pub fn new(Objects { roles, bindings }: Objects, missing: Missing) -> Self {
        let roles = roles.into_iter().map(|(id, role)| (id, role.rules.into())).collect();
        let of_cluster = bindings.iter().filter(|((namespace, _), _)| namespace.is_empty());
        let admins: Vec<_> = of_cluster.map(|(_, binding)| AdminNames::of(binding)).collect();
        let mut rbac = Self { roles, missing, by_name: BTreeMap::new(), admins: AdminNames::from_iter(&admins).into() };
        let mut by_name: BTreeMap<_, Permits> = BTreeMap::new();
        for ((namespace, binding_name), binding) in &bindings {
            let role = binding.role(namespace);
            let rules = rbac.rules(&role);
            let basis = Basis { scope: Scope::of(namespace), role, binding: Some(binding_name[..].into()), name: None };
            for name in binding.names(namespace) {
                let basis = Basis { name: Some(name.clone()), ..basis.clone() };
                by_name.entry(name).or_default().insert(Permit { basis, rules: rules.clone() });
            }
        }
        // RBAC is never asked about this group, so what is bound to it means nothing.
        let masters = Name::Group(MASTERS.into());
        by_name.insert(masters.clone(), Permits::from_iter([Self::built_in_admin(masters)]));
        rbac.by_name = by_name.into_iter().map(|(name, permits)| (name, permits.into())).collect();
        rbac
    }

    /// Among objects that are not all, a role that aggregates nothing may well find rules in the cluster.
    pub fn aggregated(mut objects: Objects, missing: Missing) -> Self {
        objects.aggregate();
        if missing == Missing::IsUnknown {
            objects.roles.retain(|_, role| role.aggregation_rule.is_none() || !role.rules.is_empty());
        }
        Self::new(objects, missing)
    }

    /// For a name that is an admin's with no binding that we can see.
    pub fn built_in_admin(name: Name) -> Permit {
        let basis = Basis { scope: Scope::Cluster, role: RoleId::cluster_admin(), binding: None, name: Some(name) };
        Permit { basis, rules: Some([Rule::every_resource(), Rule::every_url()].into()) }
    }

    pub fn rules(&self, role: &RoleId) -> Rules {
        self.roles.get(role).cloned().or_else(|| (self.missing == Missing::GivesNothing).then(Rc::default))
    }

    pub fn missing(&self) -> Missing {
        self.missing
    }

    pub fn by_name(&self) -> &BTreeMap<Name, Rc<Permits>> {
        &self.by_name
    }
}
