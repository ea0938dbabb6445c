//! Conversations: where each stands, and why.

use serde::{Deserialize, Serialize};

use super::streams::Conditions;
use crate::config::{Role, Stream};
use crate::gaps::{self, clock::GapClock};
use crate::invocation::Invocation;
use crate::log::stops::Stop;
use crate::model::{ConversationId, GapId, Problem, Result, Rfc3339, Seq, SeqRange, Time};
use crate::store::{Batch, Query, bit, sql};
use crate::turns::gate::Gate;
use crate::turns::views::{TurnRecord, TurnRow};

/// How many holes are shown, and how many stored messages are passed in search of them.
const HOLES: usize = 1_000;
const SCAN: i64 = 200_000;

/// `idle`: nothing waits. `ready`: waits for a slot. `running`: a turn is out. `retrying`: waits for
/// its next attempt. `buffering`: waits for a missing seq. `gap`: a flagged gap blocks it. `failed`:
/// a failed turn blocks it. `paused`: an operator holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ConversationState"))]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Idle,
    Ready,
    Running,
    Retrying,
    Buffering,
    Gap,
    Failed,
    Paused,
}

/// The `phase` column, which tells apart two more cases than users see.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Sent,
    Queued,
    #[serde(untagged)]
    Shown(State),
}

impl State {
    pub const BUSY: [Self; 7] = {
        use State::*;
        [Ready, Running, Retrying, Buffering, Gap, Failed, Paused]
    };

    pub fn phases(self) -> impl Iterator<Item = Phase> {
        [Phase::Shown(self)].into_iter().chain((self == Self::Ready).then_some(Phase::Queued))
    }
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

/// The SQL part `shown_conversations`.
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
    parked_until: Option<Time>,
    stop: Option<Stop>,
    open_gap: Option<i64>,
    holes: Vec<(Seq, Seq, Option<Time>)>,
    turn: Option<TurnRow>,
}

/// Where a conversation stands, and why.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Conversation"))]
#[serde(rename_all = "camelCase")]
pub struct ConversationView {
    pub conversation_id: ConversationId,
    stream: String,
    /// Its first number.
    start_seq: Seq,
    /// The highest seq known.
    #[cfg_attr(test, schemars(range(min = -1)))]
    head_seq: Seq,
    /// The cursor: every seq up to it is applied, failed or skipped. It starts one below `startSeq`.
    #[cfg_attr(test, schemars(range(min = -1)))]
    applied_seq: Seq,
    /// Stored messages above the cursor.
    pub backlog: i64,
    state: State,
    /// The ranges that are missing above the cursor: the first 1,000, or 20 in a list.
    missing: Vec<MissingRange>,
    /// How many seqs are missing above the cursor.
    missing_count: i64,
    /// When its oldest waiting message arrived.
    oldest_waiting_at: Option<Rfc3339>,
    /// The seq that it waits on. Null when idle.
    blocking_seq: Option<Seq>,
    /// A sentence or two on what it waits for. Null when idle.
    reason: Option<String>,
    /// Its open gap.
    gap_id: Option<String>,
    /// True if that gap is so wide that a seq is likely to be a mistake, which a truncate undoes.
    looks_wild: bool,
    /// The turn that holds it.
    turn: Option<TurnRecord>,
    /// False for a plain log.
    deliver: bool,
    paused: bool,
    /// When a writer's lock lapses.
    locked_until: Option<Rfc3339>,
}

/// Seqs that are still awaited.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct MissingRange {
    #[serde(flatten)]
    range: SeqRange,
    /// When the range may be flagged as a gap. It moves while the messages may only be delayed.
    deadline: Rfc3339,
    #[serde(skip)]
    why_extended: Option<&'static str>,
}

pub async fn one(invocation: &Invocation, id: &ConversationId) -> Result<ConversationView> {
    let query = sql!(conversation_shown, id, scan = SCAN, holes = HOLES);
    let found = read(invocation, query).await?.pop();
    found.map(|(_, view)| view).ok_or_else(|| Problem::not_found("conversation"))
}

/// The conversations that `query` shows, each with what it was sorted by.
pub(super) async fn read(
    invocation: &Invocation,
    query: Query,
) -> Result<Vec<(i64, ConversationView)>> {
    let mut batch = Batch::default();
    let (shown, conditions) = (batch.add(query), batch.add(Conditions::query()));
    let rows = invocation.run(batch).await?;
    let conditions = rows.one(&conditions)?;
    let view = |row: Row| (row.since, row.view(invocation, &conditions));
    Ok(rows.all(&shown)?.into_iter().map(view).collect())
}

