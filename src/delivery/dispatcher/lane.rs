//! What the dispatcher keeps for each stream: what is due in it, and how many turns it may start.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::gap_watch::GapWatch;
use super::outage::Outage;
use crate::config::{Rate, Stream};
use crate::invocation::Invocation;
use crate::model::ids::ConversationId;
use crate::model::time::{Span, Time};
use crate::turns::claim::Claim;
use crate::turns::due_work::DueWork;
use crate::turns::gate::Gate;

/// A round takes about this long, so a fast `TURN_RATE` starts this much of itself at once.
const PACE_GRAIN: Span = Span(50);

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
    pub fn new(Invocation { settings, database, .. }: &Invocation) -> Self {
        let lane = |stream: &Rc<Stream>| Lane {
            stream: stream.clone(),
            slots: settings.share(stream.handler.concurrency, *database),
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

    pub fn expect_work_in(&mut self, id: &ConversationId) {
        // The default stream is first, and its empty prefix matches every id.
        if let Some(lane) = self.0.iter_mut().rfind(|it| id.as_str().starts_with(&it.stream.prefix))
        {
            lane.may_have_work = true;
        }
    }

    /// With one stream a claim costs less than finding out whether to make it.
    pub fn is_worth_a_claim(&self, lane: &Lane, now: Time) -> bool {
        let has_come_due = lane.due.next_deadline().is_some_and(|at| at <= now);
        self.0.len() == 1 || lane.may_have_work || lane.due.claimable() > 0 || has_come_due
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

    /// Even in a pause, so that the attempts that are still under way are spared.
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
        let grain = self
            .stream
            .handler
            .rate
            .map_or(0.0, |it| (PACE_GRAIN.0 as f64 - interval(it)).max(0.0));
        self.next_start.max(now.0 as f64 - grain)
    }
}

fn interval(Rate { count, period }: Rate) -> f64 {
    period.0 as f64 / count as f64
}
