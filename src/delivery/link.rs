//! Calls from a Worker to the dispatcher.

use std::collections::BTreeMap;

use futures_util::future::{join_all, select_ok};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::spanning::{self, Parts};
use crate::config::{Delivery, Role};
use crate::invocation::Invocation;
use crate::log::{self, Appended, Receipt, Written};
use crate::model::body::Body;
use crate::model::envelope::Envelope;
use crate::model::ids::{ConversationId, Seq, TurnId};
use crate::model::news::News;
use crate::model::problem::{Code, Problem, Result};
use crate::model::time::Span;
use crate::model::{excerpt, limits, to_json};
use crate::outbox::queue;
use crate::store::{Batch, StoreError};
use crate::turns;
use crate::turns::working::Work;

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

/// With more than this in hand, the largest turn from elsewhere might not fit the answer.
pub(super) const ENOUGH_BYTES: i64 = 1_000_000;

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
    /// An append from a Worker that knows of this many databases.
    AppendUnder(usize, E),
    Claim(Pull),
    Complete(Completion),
    Watch(Watch),
    /// Writes the counts that the dispatcher holds.
    Flush,
    Health,
    Distance,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pull {
    /// With 0, it only waits for there to be work.
    pub max: usize,
    pub lease: Span,
    pub wait: Span,
    pub worker: Option<String>,
    /// `None` takes from every stream that is pulled.
    #[serde(default)]
    pub stream: Option<String>,
    /// Of the turns that other databases have given for the same answer.
    #[serde(default)]
    pub bytes_in_hand: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Pulled {
    Turns(Vec<Box<RawValue>>),
    /// Work has arrived. Asking again proves that the worker is still there to take it.
    AskAgain,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Completion {
    pub turn: TurnId,
    pub token: String,
    pub reply: Option<Body>,
    pub note: Option<String>,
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

pub async fn wake(invocation: &Invocation, news: News) {
    let tries = if news.put_off_until.is_some() { PUT_OFF_TRIES } else { 1 };
    tell_or_log(invocation, &Request::Wake(news), tries).await;
}

pub fn wake_soon(invocation: &Invocation, news: News) {
    let caller = invocation.clone();
    invocation.spawn(async move { wake(&caller, news).await });
}

/// Appends all of `envelopes` or none, in each database that they are for.
pub async fn append(invocation: &Invocation, envelopes: &[Envelope]) -> Result<Vec<Receipt>> {
    match Parts::of(invocation, envelopes).await? {
        Parts::One(home) => append_at(&home, envelopes).await,
        Parts::Several(parts) => spanning::append(&parts, &append_at).await,
    }
}

/// As [`append`], with `also` adding to the transaction. The outer error is the database's.
pub async fn append_with(
    invocation: &Invocation,
    envelopes: &[Envelope],
    also: &dyn Fn(&mut Batch, &[Receipt]),
) -> Result<Result<Vec<Receipt>>, StoreError> {
    Ok(match Parts::of(invocation, envelopes).await {
        Ok(Parts::One(home)) => announce(&home, log::append(&home, envelopes, also).await?),
        Ok(Parts::Several(_)) => Err(Problem::invalid(
            "statements",
            "can commit with only one database, and these conversations are in several; append to \
             each by itself",
        )),
        Err(problem) => Err(problem),
    })
}

/// Appends through the dispatcher, which commits concurrent requests together.
async fn append_at(invocation: &Invocation, envelopes: &[Envelope]) -> Result<Vec<Receipt>> {
    if envelopes.iter().map(Envelope::size).sum::<usize>() <= GROUPED_APPEND_BYTES {
        let request = match invocation.settings.databases.len() {
            1 => Request::Append(envelopes),
            layout => Request::AppendUnder(layout, envelopes),
        };
        match call(invocation, &request, ROUND_TIMEOUT).await {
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
        let pulled = match invocation.settings.databases.len() {
            1 => ask_for_turns(invocation, pull.clone()).await?,
            _ => claim_across(invocation, &pull).await?,
        };
        match pulled {
            Pulled::Turns(turns) => return Ok(turns),
            Pulled::AskAgain => pull.wait = deadline - invocation.now(),
        }
    }
    Ok(Vec::new())
}

async fn ask_for_turns(invocation: &Invocation, pull: Pull) -> Result<Pulled> {
    let limit = Span(pull.wait.0 + ROUND_TIMEOUT.0);
    call(invocation, &Request::Claim(pull), limit).await?
}

/// Asks the databases in turn, from a random one, so that no more than `max` turns are leased. If
/// none has any, it waits on all of them. It fails only if they all do.
async fn claim_across(invocation: &Invocation, pull: &Pull) -> Result<Pulled> {
    let (deadline, mut databases) =
        (invocation.now() + pull.wait, Vec::from_iter(invocation.databases()));
    let first = invocation.host.random() % databases.len() as u128;
    databases.rotate_left(first as usize);
    let (mut turns, mut failures) = (Vec::new(), Vec::new());
    for there in &databases {
        let (max, bytes_in_hand) = (pull.max - turns.len(), bytes_of(&turns));
        if max == 0 || bytes_in_hand > ENOUGH_BYTES {
            break;
        }
        match ask_for_turns(there, Pull { max, bytes_in_hand, wait: Span::ZERO, ..pull.clone() })
            .await
        {
            Ok(Pulled::Turns(mut found)) => turns.append(&mut found),
            Ok(Pulled::AskAgain) => {}
            Err(problem) => failures.push(problem),
        }
    }
    if failures.len() == databases.len() {
        failures.into_iter().try_for_each(Err)?;
    }
    let wait = deadline - invocation.now();
    if !turns.is_empty() || wait == Span::ZERO {
        return Ok(Pulled::Turns(turns));
    }
    let watch = |there| Box::pin(ask_for_turns(there, Pull { max: 0, wait, ..pull.clone() }));
    select_ok(databases.iter().map(watch)).await.map(|(pulled, _)| pulled)
}

pub(super) fn bytes_of(turns: &[Box<RawValue>]) -> i64 {
    turns.iter().map(|turn| turn.get().len() as i64).sum()
}

/// Completes a turn in the dispatcher's next round, which many share. `note` is kept as its last error.
pub async fn complete(work: &Work<'_>, reply: Option<Body>, note: Option<&str>) -> Result<()> {
    let Work { invocation, turn, token } = *work;
    let note = note.map(|note| excerpt(note, limits::ERROR_CHARS));
    let completion = Completion {
        turn: turn.clone(),
        token: token.into(),
        reply: reply.clone(),
        note: note.clone(),
    };
    if invocation.settings.role == Role::All {
        match call(invocation, &Request::Complete(completion), COURTESY_TIMEOUT).await {
            Ok(Err(problem)) if problem.code.status() < 500 => return Err(problem),
            Ok(Ok(())) => return Ok(()),
            // The work is done and this is safe to repeat, so it does not depend on the dispatcher.
            _ => {}
        }
    }
    let (_, news) = work.complete(reply, note).await?;
    news.into_iter().for_each(|news| wake_soon(invocation, news));
    Ok(())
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
