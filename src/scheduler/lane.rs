//! A lane is what the scheduler keeps for one stream: what is due in it, and how many turns it may start.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::gap_watch::GapWatch;
use super::outage::Outage;
use super::{Action, Scheduler, Task, Unsaved};
use crate::config::{Rate, Settings, Stream};
use crate::model::{ConversationId, Span, Time};
use crate::turns::claim::Claim;
use crate::turns::due_work::DueWork;
use crate::turns::gate::Gate;

/// A round takes about this long, so a fast `TURN_RATE` starts this much of itself at once.
const PACE_GRAIN: Span = Span(50);
/// Between saves of an outage that keeps changing.
const SAVE_PAUSE: Span = Span(100);

/// One for each stream whose settings are sound.
#[derive(Default)]
pub struct Lanes(Vec<Lane>);

pub struct Lane {
    pub stream: Rc<Stream>,
    /// This dispatcher's shares of `CONCURRENCY` and `TURN_RATE`.
    pub slots: usize,
    pub rate: Option<Rate>,
    /// As the last round found it.
    pub due: DueWork,
    /// Something has been written in it since that round.
    pub may_have_work: bool,
    /// Whether any round has read it yet.
    pub is_known: bool,
    pub outage: Outage,
    pub gaps: GapWatch,
    /// A claim for pushing whose batch reported an error, and may have committed.
    pub unsure: Option<Claim>,
    /// Under `TURN_RATE`, in milliseconds with their fraction.
    next_start: f64,
}

impl Lanes {
    pub fn new(settings: &Settings, database: usize) -> Self {
        let lane = |stream: &Rc<Stream>| Lane {
            stream: stream.clone(),
            slots: settings.share(stream.handler.concurrency, database),
            rate: stream.handler.rate.map(|rate| rate.shared_by(settings.databases.len())),
            due: DueWork::default(),
            may_have_work: false,
            is_known: false,
            outage: Outage::new(settings.databases.len()),
            gaps: GapWatch::default(),
            unsure: None,
            next_start: 0.0,
        };
        Self(settings.streams.iter().filter(|stream| stream.is_sound()).map(lane).collect())
    }

    pub fn named(&mut self, name: &str) -> Option<&mut Lane> {
        self.0.iter_mut().find(|lane| lane.stream.name == name)
    }

    pub fn place_of(&self, id: &ConversationId) -> Option<usize> {
        // The default stream is first, and its empty prefix matches every id.
        self.0.iter().rposition(|lane| id.as_str().starts_with(&lane.stream.prefix))
    }

    pub fn expect_work_in(&mut self, id: &ConversationId) {
        if let Some(place) = self.place_of(id) {
            self.0[place].may_have_work = true;
        }
    }

    /// With one stream a claim costs less than finding out whether to make it.
    pub fn is_worth_a_claim(&self, lane: &Lane, now: Time) -> bool {
        let has_come_due = lane.due.next_deadline().is_some_and(|at| at <= now);
        self.0.len() == 1 || lane.may_have_work || lane.claimable(now) > 0 || has_come_due
    }
}

impl Deref for Lanes {
    type Target = [Lane];

    fn deref(&self) -> &[Lane] {
        &self.0
    }
}

impl DerefMut for Lanes {
    fn deref_mut(&mut self) -> &mut [Lane] {
        &mut self.0
    }
}

impl Lane {
    pub fn gate(&self, now: Time) -> Gate {
        Gate::of(&self.stream, self.due.is_paused, self.outage.since(), now)
    }

    /// Whether its gate is open, and its pull workers have a slot left.
    pub fn may_start_turns(&self, now: Time) -> bool {
        self.gate(now).lets_work_proceed() && !self.due.is_full
    }

    /// How many turns could be claimed, counted only as far as is of use.
    pub fn claimable(&self, now: Time) -> usize {
        if self.may_start_turns(now) { self.due.first_attempts + self.due.retries } else { 0 }
    }

    /// Even in a pause, so that the attempts that are still under way are not counted.
    pub fn is_held(&self, now: Time) -> bool {
        self.stream.handler.is_held(self.outage.since(), now)
    }

