//! A ClusterConfig for `eksctl create accessentry --config-file`.

use super::Entry;
use crate::plugin::output::escape::yaml;

pub const NEVER_UPDATES: &str = "eksctl only creates entries, and never updates or removes one: when a mapping changes \
    or goes, first run eksctl delete accessentry for its principal";

pub fn config(cluster: &str, region: Option<&str>, entries: &[Entry]) -> String {
    let mut lines = vec![format!("# {NEVER_UPDATES}")];
    lines.extend(["apiVersion: eksctl.io/v1alpha5", "kind: ClusterConfig", "metadata:"].map(String::from));
    lines.push(format!("  name: {}", yaml(cluster)));
    lines.extend(region.map(|region| format!("  region: {}", yaml(region))));
    lines.push("accessConfig:".into());
    lines.push(format!("  accessEntries:{}", if entries.is_empty() { " []" } else { "" }));
    lines.extend(entries.iter().flat_map(access_entry));
    lines.join("\n") + "\n"
}

fn access_entry(Entry { target, .. }: &Entry) -> Vec<String> {
    let mut lines = vec![format!("    - principalARN: {}", yaml(&target.arn))];
    lines.push(format!("      type: {}", target.entry_type.as_str()));
    lines.extend(target.username().map(|username| format!("      kubernetesUsername: {}", yaml(username))));
    if let Some(groups) = target.groups() {
        let groups: Vec<_> = groups.into_iter().map(yaml).collect();
        lines.push(format!("      kubernetesGroups: [{}]", groups.join(", ")));
    }
    if let Some(policy) = target.policy() {
        lines.push("      accessPolicies:".into());
        lines.push(format!("        - policyARN: {}", yaml(&policy)));
        lines.push("          accessScope: {type: cluster}".into());
    }
    lines
}
