//! What `--fail-on` looks for in a plan.

use serde_json::Value;

use super::Report;
use super::fields::FieldChange;
use super::report::{AccessChange, Action};
use crate::plugin::cli::Check;

/// A plan that is incomplete, or has a change that cannot be judged, can pass no check.
pub fn fails(check: Check, report: &Report) -> bool {
    let has_new_admin = report.rights.iter().any(|change| change.raises() || change.gains_the_unknown());
    let has_new_access = || {
        report.rights.iter().any(|change| !change.gains.is_empty())
            || report.access.iter().any(gains_a_login)
            || report.sources.iter().any(|source| source.action != "remove" && source.fields.iter().any(widens))
    };
    has_new_admin
        || !report.incomplete.is_empty()
        || !report.unjudged.is_empty()
        || (check == Check::NewAccess && has_new_access())
}

/// A new username or group counts even if no binding that we know names it, since one that we do not know may.
fn gains_a_login(AccessChange { action, before, after, .. }: &AccessChange) -> bool {
    let (Some(before), Some(after)) = (before, after) else { return *action == Action::Grant };
    let end = |expires_at: &Option<String>| {
        expires_at.as_ref().and_then(|it| it.parse().ok()).unwrap_or(jiff::Timestamp::MAX)
    };
    let has_new_name = before.username != after.username || after.groups.iter().any(|it| !before.groups.contains(it));
    (has_new_name && !before.grant().is_admin()) || end(&after.expires_at) > end(&before.expires_at)
}

/// Whether a team may do more by it. Any edit of a project's roles may let it.
fn widens(FieldChange { field, before, after }: &FieldChange) -> bool {
    let has_more = |list: &Value, other: &Value| {
        let others = other.as_array().map_or(&[][..], Vec::as_slice);
        list.as_array().is_some_and(|items| items.iter().any(|item| !others.contains(item)))
    };
    match field.as_str() {
        // An absent one allows every kind.
        "namespaceResourceWhitelist" if before.is_null() || after.is_null() => after.is_null(),
        "allowDeleteHooks" | "source.repoURL" => !after.is_null(),
        "stoppedFor" => after.is_null(),
        "destinations" | "sourceRepos" | "sourceNamespaces" | "project.roles" => has_more(after, before),
        _ if field.ends_with("Whitelist") => has_more(after, before),
        _ => field.ends_with("Blacklist") && has_more(before, after),
    }
}
