//! A round: the appends, outcomes, deadlines and claims that have gathered, in one transaction.
//! The more that arrives while one is in flight, the more the next one carries.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use futures_channel::oneshot;
use serde_json::value::RawValue;

use super::Dispatcher;
use super::calls::{Attempt, Report};
use super::schedule::Chore;
use crate::dispatch::agenda::Agenda;
use crate::dispatch::claim::{Claim, Claimed, Room};
use crate::dispatch::webhook::Outcome;
use crate::dispatch::{self, Change, Wanted};
use crate::host::App;
use crate::model::envelope::Envelope;
use crate::model::ids::ConversationId;
use crate::model::limits;
use crate::model::problem::{Problem, Result};
use crate::model::settings::Delivery;
use crate::model::time::{Span, Time};
use crate::objects::link::Pull;
use crate::producer::{Facts, Plan, Receipt, Written};
use crate::store::{Batch, GUARDED_TRIES, StoreError};

/// Each may bring a reply of 120 KB.
const REPORTS_PER_ROUND: usize = 100;
/// Each may bring back 4 MB.
const CLAIMS_PER_ROUND: usize = 4;
/// Rounds that a claim may spend on work that then goes to others, before it is told of none.
const CLAIM_ROUNDS: u32 = 8;
/// Waiting claims that one round wakes at most.
const WATCHERS_PER_ROUND: usize = 32;
/// If those that were woken have hung up, the next are woken after this.
const WATCHER_PATIENCE: Span = Span(200);
/// Gathers stamps, so that one notice carries many.
const NOTICE_DELAY: Span = Span(200);

#[derive(Default)]
pub struct Inbox {
    pub appends: VecDeque<WaitingAppend>,
    pub append_bytes: usize,
    pub reports: VecDeque<Report>,
    pub claims: VecDeque<WaitingClaim>,
    overdue: Vec<ConversationId>,
    /// A claim for pushing whose batch reported an error, and may have committed.
    unsure: Option<Claim>,
    has_failed: bool,
}

pub struct WaitingAppend {
    pub envelopes: Vec<Envelope>,
    pub bytes: usize,
    pub answer: oneshot::Sender<Result<Vec<Receipt>>>,
}

pub struct WaitingClaim {
    pull: Pull,
    answer: oneshot::Sender<Result<Vec<Box<RawValue>>>>,
    unsure: Option<Claim>,
    rounds: u32,
}

/// The part of a round that is about turns.
struct Turns {
    reports: Vec<Report>,
    renewals: Vec<Attempt>,
    overdue: Vec<ConversationId>,
    claims: Vec<WaitingClaim>,
    /// One for pushing, or one for each of the first few waiting claims.
    takes: Vec<Take>,
}

struct Take {
    claim: Claim,
    /// `None` only looks for what an earlier try may have taken.
    room: Option<Room>,
    worker: Option<String>,
}

struct Committed {
    receipts: Vec<Result<Vec<Receipt>>>,
    written: Written,
    changes: Vec<Change>,
    /// The turns of each take.
    claimed: Vec<Vec<Claimed>>,
    agenda: Agenda,
}

impl WaitingClaim {
    pub fn new(pull: Pull, answer: oneshot::Sender<Result<Vec<Box<RawValue>>>>) -> Self {
        Self { pull, answer, unsure: None, rounds: 0 }
    }
}

