//! Calls from a Worker to the dispatcher.

use futures_util::future::join_all;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use super::appending::{append, append_with};
pub use super::pulling::{claim, complete};
use crate::host::Unanswered;
use crate::invocation::Invocation;
use crate::model::{
    Code, ConversationId, Envelope, News, Problem, Result, Seq, Span, limits, to_json,
};
use crate::scheduler::{Completion, Pull, Watch};
use crate::turns;
use crate::turns::cancel::{Cancelled, Seen};
use crate::turns::views::TurnRecord;

/// A wake or a flush only hastens what the sweep would do, so nobody waits long for one.
pub(super) const COURTESY_TIMEOUT: Span = Span::seconds(5);
/// For a call that needs a round: time for the one in flight to time out, and then its own.
pub(super) const ROUND_TIMEOUT: Span = Span(limits::BATCH_TIMEOUT.0 * 5 / 2);
/// Each call of a long poll counts this much, which keeps one within the Free plan's 50 calls.
pub(super) const POLL_COST: usize = 10;
/// Word that messages were put off is all that keeps them from being taken for lost.
const PUT_OFF_TRIES: usize = 3;

/// During a deploy, old and new code exchange this. One that is not understood fails, and is sent again.
#[derive(Serialize, Deserialize)]
pub(super) enum Request<E> {
    /// Makes sure that the alarm is set.
    Ping,
    /// Something has changed in D1.
    Wake(News),
    /// From a Worker that knows of `layout` databases.
    Append {
        layout: usize,
        envelopes: E,
    },
    Claim(Pull),
    Settle(Completion),
    Watch(Watch),
    /// Writes the counts that the dispatcher holds.
    Flush,
    Health,
    Distance,
}

/// The answer to [`Request::Claim`].
#[derive(Serialize, Deserialize)]
pub(super) enum Pulled {
    Turns(Vec<Box<RawValue>>),
    /// Work has arrived. Asking again proves that the worker is still there to take it.
    AskAgain,
}

type Borrowed<'a> = Request<&'a [Envelope]>;

/// The outer error is a failed call, and the inner one is the dispatcher's answer.
pub(super) async fn call<T: DeserializeOwned>(
    invocation: &Invocation,
    request: &Borrowed<'_>,
    limit: Span,
) -> Result<Result<T>> {
    invocation.spend(1);
    let answer =
        match invocation.within(limit, invocation.host.call_dispatcher(to_json(request))).await {
            Some(Ok(answer)) => answer,
            // The request never reached it, and trying another way would only add to the load.
            Some(Err(Unanswered::Overloaded(cause))) => {
                return Ok(Err(Problem::overloaded().caused_by(cause)));
            }
            Some(Err(Unanswered::Lost(cause))) => return Err(Problem::unavailable(cause)),
            None => return Err(Problem::unavailable("the dispatcher did not answer")),
        };
    serde_json::from_str(&answer).map_err(|_| Problem::unavailable("unreadable dispatcher answer"))
}

async fn tell<T: DeserializeOwned>(invocation: &Invocation, request: &Borrowed<'_>) -> Result<T> {
    call(invocation, request, COURTESY_TIMEOUT).await?
}

/// Makes the call up to `tries` times, until the dispatcher has it. Says whether it has.
async fn tell_or_log(invocation: &Invocation, request: &Borrowed<'_>, tries: usize) -> bool {
    for _ in 0..tries {
        let answer = call::<IgnoredAny>(invocation, request, COURTESY_TIMEOUT).await;
        if let Err(problem) | Ok(Err(problem)) = &answer {
            invocation.log_problem("dispatcher_call_failed", problem);
        }
        if answer.is_ok() {
            return true;
        }
    }
    false
}

pub async fn ping_or_log(invocation: &Invocation) {
    let ping = async |there: Invocation| tell_or_log(&there, &Request::Ping, 1).await;
    join_all(invocation.databases().map(ping)).await;
}

pub async fn flush_counts(invocation: &Invocation) {
    tell_or_log(invocation, &Request::Flush, 1).await;
}

/// Fails, saying which, if the database is full or rounds are not committing.
pub async fn health(invocation: &Invocation) -> Result<()> {
    call(invocation, &Request::Health, COURTESY_TIMEOUT).await.map_err(|problem| {
        let detail = "The dispatcher did not answer. Check the INORDER_DISPATCHER binding.";
        Problem::new(Code::Unavailable, detail).caused_by(problem.to_string())
    })?
}

/// How long a round trip from the dispatcher to the database takes.
pub async fn distance(invocation: &Invocation) -> Result<Span> {
    tell(invocation, &Request::Distance).await
}

/// Calls the dispatcher, unless `news` holds nothing that it needs.
pub async fn wake(invocation: &Invocation, news: News) {
    let (told, database) = (&invocation.isolate.told, invocation.database);
    if told.borrow_mut().entry(database).or_default().needs(&news, invocation.now()) {
        let tries = if news.put_off_until.is_some() { PUT_OFF_TRIES } else { 1 };
        if !tell_or_log(invocation, &Request::Wake(news), tries).await {
            told.borrow_mut().remove(&database);
        }
    }
}

pub fn wake_soon(invocation: &Invocation, news: News) {
    let caller = invocation.clone();
    invocation.spawn(async move { wake(&caller, news).await });
}

/// Has the dispatcher abort the turn's call too, even after an error, since that may have committed.
pub async fn cancel(
    invocation: &Invocation,
    id: &ConversationId,
    drop_backlog: bool,
    seen: &Seen,
) -> Result<Cancelled> {
    let cancelled = turns::cancel::cancel(invocation, id, drop_backlog, seen).await;
    wake_soon(invocation, News::about(id));
    cancelled
}

/// The turn that applied or gave up `seq`, waiting up to `wait` for there to be one. It reads D1
/// again only when the dispatcher says that the conversation has moved.
pub async fn reply(
    invocation: &Invocation,
    id: &ConversationId,
    seq: Seq,
    wait: Span,
) -> Result<Option<TurnRecord>> {
    let (deadline, mut seen) = (invocation.now() + wait.min(limits::CLAIM_WAIT), 0);
    loop {
        if let Some(turn) = turns::actions::that_ended(invocation, id, seq).await? {
            return turns::views::one(invocation, &turn).await.map(Some);
        }
        let wait = deadline - invocation.now();
        if wait == Span::ZERO || invocation.is_spent() {
            return Ok(None);
        }
        invocation.spend(POLL_COST);
        let watch = Request::Watch(Watch { conversation: id.clone(), seq, wait, seen });
        seen = match call(invocation, &watch, Span(wait.0 + COURTESY_TIMEOUT.0)).await {
            Ok(answer) => Option::unwrap_or(answer?, seen),
            // A dispatcher that has restarted counts from the beginning.
            Err(_) => 0,
        };
    }
}
