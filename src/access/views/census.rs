//! How many principals can log in, for the gauges.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Owner;
use crate::access::aws_auth::{Line, Map};
use crate::access::decide::Input;
use crate::access::entries::{AccessEntry, KnownEntries, StoredEntry};
use crate::access::inventory::{Login, Origin, Store, logins};
use crate::access::ownership::Record;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Census {
    counts: [[usize; 2]; 3],
    /// For each key of aws-auth.
    pub unparsable: [bool; 2],
}

impl Census {
    /// A principal counts once, and as an admin if any login that it may get is one.
    pub fn of(map: &Map, record: &Record, objects: &[Rc<StoredEntry>], input: &Input) -> Self {
        let mut entries = input.entries.as_deref().map(entries).unwrap_or_default();
        entries.extend(of_the_only_cluster(objects));
        let is_of_one = |login: &&Login| matches!(login.origin, Origin::Line { .. } | Origin::Entry { .. });
        let mut principals = HashMap::new();
        for login in logins(map, record, entries, input.now).iter().filter(is_of_one).filter(|login| login.works()) {
            let found = (Owner::of_claim(login.claim.as_ref()), input.is_admin(&login.arn, &login.grant));
            let counted = principals.entry(login.principal).or_insert(found);
            *counted = if found.1 { found } else { *counted };
        }
        let mut census = Self { unparsable: map.lists.each_ref().map(Result::is_err), ..Self::default() };
        for (owner, is_admin) in principals.into_values() {
            census.counts[owner as usize][usize::from(is_admin)] += 1;
        }
        census
    }

    pub fn count(&self, owner: Owner, is_admin: bool) -> usize {
        self.counts[owner as usize][usize::from(is_admin)]
    }
}

fn entries(known: &KnownEntries) -> Vec<Login> {
    let ours = known.ours.values().filter(|object| object.works());
    let ours = ours.map(|object| Login { claim: Some(object.claim.clone()), ..entry(&object.line) });
    ours.chain(known.foreign.values().map(|object| entry(&object.line))).collect()
}

/// With no cluster named, others' entries are taken to be this one's if they are all for the same.
fn of_the_only_cluster(objects: &[Rc<StoredEntry>]) -> Vec<Login> {
    let unplaced = objects.iter().filter_map(|object| match &object.body {
        AccessEntry::Unrelated { unplaced, .. } => unplaced.as_deref(),
        _ => None,
    });
    let clusters: HashSet<_> = unplaced.clone().map(|(cluster, _)| cluster).filter(|it| !it.is_empty()).collect();
    if clusters.len() > 1 { Vec::new() } else { unplaced.map(|(_, line)| entry(line)).collect() }
}

/// The operator keeps no policy but the admin's, which is in the grant, and a count needs no names.
fn entry(line: &Line) -> Login {
    Login::of_line(line, Origin::Entry { store: Store::AccessEntry, name: String::new(), arn: String::new() })
}
