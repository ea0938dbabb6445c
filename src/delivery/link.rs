//! Calls from a Worker to the dispatcher.

use std::borrow::Cow;

use futures_util::future::join_all;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use super::pulling::{claim, complete};
use crate::config::Role;
use crate::host::Unanswered;
use crate::invocation::Invocation;
use crate::log::{self, Receipt, Sender, Written, shapes, spanning};
use crate::model::{
    Code, ConversationId, Envelope, News, Problem, Result, Seq, Span, Urgency, limits, to_json,
};
use crate::outbox::queue;
use crate::scheduler::{Completion, Pull, Watch};
use crate::store::{Batch, StoreError};
use crate::turns;
use crate::turns::cancel::{Cancelled, Seen};
use crate::turns::views::TurnRecord;

/// A larger append fills a round trip by itself, so it gains nothing from sharing one.
const GROUPED_APPEND_BYTES: usize = 256_000;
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

/// Appends all of `envelopes` or none, in each database that they are for.
pub async fn append(invocation: &Invocation, envelopes: &[Envelope]) -> Result<Vec<Receipt>> {
    let envelopes = &with_order(invocation, envelopes)?;
    spanning::append(&spanning::split(invocation, envelopes).await?, &append_at).await
}

/// As [`append`], with `also` adding to the transaction. The outer error is the database's.
pub async fn append_with(
    invocation: &Invocation,
    envelopes: &[Envelope],
    also: &dyn Fn(&mut Batch, &[Receipt]),
) -> Result<Result<Vec<Receipt>>, StoreError> {
    let envelopes = &match with_order(invocation, envelopes) {
        Ok(envelopes) => envelopes,
        Err(problem) => return Ok(Err(problem)),
    };
    Ok(match spanning::split(invocation, envelopes).await.as_deref() {
        Ok([only]) => {
            announce(&only.home, log::append(&only.home, Sender::Caller, envelopes, also).await?)
        }
        Ok(_) => Err(Problem::invalid(
            "statements",
            "can commit with only one database, and these conversations are in several; append to \
             each by itself",
        )),
        Err(problem) => Err(problem.clone()),
    })
}

fn with_order<'a>(
    invocation: &Invocation,
    envelopes: &'a [Envelope],
) -> Result<Cow<'a, [Envelope]>> {
    let streams = &invocation.settings.streams;
    if !envelopes.iter().any(|it| streams.of(&it.conversation).ordering.is_by_value()) {
        return Ok(envelopes.into());
    }
    let read = |(index, envelope)| {
        shapes::with_order(invocation, envelope, invocation.now())
            .map_err(|it| it.at_index(Some(index)))
    };
    envelopes.iter().cloned().enumerate().map(read).collect()
}

/// Appends through the dispatcher, which commits concurrent requests together, where that helps.
async fn append_at(invocation: &Invocation, envelopes: &[Envelope]) -> Result<Vec<Receipt>> {
    let settings = &invocation.settings;
    let is_direct =
        envelopes.iter().any(|it| settings.streams.of(&it.conversation).is_written_directly());
    if !is_direct && envelopes.iter().map(Envelope::size).sum::<usize>() <= GROUPED_APPEND_BYTES {
        let request = Request::Append { layout: settings.databases.len(), envelopes };
        match call(invocation, &request, ROUND_TIMEOUT).await {
            // The call may have got through, so only what is safe to repeat can go round it.
            Err(_) if envelopes.iter().all(Envelope::is_idempotent) => {}
            answer => return answer?,
        }
    }
    announce(invocation, log::append(invocation, Sender::Caller, envelopes, &|_, _| ()).await?)
}

/// Follows an append that the Worker wrote itself with a wake, and with a notice on the queue in
/// case the wake is lost. The caller waits for neither: if both are lost, the sweep finds the
/// messages in the log.
fn announce(invocation: &Invocation, written: Written) -> Result<Vec<Receipt>> {
    let (tally, urgency, streams) = (written.tally, written.urgency, written.streams.clone());
    wake_soon(invocation, News { tally, streams, urgency, ..News::default() });
    if invocation.settings.role == Role::All && urgency == Urgency::Now && written.has_stamped {
        let sender = invocation.clone();
        invocation.spawn(async move {
            if let Err(problem) = queue::send_notice(&sender, None).await {
                sender.log_problem("notice_failed", &problem);
            }
        });
    }
    written.into_verdict()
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
