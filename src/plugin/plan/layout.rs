//! Puts a report into words.

use std::collections::HashSet;

use serde_json::Value;

use super::fields::{FieldChange, ObjectChange};
use super::report::{AccessChange, Action, Backends, HeldBatch, Move, Origins};
use super::{Finding, Report, rights};
use crate::access::decide::guard::{CONFIRM, LossKind};
use crate::access::entries::Backend;
use crate::access::views::Owner;
use crate::plugin::identity::Access;
use crate::plugin::output::escape::word;
use crate::plugin::output::page::{Item, Line, Page, Section};
use crate::plugin::rights::shown::{Named, PRINCIPAL};

pub fn page(report: &Report) -> Page {
    let findings = |all: &[Finding]| all.iter().filter(|it| it.new).map(finding).collect::<Vec<_>>();
    let section = |title, items| Section { title, items };
    Page {
        summary: summary(report),
        sections: vec![
            section("Not read", remarks('!', &report.incomplete)),
            section("Changed, and cannot be judged", remarks('?', &report.unjudged)),
            section("Refused", findings(&report.refusals)),
            section("Rights", rights::layout::items(&report.rights)),
            section("Access", report.access.iter().map(access_change).collect()),
            section("Revocation guard", report.guard.iter().flat_map(|held| &held.batches).map(guard).collect()),
            section("Backend", backend(report).into_iter().chain(report.moves.iter().map(moved)).collect()),
            section("Sources", report.sources.iter().map(object_change).collect()),
            section("Subprocessors", report.subprocessors.iter().map(object_change).collect()),
            section("Warnings", findings(&report.warnings)),
            section("Notes", remarks('*', &report.notices)),
        ],
        footer: footer(report),
    }
}

fn remarks(sign: char, texts: &[String]) -> Vec<Item> {
    texts.iter().map(|text| Item::remark(sign, Line::default().text(text))).collect()
}

fn summary(report: &Report) -> String {
    let changed = report.access.iter().filter(|change| change.admin).map(|change| Named::new(PRINCIPAL, &change.arn));
    let moved = report.moves.iter().filter(|it| it.admin).map(|it| Named::new(PRINCIPAL, &it.arn));
    let by_rights = report.rights.iter().filter(|change| change.concerns_admins()).flat_map(|it| it.subjects.clone());
    let admins = changed.chain(moved).chain(by_rights).collect::<HashSet<_>>().len();
    let near = report.rights.iter().filter(|change| change.raises() && !change.concerns_admins());
    let near: usize = near.map(|change| change.subjects.len()).sum();
    let mut text = match (counts(report), report.incomplete.is_empty()) {
        (counts, true) if counts.is_empty() && report.unjudged.is_empty() => "Plan: no change.".into(),
        (counts, true) if counts.is_empty() => "Plan: nothing changes in what could be read.".into(),
        (counts, false) if counts.is_empty() => "Plan, incomplete: nothing changes in what could be read.".into(),
        (counts, true) => format!("Plan: {counts}."),
        (counts, false) => format!("Plan, incomplete: {counts}."),
    };
    text.extend((admins > 0).then(|| format!(" It concerns {}.", counted((admins, "admin", "admins")))));
    text.extend((near > 0).then(|| format!(" {} can newly become admin.", counted((near, "subject", "subjects")))));
    let unjudged = report.unjudged.len();
    text.extend((unjudged > 0).then(|| format!(" {} cannot be judged.", counted((unjudged, "change", "changes")))));
    text.extend(report.failed_checks.iter().map(|check| format!(" It fails the check {check}.")));
    text
}

fn counts(report: &Report) -> String {
    let with_other_rights = report.rights.iter().map(|change| change.subjects.len()).sum();
    let access = |action| report.access.iter().filter(|change| change.action == action).count();
    let counts = [
        (access(Action::Grant), "grant", "grants"),
        (access(Action::Update), "update", "updates"),
        (access(Action::Overwrite), "overwrite", "overwrites"),
        (access(Action::Revoke), "revocation", "revocations"),
        (access(Action::Hold), "held revocation", "held revocations"),
        (access(Action::Adopt), "adoption", "adoptions"),
        (access(Action::Release), "release", "releases"),
        (report.moves.len(), "move", "moves"),
        (report.held_moves, "held move", "held moves"),
        (with_other_rights, "change of rights", "changes of rights"),
        (report.sources.len(), "source", "sources"),
        (report.subprocessors.len(), "subprocessor", "subprocessors"),
        (report.new_refusals(), "new refusal", "new refusals"),
    ];
    let parts: Vec<_> = counts.into_iter().filter(|(count, ..)| *count > 0).map(counted).collect();
    parts.join(", ")
}

