//! A project's `sourceIntegrity`: who must have signed the commits of which repositories.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::project_fields::Unknown;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceIntegrity {
    /// The checks of Git repositories.
    git: Git,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Git {
    /// At most one of these may match a repository. One that none matches is not checked.
    policies: Vec<Policy>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Policy {
    /// The repositories that the policy is for.
    repos: Vec<Repository>,
    /// The check of their signatures.
    gpg: Gpg,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Repository {
    /// A glob of URLs. With ! in front, it takes those out of the policy.
    url: String,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Gpg {
    /// What must be signed: none, head for the revision itself, or strict for its history too.
    mode: Mode,
    /// The IDs of the GnuPG keys, one of which must have signed it.
    keys: Vec<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    None,
    Head,
    Strict,
}

impl SourceIntegrity {
    /// Without the `!` of those that are taken out.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        let repositories = self.git.policies.iter().flat_map(|policy| &policy.repos);
        repositories.map(|repository| repository.url.strip_prefix('!').unwrap_or(&repository.url))
    }
}
