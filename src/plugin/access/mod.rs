//! `kubectl gitops access`: who can log in, and with which roles.

mod explain;
mod rows;

use serde::Serialize;

use super::cli::{AccessFlags, AccessFormat, ClusterFlags};
use super::identity::Access;
use super::output::escape::word;
use super::output::{self, Answer, Status, table};
use super::survey::{Provenance, Survey};
use crate::access::views::Caller;
use explain::Explanation;
use rows::{BoundName, Powers, Role, Row};

/// In a cell of the table.
const MOST_ROLES: usize = 3;

#[derive(Serialize)]
struct Listing<'a> {
    entries: Vec<Row>,
    subjects: Vec<BoundName>,
    #[serde(flatten)]
    provenance: &'a Provenance,
    warnings: &'a [String],
}

pub fn run(flags: &AccessFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    // jq and the AWS CLI print it in quotes.
    let caller = flags.arn.as_deref().map(|arn| Caller::parse(arn.trim().trim_matches('"'))).transpose()?;
    let survey = Survey::read(&flags.saved, cluster, flags.eks.cluster_name.as_deref(), warnings)?;
    let answer = match &caller {
        Some(caller) => explain(caller, &survey, flags.output)?,
        None => list(&survey, flags, warnings)?,
    };
    Ok(if survey.lacks_lines { Answer { status: Status::Failure, ..answer } } else { answer })
}

fn list(survey: &Survey, flags: &AccessFlags, warnings: &[String]) -> Result<Answer, String> {
    let mut entries = rows::all(survey);
    entries.retain(|row| flags.group.is_empty() || row.access.groups.iter().any(|group| flags.group.contains(group)));
    let subjects = if flags.group.is_empty() { rows::bound_names(&survey.inventory) } else { Vec::new() };
    let listing = Listing { entries, subjects, provenance: &survey.provenance, warnings };
    Ok(Answer::success(match flags.output {
        AccessFormat::Text => text(&listing),
        AccessFormat::Json => output::json(&listing)?,
        AccessFormat::Csv => csv(&listing.entries, &listing.subjects, listing.provenance)?,
    }))
}

fn explain(caller: &Caller, survey: &Survey, format: AccessFormat) -> Result<Answer, String> {
    let explanation = Explanation::of(caller, survey);
    let text = match format {
        AccessFormat::Text => explanation.page().plain(),
        AccessFormat::Json => output::json(&explanation)?,
        AccessFormat::Csv => csv(&explanation.entries, &[], &survey.provenance)?,
    };
    Ok(Answer { text, status: if explanation.can_log_in { Status::Success } else { Status::Notable } })
}

fn owner(access: &Access) -> String {
    access.mapping.as_ref().map_or(access.owner.into(), |name| format!("{} {}", access.owner, word(name)))
}

fn groups(access: &Access, separator: &str) -> String {
    access.shown_groups().iter().map(|group| word(group)).collect::<Vec<_>>().join(separator)
}

fn role_names(roles: &[Role]) -> Vec<String> {
    let name = |Role { held, unknown }: &Role| held.in_short() + if *unknown { "?" } else { "" };
    let mut names: Vec<_> = roles.iter().map(name).collect();
    names.dedup();
    names
}

fn roles_cell(powers: &Powers) -> String {
    let mut names = role_names(&powers.roles);
    let more = names.split_off(names.len().min(MOST_ROLES)).len();
    names.extend((more > 0).then(|| format!("+{more}")));
    let mark = powers.level().mark().map(|mark| format!("{mark} ")).unwrap_or_default();
    format!("{mark}{}", names.join(","))
}