fn counted((count, one, several): (usize, &str, &str)) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

pub fn unchanged_inputs(count: usize) -> Option<Line> {
    (count > 0).then(|| {
        Line::new(&format!("Not evaluated, and no part of this change: {}", counted((count, "input", "inputs"))))
    })
}

fn footer(report: &Report) -> Vec<Line> {
    let settings = |label: &str, origin: &Option<String>| match origin {
        Some(origin) => Line::new(label).text(origin),
        None => Line::new(label).words("the defaults, since no Deployment of the operator was found"),
    };
    let Origins { before, after } = &report.settings;
    let mut lines = Vec::from_iter(report.cluster.iter().map(|url| Line::new("Cluster: ").name(url)));
    let old = |all: &[Finding]| all.iter().filter(|finding| !finding.new).count();
    let old = [(old(&report.refusals), "refusal", "refusals"), (old(&report.warnings), "warning", "warnings")];
    let old: Vec<_> = old.into_iter().filter(|(count, ..)| *count > 0).map(counted).collect();
    lines.extend(
        (!old.is_empty())
            .then(|| Line::new(&format!("From before this change: {}. See ", old.join(", "))).text("--output json")),
    );
    lines.extend(unchanged_inputs(report.unchanged_inputs));
    lines.push(Line::new("Rights: ").words(&report.rights_from));
    if before == after {
        lines.push(settings("Settings: ", after));
    } else {
        lines.extend([settings("Settings before: ", before), settings("Settings after: ", after)]);
    }
    lines
}

fn finding(finding: &Finding) -> Item {
    let mut headline = Line::new(finding.reason).words(": ").text(finding.id.to_string());
    if let Some(file) = &finding.file {
        headline = headline.words(" at ").text(file);
    }
    Item { sign: '!', headline, details: vec![Line::default().text(&finding.message)] }
}

fn guard(HeldBatch { count, digest, noun, cause, advice, .. }: &HeldBatch) -> Item {
    Item {
        sign: '!',
        headline: Line::new(&format!("The guard would hold {count} {noun}, since {cause}.")),
        details: vec![
            Line::default().text(*advice),
            Line::new("To let that through, set ").text(format!("{CONFIRM}={digest}")),
        ],
    }
}

fn backend(report: &Report) -> Option<Item> {
    let Backends { before, after } = report.backend;
    let mut item = Item::remark('~', Line::new(&format!("identity.backend: {before} -> {after}")));
    if report.moves.iter().any(|it| it.admin && it.before == Backend::AwsAuth) {
        item.details.push(Line::new("Admins move one at a time, and each has no rights for up to 30 s."));
    }
    (before != after).then_some(item)
}

fn moved(Move { arn, admin, before, after, .. }: &Move) -> Item {
    let words = match (before, after) {
        (Backend::AwsAuth, Backend::Both) => " gains an access entry",
        (Backend::AwsAuth, _) => " gains an access entry, and leaves aws-auth",
        (Backend::Both, Backend::AwsAuth) => " loses its access entry, and stays in aws-auth",
        (Backend::Both, _) => " leaves aws-auth, and keeps its access entry",
        (_, Backend::Both) => " returns to aws-auth, and keeps its access entry",
        _ => " returns to aws-auth, and loses its access entry",
    };
    Item::remark('>', Line::marked(*admin).name(arn).words(words))
}

