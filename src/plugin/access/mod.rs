//! `kubectl gitops access`: who can log in through aws-auth.

mod explain;
pub mod rows;

use serde_json::json;

use super::cli::{AccessFlags, AccessFormat, ClusterFlags};
use super::identity::Access;
use super::output::escape::word;
use super::output::{self, Answer, Status, table};
use super::present::{Present, Subject, flaws};
use crate::access::views::Caller;
use explain::Explanation;
use rows::Row;

pub fn run(flags: &AccessFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    // jq and the AWS CLI print it in quotes.
    let caller = flags.arn.as_deref().map(|arn| Caller::parse(arn.trim().trim_matches('"'))).transpose()?;
    let present = Present::read(&flags.saved, cluster, Subject::AwsAuth, warnings)?;
    if present.settings.entries.cluster.is_some() {
        warnings.push("access entries override aws-auth, and are not shown here".into());
    }
    let (input, map) = &present.input();
    warnings.extend(flaws(map));
    let answer = match &caller {
        Some(caller) => explain(&Explanation::of(caller, input, map), flags.output)?,
        None => list(rows::all(input, map), flags, warnings)?,
    };
    let is_incomplete = map.broken().any(|broken| !broken.is_lost);
    Ok(if is_incomplete { Answer { status: Status::Failure, ..answer } } else { answer })
}

fn list(mut rows: Vec<Row>, flags: &AccessFlags, warnings: &[String]) -> Result<Answer, String> {
    rows.retain(|row| flags.group.is_empty() || row.access.groups.iter().any(|group| flags.group.contains(group)));
    Ok(Answer::success(match flags.output {
        AccessFormat::Text => text(&rows),
        AccessFormat::Json => output::json(&json!({"entries": rows, "warnings": warnings}))?,
        AccessFormat::Csv => csv(&rows)?,
    }))
}

fn explain(explanation: &Explanation, format: AccessFormat) -> Result<Answer, String> {
    let text = match format {
        AccessFormat::Text => explanation.page().plain(),
        AccessFormat::Json => output::json(explanation)?,
        AccessFormat::Csv => csv(&explanation.entries)?,
    };
    Ok(Answer { text, status: if explanation.can_log_in { Status::Success } else { Status::Notable } })
}

fn owner(access: &Access) -> String {
    access.mapping.as_ref().map_or(access.owner.into(), |name| format!("{} {}", access.owner, word(name)))
}

fn groups(access: &Access, separator: &str) -> String {
    access.groups.iter().map(|group| word(group)).collect::<Vec<_>>().join(separator)
}

fn text(rows: &[Row]) -> String {
    let or_dash = |text: String| if text.is_empty() { "-".into() } else { text };
    let cells = |row: &Row| {
        let state = row.cause.as_ref().map_or(row.state.into(), |cause| format!("{}: {cause}", row.state));
        let arn = if row.arn.is_empty() { row.position.clone() } else { word(&row.arn) };
        let expires = row.access.expires_at.clone().unwrap_or_default();
        [arn, word(&row.access.username), groups(&row.access, ","), owner(&row.access), expires, state].map(or_dash)
    };
    let head = ["ARN", "USERNAME", "GROUPS", "OWNER", "EXPIRES", "STATE"].map(String::from);
    table::aligned(&[head].into_iter().chain(rows.iter().map(cells)).collect::<Vec<_>>())
}

fn csv(rows: &[Row]) -> Result<String, String> {
    let cells = |row: &Row| {
        [
            row.arn.clone(),
            row.access.username.clone(),
            groups(&row.access, " "),
            row.admin.to_string(),
            row.access.owner.into(),
            row.access.mapping.clone().unwrap_or_default(),
            row.access.expires_at.clone().unwrap_or_default(),
            row.state.into(),
            row.cause.clone().unwrap_or_default(),
            row.position.clone(),
        ]
    };
    let head = ["arn", "username", "groups", "admin", "owner", "mapping", "expiresAt", "state", "cause", "position"];
    table::csv(&[head.map(String::from)].into_iter().chain(rows.iter().map(cells)).collect::<Vec<_>>())
}
