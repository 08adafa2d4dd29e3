//! Why a text was not read.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// Where in the text it is, in bytes.
    pub offset: usize,
    pub cause: String,
    /// The authenticator fails on it too. Otherwise only we stopped, and its entries may work.
    pub loses_the_key: bool,
}

impl Mistake {
    pub fn fatal(offset: usize, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into(), loses_the_key: true }
    }

    pub fn our_limit(offset: usize, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into(), loses_the_key: false }
    }
}
