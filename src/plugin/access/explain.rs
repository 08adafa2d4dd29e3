//! What one caller gets, and why.

use serde::Serialize;

use super::rows::{self, Row};
use crate::access::aws_auth::Map;
use crate::access::decide::Input;
use crate::access::views::logins::usage::accounts;
use crate::access::views::{Caller, Usage};
use crate::plugin::identity::Access;
use crate::plugin::output::page::{Item, Line, Page, Section};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// What the authenticator looks for.
    arn: String,
    pub can_log_in: bool,
    /// What the caller becomes. There are several if the authenticator may use any of several lines.
    logins: Vec<Login>,
    /// Why a line that matches lets nobody in.
    denial: Option<String>,
    /// All that name the caller, as they are written.
    pub entries: Vec<Row>,
}

#[derive(Serialize)]
struct Login {
    #[serde(flatten)]
    access: Access,
    admin: bool,
    position: String,
}

impl Explanation {
    pub fn of(caller: &Caller, input: &Input, map: &Map) -> Self {
        let mut this =
            Self { arn: caller.arn.clone(), can_log_in: false, logins: Vec::new(), denial: None, entries: Vec::new() };
        let mut is_surely_matched = false;
        for (located, usage, row) in rows::of_lines(input, map) {
            if caller.is_named_by(located.line) {
                is_surely_matched |= usage.may_be_used() && !located.line.is_sso;
                this.add(caller, &usage, row);
            }
        }
        this.entries.extend(rows::of_lost(map).into_iter().filter(|row| row.arn.eq_ignore_ascii_case(&caller.arn)));
        if !is_surely_matched && accounts(map).contains(&caller.account.as_str()) {
            let row = Row::of_account(&caller.account);
            let access = Access { username: caller.arn.clone(), ..row.access.clone() };
            this.logins.push(Login { access, admin: false, position: row.position.clone() });
            this.entries.push(row);
        }
        this.can_log_in = !this.logins.is_empty();
        this
    }

    fn add(&mut self, caller: &Caller, usage: &Usage, row: Row) {
        match caller.resolve(&row.access.grant()) {
            _ if !usage.may_be_used() => {}
            Err(denial) => self.denial = Some(denial),
            Ok(grant) => {
                let Access { username, groups, .. } = Access::foreign(&grant);
                let access = Access { username, groups, ..row.access.clone() };
                self.logins.push(Login { access, admin: grant.is_admin(), position: row.position.clone() });
            }
        }
        self.entries.push(row);
    }

    pub fn page(&self) -> Page {
        let denial = self.denial.iter().map(|denial| Item {
            sign: '!',
            headline: Line::default().text(denial),
            details: vec![],
        });
        let summary = match (self.can_log_in, self.entries.is_empty()) {
            (true, _) => "It can log in through aws-auth.",
            (false, true) => "It cannot log in through aws-auth, which has no line for it or for its account.",
            (false, false) => "It cannot log in through aws-auth.",
        };
        Page {
            summary: summary.into(),
            sections: vec![
                Section { title: "Logs in as", items: self.logins.iter().map(login).chain(denial).collect() },
                Section { title: "Entries", items: self.entries.iter().map(entry).collect() },
            ],
            footer: vec![
                Line::new("The authenticator looks for ").name(&self.arn).words("."),
                Line::new("An EKS access entry for it would override aws-auth, and cannot be seen from here."),
            ],
        }
    }
}

fn login(login: &Login) -> Item {
    let headline = Line::marked(login.admin).name(&login.access.username);
    let mut details = vec![Line::new("groups: ").names(&login.access.groups)];
    details.extend(login.access.expires_at.iter().map(|time| Line::new("until: ").name(time)));
    details.push(Line::new("through: ").name(&login.position));
    Item { sign: '*', headline, details }
}

fn entry(row: &Row) -> Item {
    let mut details = vec![
        Line::new("arn: ").name(&row.arn),
        Line::new("username: ").name(&row.access.username),
        Line::new("groups: ").names(&row.access.groups),
        Line::new("owner: ").text(super::owner(&row.access)),
    ];
    details.extend(row.cause.iter().map(|cause| Line::new("why: ").text(cause)));
    Item { sign: '*', headline: Line::default().name(&row.position).words(" is ").words(row.state), details }
}
