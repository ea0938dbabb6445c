//! A Worker's appends: in the dispatcher's next round where that helps, and otherwise straight to D1.

use std::borrow::Cow;

use super::link::{ROUND_TIMEOUT, Request, call, wake_soon};
use crate::config::Role;
use crate::invocation::Invocation;
use crate::log::{self, Receipt, Sender, Written, shapes, spanning};
use crate::model::{Envelope, News, Problem, Result, Urgency};
use crate::outbox::queue;
use crate::store::{Batch, StoreError};

/// A larger append fills a round trip by itself, so it gains nothing from sharing one.
const GROUPED_APPEND_BYTES: usize = 256_000;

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
