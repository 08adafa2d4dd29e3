//! The roles that IAM Identity Center makes, one for each permission set in an account.

const PREFIX: &str = "awsreservedsso_";

/// In lower case.
#[derive(PartialEq)]
pub struct SsoRole {
    account: String,
    permission_set: String,
    /// It changes whenever the role is made again.
    suffix: String,
}

impl SsoRole {
    /// From an ARN with or without the role's path.
    pub fn of(arn: &str) -> Option<Self> {
        let arn = arn.to_ascii_lowercase();
        let (start, path_and_name) = arn.split_once(":role/")?;
        let name = path_and_name.rsplit('/').next()?.strip_prefix(PREFIX)?;
        let (permission_set, suffix) = name.rsplit_once('_')?;
        Some(Self { account: start.into(), permission_set: permission_set.into(), suffix: suffix.into() })
    }

    pub fn differs_only_in_its_suffix(&self, other: &Self) -> bool {
        self.account == other.account && self.permission_set == other.permission_set && self.suffix != other.suffix
    }
}
