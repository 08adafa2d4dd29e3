//! Why a request failed, and whether a retry can help.

use crate::reason::{Note, Reason};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String },
    #[error("{0}")]
    Unreachable(String),
    #[error("the object changed since it was read")]
    Stale,
    #[error("this process no longer leads")]
    NotLeader,
    #[error("unexpected reply: {0}")]
    Decode(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// We acted on an old view. This is routine, and the watch is about to correct it.
    Now,
    /// The server is in trouble.
    Soon,
    /// The server refused. Someone has to change something.
    Later,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn retry(&self) -> Retry {
        match self {
            Self::Stale | Self::NotLeader | Self::Status { code: 404 | 409, .. } => Retry::Now,
            Self::Unreachable(_) | Self::Status { code: 401 | 408 | 429 | 500.., .. } => Retry::Soon,
            Self::Status { .. } | Self::Decode(_) => Retry::Later,
        }
    }

    /// What status says of it. A stale read or an outage is not the object's problem.
    pub fn refusal(&self) -> Option<Note> {
        (self.retry() == Retry::Later)
            .then(|| Note::new(Reason::RequestRefused, format!("the API server refused a request: {self}")))
    }

    /// The metric label.
    pub fn reason(&self) -> Reason {
        match self.retry() {
            Retry::Now => Reason::StaleRead,
            Retry::Soon => Reason::ApiUnavailable,
            Retry::Later => Reason::RequestRefused,
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status { code: status.code, message: status.message },
            other => Self::Unreachable(root_cause(&other)),
        }
    }
}

impl From<serde_json::Error> for Error {
    /// serde's own text quotes the value that it met, which may be secret.
    fn from(error: serde_json::Error) -> Self {
        Self::Decode(format!("{:?} error at byte {}", error.classify(), error.column()))
    }
}

/// The outer errors of a failed connection say only "client error (Connect)".
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
