//! Calls from a Worker to the dispatcher.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::config::{Delivery, Role, Stream};
use crate::invocation::Invocation;
use crate::log::{self, Appended, Receipt, Written};
use crate::model::envelope::Envelope;
use crate::model::ids::{ConversationId, Seq, TurnId};
use crate::model::news::News;
use crate::model::problem::{Code, Problem, Result};
use crate::model::time::Span;
use crate::model::{limits, to_json};
use crate::outbox::queue;
use crate::turns;

/// A larger append fills a round trip by itself, so it gains nothing from sharing one.
const GROUPED_APPEND_BYTES: usize = 256_000;
/// A wake or a flush only hastens what the sweep would do, so nobody waits long for one.
const COURTESY_TIMEOUT: Span = Span::seconds(5);
/// For a call that needs a round: time for the one in flight to time out, and then its own.
const ROUND_TIMEOUT: Span = Span(limits::BATCH_TIMEOUT.0 * 5 / 2);
/// Each call of a long poll counts this much, which keeps one within the Free plan's 50 calls.
const POLL_COST: usize = 10;
/// Word that messages were put off is all that keeps them from being taken for lost.
const PUT_OFF_TRIES: usize = 3;

/// During a deploy, old and new code exchange this. Add to it, and change nothing.
#[derive(Serialize, Deserialize)]
pub(super) enum Request<E> {
    /// Makes sure that the alarm is set, and asks how the default stream's turns are delivered.
    Ping,
    /// Asks that of every stream.
    Deliveries,
    /// Something has changed in D1.
    Wake(News),
    Append(E),
    Claim(Pull),
    Watch(Watch),
    /// Writes the counts that the dispatcher holds.
    Flush,
    Health,
    Distance,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pull {
    pub max: usize,
    pub lease: Span,
    pub wait: Span,
    pub worker: Option<String>,
    /// `None` takes from every stream that is pulled.
    #[serde(default)]
    pub stream: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Pulled {
    Turns(Vec<Box<RawValue>>),
    /// Work has arrived. Asking again proves that the worker is still there to take it.
    AskAgain,
}

/// Waits until a turn may have ended `seq`. It is answered with a new `seen`, or with `None` if
/// nothing has happened.
#[derive(Serialize, Deserialize)]
pub(super) struct Watch {
    pub conversation: ConversationId,
    pub seq: Seq,
    pub wait: Span,
    /// The number of the last change that the caller has looked at.
    pub seen: u64,
}

type Borrowed<'a> = Request<&'a [Envelope]>;

/// The outer error is a failed call, and the inner one is the dispatcher's answer.
async fn call<T: DeserializeOwned>(
    invocation: &Invocation,
    request: &Borrowed<'_>,
    limit: Span,
) -> Result<Result<T>> {
    invocation.spend(1);
    let answer =
        match invocation.within(limit, invocation.host.call_dispatcher(to_json(request))).await {
            Some(Ok(answer)) => answer,
            // The request never reached it, and trying another way would only add to the load.
            Some(Err(cause)) if cause.contains("overloaded") => {
                return Ok(Err(Problem::overloaded().caused_by(cause)));
            }
            Some(Err(cause)) => return Err(Problem::unavailable(cause)),
            None => return Err(Problem::unavailable("the dispatcher did not answer")),
        };
    serde_json::from_str(&answer).map_err(|_| Problem::unavailable("unreadable dispatcher answer"))
}

async fn tell<T: DeserializeOwned>(invocation: &Invocation, request: &Borrowed<'_>) -> Result<T> {
    call(invocation, request, COURTESY_TIMEOUT).await?
}

/// Makes the call up to `tries` times, until the dispatcher has it.
async fn tell_or_log(invocation: &Invocation, request: &Borrowed<'_>, tries: usize) {
    for _ in 0..tries {
        let answer = call::<IgnoredAny>(invocation, request, COURTESY_TIMEOUT).await;
        if let Err(problem) | Ok(Err(problem)) = &answer {
            invocation.log_problem("dispatcher_call_failed", problem);
        }
        if answer.is_ok() {
            return;
        }
    }
}

/// How each stream's turns are delivered. Only the Durable Objects know of a Rust handler.
pub async fn deliveries(invocation: &Invocation) -> Result<BTreeMap<String, Delivery>> {
    tell(invocation, &Request::Deliveries).await
}

pub async fn ping_or_log(invocation: &Invocation) {
    tell_or_log(invocation, &Request::Ping, 1).await;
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

pub async fn wake(invocation: &Invocation, news: News) {
    let tries = if news.put_off_until.is_some() { PUT_OFF_TRIES } else { 1 };
    tell_or_log(invocation, &Request::Wake(news), tries).await;
}

pub fn wake_soon(invocation: &Invocation, news: News) {
    let caller = invocation.clone();
    invocation.spawn(async move { wake(&caller, news).await });
}

/// Appends through the dispatcher, which commits concurrent requests together.
pub async fn append(invocation: &Invocation, envelopes: &[Envelope]) -> Result<Vec<Receipt>> {
    if envelopes.iter().map(Envelope::size).sum::<usize>() <= GROUPED_APPEND_BYTES {
        match call(invocation, &Request::Append(envelopes), ROUND_TIMEOUT).await {
            // The call may have got through, so only what is safe to repeat can go round it.
            Err(_) if envelopes.iter().all(Envelope::is_idempotent) => {}
            answer => return answer?,
        }
    }
    announce(invocation, log::append(invocation, envelopes, &|_, _| ()).await?)
}

/// Follows an append that the Worker wrote itself with a wake, and with a notice on the queue in
/// case the wake is lost. The caller waits for neither: if both are lost, the sweep finds the
/// messages in the log.
pub fn announce(
    invocation: &Invocation,
    Appended { receipts, written }: Appended,
) -> Result<Vec<Receipt>> {
    let Written { heads, tally, streams, .. } = written;
    wake_soon(invocation, News { tally, streams, ..News::default() });
    if invocation.settings.role == Role::All && !heads.is_empty() {
        let sender = invocation.clone();
        invocation.spawn(async move {
            if let Err(problem) = queue::send_stamps(&sender, &heads).await {
                sender.log_problem("notice_failed", &problem);
            }
        });
    }
    receipts.inspect(|receipts| Written::log(invocation, receipts))
}

/// Claims turns, waiting for some as long as `pull` allows and the caller is there.
pub async fn claim(
    invocation: &Invocation,
    mut pull: Pull,
    has_hung_up: &dyn Fn() -> bool,
) -> Result<Vec<Box<RawValue>>> {
    let deadline = invocation.now() + pull.wait;
    while !has_hung_up() && !invocation.is_spent() {
        invocation.spend(POLL_COST);
        let limit = Span(pull.wait.0 + ROUND_TIMEOUT.0);
        match call(invocation, &Request::Claim(pull.clone()), limit).await?? {
            Pulled::Turns(turns) => return Ok(turns),
            Pulled::AskAgain => pull.wait = deadline - invocation.now(),
        }
    }
    Ok(Vec::new())
}

/// [`claim`], from one stream or from all that are pulled.
pub async fn claim_from(
    invocation: &Invocation,
    pull: Pull,
    stream: Option<&Stream>,
    has_hung_up: &dyn Fn() -> bool,
) -> Result<Vec<Box<RawValue>>> {
    claim(invocation, Pull { stream: stream.map(|it| it.name.clone()), ..pull }, has_hung_up).await
}

/// The turn that applied or gave up `seq`, waiting up to `wait` for there to be one. It reads D1
/// again only when the dispatcher says that the conversation has moved.
pub async fn reply(
    invocation: &Invocation,
    id: &ConversationId,
    seq: Seq,
    wait: Span,
) -> Result<Option<TurnId>> {
    let (deadline, mut seen) = (invocation.now() + wait, 0);
    loop {
        let ended = turns::actions::that_ended(invocation, id, seq).await?;
        let wait = deadline - invocation.now();
        if ended.is_some() || wait == Span::ZERO || invocation.is_spent() {
            return Ok(ended);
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

/// How the default stream's turns are delivered.
pub async fn ping(invocation: &Invocation) -> Result<Delivery> {
    tell(invocation, &Request::Ping).await
}
