//! The `identity.*` values.

use std::collections::HashMap;
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::access::Settings;
use crate::access::decide::guard;
use crate::access::entries::{Backend, settings as entries};
use crate::access::mapping::{AllowLists, Checked, Mapping, Spec};
use crate::access::ownership::OnDelete;
use crate::model::namespace;
use crate::runtime::duration::duration;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Take over an aws-auth line that equals a mapping, so that deleting the mapping revokes it
    #[arg(long)]
    pub identity_adopt_existing: bool,
    /// Leave aws-auth alone, and say in each mapping's status what would change
    #[arg(long)]
    pub identity_dry_run: bool,
    /// The Role in kube-system that grants the writes to aws-auth, and says when a dry run has withdrawn them
    #[arg(long)]
    pub identity_role: Option<String>,
    /// Mappings that need no object: a JSON list of {arn, username, groups, name, onDelete, expiresAt,
    /// accessEntryType}. Unset leaves their lines alone, and [] revokes them
    #[arg(long)]
    pub identity_mappings: Option<Declared>,
    /// The accounts that an object may map: a JSON list of patterns
    #[arg(long, value_parser = accounts)]
    identity_allow_accounts: Option<Patterns>,
    /// The groups that an object may give: a JSON list of patterns
    #[arg(long, value_parser = patterns)]
    identity_allow_groups: Option<Patterns>,
    /// The usernames that an object may give: a JSON list of patterns
    #[arg(long, value_parser = patterns)]
    identity_allow_usernames: Option<Patterns>,
    /// Hold a loss of access that is large or leaves no admin, until it is confirmed
    #[arg(long, default_value = "true")]
    identity_revocation_guard: bool,
    /// How many revocations may go through within the window with no confirmation
    #[arg(long, default_value = "5")]
    identity_revocation_guard_max: usize,
    /// The time over which revocations are counted
    #[arg(long, default_value = "10m", value_parser = duration)]
    identity_revocation_guard_window: Duration,
    /// How long the set of revocations must stay the same
    #[arg(long, default_value = "10s", value_parser = duration)]
    identity_revocation_guard_settle: Duration,
    /// The digests of held batches, to let them through
    #[arg(long)]
    identity_revocation_guard_confirm: Option<String>,
    /// Where mappings go: aws-auth, both or access-entries
    #[arg(long, default_value = "aws-auth", value_parser = backend)]
    identity_backend: Backend,
    /// The name of the EKS cluster. AccessEntries are made only while it is set
    #[arg(long)]
    identity_access_entries_cluster_name: Option<String>,
    /// Where the AccessEntry objects go
    #[arg(long, default_value = "kube-system", value_parser = namespace)]
    pub identity_access_entries_namespace: String,
}

impl Flags {
    pub fn check(&self) -> Result<(), String> {
        if self.identity_backend == Backend::AwsAuth || self.identity_access_entries_cluster_name.is_some() {
            return Ok(());
        }
        Err(format!(
            "identity.backend is {}, so set identity.accessEntries.clusterName \
             (--identity-access-entries-cluster-name) to the name of the EKS cluster",
            self.identity_backend
        ))
    }

    pub fn settings(&self) -> Settings {
        Settings {
            chart: self.identity_mappings.as_ref().map(|declared| declared.0.iter().cloned().map(Rc::new).collect()),
            adopt: self.identity_adopt_existing,
            dry_run: self.identity_dry_run,
            allow: AllowLists {
                accounts: self.identity_allow_accounts.clone(),
                groups: self.identity_allow_groups.clone(),
                usernames: self.identity_allow_usernames.clone(),
            },
            guard: self.guard(),
            entries: self.access_entries(),
        }
    }

    pub fn access_entries(&self) -> entries::Settings {
        entries::Settings {
            backend: self.identity_backend,
            cluster: self.identity_access_entries_cluster_name.clone(),
            namespace: self.identity_access_entries_namespace.clone(),
        }
    }

    fn guard(&self) -> guard::Settings {
        let confirm = self.identity_revocation_guard_confirm.as_deref().unwrap_or_default();
        let digests = confirm.split([' ', '\t', '\r', '\n', ',', '+']).filter(|digest| !digest.is_empty());
        guard::Settings {
            enabled: self.identity_revocation_guard,
            max: self.identity_revocation_guard_max,
            window: self.identity_revocation_guard_window,
            settle: self.identity_revocation_guard_settle,
            confirm: digests.map(str::to_lowercase).collect(),
        }
    }
}

fn backend(text: &str) -> Result<Backend, &'static str> {
    text.parse().map_err(|_| "expected aws-auth, both or access-entries")
}

/// One value of a flag. Under the name `Vec`, clap would take it for many.
type Patterns = Vec<String>;

fn patterns(text: &str) -> Result<Patterns, String> {
    serde_json::from_str(text).map_err(|e| format!(r#"expected a JSON list of text, such as ["team-*"]: {e}"#))
}

fn accounts(text: &str) -> Result<Patterns, String> {
    let items: Vec<Value> = serde_json::from_str(text).map_err(|e| format!("expected a JSON list: {e}"))?;
    items.iter().map(account).collect()
}

fn account(item: &Value) -> Result<String, String> {
    let pattern = item.as_str().map_or_else(|| item.to_string(), String::from);
    let has_only_digits = pattern.chars().all(|c| c.is_ascii_digit() || c == '*' || c == '?');
    if has_only_digits && (pattern.len() == 12 || pattern.contains('*')) {
        return Ok(pattern);
    }
    Err(format!("{item} can match no account, which has twelve digits"))
}

#[derive(Clone, Debug)]
pub struct Declared(Vec<Mapping>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Item {
    name: Option<String>,
    arn: String,
    username: String,
    groups: Option<Vec<String>>,
    on_delete: Option<String>,
    expires_at: Option<String>,
    access_entry_type: Option<String>,
}

impl FromStr for Declared {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let items: Vec<Item> = serde_json::from_str(text).map_err(|e| e.to_string())?;
        let mut numbers = HashMap::new();
        (1..).zip(items).map(|(number, item)| declare(number, item, &mut numbers)).collect::<Result<_, _>>().map(Self)
    }
}

/// A mistake must stop the start. Otherwise a typo would revoke the old line, and write no new one.
fn declare(number: usize, item: Item, numbers: &mut HashMap<String, usize>) -> Result<Mapping, String> {
    let Item { name, arn, username, groups, on_delete, expires_at, access_entry_type } = item;
    let name = name.unwrap_or_else(|| arn.clone());
    let mistake = |cause: &str| format!("identity.mappings, item {number} ({name:?}): {cause}");
    if let Some(first) = numbers.insert(name.clone(), number) {
        return Err(mistake(&format!("item {first} has the same name, which says whose a line is: give each its own")));
    }
    let on_delete = OnDelete::parse(on_delete.as_deref()).ok_or_else(|| mistake("onDelete must be keep or remove"))?;
    let checked = Checked::from(Spec { arn, username, groups, expires_at });
    checked.wanted.as_ref().map_err(|note| mistake(&note.message))?;
    Ok(Mapping { entry_type: access_entry_type, ..Mapping::new(true, &name, Some(&checked), on_delete) })
}
