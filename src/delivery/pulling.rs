//! Pull workers' calls to the dispatcher: claiming turns, and completing them.

use futures_util::future::select_ok;
use serde_json::value::RawValue;

use super::link::{COURTESY_TIMEOUT, POLL_COST, Pulled, ROUND_TIMEOUT, Request, call, wake_soon};
use crate::config::Role;
use crate::invocation::Invocation;
use crate::model::{Result, Span};
use crate::scheduler::{Completion, ENOUGH_BYTES, Pull, bytes_of};
use crate::turns::Outcome;
use crate::turns::working::Work;

/// The leases of the turns in hand are running, so a database that hangs is not waited for.
const TOP_UP_TIMEOUT: Span = Span::seconds(1);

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
        let limit = if turns.is_empty() { ROUND_TIMEOUT } else { TOP_UP_TIMEOUT };
        let ask =
            ask_for_turns(there, Pull { max, bytes_in_hand, wait: Span::ZERO, ..pull.clone() });
        match invocation.within(limit, ask).await.unwrap_or(Ok(Pulled::AskAgain)) {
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

/// Completes a turn in the dispatcher's next round, which many share.
pub async fn complete(work: &Work<'_>, outcome: Outcome) -> Result<()> {
    let Work { invocation, turn, token } = *work;
    let completion =
        Completion { turn: turn.clone(), token: token.into(), outcome: outcome.clone() };
    if invocation.settings.role == Role::All {
        match call(invocation, &Request::Settle(completion), COURTESY_TIMEOUT).await {
            Ok(Err(problem)) if problem.code.status() < 500 => return Err(problem),
            Ok(Ok(())) => return Ok(()),
            // The work is done and this is safe to repeat, so it does not depend on the dispatcher.
            _ => {}
        }
    }
    let (_, news) = work.settle(&outcome).await?;
    news.into_iter().for_each(|news| wake_soon(invocation, news));
    Ok(())
}