impl Dispatcher {
    pub(super) async fn round(self: &Rc<Self>, app: &App) -> Result<Option<Time>> {
        let mut appends = self.state().inbox.take_appends();
        let dispatches = app.settings.delivery != Delivery::Queue && app.settings.check().is_ok();
        // After a failure the two parts go apart, so that a fault in one cannot stop the other.
        if !dispatches || self.state().inbox.has_failed {
            let committed = commit(app, &appends, None).await;
            self.answer_appends(
                app,
                std::mem::take(&mut appends),
                committed.map(|it| (it.receipts, it.written)).map_err(Problem::from),
            );
        }
        if !dispatches {
            return Ok(None);
        }

        let started = app.now();
        let mut turns = self.gather(app);
        let committed = commit(app, &appends, Some(&mut turns)).await.map_err(Problem::from);
        self.state().inbox.has_failed = committed.is_err();
        match committed {
            Ok(Committed { receipts, written, changes, claimed, agenda }) => {
                self.state().calls.renewed(&turns.renewals, app.settings.lease, started);
                let next = self.follow_up(app, turns.claims, &changes, claimed, agenda);
                self.answer_appends(app, appends, Ok((receipts, written)));
                Ok(next)
            }
            Err(problem) => {
                self.answer_appends(app, appends, Err(problem.clone()));
                self.put_back(app, turns, &problem);
                Err(problem)
            }
        }
    }

    fn gather(&self, app: &App) -> Turns {
        let (settings, state) = (&app.settings, &mut *self.state());
        let inbox = &mut state.inbox;
        let count = inbox.reports.len().min(REPORTS_PER_ROUND);
        let overdue = std::mem::take(&mut inbox.overdue);
        let renewals = state.calls.renewals(&overdue, settings.lease, app.now());
        let mut claims = Vec::from(std::mem::take(&mut inbox.claims));
        claims.retain(|claim| !claim.answer.is_canceled());

        let take = |unsure: Option<Claim>, lease, room, worker| match unsure {
            Some(claim) => Take { claim, room: None, worker },
            None => Take { claim: Claim::new(app, lease), room: Some(room), worker },
        };
        let takes = if settings.delivery.is_push() {
            let room = state.calls.room(settings);
            let is_wanted = room.slots > 0 || inbox.unsure.is_some();
            Vec::from_iter(is_wanted.then(|| take(inbox.unsure.take(), settings.lease, room, None)))
        } else {
            let serve = |WaitingClaim { pull, unsure, .. }: &mut WaitingClaim| {
                take(unsure.take(), pull.lease, Room::for_any(pull.max), pull.worker.clone())
            };
            claims.iter_mut().take(CLAIMS_PER_ROUND).map(serve).collect()
        };
        Turns { reports: inbox.reports.drain(..count).collect(), renewals, overdue, claims, takes }
    }

    fn answer_appends(
        &self,
        app: &App,
        appends: Vec<WaitingAppend>,
        result: Result<(Vec<Result<Vec<Receipt>>>, Written)>,
    ) {
        let (state, now) = (&mut *self.state(), app.now());
        if !state.inbox.appends.is_empty() {
            state.schedule.by(Chore::Round, now);
        }
        if app.settings.delivery == Delivery::Queue && !appends.is_empty() {
            state.schedule.by(Chore::Relay, now);
        }
        let answers = appends.into_iter().map(|append| append.answer);
        let (receipts, written) = match result {
            Ok(committed) => committed,
            Err(problem) => {
                return answers.for_each(|answer| drop(answer.send(Err(problem.clone()))));
            }
        };
        for (answer, receipts) in answers.zip(receipts) {
            answer.send(receipts.map(|receipts| written.finalize(receipts))).ok();
        }
        state.count(written.tally, now);
        if app.settings.delivery != Delivery::Queue && !written.heads.is_empty() {
            state.stamps.extend(written.heads);
            state.schedule.by(Chore::Notices, now + NOTICE_DELAY);
        }
    }

