//! `kubectl gitops export`: the access entries that the operator would ask ACK for, for those who do not run ACK.

mod eksctl;
mod terraform;

use std::collections::HashSet;

use super::cli::{ClusterFlags, ExportFlags, ExportFormat};
use super::output::Answer;
use super::output::escape::word;
use super::present::{Present, Subject};
use crate::access::decide::change::{Change, Request};
use crate::access::decide::input::Input;
use crate::access::decide::plan::{Plan, plan};
use crate::access::entries::known::{Freshness, KnownEntries, Objects};
use crate::access::entries::marks::object_name;
use crate::access::entries::settings::{Backend, Settings};
use crate::access::entries::target::Target;
use crate::access::mapping::Mapping;
use crate::access::views::status::{self, State, Written};

struct Entry {
    /// That of the AccessEntry object, which depends on the principal alone.
    name: String,
    target: Target,
}

pub fn run(flags: &ExportFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    let present = Present::read(&flags.saved, cluster, Subject::Mappings, warnings)?;
    let settings = settings(flags, present.observer.flags.access_entries())?;
    let stored = present.access_entries(&settings)?;
    let objects = Objects::new(settings.clone(), Freshness::Current, stored).ok_or("cannot read AccessEntries")?;
    let mut entries = present.look(|observed, input| {
        let mut known = objects.known();
        known.types = present.observer.chosen_types(&observed.living());
        let input = Input { entries: Some(known.clone()), ..input };
        entries(&plan(&input, &observed.map), &known, warnings)
    });
    if entries.is_empty() {
        warnings.push("there is no mapping to export".into());
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(Answer::success(match flags.output {
        ExportFormat::Terraform => terraform::resources(&settings.cluster, &entries),
        ExportFormat::Eksctl => {
            warnings.extend(flags.region.is_none().then(|| "eksctl needs metadata.region: give --region".into()));
            eksctl::config(&settings.cluster, flags.region.as_deref(), &entries)
        }
    }))
}

/// The operator's own, as if the move had begun.
fn settings(flags: &ExportFlags, operators: Option<Settings>) -> Result<Settings, String> {
    let (cluster, namespace) = operators.map(|it| (it.cluster, it.namespace)).unzip();
    let cluster = flags.cluster_name.clone().or(cluster).filter(|name| !name.trim().is_empty());
    let cluster = cluster.ok_or("give the EKS cluster's name with --cluster-name")?;
    Ok(Settings { backend: Backend::Both, cluster, namespace: namespace.unwrap_or("kube-system".into()) })
}

fn entries(plan: &Plan, known: &KnownEntries, warnings: &mut Vec<String>) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut served = HashSet::new();
    for change in &plan.changes {
        if let Change::Serve(request, _) = change {
            served.insert(request.mapping.owner);
            match entry(request, known) {
                Ok(entry) => entries.push(entry),
                Err(cause) => warnings.push(skipped(request.mapping, &cause)),
            }
        }
    }
    for (mapping, change) in plan.outcomes().filter(|(mapping, _)| !served.contains(&mapping.owner)) {
        match status::state(change, Written::default(), None) {
            // It equals another mapping.
            Some(State::Ready(_)) => {}
            Some(State::Waiting(note) | State::Problem(note)) => warnings.push(skipped(mapping, &note.message)),
            None => warnings.push(skipped(mapping, "its spec cannot be read")),
        }
    }
    entries
}

fn entry(Request { mapping, wanted, .. }: &Request, known: &KnownEntries) -> Result<Entry, String> {
    if wanted.expires_at.is_some() {
        return Err("it has an expiresAt, and the exported entry would never expire".into());
    }
    if let Some(foreign) = known.foreign.get(&wanted.principal) {
        return Err(format!("the AccessEntry {} is for the same principal", foreign.key));
    }
    let target = known.target(mapping, wanted).map_err(|note| note.message)?;
    Ok(Entry { name: object_name(&wanted.arn.text), target })
}

fn skipped(mapping: &Mapping, cause: &str) -> String {
    format!("skipped the mapping {}: {cause}", word(&mapping.audit_name()))
}
