//! Conversations: where each stands, and why.

use serde::{Deserialize, Serialize};

use crate::config::Role;
use crate::invocation::Invocation;
use crate::model::ids::{ConversationId, GapId, Seq, SeqRange};
use crate::model::problem::{Problem, Result};
use crate::model::time::{Rfc3339, Span, Time};
use crate::model::to_json;
use crate::store::page::{Page, Paging};
use crate::store::{bit, sql};
use crate::turns::views::{TurnRecord, TurnRow};

/// How many buffered messages are searched for holes, and how many holes are shown.
const ALONE: (i64, usize) = (200_000, 1_000);
const IN_A_LIST: (i64, usize) = (200, 20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Idle,
    Ready,
    Running,
    Retrying,
    Buffering,
    Gap,
    Failed,
    Paused,
}

impl State {
    pub const NAMED: [(&str, Self); 8] = [
        ("idle", Self::Idle),
        ("ready", Self::Ready),
        ("running", Self::Running),
        ("retrying", Self::Retrying),
        ("buffering", Self::Buffering),
        ("gap", Self::Gap),
        ("failed", Self::Failed),
        ("paused", Self::Paused),
    ];
}

/// The `phase` column, which tells apart two more cases than users see.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Sent,
    Queued,
    #[serde(untagged)]
    Shown(State),
}

impl From<Phase> for State {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Sent => Self::Idle,
            Phase::Queued => Self::Ready,
            Phase::Shown(state) => state,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: ConversationId,
    since: i64,
    phase: Option<Phase>,
    start: Seq,
    head: Seq,
    cursor: Seq,
    backlog: i64,
    #[serde(deserialize_with = "bit")]
    deliver: bool,
    #[serde(deserialize_with = "bit")]
    paused: bool,
    waiting_since: Option<Rfc3339>,
    lock_expires_at: Option<Time>,
    skip_through: Seq,
    open_gap: Option<i64>,
    holes: Vec<(Seq, Seq)>,
    evidence: Vec<(Seq, Time)>,
    turn: Option<TurnRow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConversationView {
    conversation_id: ConversationId,
    start_seq: Seq,
    head_seq: Seq,
    applied_seq: Seq,
    backlog: i64,
    state: State,
    missing: Vec<Missing>,
    missing_count: i64,
    oldest_waiting_at: Option<Rfc3339>,
    blocking_seq: Option<Seq>,
    reason: Option<String>,
    gap_id: Option<String>,
    turn: Option<TurnRecord>,
    deliver: bool,
    paused: bool,
    locked_until: Option<Rfc3339>,
}

#[derive(Serialize)]
struct Missing {
    #[serde(flatten)]
    range: SeqRange,
    deadline: Rfc3339,
}

pub async fn one(invocation: &Invocation, id: &ConversationId) -> Result<ConversationView> {
    let (scan, holes) = ALONE;
    let row: Option<Row> = invocation.first(sql!(conversation_one, id, scan, holes)).await?;
    row.map(|row| row.view(invocation, ALONE)).ok_or_else(|| Problem::not_found("conversation"))
}

/// By id, unless `states` names some other than idle: then longest waiting first.
pub async fn list(
    invocation: &Invocation,
    states: &[State],
    prefix: &str,
    paging: &Paging,
) -> Result<Page> {
    let is_by_id = matches!(states, [] | [State::Idle]);
    let list = if is_by_id { "conversations" } else { "waiting" };
    let (after_since, after_id) = paging.position::<(i64, String)>(list)?.unwrap_or_default();
    let ((scan, holes), limit) = (IN_A_LIST, paging.rows());
    let query = if is_by_id {
        sql!(
            conversations_by_id,
            only_idle = !states.is_empty(),
            prefix,
            after_id,
            limit,
            scan,
            holes
        )
    } else if states.contains(&State::Idle) {
        return Err(Problem::invalid("state", "cannot list `idle` with others; ask for it alone"));
    } else {
        let mut phases: Vec<_> = states.iter().copied().map(Phase::Shown).collect();
        phases.extend(states.contains(&State::Ready).then_some(Phase::Queued));
        sql!(
            conversations_by_wait,
            phases = to_json(&phases),
            after_since,
            prefix,
            after_id,
            limit,
            scan,
            holes
        )
    };

    let rows: Vec<Row> = invocation.all(query).await?;
    let item = |row: Row| ((row.since, row.id.clone()), row.view(invocation, IN_A_LIST));
    Ok(paging.page(list, rows.into_iter().map(item)))
}

impl Row {
    fn view(mut self, invocation: &Invocation, (_, max_missing): (i64, usize)) -> ConversationView {
        let state = self.phase.map_or(State::Idle, State::from);
        let mut missing = self.missing(invocation.settings.streams.of(&self.id).gaps.timeout);
        missing.truncate(max_missing);
        let turn = self.turn.take().map(TurnRecord::from);
        let next = SeqRange::new(self.cursor + 1, self.cursor + 1);
        let held_up_by = match (&turn, missing.first()) {
            (Some(turn), _) => turn.range,
            (None, Some(hole)) if hole.range.from_seq == next.from_seq => hole.range,
            _ => next,
        };
        let has_work = turn.is_some() || self.cursor < self.head;
        ConversationView {
            start_seq: self.start,
            head_seq: self.head,
            applied_seq: self.cursor,
            backlog: self.backlog,
            state,
            missing,
            missing_count: self.head - self.cursor - self.backlog,
            oldest_waiting_at: self.waiting_since,
            blocking_seq: has_work.then_some(held_up_by.from_seq),
            reason: reason(state, held_up_by, invocation.settings.role),
            gap_id: self.open_gap.map(|end| GapId::new(&self.id, end).to_string()),
            turn,
            deliver: self.deliver,
            paused: self.paused,
            locked_until: self.lock_expires_at.filter(|&at| at > invocation.now()).map(Rfc3339),
            conversation_id: self.id,
        }
    }

    /// The holes that are still awaited, cut wherever the deadline changes.
    fn missing(&self, timeout: Span) -> Vec<Missing> {
        let mut missing = Vec::new();
        let mut evidence = self.evidence.iter().peekable();
        for &(from, to) in &self.holes {
            let mut from = from.max(self.skip_through + 1);
            while from <= to {
                while evidence.next_if(|&&(through, _)| through < from).is_some() {}
                let Some(&&(through, seen_at)) = evidence.peek() else { return missing };
                let range = SeqRange::new(from, through.min(to));
                missing.push(Missing { range, deadline: Rfc3339(seen_at + timeout) });
                from = range.to_seq + 1;
            }
        }
        missing
    }
}

fn reason(state: State, seqs: SeqRange, role: Role) -> Option<String> {
    Some(match (state, role) {
        (State::Idle, _) => return None,
        (State::Ready, Role::Producer) => "Waiting to be sent to the queue.".into(),
        (State::Ready, _) => "Waiting for a handler to take its next turn.".into(),
        (State::Running, _) => format!("The handler is working on {seqs}."),
        (State::Retrying, _) => format!("Waiting to try {seqs} again."),
        (State::Buffering, _) => format!("Waiting for {seqs} to arrive."),
        (State::Gap, _) => format!("Blocked: {seqs} did not arrive in time."),
        (State::Failed, _) => format!("Blocked: the turn of {seqs} has failed."),
        (State::Paused, _) => "Paused by an operator.".into(),
    })
}
