//! `kubectl gitops who-can`: the subjects that have one right directly.

mod question;

use serde::Serialize;

use super::cli::{ClusterFlags, WhoCanFlags, WhoCanFormat};
use super::output::{self, Answer, Status, table};
use super::rights::shown::{Held, Named};
use super::survey::{Provenance, Survey};
use crate::access::inventory::{self, Inventory, Subject};
use crate::access::views::Usage;
use crate::rbac::{Basis, MASTERS, Name};
use question::Question;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    request: &'a Question,
    allowed: Vec<Row>,
    uncertain: Vec<Row>,
    /// It is left out of `allowed`, which would otherwise never be empty.
    always_allowed: Named,
    #[serde(flatten)]
    provenance: &'a Provenance,
    warnings: &'a [String],
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// It is one of Kubernetes' own, and has the right through a default binding alone.
    built_in: bool,
    #[serde(flatten)]
    subject: Named,
    through: Vec<Held>,
    /// Why it is uncertain.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

pub fn run(flags: &WhoCanFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    let survey = Survey::read(&flags.saved, cluster, flags.eks.cluster_name.as_deref(), warnings)?;
    let question = Question::of(flags, &survey, warnings)?;
    let always = Name::Group(MASTERS.into());
    let subjects = survey.inventory.subjects().filter(|subject| *subject != Subject::Name(always.clone()));
    let mut rows: Vec<_> = subjects.filter_map(|subject| row(&subject, &question, &survey.inventory)).collect();
    rows.sort();
    let (allowed, uncertain): (Vec<_>, _) = rows.into_iter().partition(|row| row.cause.is_none());
    let status = if allowed.is_empty() { Status::Notable } else { Status::Success };
    let always_allowed = Named::of_name(&always);
    let report =
        Report { request: &question, allowed, uncertain, always_allowed, provenance: &survey.provenance, warnings };
    let text = match flags.output {
        _ if flags.quiet => String::new(),
        WhoCanFormat::Text => text(&report),
        WhoCanFormat::Json => output::json(&report)?,
    };
    Ok(Answer { text, status })
}

/// None if the subject surely lacks the right.
fn row(subject: &Subject, question: &Question, inventory: &Inventory) -> Option<Row> {
    let ask = |rights: inventory::Rights| rights.answer(&question.request, &question.scope);
    let inventory::Answer { sure, by_caller, unknown } = ask(inventory.rights(subject));
    let (bases, cause) = match subject {
        Subject::Principal(principal) if !sure.is_empty() => {
            let giving =
                inventory.logins_of(principal).filter(|it| !ask(inventory.rights_of_login(it)).sure.is_empty());
            let doubt =
                |usage: &Usage| matches!(usage, Usage::Uncertain(_)).then(|| usage.cause().map(String::from)).flatten();
            (sure, giving.map(|login| doubt(&login.usage)).min().flatten())
        }
        _ if !sure.is_empty() => (sure, None),
        _ if !by_caller.is_empty() => {
            (by_caller, Some("it depends on the caller, or on the name of its session".into()))
        }
        _ if !unknown.is_empty() => (unknown, Some("its rights are unknown".into())),
        _ => return None,
    };
    let mut through: Vec<_> = bases.iter().map(Held::of).collect();
    through.sort();
    through.dedup();
    let built_in = matches!(subject, Subject::Name(_)) && bases.iter().all(Basis::is_built_in);
    Some(Row { built_in, subject: Named::of_subject(subject, inventory)?, through, cause })
}

fn text(Report { request, allowed, uncertain, provenance, .. }: &Report) -> String {
    let cells = |row: &Row| {
        let through = |held: &Held| format!("{}, through {}", held.in_short(), held.through());
        let through = row.through.iter().map(through).collect::<Vec<_>>().join("; ");
        let answer = if row.cause.is_some() { "maybe" } else { "yes" };
        let cause = row.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        [row.subject.kind.into(), row.subject.full_name(), answer.into(), through + &cause]
    };
    let rows = table::headed(["KIND", "NAME", "ALLOWED", "ROLE"], allowed.iter().chain(uncertain).map(cells));
    let table = if rows.len() > 1 { table::aligned(&rows) + "\n" } else { String::new() };
    let start = if provenance.incomplete.is_empty() { "" } else { "This answer is incomplete. " };
    let count = match allowed.len() {
        0 => "no subject is known to be able to".into(),
        1 => "1 subject can".into(),
        count => format!("{count} subjects can"),
    };
    let summary = output::escape::visible(&format!("{start}Beside the group {MASTERS}, {count} {}.", request.words()));
    format!("{table}Rights: {}\n{summary}\n", provenance.rights_from)
}
