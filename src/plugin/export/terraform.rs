//! Resources of Terraform's AWS provider, laid out as `terraform fmt` would.

use super::Entry;
use crate::plugin::output::escape::hcl;

const ENTRY: &str = "aws_eks_access_entry";
const POLICY: &str = "aws_eks_access_policy_association";

pub fn resources(cluster: &str, entries: &[Entry]) -> String {
    let of_one = |entry| [Some(access_entry(cluster, entry)), policy(entry)];
    entries.iter().flat_map(of_one).flatten().collect::<Vec<_>>().join("\n")
}

fn access_entry(cluster: &str, Entry { name, target }: &Entry) -> String {
    let mut arguments = vec![
        ("cluster_name", hcl(cluster)),
        ("principal_arn", hcl(&target.arn)),
        ("type", hcl(target.entry_type.as_str())),
    ];
    arguments.extend(target.username().map(|username| ("user_name", hcl(username))));
    if let Some(groups) = target.groups() {
        let groups: Vec<_> = groups.into_iter().map(hcl).collect();
        arguments.push(("kubernetes_groups", format!("[{}]", groups.join(", "))));
    }
    format!("resource \"{ENTRY}\" \"{name}\" {{\n{}}}\n", aligned(&arguments))
}

/// It refers to its entry, so that Terraform makes that first.
fn policy(Entry { name, target }: &Entry) -> Option<String> {
    let arguments = aligned(&[
        ("cluster_name", format!("{ENTRY}.{name}.cluster_name")),
        ("principal_arn", format!("{ENTRY}.{name}.principal_arn")),
        ("policy_arn", hcl(&target.policy()?)),
    ]);
    let scope = "  access_scope {\n    type = \"cluster\"\n  }\n";
    Some(format!("resource \"{POLICY}\" \"{name}\" {{\n{arguments}\n{scope}}}\n"))
}

fn aligned(arguments: &[(&str, String)]) -> String {
    let width = arguments.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    arguments.iter().map(|(name, value)| format!("  {name:width$} = {value}\n")).collect()
}
