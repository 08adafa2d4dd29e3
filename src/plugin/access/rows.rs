//! One row for each login, whether it works or not, and one for each name that someone has bound.

use serde::Serialize;

use crate::access::inventory::{Inventory, Level, Login, Rights, Subject};
use crate::plugin::identity::Access;
use crate::plugin::rights::shown::{Held, Named, Step};
use crate::plugin::survey::Survey;

#[derive(Clone, Serialize)]
pub struct Row {
    pub arn: String,
    #[serde(flatten)]
    pub access: Access,
    #[serde(flatten)]
    pub powers: Powers,
    pub state: &'static str,
    /// Why it is not active.
    pub cause: Option<String>,
    pub store: &'static str,
    /// Where it stands in its store, such as `mapRoles[0]`.
    pub position: String,
}

/// What someone may do. For a login that does not work, what it would give.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Powers {
    pub admin: bool,
    pub can_become_admin: Option<Step>,
    /// Without what Kubernetes gives to everyone.
    pub roles: Vec<Role>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    #[serde(flatten)]
    pub held: Held,
    /// We cannot see its rules.
    pub unknown: bool,
}

#[derive(Serialize)]
pub struct BoundName {
    #[serde(flatten)]
    pub subject: Named,
    #[serde(flatten)]
    pub powers: Powers,
}

impl Powers {
    pub fn of(rights: &Rights, inventory: &Inventory) -> Self {
        let standing = inventory.standing(rights);
        let permits = rights.permits().filter(|permit| !permit.basis.is_for_everyone());
        let mut roles: Vec<_> =
            permits.map(|it| Role { held: Held::of(&it.basis), unknown: it.rules.is_none() }).collect();
        roles.sort();
        roles.dedup();
        Self { admin: standing.level == Level::Admin, can_become_admin: standing.route.as_ref().map(Step::of), roles }
    }

    pub fn level(&self) -> Level {
        match (self.admin, &self.can_become_admin) {
            (true, _) => Level::Admin,
            (false, Some(_)) => Level::CanBecomeAdmin,
            (false, None) => Level::Neither,
        }
    }
}

impl Row {
    pub fn of(login: &Login, Survey { inventory, input, .. }: &Survey) -> Self {
        Self {
            arn: login.arn.to_string(),
            access: Access::of(login, input),
            powers: Powers::of(&inventory.rights_of_login(login), inventory),
            state: login.usage.as_str(),
            cause: login.usage.cause().map(String::from),
            store: login.origin.store().into(),
            position: login.origin.position(),
        }
    }
}

/// Admins first, and then by ARN.
pub fn all(survey: &Survey) -> Vec<Row> {
    let mut rows: Vec<_> = survey.inventory.logins.iter().map(|login| Row::of(login, survey)).collect();
    rows.sort_by_cached_key(|row| (!row.powers.admin, row.arn.is_empty(), row.arn.to_lowercase()));
    rows
}

/// Admins first. Kubernetes' own are left out, unless another binding names them too.
pub fn bound_names(inventory: &Inventory) -> Vec<BoundName> {
    let names = inventory.rbac.by_name().iter().filter(|(_, permits)| !permits.iter().all(|it| it.basis.is_built_in()));
    let row = |name| {
        let rights = inventory.rights(&Subject::Name(Clone::clone(name)));
        BoundName { subject: Named::of_name(name), powers: Powers::of(&rights, inventory) }
    };
    let mut rows: Vec<_> = names.map(|(name, _)| row(name)).collect();
    rows.sort_by_cached_key(|row| (!row.powers.admin, row.subject.clone()));
    rows
}
