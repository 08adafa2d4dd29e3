//! Where mappings go.

use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Backend {
    /// Each mapping gets a line in aws-auth.
    #[default]
    AwsAuth,
    /// Each mapping gets a line and an AccessEntry.
    Both,
    /// A mapping's line is removed once its AccessEntry is synced.
    AccessEntries,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub backend: Backend,
    /// The name of the EKS cluster. Without one no entry is made, and those that we made before are kept up.
    pub cluster: Option<String>,
    /// Where our objects are.
    pub namespace: String,
}