    /// Acts on a round that has committed, and returns when the next one is due.
    fn follow_up(
        self: &Rc<Self>,
        app: &App,
        claims: Vec<WaitingClaim>,
        changes: &[Change],
        claimed: Vec<Vec<Claimed>>,
        agenda: Agenda,
    ) -> Option<Time> {
        let (settings, now) = (&app.settings, app.now());
        changes.iter().for_each(|change| change.log(app));
        let counts =
            changes.iter().map(Change::tally).chain(claimed.iter().flatten().map(|it| it.tally));
        counts.for_each(|tally| self.state().count(tally, now));

        let next_for_claims = if settings.delivery.is_push() {
            let open = |claimed| self.state().calls.open(claimed, now);
            self.launch(app, claimed.into_iter().flatten().map(open).collect());
            let room = self.state().calls.room(settings);
            let has_work = agenda.first_attempts > 0 || agenda.retries > 0 && room.retries > 0;
            (room.slots > 0 && has_work).then_some(now)
        } else {
            self.answer_claims(claims, claimed, &agenda, now)
        };

        let state = &mut *self.state();
        if agenda.last_alert > std::mem::replace(&mut state.last_alert, agenda.last_alert) {
            state.schedule.by(Chore::Alerts, now);
        }
        let has_more = !agenda.overdue.is_empty() || !state.inbox.reports.is_empty();
        let deadlines = [
            has_more.then_some(now),
            next_for_claims,
            agenda.next_deadline(settings),
            state.calls.next_renewal(),
        ];
        state.inbox.overdue = agenda.overdue;
        deadlines.into_iter().flatten().min()
    }

    /// A claim is told of no work only once nothing is claimable and nothing overdue could make it so.
    fn answer_claims(
        &self,
        claims: Vec<WaitingClaim>,
        claimed: Vec<Vec<Claimed>>,
        agenda: &Agenda,
        now: Time,
    ) -> Option<Time> {
        let state = &mut *self.state();
        let may_find_more = agenda.claimable() > 0 || !agenda.overdue.is_empty();
        let (mut claimed, mut unserved) = (claimed.into_iter(), VecDeque::new());
        for mut claim in claims {
            let turns = claimed.next();
            claim.rounds += u32::from(turns.is_some());
            let turns: Vec<_> = turns.into_iter().flatten().map(|turn| turn.json).collect();
            if turns.is_empty() && may_find_more && claim.rounds < CLAIM_ROUNDS {
                unserved.push_back(claim);
            } else {
                claim.answer.send(Ok(turns)).ok();
            }
        }
        unserved.append(&mut state.inbox.claims);
        state.inbox.claims = unserved;

        let mut spare = agenda.claimable().saturating_sub(state.inbox.claims.len());
        while let Some(watcher) = (spare > 0).then(|| state.watchers.pop()).flatten() {
            spare -= usize::from(watcher.send(()).is_ok());
        }
        if !state.inbox.claims.is_empty() {
            return Some(now);
        }
        (agenda.claimable() > 0 && !state.watchers.is_empty()).then_some(now + WATCHER_PATIENCE)
    }

    /// Settling is safe to repeat. Claiming is not, so the next round first looks for what this
    /// one may have taken.
    fn put_back(&self, app: &App, turns: Turns, problem: &Problem) {
        let inbox = &mut self.state().inbox;
        turns.reports.into_iter().rev().for_each(|report| inbox.reports.push_front(report));
        let mut takes = turns.takes.into_iter();
        if app.settings.delivery.is_push() {
            inbox.unsure = takes.next().map(|take| take.claim);
        }
        let mut again = VecDeque::new();
        for claim in turns.claims {
            match takes.next() {
                Some(Take { claim: unsure, room: Some(_), .. }) => {
                    again.push_back(WaitingClaim { unsure: Some(unsure), ..claim });
                }
                _ => drop(claim.answer.send(Err(problem.clone()))),
            }
        }
        again.append(&mut inbox.claims);
        inbox.claims = again;
    }
}

impl Inbox {
    /// As many requests as fit one batch, and always the first.
    fn take_appends(&mut self) -> Vec<WaitingAppend> {
        let (mut taken, mut envelopes, mut bytes) = (Vec::new(), 0, 0);
        while envelopes < limits::BATCH_ENVELOPES && bytes < limits::REQUEST_BYTES {
            let Some(append) = self.appends.pop_front() else { break };
            envelopes += append.envelopes.len();
            bytes += append.bytes;
            taken.push(append);
        }
        self.append_bytes -= bytes;
        taken
    }
}

