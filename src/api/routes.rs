//! The route table: each route's path, the token that it needs, and its function. `openapi.json` is
//! written from this table, with the types that the functions take and return.

use futures_util::future::LocalBoxFuture;

use super::auth::Need;
use super::handlers::*;
use super::request::Request;
use super::response::{Answer, Response};
use crate::model::Result;

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub need: Need,
    pub answer: for<'a> fn(&'a Request<'a>) -> LocalBoxFuture<'a, Result<Response>>,
    #[cfg(test)]
    pub describe: fn() -> super::openapi::Operation,
}

/// A route's first line of comment is its summary, and the rest is its description. Its function
/// gets the request, and then what the listed methods of [`Request`] read from it.
macro_rules! routes {
    ($($tag:ident {$(
        $(#[doc = $doc:literal])+
        $method:ident $path:literal $need:ident => $module:ident::$function:ident($($input:ident),*);
    )*})*) => {
        &[$($(Route {
            method: stringify!($method),
            path: $path,
            need: Need::$need,
            answer: |request| Box::pin(async move {
                $module::$function(request, $(request.$input().await?),*).await.map(Answer::response)
            }),
            #[cfg(test)]
            describe: || {
                let mut operation = super::openapi::Operation::new(
                    stringify!($function), stringify!($tag), &[$($doc),+],
                );
                // The call is never made. It only makes the compiler find each type.
                $(let $input = operation.$input();)*
                operation.answer(async |request| $module::$function(request, $($input()),*).await);
                operation
            },
        },)*)*]
    };
}

pub const ROUTES: &[Route] = routes! {
    Appending {
        /// Append a message
        /// Stamps and stores it in one transaction. After a 503 or a lost answer the outcome is
        /// unknown: send it again with the same idempotency key or seq. Conflicts:
        /// `conversation_changed`, `conversation_locked`, `lock_lost`, `idempotency_conflict`,
        /// `seq_conflict`, `stamping_mismatch`, `delivery_mismatch`.
        POST "/v1/messages" Append => appending::append(content);

        /// Append many messages, all or nothing
        /// Takes up to 1,000 envelopes and 1.5 MB: under `messages`, as a bare array or as JSON Lines.
        /// A refusal carries the `index` at fault. Conflicts: `conversation_changed`,
        /// `conversation_locked`, `lock_lost`, `idempotency_conflict`, `seq_conflict`,
        /// `stamping_mismatch`, `delivery_mismatch`.
        POST "/v1/messages/batch" Append => appending::append_batch(content);

        /// Append events in their sender's own shape
        /// For a stream that has `keyPath`. The whole event is the body. One event is answered as a
        /// message is, and an array or JSON Lines as a batch is. An event that lacks a path's value is
        /// `invalid_field`. Conflicts: `conversation_locked`, `idempotency_conflict`, `seq_conflict`,
        /// `stamping_mismatch`.
        POST "/v1/streams/{name}/messages" Append => appending::append_events(id, content);

        /// Lock a conversation
        /// Holds up other writers' appends, not turns. The conversation need not exist yet. A lock that
        /// another holds gives `conversation_locked`, with `Retry-After`.
        POST "/v1/conversations/{id}/lock" Append => appending::lock(id, body);

        /// Extend a lock
        /// A lapsed holder gets `lock_lost`. No heartbeat carries a lock past `TURN_TIMEOUT`.
        POST "/v1/conversations/{id}/lock/heartbeat" Append => appending::heartbeat_lock(id, body);

        /// Release a lock
        /// A lapsed holder gets `lock_lost`, so a late release cannot let a third writer in.
        POST "/v1/conversations/{id}/lock/release" Append => appending::release_lock(id, body);

        /// Ask a producer Worker for messages that the queue lost
        /// The consumer calls this as its `GAP_SOURCE`. It takes a signature made with `SIGNING_SECRET`
        /// in place of a token, and is `unauthorized` without one. It is `not_found` unless `ROLE` is
        /// `producer`. A post may have 2,048 bytes.
        POST "/v1/source" Nothing => appending::find_missing(content);
    }

    Handling {
        /// Claim turns
        /// Leases turns of the conversations that have been ready longest, up to 4 MB. A lapsed lease
        /// counts as a failed attempt, and the turn is offered again at once. Where a handler is set,
        /// the answer is `push_mode`.
        POST "/v1/turns/claim" Pull => working::claim_turns(body);

        /// Extend a turn's lease
        /// Only the current lease can; others get `lease_lost`. A turn that was superseded, cancelled or
        /// erased gives `turn_settled`.
        POST "/v1/turns/{id}/heartbeat" Pull => working::heartbeat_turn(id, body);

        /// Commit a reply before sending it
        /// For a worker with something to send outward: commit, send on 200, then complete. It picks the
        /// winner, stores its reply and gives it the lease, so the next turn cannot overtake the send. If
        /// the worker then dies, the next attempt finds `reply` in the turn. A loser gets `turn_settled`.
        POST "/v1/turns/{id}/commit" Pull => working::commit_turn(id, body);

        /// Complete a turn
        /// Stores the reply and moves the cursor in one transaction. The first attempt to finish wins,
        /// even with a lapsed lease, and may repeat the call; others get `turn_settled`. After a commit,
        /// only the current lease can complete.
        POST "/v1/turns/{id}/complete" Pull => working::complete_turn(id, body);

        /// Fail an attempt
        /// The turn is retried after the next of `RETRY_DELAYS`, in order, or fails after its last
        /// attempt. Only the current lease can fail; others get `lease_lost`.
        POST "/v1/turns/{id}/fail" Pull => working::fail_turn(id, body);
    }

    Conversations {
        /// List conversations
        /// By id; or, with a `state` other than `idle`, longest waiting first. That goes by the oldest
        /// waiting message. Where over 500 are in those states, it goes by when each entered its state,
        /// or by when its turn is next due.
        GET "/v1/conversations" Read => conversations::list_conversations(query, page);

        /// Read a conversation's state
        /// Its head, its cursor, and what it waits for.
        GET "/v1/conversations/{id}" Read => conversations::get_conversation(id);

        /// List a conversation's messages
        /// In seq order. Erased and expired messages are not listed.
        GET "/v1/conversations/{id}/messages" Read => conversations::list_messages(id, query, page);

        /// List the tips of a conversation's branches
        /// The messages that no other message extends.
        GET "/v1/conversations/{id}/leaves" Read => conversations::list_leaves(id, page);

        /// List a conversation's turns
        /// The transcript: each turn with its status and reply.
        GET "/v1/conversations/{id}/turns" Read => conversations::list_transcript(id, query, page);

        /// List what became of each seq
        /// Every seq up to the head is in one range. A page also ends after 5,000 stored messages.
        GET "/v1/conversations/{id}/fates" Read => conversations::list_fates(id, query, page);

        /// Wait for the reply to a message
        /// Answers with the turn that applied or gave up this seq, as soon as there is one.
        GET "/v1/conversations/{id}/reply" Read => conversations::get_reply(id, query);

        /// Cancel the current turn
        /// Gives it up unless it has committed, aborts its call, and keeps the history. The next turn is
        /// told in `skipped`.
        POST "/v1/conversations/{id}/cancel" Admin => conversations::cancel_conversation(id, body);

        /// Erase a conversation
        /// Erases its bodies, replies, errors and rejects, and moves the cursor to the head. Without
        /// `forget`, seqs and idempotency keys stay known, so a straggler cannot bring text back. It succeeds
        /// only if none of its text is left: `wrong_state` names rejects that may hold some.
        DELETE "/v1/conversations/{id}" Admin => conversations::erase_conversation(id, query);
    }

    Operating {
        /// Pause a conversation
        /// Appends go on; turns wait.
        POST "/v1/conversations/{id}/pause" Admin => conversations::pause_conversation(id);

        /// Resume a conversation
        /// Its waiting messages are delivered, in order.
        POST "/v1/conversations/{id}/resume" Admin => conversations::resume_conversation(id);

        /// Deliver messages again
        /// Makes new turns with `replay: true`, which still run one at a time, and answers how many. The
        /// cursor never moves back. A plain log is `wrong_state`, and a stream without `allowReplay` is
        /// `replay_not_allowed`.
        POST "/v1/conversations/{id}/replay" Admin => conversations::replay_messages(id, body);

        /// Undo a wild seq
        /// Waiting messages above `afterSeq` become rejects, and the head and the gaps come down with
        /// them. Where that cannot be done, the answer is `wrong_state`, or `conversation_changed`.
        POST "/v1/conversations/{id}/truncate" Admin => conversations::truncate_conversation(id, body);

        /// Lower a key's mark
        /// For a stream with `orderBy`, after a wild value has made the real events stale. Then retry the
        /// key's rejects, which are delivered in order. A key with no mark is `wrong_state`.
        POST "/v1/conversations/{id}/lower-mark" Admin => conversations::lower_mark(id, body);

        /// List turns by status
        /// The turns of all conversations.
        GET "/v1/turns" Read => turns::list_turns(query, filter, page);

        /// Run every retrying or failed turn again now
        /// For use after an outage. Repeat it while `more` is true.
        POST "/v1/turns/retry" Admin => turns::retry_turns(body);

        /// Give up every failed turn
        /// Each is dismissed, and its conversation goes on. Repeat it while `more` is true.
        POST "/v1/turns/skip" Admin => turns::skip_turns(body);

        /// Read a turn
        /// Its status, its last error and its reply.
        GET "/v1/turns/{id}" Read => turns::get_turn(id);

        /// Run a turn again now
        /// For a retrying or failed turn; any other is `wrong_state`. A failed one gets fresh attempts,
        /// and `outOfOrder: true` if the cursor has passed it.
        POST "/v1/turns/{id}/retry" Admin => turns::retry_turn(id, body);

        /// Give a turn up
        /// For a retrying or failed turn; any other is `wrong_state`. It stays listed as failed and is
        /// `dismissed`, and the next turn is told in `skipped`.
        POST "/v1/turns/{id}/skip" Admin => turns::skip_turn(id);

        /// List gaps
        /// Every range that has been flagged.
        GET "/v1/gaps" Read => gaps::list_gaps(query, filter, page);

        /// Replay the late messages of every gap
        /// Replays exactly the `undelivered` seqs, and counts messages. Repeat it while `more` is true.
        /// If they are all in streams without `allowReplay`, the answer is `replay_not_allowed`.
        POST "/v1/gaps/replay" Admin => gaps::replay_gaps(body);

        /// Dismiss every loss
        /// Open gaps are left alone. Repeat it while `more` is true.
        POST "/v1/gaps/dismiss" Admin => gaps::dismiss_gaps(body);

        /// Read a gap
        /// What it still waits for, what came late, and what is lost.
        GET "/v1/gaps/{id}" Read => gaps::get_gap(id);

        /// Skip a gap
        /// Passes what is still missing of an open gap; any other is `wrong_state`. A message that comes
        /// afterwards is stored as `late`.
        POST "/v1/gaps/{id}/skip" Admin => gaps::skip_gap(id, body);

        /// Replay a gap's late messages
        /// Replays exactly its `undelivered` seqs, and counts messages. A second call replays nothing.
        /// A stream without `allowReplay` is `replay_not_allowed`.
        POST "/v1/gaps/{id}/replay" Admin => gaps::replay_gap(id);

        /// Dismiss a loss
        /// Records that somebody has seen it and accepts it. It then leaves the stats.
        POST "/v1/gaps/{id}/dismiss" Admin => gaps::dismiss_gap(id);

        /// List rejects
        /// What the queue consumer could not accept, with its payload and the reason.
        GET "/v1/rejects" Read => rejects::list_rejects(query, filter, page);

        /// Try many rejects again
        /// Counts those that were accepted; the others stay. Repeat it while `more` is true. Messages that
        /// were truncated are tried only if `conversationId` is given.
        POST "/v1/rejects/retry" Admin => rejects::retry_rejects(body);

        /// Delete many rejects
        /// Their payloads are gone for good. Repeat it while `more` is true.
        POST "/v1/rejects/discard" Admin => rejects::discard_rejects(body);

        /// Read a reject
        /// Its payload, and the reason.
        GET "/v1/rejects/{id}" Read => rejects::get_reject(id);

        /// Try a reject again
        /// Appends its payload, or the corrected `envelope`, and deletes the reject. A refusal is that of
        /// an append, such as `seq_conflict` or `stale`, and the reject stays.
        POST "/v1/rejects/{id}/retry" Admin => rejects::retry_reject(id, body);

        /// Delete a reject
        /// Its payload is gone for good.
        DELETE "/v1/rejects/{id}" Admin => rejects::delete_reject(id);

        /// List alerts
        /// Alerts are kept whether or not `ALERT_URL` is set.
        GET "/v1/alerts" Read => alerts::list_alerts(query, filter, page);

        /// Acknowledge many alerts
        /// They stay listed, with `acknowledgedAt`.
        POST "/v1/alerts/ack" Admin => alerts::acknowledge_alerts(body);

        /// Acknowledge an alert
        /// It stays listed, with `acknowledgedAt`.
        POST "/v1/alerts/{id}/ack" Admin => alerts::acknowledge_alert(id);

        /// List streams
        /// Each with its state and the settings in force. `default` comes first.
        GET "/v1/streams" Read => streams::list_streams();

        /// Pause a stream
        /// Appends go on, and running turns finish. Nothing else is applied, and no gap is flagged.
        POST "/v1/streams/{name}/pause" Admin => streams::pause_stream(id);

        /// Resume a stream
        /// Its waiting messages are delivered, in order.
        POST "/v1/streams/{name}/resume" Admin => streams::resume_stream(id);

        /// Rebuild a stream
        /// For each key: `reset`, and then its applied events again. It goes on in the background, and the
        /// stream's `rebuild` shows how far. A stream without `reset` is `wrong_state`.
        POST "/v1/streams/{name}/rebuild" Admin => streams::rebuild_stream(id, body);

        /// List a stream's held and delayed events
        /// They have no seq yet. Up to 200, soonest first.
        GET "/v1/streams/{name}/upcoming" Read => streams::list_upcoming(id, query);
    }

    Watching {
        /// Read the stats
        /// Backlog, age, losses, failures and running totals.
        GET "/v1/stats" Read => watching::get_stats(query);

        /// Read traffic over time
        /// The last hour by the minute, or the last day by the quarter hour.
        GET "/v1/stats/series" Read => watching::get_series(query);

        /// Scrape metrics
        /// The stats in Prometheus's text format.
        GET "/metrics" Read => watching::get_metrics();

        /// Check the installation
        /// What `inorder doctor` shows. It sends a canary through the queue and waits a few seconds
        /// for it. It stores no message, and calls no handler.
        GET "/v1/diagnosis" Admin => diagnosis::get_diagnosis();

        /// Ask what a token may do
        /// Any valid token may call it.
        GET "/v1/access" Token => watching::get_access();

        /// Check health
        /// Needs no token, and shows no user data. An answer may be a second old. Refusals:
        /// `misconfigured`, `unavailable`, `not_migrated`, `not_committing`, `database_full`,
        /// `over_quota`, `canary_late`.
        GET "/healthz" Nothing => health::get_health();

        /// Read this document
        /// Needs no token.
        GET "/openapi.json" Nothing => watching::get_open_api();

        /// Open the dashboard
        /// A static page over this API, which asks for a token.
        GET "/" Nothing => watching::get_dashboard();
    }
};

pub enum Match<'a> {
    /// With the path's id, still percent-encoded.
    Route(&'static Route, &'a str),
    /// The path is known, for these other methods.
    Methods(String),
    None,
}

pub fn find<'a>(method: &str, path: &'a str) -> Match<'a> {
    let mut others = Vec::new();
    for route in ROUTES {
        match route.id_in(path) {
            Some(id) if route.method == method => return Match::Route(route, id),
            Some(_) => others.push(route.method),
            None => {}
        }
    }
    if others.is_empty() { Match::None } else { Match::Methods(others.join(", ")) }
}

impl Route {
    /// `None` if `path` is not this route's, and empty if the route has no id.
    fn id_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some((before, rest)) = self.path.split_once('{') else {
            return (self.path == path).then_some("");
        };
        let (_, after) = rest.split_once('}')?;
        let id = path.strip_prefix(before)?.strip_suffix(after)?;
        (!id.is_empty() && !id.contains('/')).then_some(id)
    }
}
