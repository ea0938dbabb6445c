//! What the API needs from the platform's request.

use crate::host::Content;

/// An HTTP request, as the platform has it.
pub trait Incoming {
    fn method(&self) -> String;
    /// The path and the query.
    fn target(&self) -> String;
    fn header(&self, name: &str) -> Option<String>;
    fn content(&self) -> Content;
    fn has_hung_up(&self) -> bool;

    /// Whether the Worker's own code is calling. It holds the database, so it needs no token.
    fn is_in_process(&self) -> bool {
        false
    }
}
