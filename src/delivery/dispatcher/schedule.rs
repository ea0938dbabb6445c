//! Which chore is due when, and the timer and alarm that follow from it.

use std::collections::BTreeMap;

use crate::model::time::{Span, Time};

/// Nearer deadlines use a timer, which is free and exact. Further ones use the alarm, which lets
/// the object sleep.
const TIMER_RANGE: Span = Span::seconds(1);
const FIRST_BACKOFF: Span = Span(50);
const MAX_BACKOFF: Span = Span::seconds(5);
/// An alarm that is this late is taken for lost, and set again.
const ALARM_PATIENCE: Span = Span::seconds(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    /// Append, settle and claim.
    Round,
    /// Start a round, which a Worker has been promised.
    Look,
    /// Append the follow-ups that are due.
    FollowUps,
    Rebuild,
    /// Flag or repair the overdue holes, and release the held events, of the stream with this place among the lanes.
    Gaps(usize),
    /// Write what has changed of the streams' outages and gap clocks.
    SaveLanes,
    /// Hand turns to runners without the alarm, which has not come.
    Launch,
    /// Move conversations to their new streams.
    Relabel,
    /// Try again the rejects and the keys that wait for a setting.
    Resume,
    /// Producer role only: send stored messages that have not reached the queue yet.
    Relay,
    /// Producer role only: send the `headSeq` of each conversation that has gone quiet.
    Heads,
    LogAlerts,
    PostAlerts,
    /// Call `onAlert`.
    HandAlerts,
    /// Write the counts for charts and metrics.
    Counts,
    /// Make the others due, in case whatever should have done so was lost.
    Sweep,
    /// The canary and the other lasting conditions.
    Watch,
    Retention,
}

impl Chore {
    pub fn failure_event(self) -> &'static str {
        match self {
            Self::Round | Self::Gaps(_) | Self::Launch | Self::FollowUps => "round_failed",
            Self::Relay | Self::Heads => "send_failed",
            _ => "upkeep_failed",
        }
    }
}

#[derive(Default)]
pub struct Schedule {
    chores: BTreeMap<Chore, Entry>,
    timer: Option<Time>,
    alarm: Option<Time>,
}

#[derive(Default)]
struct Entry {
    due: Option<Time>,
    is_running: bool,
    failures: u32,
    /// The end of the wait after its last failure.
    rests_until: Time,
    /// This run does not show that what failed works again.
    is_inconclusive: bool,
}

/// What has to be set anew.
pub struct Wakeup {
    pub timer: Option<Time>,
    pub alarm: Option<Time>,
}

impl Schedule {
    /// Makes `chore` due at `time`, unless it is due sooner.
    pub fn due_by(&mut self, chore: Chore, time: Time) {
        let entry = self.chores.entry(chore).or_default();
        // Each round finds the follow-ups that could not be sent, and must not hurry their next try.
        let time = if chore == Chore::FollowUps { time.max(entry.rests_until) } else { time };
        let due = &mut entry.due;
        *due = Some(due.map_or(time, |due| due.min(time)));
    }

    pub fn alerts_are_due(&mut self, now: Time) {
        for chore in [Chore::LogAlerts, Chore::PostAlerts, Chore::HandAlerts] {
            self.due_by(chore, now);
        }
    }

    pub fn start_next(&mut self, now: Time) -> Option<Chore> {
        let is_due = |entry: &Entry| !entry.is_running && entry.due.is_some_and(|due| due <= now);
        let (&chore, entry) = self.chores.iter_mut().find(|(_, entry)| is_due(entry))?;
        entry.due = None;
        entry.is_running = true;
        Some(chore)
    }

    /// `next` is `None` after a failure, which is tried again with growing waits.
    pub fn finish(&mut self, chore: Chore, next: Option<Option<Time>>, now: Time) {
        let entry = self.chores.entry(chore).or_default();
        entry.is_running = false;
        entry.failures = match (next, std::mem::take(&mut entry.is_inconclusive)) {
            (None, _) => entry.failures.saturating_add(1),
            (Some(_), true) => entry.failures,
            (Some(_), false) => 0,
        };
        let backoff = (FIRST_BACKOFF * (1 << entry.failures.min(10))).min(MAX_BACKOFF);
        if next.is_none() {
            entry.rests_until = now + backoff;
            entry.due.take_if(|_| chore == Chore::FollowUps);
        }
        if let Some(time) = next.unwrap_or(Some(now + backoff)) {
            self.due_by(chore, time);
        }
    }

    /// Runs `chore` again at once. If it then fails, the waits go on growing from where they were.
    pub fn try_in_earnest(&mut self, chore: Chore, now: Time) {
        self.chores.entry(chore).or_default().is_inconclusive = true;
        self.due_by(chore, now);
    }

    pub fn has_failed(&self, chore: Chore) -> bool {
        self.chores.get(&chore).is_some_and(|entry| entry.failures > 0)
    }

    /// The alarm is always set, at most `fallback` away, so that work resumes after a crash. One
    /// that is set early enough is left alone: setting it is a write.
    pub fn wakeup(&mut self, now: Time, fallback: Span, needs_fresh_invocation: bool) -> Wakeup {
        let waiting = self.chores.values().filter(|entry| !entry.is_running);
        let next = waiting.filter_map(|entry| entry.due).min();
        let near = next.filter(|&at| at - now <= TIMER_RANGE && !needs_fresh_invocation);

        let far = next.filter(|_| near.is_none());
        let alarm = far.map_or(now + fallback, |at| at.min(now + fallback)).max(now + Span(1));
        let is_covered = self.alarm.is_some_and(|set| set <= alarm && now < set + ALARM_PATIENCE);
        let wakeup = Wakeup {
            timer: near.filter(|&at| self.timer.is_none_or(|set| at < set)),
            alarm: (!is_covered).then_some(alarm),
        };
        self.timer = wakeup.timer.or(self.timer);
        self.alarm = wakeup.alarm.or(self.alarm);
        wakeup
    }

    /// Whether the alarm has to be set for it to ring at once.
    pub fn ring_now(&mut self, now: Time) -> bool {
        let is_ringing = self.alarm.is_some_and(|set| set <= now && now < set + ALARM_PATIENCE);
        if !is_ringing {
            self.alarm = Some(now);
        }
        !is_ringing
    }

    pub fn timer_rang(&mut self, at: Time) {
        self.timer.take_if(|set| *set == at);
    }

    pub fn alarm_rang(&mut self) {
        self.alarm = None;
    }
}
