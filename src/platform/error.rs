//! The error type of the public API.

use std::{fmt, iter};

use super::library::public_seq;
use crate::model::Problem;

/// Why an envelope or a reply was refused, or could not be stored.
///
/// Its text is safe to show to a client. The database's own message, where there is one, is its
/// [`source`](std::error::Error::source).
#[derive(Debug)]
pub struct Error {
    problem: Problem,
    cause: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(super) fn new(problem: Problem) -> Self {
        Self { cause: problem.cause.as_deref().map(Box::from), problem }
    }

    #[cfg(feature = "standalone")]
    pub(super) fn problem(&self) -> &Problem {
        &self.problem
    }

    /// The stable code that the HTTP API would give, such as `conversation_changed`.
    ///
    /// With `unavailable` the outcome is unknown, and only an idempotency key makes it safe to
    /// try again. With any other code, nothing was written but what
    /// [`committed`](Self::committed) lists.
    pub fn code(&self) -> &'static str {
        self.problem.code.name()
    }

    /// The HTTP status that goes with [`code`](Self::code).
    pub fn status(&self) -> u16 {
        self.problem.code.status()
    }

    /// The place of the envelope at fault, from 0.
    pub fn index(&self) -> Option<usize> {
        self.problem.index
    }

    /// The places of the envelopes that were stored all the same, when an append that spans several
    /// databases has failed in only some.
    pub fn committed(&self) -> &[usize] {
        self.problem.committed.as_deref().unwrap_or_default()
    }

    /// With `conversation_changed`, where the conversation's head is now.
    pub fn head_seq(&self) -> Option<u64> {
        self.problem.head_seq.map(public_seq)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem.detail)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<Error> for worker::Error {
    fn from(error: Error) -> Self {
        Self::RustError(with_sources(&error))
    }
}

/// An error's text, then that of each of its sources in brackets.
pub(super) fn with_sources(error: &dyn std::error::Error) -> String {
    let sources = iter::successors(error.source(), |source| source.source());
    sources.fold(error.to_string(), |text, source| format!("{text} ({source})"))
}
