//! The kinds of change that the audit trail names, for aws-auth and for AccessEntries alike.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Grant,
    Update,
    Revoke,
    Release,
    Adopt,
    /// A move between backends writes the access here. It was in force already.
    Copy,
    /// A move between backends removes the access from here. It stays in force.
    Retire,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Grant => "Grant",
            Self::Update => "Update",
            Self::Revoke => "Revoke",
            Self::Release => "Release",
            Self::Adopt => "Adopt",
            Self::Copy => "Copy",
            Self::Retire => "Retire",
        }
    }
}
