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
    let name = cluster_name(flags, &present.settings.entries)?;
    // As if the move had begun.
    let settings = Settings { backend: Backend::Both, cluster: Some(name.clone()), ..present.settings.entries };
    present.settings.entries = settings.clone();
    add_entries(&mut present.cluster, &present.objects, settings)?;
    let (input, map) = present.input();
    let mut entries = entries(&plan(input, &map, Cleared::All), warnings);
    if entries.is_empty() {
        warnings.push("there is no mapping to export".into());
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(Answer::success(match flags.output {
        ExportFormat::Terraform => terraform::resources(&name, &entries),
        ExportFormat::Eksctl => {
            warnings.extend(flags.region.is_none().then(|| "eksctl needs metadata.region: give --region".into()));
            warnings.push(eksctl::NEVER_UPDATES.into());
            eksctl::config(&name, flags.region.as_deref(), &entries)
        }
    }))
}

fn cluster_name(flags: &ExportFlags, operators: &Settings) -> Result<String, String> {
    let name = flags.cluster_name.clone().or(operators.cluster.clone()).filter(|name| !name.trim().is_empty());
    name.ok_or_else(|| "give the EKS cluster's name with --cluster-name".into())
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