/// The first try assumes that what the dispatcher remembers still holds. Later ones read.
async fn commit(
    app: &App,
    appends: &[WaitingAppend],
    mut turns: Option<&mut Turns>,
) -> Result<Committed, StoreError> {
    let settings = &app.settings;
    let envelopes = || appends.iter().flat_map(|append| &append.envelopes);
    for tries in 0..GUARDED_TRIES {
        let facts = match Facts::assume(envelopes()).filter(|_| tries == 0) {
            Some(assumed) => assumed,
            None => Facts::read(app, envelopes()).await?,
        };
        let changes = match &mut turns {
            Some(turns) => turns.decide(app).await?,
            None => Vec::new(),
        };

        let (mut batch, now) = (Batch::default(), app.now());
        let mut plan = Plan::new(&facts, settings, now);
        let receipts = appends.iter().map(|append| plan.admit(&append.envelopes)).collect();
        // Changes go first: their guard must not take this round's own appends for interference.
        dispatch::save(&mut batch, &changes, now);
        let pending = plan.write(&mut batch);
        let takes = turns.iter().flat_map(|turns| &turns.takes);
        let readings: Vec<_> = takes
            .map(|Take { claim, room, worker }| {
                if let Some(room) = room {
                    claim.take(&mut batch, settings, *room, worker.as_deref());
                }
                claim.read(&mut batch, settings)
            })
            .collect();
        let count = if settings.delivery.is_push() { 1 } else { WATCHERS_PER_ROUND };
        let agenda = turns.as_ref().map(|_| batch.add(Agenda::query(settings, now, count)));

        let rows = match app.run(batch).await {
            Err(StoreError::Stale) => continue,
            rows => rows?,
        };
        return Ok(Committed {
            receipts,
            written: pending.read(&rows)?,
            changes,
            claimed: readings
                .iter()
                .map(|reading| reading.turns(&rows))
                .collect::<Result<_, _>>()?,
            agenda: agenda.map(|slot| rows.one(&slot)).transpose()?.unwrap_or_default(),
        });
    }
    Err(StoreError::Stale)
}

impl Turns {
    /// Applies the outcomes, the renewals and the deadlines, in that order: what a call did counts
    /// before the lease that it overran. An attempt that has lost its turn is refused, and dropped.
    async fn decide(&mut self, app: &App) -> Result<Vec<Change>, StoreError> {
        let mut wanted: Wanted = self.overdue.iter().map(|id| (id.clone(), Vec::new())).collect();
        let mut changes = BTreeMap::new();
        for report in &mut self.reports {
            let id = report.attempt.turn.conversation.clone();
            match report.as_claimed.take() {
                Some(conversation) if !changes.contains_key(&id) => {
                    drop(changes.insert(id, Change::from(conversation)))
                }
                _ => drop(wanted.insert(id, Vec::new())),
            }
        }
        wanted.extend(self.renewals.iter().map(|it| (it.turn.conversation.clone(), Vec::new())));
        for change in dispatch::load(app, &wanted).await? {
            changes.insert(change.conversation.id.clone(), change);
        }

        let (settings, now) = (&app.settings, app.now());
        for Report { attempt: Attempt { turn, lease }, outcome, .. } in &self.reports {
            let Some(change) = changes.get_mut(&turn.conversation) else { continue };
            let (number, lease) = (turn.number, *lease);
            match outcome {
                Outcome::Completed { reply, note } => {
                    change.complete(number, lease, reply.clone(), note.clone()).map(drop)
                }
                Outcome::Deferred => {
                    change.extend(number, lease, Some(settings.turn_timeout), now).map(drop)
                }
                Outcome::Failed(failure) => {
                    change.fail(number, lease, failure, settings, now, app.host.random())
                }
                Outcome::Recorded(_) => Ok(()),
            }
            .ok();
        }
        for Attempt { turn, lease } in &self.renewals {
            if let Some(change) = changes.get_mut(&turn.conversation) {
                change.extend(turn.number, *lease, Some(settings.lease), now).ok();
            }
        }
        for id in &self.overdue {
            if let Some(change) = changes.get_mut(id) {
                change.tend(settings, now);
            }
        }
        Ok(changes.into_values().collect())
    }
}
