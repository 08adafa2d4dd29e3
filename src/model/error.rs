//! Why an object's JSON cannot be decoded.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(pub String);

impl From<serde_json::Error> for DecodeError {
    /// serde's own text quotes the value that it met, which may be secret.
    fn from(error: serde_json::Error) -> Self {
        Self(format!("{:?} error at byte {}", error.classify(), error.column()))
    }
}
