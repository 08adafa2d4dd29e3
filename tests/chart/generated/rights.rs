//! docs/rights.md, from the rendered roles and the comment above each of their rules.

use gitops_operator::controllers::CONTROLLERS;

use super::{assert_current, read};
use crate::support::helm::*;
use crate::support::*;

const INTRODUCTION: &str = "# Rights

<!-- Generated from templates/rbac/: see tests/chart/generated/rights.rs. -->

These are all the rights that the chart gives the operator. A gate that is off gets none. No rule has a wildcard, and no role
is aggregated into another. With `rbac.create=false` the chart makes no role, and you grant these yourself.

Each section is one file of `charts/gitops-runtime/templates/rbac/`. *Where* is the namespace of a Role, or \"cluster\" for a
ClusterRole. A name in brackets limits the right to that one object. The names are those of a release `gitops-runtime` in
the namespace `gitops-runtime`.
";

struct Section {
    title: &'static str,
    file: String,
    about: &'static str,
    /// Between them, these values must render every rule of the file. The text says when a rule that they add applies.
    cases: Vec<(&'static str, Value)>,
}

fn sections() -> Vec<Section> {
    let mut sections = described_sections();
    for controller in &CONTROLLERS {
        if sections.iter().all(|section| section.title != controller.gate) {
            sections.push(plain_section(controller.gate));
        }
    }
    sections
}

/// For a gate whose rules depend on no other value. `SomeGate` has the file `some-gate.yaml`.
fn plain_section(gate: &'static str) -> Section {
    let spelled = |letter: char| if letter.is_uppercase() { format!("-{letter}") } else { letter.into() };
    let name = gate.chars().map(spelled).collect::<String>().to_lowercase();
    let file = format!("{}.yaml", name.trim_start_matches('-'));
    Section { title: gate, file, about: "Granted while the gate is on.", cases: vec![("", only(&[gate]))] }
}

fn described_sections() -> Vec<Section> {
    let defaults = || vec![("", json!({}))];
    let kops = |control_plane| merged(only(&["KopsBootstrap"]), json!({"kops": {"controlPlane": control_plane}}));
    let entries = |dry_run| json!({"identity": {"dryRun": dry_run, "accessEntries": {"clusterName": "prod"}}});
    vec![
        Section {
            title: "GitSources",
            file: "git-sources.yaml".into(),
            about: "The Role is in Argo CD's namespace, `gitSources.argocdNamespace`.",
            cases: defaults(),
        },
        Section {
            title: "IdentityMappings",
            file: "identity.yaml".into(),
            about: "With `identity.dryRun` the operator has no right to write aws-auth or an AccessEntry. The Role for \
                    AccessEntries is in `identity.accessEntries.namespace`.",
            cases: vec![
                ("", json!({})),
                ("Only with `identity.dryRun`.", json!({"identity": {"dryRun": true}})),
                ("Only while `identity.accessEntries.clusterName` is set.", entries(false)),
            ],
        },
        Section {
            title: "Compliance",
            file: "compliance.yaml".into(),
            about: "The host grants these only while Compliance runs there, and not on Milo.",
            cases: defaults(),
        },
        Section {
            title: "KopsBootstrap",
            file: "kops.yaml".into(),
            about: "These rules are a Role in each of `kops.namespaces`. Only `[\"*\"]` makes them the ClusterRole shown here, \
                    with which the operator can read, write and delete every Secret in the cluster.",
            cases: vec![("", kops(false)), ("Only with `kops.controlPlane`.", kops(true))],
        },
        Section {
            title: "Leader election",
            file: "lease.yaml".into(),
            about: "Granted with `leaderElection.enabled`, while any gate runs on the host. The Role is in the Lease's namespace.",
            cases: defaults(),
        },
        Section {
            title: "The webhook",
            file: "webhook.yaml".into(),
            about: "Granted with `webhook.enabled`. With cert-manager or an existing Secret, the operator has no right on Secrets.",
            cases: defaults(),
        },
        Section {
            title: "On Milo",
            file: "milo.yaml".into(),
            about: "`milo.manifestsForUser` renders these for the user of [Milo's kubeconfig](milo.md). The Role is in \
                    `leaderElection.namespace`, and needs `leaderElection.enabled`.",
            cases: vec![(
                "",
                json!({"milo": {"manifestsForUser": "u"}, "leaderElection": {"namespace": "milo-system"}}),
            )],
        },
    ]
}

fn quoted(list: &Value) -> String {
    items(list).iter().map(|item| format!("`{}`", text(item))).collect::<Vec<_>>().join(", ")
}

/// A row without its end, for each rule of a rendered role.
fn rows_of(document: &str) -> Vec<String> {
    let Some(role) = yaml_documents(document).pop().filter(|object| object.get("rules").is_some()) else {
        return Vec::new();
    };
    let lines: Vec<_> = document.lines().collect();
    let above_rules: Vec<_> = lines.windows(2).filter(|pair| pair[1].starts_with("  - ")).map(|pair| pair[0]).collect();
    let rules = items(&role["rules"]);
    assert_eq!(above_rules.len(), rules.len(), "start each rule on a line of its own:\n{document}");

    let place = role["metadata"]["namespace"].as_str().map_or("cluster".into(), |namespace| format!("`{namespace}`"));
    let row = |(rule, above): (&Value, &str)| {
        let reason = above.strip_prefix("  # ").unwrap_or_else(|| panic!("put a comment with its reason above {rule}"));
        let group = quoted(&rule["apiGroups"]).replace("``", "core");
        let names = rule.get("resourceNames").map(|names| format!(" ({})", quoted(names))).unwrap_or_default();
        format!("| {place} | {group} | {}{names} | {} | {reason}", quoted(&rule["resources"]), quoted(&rule["verbs"]))
    };
    rules.iter().zip(above_rules).map(row).collect()
}

fn table(section: &Section) -> String {
    let file = format!("templates/rbac/{}", section.file);
    let mut table = String::from("| Where | API group | Resources | Verbs | Why |\n|---|---|---|---|---|\n");
    let mut seen = Vec::new();
    for (condition, values) in &section.cases {
        let arguments = ["template", RELEASE, CHART, "--namespace", NAMESPACE, "--show-only", &file];
        let yaml = with_values(tool("helm").args(arguments), values).unwrap();
        for row in yaml.split("\n---\n").flat_map(rows_of) {
            if !seen.contains(&row) {
                table += &format!("{} |\n", format!("{row} {condition}").trim_end());
                seen.push(row);
            }
        }
    }
    let written = read(format!("{CHART}/{file}")).matches("verbs:").count();
    assert_eq!(seen.len(), written, "add values to `described_sections` that render every rule of {file}");
    table
}

pub fn page_has_every_rule_with_its_reason() {
    let mut page = String::from(INTRODUCTION);
    for section in sections() {
        page += &format!("\n## {}\n\n{}\n\n{}", section.title, section.about, table(&section));
    }
    assert_current("docs/rights.md", &page);
}

#[test]
fn no_template_grants_a_right_that_the_page_would_miss() {
    let mut grep = std::process::Command::new("grep");
    let found = run(grep.current_dir(root().join(CHART)).args(["-rlF", "rbac.authorization.k8s.io", "templates"]));
    let mut granting: Vec<_> = found.lines().collect();
    let mut described: Vec<_> = sections().iter().map(|section| format!("templates/rbac/{}", section.file)).collect();
    granting.sort();
    described.sort();
    assert_eq!(granting, described);
}
