//! Asking `startAfter` where a key that inorder has not seen stands in the user's own tables.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::{Code, ConversationId, Problem, Result, Seq, Span, limits};

/// For all the keys of one write together.
const TIME_LIMIT: Span = Span::seconds(10);

/// `None` is a key that is new to the user's tables too.
pub(super) type Starts = BTreeMap<ConversationId, Result<Option<Seq>>>;

pub(super) async fn ask(invocation: &Invocation, ids: BTreeSet<&ConversationId>) -> Starts {
    let deadline = invocation.now() + TIME_LIMIT;
    let ask_one = async |id: &ConversationId| {
        if invocation.is_spent() {
            let detail =
                "`startAfter` has been asked about too many keys at once. Send the event again.";
            return (id.clone(), Err(Problem::new(Code::Unavailable, detail)));
        }
        // It is likely to make a query.
        invocation.spend(1);
        let (stream, left) = (invocation.settings.streams.of(id), deadline - invocation.now());
        let answer = match invocation.host.own_code().filter(|_| left > Span::ZERO) {
            Some(code) => {
                invocation.within(left, code.start_after(&stream.name, stream.key_of(id))).await
            }
            None => None,
        };
        let answer = answer.unwrap_or_else(|| Err("it did not answer in time".into()));
        (id.clone(), answer.map_err(|cause| unknown_start(invocation, id, &cause)))
    };
    stream::iter(ids).map(ask_one).buffer_unordered(limits::CALLS_PER_RUNNER).collect().await
}

/// What the function threw is for whoever reads the reject. It may quote anything, so it is not logged.
fn unknown_start(invocation: &Invocation, id: &ConversationId, cause: &str) -> Problem {
    invocation.log(Level::Error, "start_after_failed", json!({ "conversationId": id }));
    let cause = crate::model::excerpt(cause, limits::THROWN_CHARS);
    let detail =
        format!("`startAfter` failed for this key, so the event is not stored yet: {cause}");
    Problem::new(Code::Unavailable, detail)
}
