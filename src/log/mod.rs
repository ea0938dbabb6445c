//! Getting messages into the log: stamping, buffering, and the policies for concurrent writers.
//!
//! D1 allows no logic inside a transaction. So the rules run in code ([`Plan`]) over what was read
//! ([`Facts`]), and the write starts with a guard that aborts it if those facts no longer hold.
//! Plain appends skip the read: they assume that nothing stands in their way, and their seqs are
//! relative to a head that the transaction itself looks up.

mod facts;
pub mod lock;
mod plan;
pub mod views;
mod write;

pub use self::facts::Facts;
pub use self::plan::{Plan, Receipt, Status};
pub use self::write::{ClaimedAtOnce, LoneMessage, Written};
use crate::invocation::Invocation;
use crate::model::envelope::Envelope;
use crate::model::problem::Result;
use crate::store::{Batch, StoreError, retry_while_stale};

/// What became of one request.
pub struct Appended {
    pub receipts: Result<Vec<Receipt>>,
    pub written: Written,
}

/// Appends all of `envelopes` or none. `also` adds to the same transaction if they are accepted.
pub async fn append(
    invocation: &Invocation,
    envelopes: &[Envelope],
    also: &dyn Fn(&mut Batch, &[Receipt]),
) -> Result<Appended, StoreError> {
    retry_while_stale(async |tries| {
        let facts = Facts::for_try(invocation, envelopes.iter(), tries).await?;
        let mut plan = Plan::new(&facts, &invocation.settings, invocation.now());
        let receipts = plan.admit(envelopes);
        let mut batch = Batch::default();
        let pending = plan.write(&mut batch);
        if let Ok(receipts) = &receipts {
            also(&mut batch, receipts);
        }
        let written = pending.read(&invocation.run(batch).await?)?;
        Ok(Appended { receipts: written.answer(envelopes, receipts), written })
    })
    .await
}

/// Whether [`append`] would accept `envelopes` just now. It writes nothing.
pub async fn check(invocation: &Invocation, envelopes: &[Envelope]) -> Result<()> {
    let facts = Facts::read(invocation, envelopes).await?;
    Plan::new(&facts, &invocation.settings, invocation.now()).admit(envelopes).map(drop)
}
