//! What the engine has to say. A driver logs it, publishes it or prints it.

use super::AuditLine;
use crate::model::Note;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// A change of access, and the field manager that made it.
    Audit {
        line: Box<AuditLine>,
        manager: String,
        was_admin: bool,
        is_admin: bool,
    },
    /// Something that we have just done.
    Done(Note),
    /// Something that has just happened.
    Warning(Note),
    /// A problem that lasts, and is repeated by every pass.
    Standing(Note),
    /// The same for a state that may rightly last.
    Remark(Note),
    /// Names every held revocation, so it must not be cut.
    RevocationsHeld(String),
    GuardBeginsToWait,
}

impl Notice {
    /// Whether each pass says it again.
    pub fn lasts(&self) -> bool {
        matches!(self, Self::Standing(_) | Self::Remark(_) | Self::RevocationsHeld(_))
    }
}