impl ConversationView {
    /// An id that has no message yet.
    pub fn empty(id: ConversationId, stream: &Stream) -> Self {
        Self {
            conversation_id: id,
            stream: stream.name.clone(),
            start_seq: Seq(1),
            head_seq: Seq(0),
            applied_seq: Seq(0),
            backlog: 0,
            state: State::Idle,
            missing: Vec::new(),
            missing_count: 0,
            oldest_waiting_at: None,
            blocking_seq: None,
            reason: None,
            gap_id: None,
            looks_wild: false,
            turn: None,
            deliver: true,
            paused: false,
            locked_until: None,
        }
    }
}

impl Row {
    fn view(mut self, invocation: &Invocation, conditions: &Conditions) -> ConversationView {
        let (streams, now) = (&invocation.settings.streams, invocation.now());
        let (stream, state) =
            (streams.of(&self.id), self.phase.map(State::from).unwrap_or_default());
        let missing = self
            .missing(stream, conditions.clocks.get(&stream.name).unwrap_or(&GapClock::default()));
        let turn = self.turn.take().map(|turn| turn.record(streams));
        let next = SeqRange::new(self.cursor + 1, self.cursor + 1);
        let held_up_by = match (&turn, missing.first()) {
            (Some(turn), _) => turn.range,
            (None, Some(hole)) if hole.range.from_seq == next.from_seq => hole.range,
            _ => next,
        };
        let looks_wild = self.open_gap.is_some()
            && missing
                .first()
                .is_some_and(|hole| gaps::looks_wild(hole.range, self.start, self.backlog));
        let obstacle = match state {
            State::Gap if looks_wild => Some(gaps::WILD_ADVICE),
            State::Paused => self.stop.map(Stop::reason),
            State::Idle | State::Gap | State::Failed => None,
            _ if self.parked_until.is_some_and(|until| until > now) => Some(
                "It is parked, since the database refused a write to it, and will be tried again.",
            ),
            _ => match (conditions.state(stream, now), state) {
                (Gate::Misconfigured, _) => Some("A bad setting has stopped its stream."),
                (_, State::Running) => None,
                (Gate::Paused, _) => Some("An operator has paused its stream."),
                (_, State::Buffering) => missing.first().and_then(|hole| hole.why_extended),
                (Gate::HandlerDown, _) => {
                    Some("Its stream is held until the handler answers again.")
                }
                (Gate::Open, _) => None,
            },
        };
        let waits_for = match self.stop {
            Some(_) if state == State::Paused => Some("Paused by inorder.".into()),
            _ => waits_for(state, held_up_by, invocation.settings.role),
        };
        let has_work = turn.is_some() || self.cursor < self.head;
        ConversationView {
            stream: stream.name.clone(),
            start_seq: self.start,
            head_seq: self.head,
            applied_seq: self.cursor,
            backlog: self.backlog,
            state,
            missing,
            missing_count: self.head - self.cursor - self.backlog,
            oldest_waiting_at: self.waiting_since,
            blocking_seq: has_work.then_some(held_up_by.from_seq),
            reason: waits_for.map(|first| obstacle.into_iter().fold(first, |a, b| a + " " + b)),
            gap_id: self.open_gap.map(|end| GapId::new(&self.id, end).to_string()),
            looks_wild,
            turn,
            deliver: self.deliver,
            paused: self.paused,
            locked_until: self.lock_expires_at.filter(|&at| at > now).map(Rfc3339),
            conversation_id: self.id,
        }
    }

    /// The holes, without what has been given up.
    fn missing(&self, stream: &Stream, clock: &GapClock) -> Vec<MissingRange> {
        let awaited = |&(from, to, known_since): &(Seq, Seq, Option<Time>)| {
            let range = SeqRange::new(from.max(self.skip_through + 1), to);
            let (deadline, why_extended) = clock.deadline(known_since?, &stream.gaps);
            let missing = MissingRange { range, deadline: Rfc3339(deadline), why_extended };
            (range.count() > 0).then_some(missing)
        };
        self.holes.iter().filter_map(awaited).collect()
    }
}

fn waits_for(state: State, seqs: SeqRange, role: Role) -> Option<String> {
    Some(match (state, role) {
        (State::Idle, _) => return None,
        (State::Ready, Role::Producer) => "Waiting to be sent to the queue.".into(),
        (State::Ready, _) => "Waiting for a handler to take its next turn.".into(),
        (State::Running, _) => format!("The handler is working on {seqs}."),
        (State::Retrying, _) => format!("Waiting to try {seqs} again."),
        (State::Buffering, _) => format!("Waiting for {seqs} to arrive."),
        (State::Gap, _) => format!("Blocked: {seqs} did not arrive in time."),
        (State::Failed, _) => format!("Blocked: {seqs} could not be applied."),
        (State::Paused, _) => "Paused by an operator.".into(),
    })
}
