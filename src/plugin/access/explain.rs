//! What one caller gets, and why.

use serde::Serialize;

use super::rows::{Powers, Role, Row};
use crate::access::inventory::{self, Origin};
use crate::access::mapping::SsoRole;
use crate::access::views::{Caller, Usage};
use crate::access::{Grant, aws_auth};
use crate::plugin::identity::Access;
use crate::plugin::output::page::{Item, Line, Page, Section, bounded};
use crate::plugin::rights::shown::Step;
use crate::plugin::survey::{Provenance, Survey};

const MOST_ROLES: usize = 30;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation<'a> {
    /// What the authenticator looks for.
    arn: String,
    pub can_log_in: bool,
    /// What the caller becomes. There are several if the authenticator may use any of several lines.
    logins: Vec<Login>,
    /// Why a line that matches lets nobody in.
    denial: Option<String>,
    /// All that name the caller, as they are written.
    pub entries: Vec<Row>,
    /// Those for the caller's permission set, under another suffix.
    other_suffixes: Vec<Row>,
    #[serde(flatten)]
    provenance: &'a Provenance,
}

#[derive(Serialize)]
struct Login {
    #[serde(flatten)]
    access: Access,
    #[serde(flatten)]
    powers: Powers,
    store: &'static str,
    position: String,
    #[serde(skip)]
    is_entry: bool,
}

impl<'a> Explanation<'a> {
    pub fn of(caller: &Caller, survey: &'a Survey) -> Self {
        let all = &survey.inventory.logins;
        let mut named: Vec<_> = all.iter().filter(|login| names(login, caller)).collect();
        let is_sure =
            |login: &inventory::Login| login.works() && matches!(login.origin, Origin::Line { is_sso: false, .. });
        let has_entry =
            named.iter().any(|it| it.origin.is_entry() && matches!(it.usage, Usage::Active | Usage::Overdue(_)));
        if !has_entry && !named.iter().any(|login| is_sure(login)) {
            let account = inventory::Login::of_account(&caller.account).principal;
            named.extend(all.iter().filter(|it| matches!(it.origin, Origin::Accounts) && it.principal == account));
        }
        let is_used = |it: &&&inventory::Login| {
            it.works() && !matches!(it.origin, Origin::Key(_)) && (it.origin.is_entry() || !has_entry)
        };
        let results: Vec<_> = named.iter().filter(is_used).map(|login| Login::of(login, caller, survey)).collect();
        let denial = results.iter().find_map(|result| result.as_ref().err().cloned());
        let logins: Vec<_> = results.into_iter().flatten().collect();

        let own = SsoRole::of(&caller.arn);
        let is_near =
            |arn: &str| own.as_ref().zip(SsoRole::of(arn)).is_some_and(|(own, it)| own.differs_only_in_its_suffix(&it));
        let near = all.iter().filter(|it| !matches!(it.origin, Origin::Line { is_sso: true, .. }) && is_near(&it.arn));
        Self {
            arn: caller.arn.clone(),
            can_log_in: !logins.is_empty(),
            logins,
            denial,
            entries: named.into_iter().map(|login| Row::of(login, survey)).collect(),
            other_suffixes: near.map(|login| Row::of(login, survey)).collect(),
            provenance: &survey.provenance,
        }
    }

    pub fn page(&self) -> Page {
        let denial = self.denial.iter().map(|denial| Item::remark('!', Line::default().text(denial)));
        let verdict = match (self.logins.first(), self.entries.is_empty()) {
            (Some(login), _) if login.is_entry => "It can log in through an access entry.",
            (Some(_), _) => "It can log in through aws-auth.",
            (None, true) => {
                "It cannot log in through the lines and entries that were read: none names it or its account."
            }
            (None, false) => "It cannot log in through the lines and entries that were read.",
        };
        let start = if self.provenance.incomplete.is_empty() { "" } else { "This answer is incomplete. " };
        Page {
            summary: format!("{start}{verdict}"),
            sections: vec![
                Section { title: "Logs in as", items: self.logins.iter().map(Login::item).chain(denial).collect() },
                Section { title: "Entries", items: self.entries.iter().map(entry).collect() },
                Section {
                    title: "The same permission set",
                    items: self.other_suffixes.iter().map(other_suffix).collect(),
                },
            ],
            footer: vec![
                Line::new("The authenticator looks for ").name(&self.arn).words("."),
                Line::new(
                    "An access entry that exists only in AWS cannot be seen from here, and would override aws-auth.",
                ),
            ],
        }
    }
}

/// Whether the login is for this caller, or was surely meant to be.
fn names(login: &inventory::Login, caller: &Caller) -> bool {
    match login.origin {
        Origin::Line { is_sso: true, .. } => aws_auth::sso_pattern_matches(&login.arn, &caller.arn),
        _ => caller.is_named_by(&login.arn),
    }
}

impl Login {
    /// The error says why the caller is denied.
    fn of(login: &inventory::Login, caller: &Caller, Survey { inventory, input, .. }: &Survey) -> Result<Self, String> {
        let grant = match login.origin {
            Origin::Accounts => Grant::new(&caller.arn, []),
            _ => caller.resolve(&login.grant)?,
        };
        let login = inventory::Login { arn: caller.arn.as_str().into(), grant, ..login.clone() };
        Ok(Self {
            access: Access::of(&login, input),
            powers: Powers::of(&inventory.rights_of_login(&login), inventory),
            store: login.origin.store().into(),
            position: login.origin.position(),
            is_entry: login.origin.is_entry(),
        })
    }

    fn item(&self) -> Item {
        let Self { access, powers, store, position, .. } = self;
        let mut details = vec![Line::new("groups: ").names(&access.shown_groups())];
        details.extend(access.expires_at.iter().map(|time| Line::new("until: ").name(time)));
        details.push(Line::new("through: ").name(position).words(" in ").words(store));
        details.extend(powers.can_become_admin.iter().map(Step::line));
        details.extend(bounded(&powers.roles, MOST_ROLES, role));
        Item { sign: '*', headline: Line::of_level(powers.level()).name(&access.username), details }
    }
}

fn role(Role { held, unknown }: &Role) -> Line {
    let line = held.with_place(Line::new("role: ").text(held.role_words()));
    if *unknown { line.words(". Its rights are unknown") } else { line }
}

fn entry(row: &Row) -> Item {
    let mut details = vec![
        Line::new("arn: ").name(&row.arn),
        Line::new("username: ").name(&row.access.username),
        Line::new("groups: ").names(&row.access.shown_groups()),
        Line::new("owner: ").text(super::owner(&row.access)),
    ];
    details.extend(row.cause.iter().map(|cause| Line::new("why: ").text(cause)));
    Item { sign: '*', headline: Line::default().name(&row.position).words(" is ").words(row.state), details }
}

fn other_suffix(row: &Row) -> Item {
    let advice =
        "Identity Center gives the role a new suffix whenever it makes it again, so that ARN may be out of date.";
    Item {
        sign: '!',
        headline: Line::default().name(&row.position).words(" is for another suffix: ").name(&row.arn),
        details: vec![Line::new("owner: ").text(super::owner(&row.access)), Line::new(advice)],
    }
}