    /// When its pace and its outage next let an attempt start.
    pub fn opens_at(&self, now: Time) -> Time {
        let paced = Time(self.next_start.ceil() as i64).max(now);
        if self.is_held(now) {
            paced.max(self.outage.next_probe(self.due.first_attempts > 0))
        } else {
            paced
        }
    }

    /// How many attempts they let start now.
    pub fn allowance(&self, now: Time) -> usize {
        match self.rate {
            _ if self.opens_at(now) > now => 0,
            _ if self.is_held(now) => 1,
            Some(rate) => 1 + ((now.0 as f64 - self.pace_from(now)) / interval(rate)) as usize,
            None => usize::MAX,
        }
    }

    /// `count` attempts were claimed at `claimed_at`, and start `now`.
    pub fn note_started(&mut self, count: usize, claimed_at: Time, now: Time) {
        if count == 0 {
            return;
        }
        if self.is_held(now) {
            self.outage.note_probe(now);
        }
        if let Some(rate) = self.rate {
            self.next_start = self.pace_from(claimed_at) + count as f64 * interval(rate);
        }
    }

    /// Takes in what a round that began at `read_at` has found.
    pub fn learn(&mut self, due: DueWork, read_at: Time) {
        self.outage.adopt(&due, read_at);
        if let Some((at, rate)) = due.started_at.zip(self.rate).filter(|_| !self.is_known) {
            self.next_start = self.next_start.max(at.0 as f64 + interval(rate));
        }
        (self.due, self.is_known) = (due, true);
    }

    /// Time that a stream has left unused is not made up for, beyond the grain.
    fn pace_from(&self, now: Time) -> f64 {
        let grain = self.rate.map_or(0.0, |it| (PACE_GRAIN.0 as f64 - interval(it)).max(0.0));
        self.next_start.max(now.0 as f64 - grain)
    }
}

impl Scheduler {
    pub(super) fn save(&mut self, place: usize, now: Time) {
        let Lane { stream, outage, gaps, .. } = &self.lanes[place];
        let unsaved = Unsaved { outage: outage.unsaved(), clock: gaps.unsaved_clock().cloned() };
        match unsaved {
            Unsaved { outage: None, clock: None } => self.finish(Task::Save(place), Ok(None), now),
            _ => self.actions.push(Action::Save { lane: place, stream: stream.clone(), unsaved }),
        }
    }

    pub(super) fn hear_saved(
        &mut self,
        place: usize,
        Unsaved { outage, clock }: Unsaved,
        now: Time,
    ) {
        let (lane, mut next) = (&mut self.lanes[place], None);
        if let Some(clock) = clock {
            lane.gaps.saved_clock = clock;
        }
        if let Some((record, _)) = outage {
            self.agenda.alerts_are_due();
            next = lane.outage.note_saved(record, now).then_some(now + SAVE_PAUSE);
        }
        self.finish(Task::Save(place), Ok(next), now);
    }
}

fn interval(Rate { count, period }: Rate) -> f64 {
    period.0 as f64 / count as f64
}

#[cfg(test)]
mod tests {
    use super::super::testing::scheduler;
    use super::*;

    #[test]
    fn a_rate_spaces_attempts_out_and_does_not_make_up_for_idle_time() {
        let mut scheduler = scheduler(&[("TURN_RATE", "2/s")]);
        let lane = &mut scheduler.lanes[0];
        assert_eq!(lane.allowance(Time(60_000)), 1);
        lane.note_started(1, Time(60_000), Time(60_000));
        assert_eq!(lane.opens_at(Time(60_001)), Time(60_500));
        assert_eq!([60_499, 60_500].map(|now| lane.allowance(Time(now))), [0, 1]);
    }

    #[test]
    fn a_paused_stream_has_nothing_to_claim_and_its_time_stands_still() {
        let mut scheduler = scheduler(&[]);
        let lane = &mut scheduler.lanes[0];
        lane.due.first_attempts = 3;
        assert_eq!(lane.claimable(Time(0)), 3);
        lane.due.is_paused = true;
        assert_eq!(lane.claimable(Time(0)), 0);
        assert!(!lane.gate(Time(0)).lets_work_proceed());
    }
}
