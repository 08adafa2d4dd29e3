//! What kube-controller-manager writes into a ClusterRole that has an `aggregationRule`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::objects::Selector;
use super::{Objects, Role, RoleId, RoleKind, Rule};

type Selected<'a> = BTreeMap<&'a RoleId, BTreeSet<&'a RoleId>>;

impl Objects {
    /// Gives each aggregating role the rules that its selectors find. While they find none, its own stay.
    pub fn aggregate(&mut self) {
        for (id, rules) in self.aggregated() {
            self.roles.entry(id).and_modify(|role| role.rules = rules);
        }
    }

    /// Empties the roles that still hold what the controller wrote for `earlier`, since it would take that back.
    pub fn forget_aggregated(&mut self, earlier: &Self) {
        for (id, rules) in earlier.aggregated() {
            let is_as_written = |role: &&mut Role| BTreeSet::from_iter(&role.rules) == BTreeSet::from_iter(&rules);
            if let Some(role) = self.roles.get_mut(&id).filter(|it| it.aggregation_rule.is_some()).filter(is_as_written)
            {
                role.rules.clear();
            }
        }
    }

    /// The names of the ClusterRoles that have a label such as `aggregate-to-view`, and that no role here selects.
    pub fn for_unseen_roles(&self) -> Vec<&str> {
        let selected: BTreeSet<_> = self.selected().into_values().flatten().collect();
        let is_labelled = |role: &Role| {
            role.metadata.labels.iter().any(|(key, value)| key.contains("aggregate-to") && value != "false")
        };
        let unselected = self
            .roles
            .iter()
            .filter(|(id, role)| id.kind == RoleKind::ClusterRole && is_labelled(role) && !selected.contains(id));
        unselected.map(|(id, _)| &*id.name).collect()
    }

    /// Only the roles whose selectors find a rule.
    fn aggregated(&self) -> Vec<(RoleId, Vec<Rule>)> {
        let selected = self.selected();
        let reached: Selected = selected.keys().map(|id| (*id, reachable(id, &selected))).collect();
        let rules_of = |id: &RoleId| self.roles.get(id).map_or(&[][..], |role| &role.rules);
        let finds_rules = |(id, others): &(&&RoleId, &BTreeSet<&RoleId>)| {
            others.iter().any(|other| other != *id && !rules_of(other).is_empty())
        };
        let finding: BTreeMap<_, _> = reached.iter().filter(finds_rules).collect();
        // Roles that select each other pass their own rules round for ever.
        let keeps_its_own = |id: &&RoleId| finding.get(id).is_none_or(|others| others.contains(id));
        let rules = |others: &BTreeSet<&RoleId>| {
            let rules: BTreeSet<_> = others.iter().copied().filter(keeps_its_own).flat_map(rules_of).collect();
            rules.into_iter().cloned().collect()
        };
        finding.iter().map(|(id, others)| ((**id).clone(), rules(others))).collect()
    }

    /// For each aggregating role, the others that its selectors match.
    fn selected(&self) -> Selected<'_> {
        let roles: Vec<_> = self.roles.iter().filter(|(id, _)| id.kind == RoleKind::ClusterRole).collect();
        let mut by_label: HashMap<_, Vec<_>> = HashMap::new();
        for entry @ (_, role) in &roles {
            role.metadata.labels.iter().for_each(|label| by_label.entry(label).or_default().push(*entry));
        }
        let mut selected = Selected::new();
        for (id, role) in &roles {
            for selector @ Selector { match_labels, .. } in
                role.aggregation_rule.iter().flat_map(|it| &it.cluster_role_selectors)
            {
                let candidates = match_labels.iter().next().map_or(Some(&roles), |label| by_label.get(&label));
                let matching = candidates.into_iter().flatten().filter(|(_, it)| selector.matches(&it.metadata.labels));
                selected.entry(id).or_default().extend(matching.map(|(other, _)| *other).filter(|other| other != id));
            }
        }
        selected
    }
}

/// It has `start` itself only if that is part of a circle.
fn reachable<'a>(start: &'a RoleId, selected: &Selected<'a>) -> BTreeSet<&'a RoleId> {
    let mut found = BTreeSet::new();
    let mut open = vec![start];
    while let Some(id) = open.pop() {
        open.extend(selected.get(id).into_iter().flatten().filter(|next| found.insert(**next)));
    }
    found
}