fn text(Listing { entries, subjects, provenance, .. }: &Listing) -> String {
    let or_dash = |text: String| if text.is_empty() { "-".into() } else { text };
    let of_login = |row: &Row| {
        let Row { access, .. } = row;
        let state = row.cause.as_ref().map_or(row.state.into(), |cause| format!("{}: {cause}", row.state));
        let arn = if row.arn.is_empty() { row.position.clone() } else { word(&row.arn) };
        let expires = access.expires_at.clone().unwrap_or_default();
        let roles = roles_cell(&row.powers);
        [arn, word(&access.username), groups(access, ","), roles, row.store.into(), owner(access), expires, state]
            .map(or_dash)
    };
    let of_name =
        |BoundName { subject, powers }: &BoundName| [subject.kind.into(), subject.full_name(), roles_cell(powers)];
    let head = ["ARN", "USERNAME", "GROUPS", "ROLES", "STORE", "OWNER", "EXPIRES", "STATE"];
    let mut parts = Vec::new();
    if !entries.is_empty() || subjects.is_empty() {
        parts.push(table::aligned(&table::headed(head, entries.iter().map(of_login))));
    }
    if !subjects.is_empty() {
        parts.push(table::aligned(&table::headed(["KIND", "NAME", "ROLES"], subjects.iter().map(of_name))));
    }
    parts.extend((!provenance.incomplete.is_empty()).then(|| "This answer is incomplete: see the warnings.\n".into()));
    parts.join("\n")
}

/// Each row says where it is from, so that the file is still plain CSV. On a cluster with no logins, `names` stand in.
fn csv(rows: &[Row], names: &[BoundName], provenance: &Provenance) -> Result<String, String> {
    const HEAD: [&str; 16] = [
        "arn",
        "username",
        "groups",
        "admin",
        "owner",
        "mapping",
        "expiresAt",
        "state",
        "cause",
        "position",
        "store",
        "roles",
        "canBecomeAdmin",
        "generatedAt",
        "cluster",
        "incomplete",
    ];
    let Provenance { generated_at, cluster, eks_cluster, files, commit, incomplete, .. } = provenance;
    let source = cluster.iter().chain(eks_cluster).chain(files).chain(commit).cloned().collect::<Vec<_>>().join(" ");
    let origin = [generated_at.clone(), source, incomplete.join(". ")];
    let cells = |row: &Row| {
        let [generated_at, source, incomplete] = origin.clone();
        [
            row.arn.clone(),
            row.access.username.clone(),
            groups(&row.access, " "),
            row.powers.admin.to_string(),
            row.access.owner.into(),
            row.access.mapping.clone().unwrap_or_default(),
            row.access.expires_at.clone().unwrap_or_default(),
            row.state.into(),
            row.cause.clone().unwrap_or_default(),
            row.position.clone(),
            row.store.into(),
            role_names(&row.powers.roles).join(" "),
            row.powers.can_become_admin.as_ref().map(|step| step.may.clone()).unwrap_or_default(),
            generated_at,
            source,
            incomplete,
        ]
    };
    let sparse = |cells: &[(&str, String)]| {
        let [generated_at, source, incomplete] = origin.clone();
        let of_origin = [("generatedAt", generated_at), ("cluster", source), ("incomplete", incomplete)];
        HEAD.map(|column| {
            cells
                .iter()
                .chain(&of_origin)
                .find(|(it, _)| *it == column)
                .map(|(_, cell)| cell.clone())
                .unwrap_or_default()
        })
    };
    let of_name = |BoundName { subject, powers }: &BoundName| {
        sparse(&[
            (if subject.kind == "Group" { "groups" } else { "username" }, subject.full_name()),
            ("admin", powers.admin.to_string()),
            ("position", subject.kind.into()),
            ("store", "rbac".into()),
            ("roles", role_names(&powers.roles).join(" ")),
            ("canBecomeAdmin", powers.can_become_admin.as_ref().map(|step| step.may.clone()).unwrap_or_default()),
        ])
    };
    let all = match (rows, names) {
        ([], []) => table::headed(HEAD, (!incomplete.is_empty()).then(|| sparse(&[])).into_iter()),
        ([], _) => table::headed(HEAD, names.iter().map(of_name)),
        _ => table::headed(HEAD, rows.iter().map(cells)),
    };
    table::csv(&all)
}
