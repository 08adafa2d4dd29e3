//! The two keys of aws-auth that hold lines.

/// In the order in which the authenticator searches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Roles,
    Users,
}

impl Key {
    pub const BOTH: [Self; 2] = [Self::Roles, Self::Users];

    pub fn name(self) -> &'static str {
        match self {
            Self::Roles => "mapRoles",
            Self::Users => "mapUsers",
        }
    }

    pub fn arn_field(self) -> &'static str {
        match self {
            Self::Roles => "rolearn",
            Self::Users => "userarn",
        }
    }
}
