//! The error type of the public API.

use std::fmt;

use crate::model::problem::Problem;

/// Why an envelope or a reply was refused, or could not be stored.
#[derive(Debug)]
pub struct Error(pub(super) Problem);

impl Error {
    /// The stable code that the HTTP API would give, such as `conversation_changed`.
    ///
    /// With `unavailable` the outcome is unknown, and only an idempotency key makes it safe to
    /// try again. With any other code, nothing was written.
    pub fn code(&self) -> &str {
        self.0.code.name()
    }

    /// The HTTP status that goes with [`code`](Self::code).
    pub fn status(&self) -> u16 {
        self.0.code.status()
    }

    /// The place of the envelope at fault.
    pub fn index(&self) -> Option<usize> {
        self.0.index
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.detail)?;
        self.0.cause.iter().try_for_each(|cause| write!(f, " ({cause})"))
    }
}

impl std::error::Error for Error {}

impl From<Error> for worker::Error {
    fn from(error: Error) -> Self {
        Self::RustError(error.to_string())
    }
}
