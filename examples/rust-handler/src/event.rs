use serde::{Deserialize, Serialize};

/// The body of a message. Its conversation is the task's id.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    TaskCreated {
        title: String,
    },
    /// The last title wins, so order matters. Minutes add up, so a repeat would show.
    TaskUpdated {
        title: Option<String>,
        #[serde(default)]
        add_minutes: u32,
    },
}
