//! Calls from a Worker to the dispatcher.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::config::Delivery;
use crate::config::Role;
use crate::invocation::Invocation;
use crate::log::{self, Appended, Receipt};
use crate::model::envelope::Envelope;
use crate::model::news::News;
use crate::model::problem::{Problem, Result};
use crate::model::time::Span;
use crate::model::to_json;
use crate::outbox::queue;

/// A larger append fills a round trip by itself, so it gains nothing from sharing one.
const GROUPED_APPEND_BYTES: usize = 256_000;
/// A wake or a flush only hastens what the sweep would do, so nobody waits long for one.
const COURTESY_TIMEOUT: Span = Span::seconds(5);
/// Each call of a waiting claim counts this much, which keeps one within the Free plan's 50 calls.
const CLAIM_CALL_COST: usize = 10;

#[derive(Serialize, Deserialize)]
pub(super) enum Request<E> {
    /// Makes sure that the alarm is set, and asks how turns are delivered.
    Ping,
    /// Something has changed in D1.
    Wake(News),
    Append(E),
    Claim(Pull),
    /// Writes the counts that the dispatcher holds.
    Flush,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pull {
    pub max: usize,
    pub lease: Span,
    pub wait: Span,
    pub worker: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Pulled {
    Turns(Vec<Box<RawValue>>),
    /// Work has arrived. Asking again proves that the worker is still there to take it.
    AskAgain,
}

type Borrowed<'a> = Request<&'a [Envelope]>;

/// The outer error is a failed call, and the inner one is the dispatcher's answer.
async fn call<T: DeserializeOwned>(
    invocation: &Invocation,
    request: &Borrowed<'_>,
) -> Result<Result<T>> {
    invocation.spend(1);
    let answer =
        invocation.host.call_dispatcher(to_json(request)).await.map_err(Problem::unavailable)?;
    serde_json::from_str(&answer).map_err(|_| Problem::unavailable("unreadable dispatcher answer"))
}

async fn tell<T: DeserializeOwned>(invocation: &Invocation, request: &Borrowed<'_>) -> Result<T> {
    let answer = invocation.within(COURTESY_TIMEOUT, call(invocation, request)).await;
    answer.ok_or_else(|| Problem::unavailable("the dispatcher did not answer"))??
}

async fn tell_or_log(invocation: &Invocation, request: &Borrowed<'_>) {
    if let Err(problem) = tell::<IgnoredAny>(invocation, request).await {
        invocation.log_problem("dispatcher_call_failed", &problem);
    }
}

pub async fn ping(invocation: &Invocation) -> Result<Delivery> {
    tell(invocation, &Request::Ping).await
}

pub async fn ping_or_log(invocation: &Invocation) {
    tell_or_log(invocation, &Request::Ping).await;
}

pub async fn flush_counts(invocation: &Invocation) {
    tell_or_log(invocation, &Request::Flush).await;
}

pub async fn wake(invocation: &Invocation, news: News) {
    tell_or_log(invocation, &Request::Wake(news)).await;
}

pub fn wake_soon(invocation: &Invocation, news: News) {
    let caller = invocation.clone();
    invocation.spawn(async move { wake(&caller, news).await });
}

/// Appends through the dispatcher, which commits concurrent requests together.
pub async fn append(invocation: &Invocation, envelopes: &[Envelope]) -> Result<Vec<Receipt>> {
    if envelopes.iter().map(Envelope::size).sum::<usize>() <= GROUPED_APPEND_BYTES {
        match call(invocation, &Request::Append(envelopes)).await {
            // The call may have got through, so only what is safe to repeat can go round it.
            Err(_) if envelopes.iter().all(Envelope::is_idempotent) => {}
            answer => return answer?,
        }
    }
    announce(invocation, log::append(invocation, envelopes, &|_, _| ()).await?)
}

/// Follows an append that the Worker wrote itself with its notice and a wake. The caller waits for
/// neither: if both are lost, the sweep finds the messages in the log.
pub fn announce(
    invocation: &Invocation,
    Appended { receipts, written }: Appended,
) -> Result<Vec<Receipt>> {
    wake_soon(invocation, written.tally.into());
    if invocation.settings.role != Role::Producer && !written.heads.is_empty() {
        let sender = invocation.clone();
        invocation.spawn(async move {
            if let Err(problem) = queue::send_stamps(&sender, &written.heads).await {
                sender.log_problem("notice_failed", &problem);
            }
        });
    }
    receipts
}

/// Claims turns, waiting for some as long as `pull` allows and the caller is there.
pub async fn claim(
    invocation: &Invocation,
    mut pull: Pull,
    has_hung_up: &dyn Fn() -> bool,
) -> Result<Vec<Box<RawValue>>> {
    let deadline = invocation.now() + pull.wait;
    while !has_hung_up() && !invocation.is_spent() {
        invocation.spend(CLAIM_CALL_COST);
        match call(invocation, &Request::Claim(pull.clone())).await?? {
            Pulled::Turns(turns) => return Ok(turns),
            Pulled::AskAgain => pull.wait = deadline - invocation.now(),
        }
    }
    Ok(Vec::new())
}
