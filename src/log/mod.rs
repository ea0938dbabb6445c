//! Getting messages into the log: stamping, buffering, and the policies for concurrent writers.
//!
//! D1 allows no logic inside a transaction. So the rules run in code ([`Plan`]) over what was read
//! ([`Facts`]), and the write starts with a guard that aborts it if those facts no longer hold.
//! Plain appends skip the read: they assume that nothing stands in their way, and their seqs are
//! relative to a head that the transaction itself looks up.

mod apply;
mod buffer;
mod facts;
pub mod follow_ups;
pub mod lock;
mod numbered;
pub mod order;
mod plan;
mod room;
pub mod shapes;
pub mod spanning;
mod starts;
pub mod stops;
pub mod views;
mod write;

use std::collections::BTreeSet;

pub use self::apply::Applied;
pub use self::facts::Facts;
pub use self::plan::{Plan, Receipt, Request, Status};
pub use self::room::{is_at_storage_limit, require_room};
pub use self::write::{ClaimedAtOnce, LoneMessage, Written};
use crate::invocation::Invocation;
use crate::model::envelope::Content;
use crate::model::{Code, Envelope, Problem, Result};
use crate::store::{Batch, StoreError, retry_while_stale};

/// A write that has lost this many races only stores its events, and a turn applies them.
const TRIES_WITH_APPLY: usize = 3;

/// Who the messages are from, which decides who hears of a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// It is told.
    Caller,
    /// Nobody is told, and the message becomes a reject.
    Queue,
    /// Somebody who is looking at the conversation already.
    Operator,
    /// inorder has taken them before, or what it has taken waits for them. So they are stored even at the storage limit.
    Inorder,
}

/// Whether a write calls `apply` for the events that are next in their keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Apply {
    Now,
    InTurns,
}

/// What became of one request.
pub type Verdict = Result<Vec<Receipt>>;

/// Appends all of `envelopes` or none. `also` adds to the same transaction if they are accepted.
pub async fn append(
    invocation: &Invocation,
    sender: Sender,
    envelopes: &[Envelope],
    also: &dyn Fn(&mut Batch, &[Receipt]),
) -> Result<Written, StoreError> {
    let also = |batch: &mut Batch, verdicts: &[Verdict]| {
        verdicts.iter().flatten().for_each(|receipts| also(batch, receipts));
    };
    let requests = &[envelopes];
    match append_each(invocation, sender, Apply::Now, requests, &also).await {
        // A turn will say which statement it is, and try it again.
        Err(StoreError::Refused(_)) if any_applies(invocation, envelopes) => {
            append_each(invocation, sender, Apply::InTurns, requests, &also).await
        }
        result => result,
    }
}

/// Judges each request alone, and writes all that are accepted in one transaction, to which `also`
/// adds.
pub async fn append_each(
    invocation: &Invocation,
    sender: Sender,
    apply: Apply,
    requests: &[&[Envelope]],
    also: &dyn Fn(&mut Batch, &[Verdict]),
) -> Result<Written, StoreError> {
    let (envelopes, layout) =
        (requests.iter().copied().flatten(), invocation.settings.databases.len());
    let requests: Vec<_> = requests.iter().map(|envelopes| Request { envelopes, layout }).collect();
    retry_while_stale(async |tries| {
        let facts = Facts::for_try(invocation, sender, envelopes.clone(), tries).await?;
        let mut plan = Plan::judge(&facts, invocation, sender, &requests);
        let applied = match apply == Apply::Now && tries < TRIES_WITH_APPLY {
            true => plan.apply(invocation),
            false => Applied::default(),
        };

        let mut batch = Batch::default();
        let pending = plan.write(&mut batch, &|_, _, _| None);
        also(&mut batch, &pending.verdicts);
        applied.write(&mut batch, invocation.now());
        pending.read(invocation, &invocation.run(batch).await?)
    })
    .await
}

/// Whether [`append`] would accept `envelopes` just now. It stores nothing, but a refusal can stop its key.
pub async fn check(invocation: &Invocation, envelopes: &[Envelope]) -> Result<()> {
    let facts = Facts::read(invocation, Sender::Caller, envelopes.iter()).await?;
    let requests = [Request { envelopes, layout: invocation.settings.databases.len() }];
    let mut plan = Plan::judge(&facts, invocation, Sender::Caller, &requests);
    let Some(Err(problem)) = plan.verdicts.pop() else { return Ok(()) };
    let mut batch = Batch::default();
    plan.write_stops(&mut batch);
    invocation.run(batch).await?;
    Err(problem)
}

/// Fails if one of `envelopes` would wait behind seqs that nothing waits for yet.
pub async fn require_no_new_hole(invocation: &Invocation, envelopes: &[Envelope]) -> Result<()> {
    let facts = Facts::read(invocation, Sender::Operator, envelopes.iter()).await?;
    let seq_of = |envelope: &Envelope| match &envelope.content {
        Content::Stamped(message) => Some((envelope.conversation.clone(), message.seq)),
        _ => None,
    };
    let brought: BTreeSet<_> = envelopes.iter().filter_map(seq_of).collect();
    for (id, seq) in &brought {
        let head = facts.of(id).head;
        if *seq > head + 1 && !brought.contains(&(id.clone(), *seq - 1)) {
            let detail = format!(
                "Seq {seq} would wait for the seqs before it, since its conversation has reached only {head}."
            );
            return Err(Problem::new(Code::SeqTooFar, detail));
        }
    }
    Ok(())
}

/// Whether a write of `envelopes` may hold statements that `apply` has given.
pub fn any_applies<'a>(
    invocation: &Invocation,
    envelopes: impl IntoIterator<Item = &'a Envelope>,
) -> bool {
    envelopes.into_iter().any(|it| invocation.settings.streams.of(&it.conversation).code.applies)
}
