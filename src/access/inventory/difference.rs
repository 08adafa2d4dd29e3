//! What each subject gains and loses between two inventories.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::rights::Holder;
use super::{Inventory, Level, Rights, Standing, Subject};
use crate::rbac::{Basis, Defaults, Permit, Permits, RoleId, Rule, Rules, Scope, without};

/// Past this, the rules that are left of a role say less than its name.
const MOST_RULES_OF_A_PART: usize = 5;

/// What the subjects have in common.
pub struct Change {
    pub subjects: Vec<Subject>,
    pub before: Level,
    pub after: Standing,
    pub gains: Vec<Delta>,
    pub losses: Vec<Delta>,
}

/// What one permit gives that the other side lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Delta {
    pub basis: Basis,
    pub is_unknown: bool,
    /// The other side has some of the role's rights.
    pub is_partial: bool,
    /// Empty where the role's name says it better.
    pub rules: Rc<[Rule]>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Effect {
    before: Level,
    after: Standing,
    gains: Vec<Delta>,
    losses: Vec<Delta>,
}

/// The same rights in another spelling, or through another binding, are no change.
pub fn changes(before: &Inventory, after: &Inventory) -> Vec<Change> {
    let mut by_holders: HashMap<_, (Vec<Subject>, [Rights; 2])> = HashMap::new();
    for subject in before.subjects().chain(after.subjects()).collect::<BTreeSet<_>>() {
        let rights = [before, after].map(|inventory| inventory.rights(&subject));
        let holders = rights.each_ref().map(Rights::holders);
        by_holders.entry(holders).or_insert((Vec::new(), rights)).0.push(subject);
    }
    let mut gains = Subtraction::new(before);
    let mut losses = Subtraction::new(after);
    let mut by_effect: HashMap<_, Vec<_>> = HashMap::new();
    for (subjects, [old, new]) in by_holders.into_values() {
        let effect = Effect {
            before: before.standing(&old).level,
            after: after.standing(&new),
            gains: gains.deltas(&new, &old),
            losses: losses.deltas(&old, &new),
        };
        if let Some(effect) = effect.if_any() {
            by_effect.entry(effect).or_default().extend(subjects);
        }
    }
    let change =
        |(Effect { before, after, gains, losses }, subjects)| Change { subjects, before, after, gains, losses };
    by_effect.into_iter().map(change).collect()
}

impl Effect {
    /// A way to admin that was there before is no part of it.
    fn if_any(mut self) -> Option<Self> {
        let is_as_high = self.before == self.after.level;
        self.after.route.take_if(|_| is_as_high);
        (!is_as_high || !self.gains.is_empty() || !self.losses.is_empty()).then_some(self)
    }
}

/// Takes the rights that the `other` side has from those of one side. It remembers what many subjects share.
struct Subtraction<'a> {
    other: &'a Inventory,
    beyond_a_namespace: Vec<Rule>,
    /// A holder's permits that it does not have on the other side too.
    unmatched: HashMap<Holder, Rc<[Permit]>>,
    /// By a role, whether it is held in a namespace, and the other side's roles there.
    remainders: HashMap<(RoleId, bool, Vec<RoleId>), Remainder>,
}

#[derive(Clone)]
struct Remainder {
    is_empty: bool,
    is_partial: bool,
    shown: Rc<[Rule]>,
}

impl<'a> Subtraction<'a> {
    fn new(other: &'a Inventory) -> Self {
        let beyond_a_namespace = Defaults::get().beyond_a_namespace();
        Self { other, beyond_a_namespace, unmatched: HashMap::new(), remainders: HashMap::new() }
    }

    fn deltas(&mut self, rights: &Rights, others: &Rights) -> Vec<Delta> {
        let mut deltas = Vec::new();
        for (holder, permits) in &rights.0 {
            let unmatched = self.unmatched(holder, permits);
            let is_on_both_sides = others.0.iter().any(|(other, _)| other == holder);
            let candidates: Vec<_> = match is_on_both_sides {
                true => unmatched.iter().collect(),
                false => permits.iter().filter(|it| !it.basis.is_for_everyone() || has(&unmatched, it)).collect(),
            };
            for permit in candidates {
                let Some(delta) = self.delta(permit, others) else { continue };
                if permit.basis.scope == Scope::Cluster && permit.allows_everything() {
                    return vec![Delta { is_partial: false, ..delta }];
                }
                deltas.push(delta);
            }
        }
        deltas.sort();
        deltas.dedup();
        deltas
    }

    fn unmatched(&mut self, holder: &Holder, permits: &Permits) -> Rc<[Permit]> {
        let find = || {
            let others = holder.permits(&self.other.rbac);
            let is_matched = |permit: &Permit| {
                others
                    .covering(&permit.basis.scope)
                    .any(|it| it.basis.role == permit.basis.role && it.rules == permit.rules)
            };
            permits.iter().filter(|permit| !is_matched(permit)).cloned().collect()
        };
        self.unmatched.entry(holder.clone()).or_insert_with(find).clone()
    }

    fn delta(&mut self, permit: &Permit, others: &Rights) -> Option<Delta> {
        let Basis { scope, role, .. } = &permit.basis;
        let basis = permit.basis.clone();
        let mut covering: Vec<_> = others.covering(scope).collect();
        // Whoever may do everything can give themselves every URL too.
        if covering.iter().any(|it| it.allows_everything()) {
            return None;
        }
        let Some(rules) = &permit.rules else {
            let is_new = !covering.iter().any(|it| it.basis.role == *role);
            return is_new.then(|| Delta { basis, is_unknown: true, is_partial: false, rules: Rc::default() });
        };
        covering.sort_by_key(|it| &it.basis.role);
        covering.dedup_by_key(|it| &it.basis.role);
        let is_in_a_namespace = *scope != Scope::Cluster;
        let key = (role.clone(), is_in_a_namespace, covering.iter().map(|it| it.basis.role.clone()).collect());
        let find = || {
            let useless = if is_in_a_namespace { &self.beyond_a_namespace[..] } else { &[] };
            let is_changed = basis.binding.is_some() && self.other.rbac.rules(role) != Rules::Some(rules.clone());
            remainder(&without(rules, useless.iter()), &covering, is_changed)
        };
        let Remainder { is_empty, is_partial, shown } = self.remainders.entry(key).or_insert_with(find).clone();
        (!is_empty).then_some(Delta { basis, is_unknown: false, is_partial, rules: shown })
    }
}

/// A role that the change itself edits is not known to a reviewer by its name.
fn remainder(rules: &[Rule], covering: &[&Permit], is_changed: bool) -> Remainder {
    let left = without(rules, covering.iter().flat_map(|permit| permit.known_rules()));
    let is_partial = left != rules;
    let is_shown = is_changed || (is_partial && left.len() <= MOST_RULES_OF_A_PART);
    Remainder { is_empty: left.is_empty(), is_partial, shown: if is_shown { left.into() } else { Rc::default() } }
}

fn has(permits: &[Permit], permit: &Permit) -> bool {
    permits.iter().any(|it| it.basis == permit.basis)
}
