//! A round: the appends, outcomes, deadlines and claims that have gathered, in one transaction.
//! The more that arrives while one is in flight, the more the next one carries.

use std::rc::Rc;

use super::inbox::WaitingAppend;
use super::schedule::Chore;
use super::transaction::{AppendsDone, Take, TurnWork, TurnsDone, commit};
use super::{Dispatcher, State};
use crate::dispatch::Change;
use crate::host::App;
use crate::model::problem::{Problem, Result};
use crate::model::settings::Delivery;
use crate::model::time::{Span, Time};

/// Gathers stamps, so that one notice carries many.
const NOTICE_DELAY: Span = Span(200);
/// Under load, a round waits for company in steps this long, for as long as more keeps coming.
const LINGER_STEP: Span = Span(1);
const LINGER_STEPS: usize = 4;

impl Dispatcher {
    pub(super) async fn round(self: &Rc<Self>, app: &App) -> Result<Option<Time>> {
        self.linger(app).await;
        let mut appends = self.state().inbox.take_appends();
        let dispatches = app.settings.delivery != Delivery::Queue && app.settings.check().is_ok();
        // After a failure the two parts go apart, so that a fault in one cannot stop the other.
        if !dispatches || self.state().schedule.has_failed(Chore::Round) {
            let done = commit(app, &appends, None).await.map(|(done, _)| done);
            self.state().answer(app, std::mem::take(&mut appends), done.map_err(Problem::from));
        }
        if !dispatches {
            return Ok(None);
        }

        let started = app.now();
        let mut work = self.state().gather(app);
        match commit(app, &appends, Some(&mut work)).await.map_err(Problem::from) {
            Ok((appends_done, turns_done)) => {
                self.state().calls.renewed(&work.renewals, app.settings.lease, started);
                let next = self.follow_up(app, turns_done);
                self.state().answer(app, appends, Ok(appends_done));
                Ok(next)
            }
            Err(problem) => {
                let mut state = self.state();
                state.answer(app, appends, Err(problem.clone()));
                state.put_back(app, work, &problem);
                Err(problem)
            }
        }
    }

    /// A round trip costs far more than one more item in it. A lone message does not wait.
    async fn linger(&self, app: &App) {
        let mut seen = 0;
        for _ in 0..LINGER_STEPS {
            let (arrivals, expected) = {
                let state = self.state();
                (state.inbox.arrivals(), state.recent_arrivals)
            };
            if arrivals == seen || expected < 2 {
                break;
            }
            seen = arrivals;
            app.host.sleep(LINGER_STEP).await;
        }
        let mut state = self.state();
        state.recent_arrivals = state.inbox.arrivals().max(state.recent_arrivals / 2);
    }

    /// Acts on a round that has committed, and returns when the next one is due.
    fn follow_up(self: &Rc<Self>, app: &App, done: TurnsDone) -> Option<Time> {
        let TurnsDone { changes, claimed, agenda } = done;
        let (settings, now) = (&app.settings, app.now());
        changes.iter().for_each(|change| change.log(app));
        let started = claimed.iter().flatten().map(|turn| turn.tally);
        for tally in changes.iter().map(Change::tally).chain(started) {
            self.state().count(tally, now);
        }

        let next_claim = if settings.delivery.is_push() {
            let open = |claimed| self.state().calls.open(claimed, now);
            self.launch(app, claimed.into_iter().flatten().map(open).collect());
            let room = self.state().calls.room(settings);
            let has_work = agenda.first_attempts > 0 || (agenda.retries > 0 && room.retries > 0);
            (room.slots > 0 && has_work).then_some(now)
        } else {
            self.state().pulls.end_round(claimed, &agenda, now)
        };

        let state = &mut *self.state();
        if agenda.last_alert > std::mem::replace(&mut state.last_alert, agenda.last_alert) {
            state.schedule.by(Chore::Alerts, now);
        }
        let has_more = !agenda.overdue.is_empty() || !state.inbox.reports.is_empty();
        let deadline = agenda.next_deadline(settings);
        state.inbox.overdue = agenda.overdue;
        let next = [has_more.then_some(now), next_claim, deadline, state.calls.next_renewal()];
        next.into_iter().flatten().min()
    }
}

impl State {
    fn gather(&mut self, app: &App) -> TurnWork {
        let settings = &app.settings;
        let overdue = std::mem::take(&mut self.inbox.overdue);
        let renewals = self.calls.renewals(&overdue, settings.lease, app.now());
        let room = self.calls.room(settings);
        let takes = match self.inbox.unsure.take() {
            _ if !settings.delivery.is_push() => self.pulls.begin_round(app),
            Some(claim) => vec![Take::recover(claim)],
            None if room.slots > 0 => vec![Take::new(app, settings.lease, room, None)],
            None => Vec::new(),
        };
        TurnWork { reports: self.inbox.take_reports(), renewals, overdue, takes }
    }

    fn answer(&mut self, app: &App, appends: Vec<WaitingAppend>, done: Result<AppendsDone>) {
        let (now, is_producer) = (app.now(), app.settings.delivery == Delivery::Queue);
        // Even after an error: the batch may have committed.
        if is_producer && !appends.is_empty() {
            self.schedule.by(Chore::Relay, now);
        }
        if self.inbox.has_appends() {
            self.schedule.by(Chore::Round, now);
        }
        let answers = appends.into_iter().map(|append| append.answer);
        match done {
            Err(problem) => answers.for_each(|answer| drop(answer.send(Err(problem.clone())))),
            Ok(AppendsDone { receipts, written }) => {
                for (answer, receipts) in answers.zip(receipts) {
                    answer.send(receipts.map(|receipts| written.finalize(receipts))).ok();
                }
                self.count(written.tally, now);
                if !is_producer && !written.heads.is_empty() {
                    self.stamps.extend(written.heads);
                    self.schedule.by(Chore::Notices, now + NOTICE_DELAY);
                }
            }
        }
    }

    fn put_back(&mut self, app: &App, mut work: TurnWork, problem: &Problem) {
        self.inbox.put_back(work.reports);
        match app.settings.delivery.is_push() {
            true => self.inbox.unsure = work.takes.pop().map(|take| take.claim),
            false => self.pulls.fail_round(work.takes, problem),
        }
    }
}
