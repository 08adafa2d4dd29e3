//! The `identity.*` values.

use std::str::FromStr;

use serde::Deserialize;

use crate::access::mapping::{Checked, Spec};
use crate::access::record::OnDelete;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Take over an aws-auth entry that equals a mapping, so that deleting the mapping revokes it
    #[arg(long)]
    pub identity_adopt_existing: bool,
    /// Leave aws-auth alone, and say in each mapping's status what would change
    #[arg(long)]
    pub identity_dry_run: bool,
    /// Mappings that need no object: a JSON list of {arn, username, groups, name, onDelete}
    #[arg(long, default_value = "[]")]
    pub identity_mappings: Declared,
}

#[derive(Clone, Debug)]
pub struct Declared(pub Vec<(String, Checked, OnDelete)>);

impl FromStr for Declared {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        struct Item {
            name: Option<String>,
            arn: String,
            username: String,
            groups: Option<Vec<String>>,
            on_delete: Option<String>,
        }
        let items: Vec<Item> = serde_json::from_str(text).map_err(|e| e.to_string())?;
        let declare = |Item { name, arn, username, groups, on_delete }| {
            let on_delete = OnDelete::parse(on_delete.as_deref()).ok_or("onDelete must be keep or remove")?;
            Ok((name.unwrap_or_else(|| arn.clone()), Spec { arn, username, groups }.into(), on_delete))
        };
        items.into_iter().map(declare).collect::<Result<_, _>>().map(Self)
    }
}