fn access_change(change: &AccessChange) -> Item {
    let (sign, verb) = match change.action {
        Action::Grant => ('+', " gains access"),
        Action::Update => ('~', " changes"),
        Action::Overwrite => ('~', " changes each time that aws-auth is applied, until the operator undoes it"),
        Action::Revoke => ('-', " loses access"),
        Action::Hold if change.held == Some(LossKind::Demotion) => {
            ('~', " stops being an admin once the guard lets that through")
        }
        Action::Hold => ('-', " loses access once the guard lets that through"),
        Action::Adopt => ('=', " keeps its access, and its entry becomes ours"),
        Action::Release => ('=', " keeps its access, and its entry stops being ours"),
    };
    let headline = Line::marked(change.admin).name(&change.arn).words(verb);
    let after = change.after.as_ref().filter(|_| change.action != Action::Hold);
    let sides: Vec<_> = change.before.iter().chain(after).collect();
    let mut details = vec![
        from_to("username: ", &sides, |access| vec![access.username.clone()]),
        from_to("groups: ", &sides, Access::shown_groups),
    ];
    if sides.iter().any(|access| access.expires_at.is_some()) {
        details.push(from_to("expires: ", &sides, |access| vec![access.expires_at.clone().unwrap_or("never".into())]));
    }
    details.push(owner(sides.iter().rfind(|access| !access.is_foreign()).copied()));
    Item { sign, headline, details }
}

/// One value, or two if it changes.
fn from_to(label: &str, sides: &[&Access], value: fn(&Access) -> Vec<String>) -> Line {
    let mut values: Vec<_> = sides.iter().map(|access| value(access)).collect();
    values.dedup();
    let separators = ["", " -> "];
    separators.into_iter().zip(values).fold(Line::new(label), |line, (words, names)| line.words(words).names(&names))
}

fn owner(ours: Option<&Access>) -> Line {
    let Some(access) = ours else { return Line::new("mapping: none, the entry is not ours") };
    let label = if access.owner == Owner::Chart.as_str() { "the chart's mapping: " } else { "mapping: " };
    match &access.mapping {
        Some(name) => Line::new(label).name(name),
        None => Line::new(label).words("one that is gone"),
    }
}

fn object_change(change: &ObjectChange) -> Item {
    let (sign, verb) = match change.action {
        "add" => ('+', " is added"),
        "disclose" => ('+', " becomes public"),
        "remove" => ('-', " is removed"),
        "withdraw" => ('-', " is withdrawn"),
        "adopt" => ('=', " takes over the objects that have its names"),
        _ => ('~', " changes"),
    };
    let details = change.fields.iter().flat_map(|field| field_change(field, sign)).collect();
    Item { sign, headline: Line::default().name(&change.name).words(verb), details }
}

/// A line for each item that a list gains or loses. `sign` is that of the whole object.
fn field_change(FieldChange { field, before, after }: &FieldChange, sign: char) -> Vec<Line> {
    let label = || Line::default().name(field).words(": ");
    let [old, new] = [before, after].map(items);
    let is_list = before.is_array() || after.is_array();
    let gained = missing_from(&old, &new).map(|item| (if sign == '+' { "" } else { "adds " }, item));
    let lost = missing_from(&new, &old).map(|item| (if sign == '-' { "" } else { "drops " }, item));
    let lines: Vec<_> = gained.chain(lost).map(|(verb, item)| label().words(verb).text(item)).collect();
    // An absent whitelist allows everything, so its coming or going says more than its items do.
    let is_about_all =
        field == "namespaceResourceWhitelist" && sign != '+' && sign != '-' && (before.is_null() || after.is_null());
    match (before, after) {
        _ if is_about_all => {
            let kinds = |list: &Value| if list.is_null() { "every kind".into() } else { shown(list) };
            vec![label().text(kinds(before)).words(" -> ").text(kinds(after))]
        }
        _ if is_list && !lines.is_empty() => lines,
        (Value::Null, only) if sign == '+' => vec![label().text(shown(only))],
        (only, Value::Null) if sign == '-' => vec![label().text(shown(only))],
        _ => vec![label().text(shown(before)).words(" -> ").text(shown(after))],
    }
}

fn items(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(shown).collect()
}

fn missing_from<'a>(these: &'a [String], items: &'a [String]) -> impl Iterator<Item = &'a String> {
    let present: HashSet<_> = these.iter().collect();
    items.iter().filter(move |item| !present.contains(item))
}

/// As YAML in brackets would show it.
fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(none)".into(),
        Value::String(text) => word(text),
        Value::Array(list) => format!("[{}]", list.iter().map(shown).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(name, value)| format!("{}: {}", word(name), shown(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        other => other.to_string(),
    }
}
