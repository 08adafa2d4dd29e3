//! The rules for `spec.project.roles`.
//!
//! Argo CD pastes names, groups and policies into lines of CSV, and checks them only when a project goes
//! through its own API. So we check them: no text may end its field or its line.

use std::collections::HashSet;

use crate::sources::project_fields::{Role, TOKENS, policy_parts};

const RESOURCES: [&str; 6] = ["applications", "applicationsets", "clusters", "exec", "logs", "repositories"];
const ACTIONS: [&str; 7] = ["get", "create", "update", "delete", "sync", "override", "*"];
const ACTION_PREFIXES: [&str; 3] = ["action/", "update/", "delete/"];

pub fn check(project: &str, roles: &[Role]) -> Result<(), String> {
    let mut names = HashSet::new();
    for (index, role) in roles.iter().enumerate() {
        let checked = match names.insert(&role.name) {
            true => check_role(project, role),
            false => Err(format!("name {:?} is that of an earlier role", role.name)),
        };
        checked.map_err(|why| format!("spec.project.roles[{index}].{why}"))?;
    }
    Ok(())
}

fn check_role(project: &str, role: &Role) -> Result<(), String> {
    let name = &role.name;
    if !is_made_of(name, "-_") || name.trim_matches(['-', '_']) != name {
        return Err(format!("name {name:?} must be letters and digits, with - or _ only between them"));
    }
    if role.unknown.contains_key(TOKENS) {
        return Err(format!("{TOKENS} is written by Argo CD, and is kept in the project: remove it from the source"));
    }
    let mut policies = HashSet::new();
    for (index, policy) in role.policies.iter().enumerate() {
        let checked = check_policy(project, name, policy).and_then(|()| once(policies.insert(policy_parts(policy))));
        checked.map_err(|why| format!("policies[{index}] {why}: {policy:?}"))?;
    }
    let mut groups = HashSet::new();
    for (index, group) in role.groups.iter().enumerate() {
        let checked = check_group(project, group).and_then(|()| once(groups.insert(group)));
        checked.map_err(|why| format!("groups[{index}] {why}: {group:?}"))?;
    }
    Ok(())
}

fn once(is_first: bool) -> Result<(), String> {
    if is_first { Ok(()) } else { Err("is listed twice".into()) }
}

fn check_policy(project: &str, role: &str, policy: &str) -> Result<(), String> {
    if has_quote_or_control(policy) {
        return Err("must be one line, with no quotation mark, tab or line break".into());
    }
    let own_subject = format!("proj:{project}:{role}");
    let ["p", subject, resource, action, object, effect] = policy_parts(policy)[..] else {
        return Err(format!("must have the form \"p, {own_subject}, RESOURCE, ACTION, {project}/OBJECT, allow\""));
    };
    if subject != own_subject {
        return Err(format!("names another project or role, and must have the subject {own_subject}"));
    }
    if !RESOURCES.contains(&resource) {
        return Err(format!("must name one of the resources {}", RESOURCES.join(", ")));
    }
    if !ACTIONS.contains(&action) && !ACTION_PREFIXES.iter().any(|prefix| action.starts_with(prefix)) {
        return Err(format!("must name one of the actions {}, or one such as action/*", ACTIONS.join(", ")));
    }
    let Some(inside) = object.strip_prefix(project).and_then(|rest| rest.strip_prefix('/')) else {
        return Err(format!("reaches outside the project, and must have an object that starts with {project}/"));
    };
    if inside.split('/').count() > 2 || !inside.split('/').all(|part| is_made_of(part, "*-_.")) {
        return Err(format!("must have the object {project}/NAME or {project}/NAMESPACE/NAME, where * is a wildcard"));
    }
    if !["allow", "deny"].contains(&effect) {
        return Err("must end in allow or deny".into());
    }
    Ok(())
}

fn check_group(project: &str, group: &str) -> Result<(), String> {
    let quoted = group.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let name = quoted.unwrap_or(group);
    if name.is_empty() || name.trim() != name {
        return Err("is empty, or has a space at one end".into());
    }
    if has_quote_or_control(name) {
        return Err("has a quotation mark, a tab or a line break in it".into());
    }
    if name.contains(',') && quoted.is_none() {
        return Err(format!("has a comma, so Argo CD needs it in quotation marks, as in '\"{name}\"'"));
    }
    if name.strip_prefix("proj:").is_some_and(|role| role.split(':').next() != Some(project)) {
        return Err("names a role of another project".into());
    }
    Ok(())
}

fn has_quote_or_control(text: &str) -> bool {
    text.contains(|c: char| c == '"' || c.is_control())
}

/// Of letters, digits and `others`, and not empty.
fn is_made_of(text: &str, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}
