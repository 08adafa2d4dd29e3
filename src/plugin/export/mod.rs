//! `kubectl gitops export`: the access entries that the operator would ask ACK for, for those who do not run ACK.

mod eksctl;
mod terraform;

use std::collections::HashSet;

use super::cli::{ClusterFlags, ExportFlags, ExportFormat};
use super::identity::add_entries;
use super::output::Answer;
use super::output::escape::word;
use super::present::{Present, Subject};
use crate::access::decide::plan::plan;
use crate::access::decide::{Cleared, Input, MappingOutcome, Plan, Request};
use crate::access::entries::marks::object_name;
use crate::access::entries::translate::translate;
use crate::access::entries::{Backend, Settings, Target};
use crate::access::mapping::Mapping;

struct Entry {
    /// That of the AccessEntry object, which depends on the principal alone.
    name: String,
    target: Target,
}

pub fn run(flags: &ExportFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    let mut present = Present::read(&flags.saved, cluster, Subject::Mappings, warnings)?;
    let settings = settings(flags, present.settings.entries.take())?;
    present.settings.entries = Some(settings.clone());
    add_entries(&mut present.cluster, &present.objects, Some(settings.clone()))?;
    let (input, map) = present.input();
    let mut entries = entries(&plan(input, &map, &Cleared::All), warnings);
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

fn entries(plan: &Plan, warnings: &mut Vec<String>) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut served = HashSet::new();
    for (request, _) in plan.decision.served_entries(&plan.input.mappings) {
        served.insert(request.mapping.owner);
        match entry(request, &plan.input) {
            Ok(entry) => entries.push(entry),
            Err(cause) => warnings.push(skipped(&request.mapping, &cause)),
        }
    }
    for (mapping, outcome) in plan.outcomes().filter(|(mapping, _)| !served.contains(&mapping.owner)) {
        match outcome {
            MappingOutcome::Held(note) | MappingOutcome::Refused(note) | MappingOutcome::Expired(note) => {
                warnings.push(skipped(mapping, &note.message))
            }
            MappingOutcome::Unread => warnings.push(skipped(mapping, "its spec cannot be read")),
            // It equals another mapping.
            _ => {}
        }
    }
    entries
}

fn entry(Request { mapping, wanted, .. }: &Request, input: &Input) -> Result<Entry, String> {
    if wanted.expires_at.is_some() {
        return Err("it has an expiresAt, and the exported entry would never expire".into());
    }
    if let Some(foreign) = input.entries.as_ref().and_then(|known| known.foreign.get(&wanted.principal)) {
        return Err(format!("the AccessEntry {} is for the same principal", foreign.key));
    }
    let target = translate(wanted, mapping.entry_type.as_deref()).map_err(|note| note.message)?;
    Ok(Entry { name: object_name(&wanted.arn.text), target })
}

fn skipped(mapping: &Mapping, cause: &str) -> String {
    format!("skipped the mapping {}: {cause}", word(&mapping.audit_name()))
}
