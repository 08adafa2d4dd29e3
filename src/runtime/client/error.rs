//! Why a request failed, and whether a retry can help.

use std::time::Duration;

use kube::core::Status;

use super::tls;
use crate::model::{DecodeError, Note, Reason, clip};

/// An admission webhook chooses the message, and may choose the pause.
const LONGEST_MESSAGE: usize = 1800;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// kube's own message quotes the plugin's variables and output.
pub const PLUGIN_FAILED: &str = "its exec plugin or auth-provider gave no credentials. The image holds no \
    other program, so use a token or a client certificate";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String, retry_after: Option<Duration> },
    #[error("{0}")]
    Unreachable(String),
    /// A certificate that no retry can make good.
    #[error("{0}")]
    Untrusted(String),
    #[error("the object changed since it was read")]
    Stale,
    #[error("this process no longer leads")]
    NotLeader,
    #[error("unexpected reply: {0}")]
    Decode(String),
    #[error("the CRD {0} is not the chart's, and drops conditions")]
    Pruned(String),
    /// The same write was made before, and what the server made of it is still there.
    #[error("the {0} was not stored as we wrote it: look for a mutating policy or webhook, or an outdated CRD")]
    Altered(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// We acted on an old view. This is routine, and the watch is about to correct it.
    Now,
    /// The server cannot be reached.
    Soon,
    /// The server answered that it, or a webhook that it calls, is in trouble.
    Gently,
    /// The server refused. Someone has to change something.
    Later,
}

impl Error {
    /// `retry_after` is the header of that name, in seconds.
    pub fn of_status(status: &Status, retry_after: Option<u64>) -> Self {
        let in_body = status.details.as_ref().map(|details| details.retry_after_seconds.into());
        let seconds = retry_after.or(in_body).filter(|seconds| *seconds > 0);
        Self::Status {
            code: status.code,
            message: clip(&status.message, LONGEST_MESSAGE).into(),
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)),
        }
    }

    /// The outer errors of a failed connection say only "client error (Connect)".
    pub(super) fn of_transport(mut error: &(dyn std::error::Error + 'static)) -> Self {
        loop {
            if error.is::<kube::client::AuthError>() {
                return Self::Unreachable(PLUGIN_FAILED.into());
            }
            if let Some(cause) = error.downcast_ref().and_then(tls::distrust) {
                return Self::Untrusted(cause);
            }
            // An I/O error's source is that of the error inside it, which would be skipped.
            let inside = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
            match inside.map(|inside| inside as _).or(error.source()) {
                Some(cause) => error = cause,
                None => return Self::Unreachable(error.to_string()),
            }
        }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Status { retry_after: Some(pause), .. } => *pause,
            _ => Duration::ZERO,
        }
    }

    pub fn retry(&self) -> Retry {
        match self {
            Self::Stale | Self::NotLeader | Self::Status { code: 404 | 409, .. } => Retry::Now,
            Self::Unreachable(_) | Self::Untrusted(_) | Self::Status { code: 401, .. } => Retry::Soon,
            Self::Status { code: 408 | 429 | 500.., .. } => Retry::Gently,
            Self::Status { .. } | Self::Decode(_) | Self::Pruned(_) | Self::Altered(_) => Retry::Later,
        }
    }

    /// For a read, a failure that concerns the whole server. The client logs those, so callers need not.
    pub fn is_outage(&self) -> bool {
        self.retry() == Retry::Soon || matches!(self.code(), Some(502..=504))
    }

    /// Whether a write that ended so may have been stored all the same.
    pub fn may_hide_success(&self) -> bool {
        matches!(self.retry(), Retry::Soon | Retry::Gently)
    }

    /// What status says of it. A stale read, throttling or an outage is not the object's problem.
    pub fn refusal(&self) -> Option<Note> {
        match self {
            Self::Altered(_) => Some(Note::new(Reason::RequestRefused, self.to_string())),
            Self::Status { code: 500.., .. } => Some(self.as_failure()),
            _ => (self.retry() == Retry::Later).then(|| self.as_refusal()),
        }
    }

    pub fn as_failure(&self) -> Note {
        Note::new(Reason::RequestFailed, format!("a request failed, and will be retried: {self}"))
    }

    pub fn as_refusal(&self) -> Note {
        Note::new(Reason::RequestRefused, format!("the API server refused a request: {self}"))
    }

    /// The metric label.
    pub fn reason(&self) -> Reason {
        match self.retry() {
            Retry::Now => Reason::StaleRead,
            Retry::Soon | Retry::Gently => Reason::ApiUnavailable,
            Retry::Later => Reason::RequestRefused,
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::of_transport(&error)
    }
}

impl From<kube::core::request::Error> for Error {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Decode(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        DecodeError::from(error).into()
    }
}

impl From<DecodeError> for Error {
    fn from(DecodeError(cause): DecodeError) -> Self {
        Self::Decode(cause)
    }
}
