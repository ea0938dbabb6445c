//! The one batch of a round: settle, append, claim, and read what is due next.

use crate::conversation::{self, Change, TurnsToLoad};
use crate::invocation::Invocation;
use crate::log::{Facts, Plan, Request, Sender};
use crate::model::{Result, Time};
use crate::scheduler::{ClaimRequest, Committed, Step, Steps, Work};
use crate::store::{Batch, Slot, StoreError, retry_while_stale};
use crate::turns::claim::ClaimSlots;
use crate::turns::due_work::DueWork;
use crate::turns::{Attempt, Outcome};

/// The first try assumes that what the scheduler remembers still holds. Later ones read.
pub async fn commit(invocation: &Invocation, work: &mut Work) -> Result<Committed, StoreError> {
    let committed =
        retry_while_stale(async |tries| try_to_commit(invocation, work, tries).await).await?;
    committed.changes.iter().for_each(|change| change.log(invocation));
    committed.claimed.iter().flatten().for_each(|turn| turn.log(invocation));
    Ok(committed)
}

async fn try_to_commit(
    invocation: &Invocation,
    work: &mut Work,
    tries: usize,
) -> Result<Committed, StoreError> {
    let Work { appends, steps, claims, reads_due_work } = work;
    let envelopes = appends.iter().flat_map(|append| &append.envelopes);
    let facts = Facts::for_try(invocation, Sender::Caller, envelopes.clone(), tries).await?;
    // This batch may both store a seq and skip it as overdue. The message wins, and what is
    // still overdue is found again.
    for envelope in envelopes.filter(|_| tries > 1) {
        if let Some(steps) = steps.0.get_mut(&envelope.conversation) {
            steps.list.retain(|step| !matches!(step, Step::Flag { .. } | Step::ApplyDeadlines));
        }
    }
    let changes = take_steps(invocation, steps).await?;

    let (mut batch, now) = (Batch::default(), invocation.now());
    let requests = appends.iter().map(|it| Request { envelopes: &it.envelopes, layout: it.layout });
    let requests: Vec<_> = requests.collect();
    let plan = Plan::judge(&facts, invocation, Sender::Caller, &requests);
    // Changes go first: their guard must not take this round's own appends for interference.
    conversation::save(&mut batch, invocation, &changes);
    for request in claims.iter_mut().filter(|it| it.room.is_some()) {
        request.claim.start(invocation.nonce(), now);
    }
    let pending = plan.write(&mut batch, &|batch, stream, lone| {
        let request =
            claims.iter().find(|it| it.puller.is_none() && it.claim.stream.name == stream.name)?;
        request.claim.take_at_once(batch, invocation, request.room?, lone)
    });
    let slots: Vec<_> = claims.iter().map(|it| add_claim(&mut batch, invocation, it)).collect();
    let due_work =
        if *reads_due_work { batch.add(DueWork::query(invocation, now)) } else { Slot::default() };

    let rows = invocation.run(batch).await?;
    let written = pending.read(invocation, &rows)?;
    Ok(Committed {
        receipts: written.verdicts,
        tally: written.tally,
        changes,
        claimed: slots.iter().map(|it| it.turns(&rows)).collect::<Result<_, _>>()?,
        due_work: rows.all(&due_work)?,
    })
}

fn add_claim(batch: &mut Batch, invocation: &Invocation, request: &ClaimRequest) -> ClaimSlots {
    if let Some(room) = request.room {
        let worker = request.puller.as_ref().and_then(|(_, worker)| worker.as_deref());
        request.claim.take(batch, invocation, room, worker);
    }
    request.claim.read(batch, invocation)
}

/// Only the first call trusts what the claims left at hand. Later ones read.
async fn take_steps(invocation: &Invocation, all: &mut Steps) -> Result<Vec<Change>, StoreError> {
    let (mut changes, mut to_load) = (Vec::new(), TurnsToLoad::new());
    for (id, steps) in &mut all.0 {
        let stream = invocation.settings.streams.of(id);
        // A split needs the sizes of the messages.
        let may_split = stream.retries.split_after.is_some() && steps.list.iter().any(is_failure);
        match steps.as_claimed.take().filter(|_| !may_split) {
            Some(conversation) => changes.push(Change::new(conversation, stream.clone())),
            None => drop(
                to_load.insert(id.clone(), steps.list.iter().filter_map(turn_to_load).collect()),
            ),
        }
    }
    changes.append(&mut conversation::load(invocation, &to_load).await?);

    let now = invocation.now();
    for change in &mut changes {
        change.restart_if_overtaken();
        for step in all.0.get(&change.conversation.id).iter().flat_map(|it| &it.list) {
            take_step(change, step, now, &|| invocation.host.random());
        }
    }
    Ok(changes)
}

/// The rules refuse an attempt that has lost its turn, and only a worker is told.
fn take_step(change: &mut Change, step: &Step, now: Time, random: &dyn Fn() -> u128) {
    match step {
        Step::Settle { attempt, .. } | Step::Renew { attempt, .. } | Step::Refund(attempt)
            if change.require_turn(&attempt.id).is_err() => {}
        Step::Settle { attempt: Attempt { id, lease }, outcome, .. } => {
            change.settle(id.number, *lease, outcome, now, random()).ok();
        }
        Step::Renew { attempt: Attempt { id, lease }, .. } => {
            change.extend(id.number, *lease, Some(change.stream.turns.lease), now).ok();
        }
        Step::Refund(Attempt { id, lease }) => change.refund(id.number, *lease, now),
        Step::Complete(waiting) => {
            let number = waiting.turn.number;
            let lease = change
                .require_turn(&waiting.turn)
                .and_then(|()| change.lease_of(number, &waiting.token));
            let settled = lease
                .and_then(|lease| change.settle(number, lease, &waiting.outcome, now, random()));
            *waiting.verdict.borrow_mut() = settled.map(drop);
        }
        Step::ApplyDeadlines => change.apply_deadlines(now, random()),
        // If the cursor has moved, it is at another hole, which its source has not been asked for.
        Step::Flag { from_seq, .. } if change.conversation.cursor + 1 != *from_seq => {}
        Step::Flag { seen_by, .. } => change.flag_overdue_hole(*seen_by),
    }
}

fn is_failure(step: &Step) -> bool {
    matches!(step, Step::Settle { outcome, .. } if matches!(**outcome, Outcome::Failed(_)))
}

/// It is read even if it no longer holds the conversation, to learn why not.
fn turn_to_load(step: &Step) -> Option<i64> {
    match step {
        Step::Renew { attempt, .. } => Some(attempt.id.number),
        Step::Complete(waiting) => Some(waiting.turn.number),
        _ => None,
    }
}
