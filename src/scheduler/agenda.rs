//! Which task is due when, and the timer and alarm that follow from it.

use std::collections::BTreeMap;

use crate::model::{Span, Time};
use crate::upkeep::Service;

/// Nearer deadlines use a timer, which is free and exact. Further ones use the alarm, which lets
/// the object sleep.
const TIMER_RANGE: Span = Span::seconds(1);
const FIRST_BACKOFF: Span = Span(50);
const MAX_BACKOFF: Span = Span::seconds(5);
/// An alarm that is this late is taken for lost, and set again.
const ALARM_PATIENCE: Span = Span::seconds(5);

/// No task runs twice at once. Of those that are due, the first here starts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Append, settle and claim.
    Round,
    /// Start a round, which a Worker has been promised.
    Look,
    /// Flag or repair the overdue holes of this lane, and release its held events.
    Gaps(usize),
    /// Write what has changed of this lane's outage and gap clock.
    Save(usize),
    /// Hand turns to runners without the alarm, which has not come.
    Launch,
    /// Write the counts for charts and metrics.
    Counts,
    /// Make the others due.
    Sweep,
    Service(Service),
}

impl Task {
    pub fn failure_event(self) -> &'static str {
        match self {
            Self::Round | Self::Gaps(_) | Self::Service(Service::FollowUps) => "round_failed",
            Self::Service(Service::Relay | Service::Heads) => "send_failed",
            _ => "upkeep_failed",
        }
    }
}

impl From<Service> for Task {
    fn from(service: Service) -> Self {
        Self::Service(service)
    }
}

#[derive(Default)]
pub struct Agenda {
    tasks: BTreeMap<Task, Entry>,
    timer: Option<Time>,
    alarm: Option<Time>,
    /// The driver has yet to set it.
    is_alarm_new: bool,
}

#[derive(Default)]
struct Entry {
    due: Option<Time>,
    is_running: bool,
    failures: u32,
    /// This run does not show that what failed works again.
    is_inconclusive: bool,
}

impl Agenda {
    /// Makes `task` due at `time`, unless it is due sooner.
    pub fn due_by(&mut self, task: impl Into<Task>, time: Time) {
        let due = &mut self.tasks.entry(task.into()).or_default().due;
        *due = Some(due.map_or(time, |due| due.min(time)));
    }

    pub fn due_now(&mut self, task: impl Into<Task>) {
        self.due_by(task, Time::default());
    }

    pub fn alerts_are_due(&mut self) {
        for service in [Service::LogAlerts, Service::PostAlerts, Service::HandAlerts] {
            self.due_now(service);
        }
    }

    pub fn start_next(&mut self, now: Time) -> Option<Task> {
        let is_due = |entry: &Entry| !entry.is_running && entry.due.is_some_and(|due| due <= now);
        let (&task, entry) = self.tasks.iter_mut().find(|(_, entry)| is_due(entry))?;
        entry.due = None;
        entry.is_running = true;
        Some(task)
    }

    /// `next` is `None` after a failure, which is tried again with growing waits.
    pub fn finish(&mut self, task: Task, next: Option<Option<Time>>, now: Time) {
        let entry = self.tasks.entry(task).or_default();
        entry.is_running = false;
        entry.failures = match (next, std::mem::take(&mut entry.is_inconclusive)) {
            (None, _) => entry.failures.saturating_add(1),
            (Some(_), true) => entry.failures,
            (Some(_), false) => 0,
        };
        let backoff = (FIRST_BACKOFF * (1 << entry.failures.min(10))).min(MAX_BACKOFF);
        if let Some(time) = next.unwrap_or(Some(now + backoff)) {
            self.due_by(task, time);
        }
    }

    /// Runs `task` again at once. If it then fails, the waits go on growing from where they were.
    pub fn retry_now(&mut self, task: Task) {
        self.tasks.entry(task).or_default().is_inconclusive = true;
        self.due_now(task);
    }

    /// Whether it failed the last time, and so will be tried again by itself.
    pub fn has_failed(&self, task: impl Into<Task>) -> bool {
        self.tasks.get(&task.into()).is_some_and(|entry| entry.failures > 0)
    }

    /// The timer and the alarm, where they have to be set anew.
    ///
    /// The alarm is always set, at most `fallback` away, so that work resumes after a crash. One
    /// that is set early enough is left alone: setting it is a write.
    pub fn wakeups(
        &mut self,
        now: Time,
        fallback: Span,
        needs_fresh_invocation: bool,
    ) -> (Option<Time>, Option<Time>) {
        let waiting = self.tasks.values().filter(|entry| !entry.is_running);
        let next = waiting.filter_map(|entry| entry.due).min();
        let near = next.filter(|&at| at - now <= TIMER_RANGE && !needs_fresh_invocation);
        let far = next.filter(|_| near.is_none());
        let alarm = far.map_or(now + fallback, |at| at.min(now + fallback)).max(now + Span(1));

        let timer = near.filter(|&at| self.timer.is_none_or(|set| at < set));
        self.timer = timer.or(self.timer);
        self.ring_by(alarm, now);
        (timer, self.alarm.filter(|_| std::mem::take(&mut self.is_alarm_new)))
    }

    pub fn ring_by(&mut self, time: Time, now: Time) {
        if !self.alarm.is_some_and(|set| set <= time && now < set + ALARM_PATIENCE) {
            (self.alarm, self.is_alarm_new) = (Some(time), true);
        }
    }

    pub fn timer_rang(&mut self, at: Time) {
        self.timer.take_if(|set| *set == at);
    }

    pub fn alarm_rang(&mut self) {
        self.alarm = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FALLBACK: Span = Span::seconds(30);

    #[test]
    fn a_task_that_falls_due_while_it_runs_starts_again_only_after_it_ends() {
        let mut agenda = Agenda::default();
        agenda.due_now(Task::Round);
        assert_eq!(agenda.start_next(Time(1)), Some(Task::Round));
        agenda.due_now(Task::Round);
        assert_eq!(agenda.start_next(Time(2)), None);
        agenda.finish(Task::Round, Some(None), Time(3));
        assert_eq!(agenda.start_next(Time(3)), Some(Task::Round));
    }

    #[test]
    fn the_wait_after_a_failure_doubles_up_to_five_seconds() {
        let mut agenda = Agenda::default();
        let waits = [(); 8].map(|()| {
            agenda.finish(Task::Round, None, Time(0));
            agenda.tasks.get_mut(&Task::Round).unwrap().due.take().unwrap().0
        });
        assert_eq!(waits, [100, 200, 400, 800, 1_600, 3_200, 5_000, 5_000]);
    }

    #[test]
    fn a_near_deadline_takes_a_timer_unless_it_needs_a_fresh_invocation() {
        let wakeups = |is_spent| {
            let mut agenda = Agenda::default();
            agenda.due_by(Task::Round, Time(500));
            agenda.wakeups(Time(0), FALLBACK, is_spent)
        };
        assert_eq!(wakeups(false), (Some(Time(500)), Some(Time(30_000))));
        assert_eq!(wakeups(true), (None, Some(Time(500))));
    }

    #[test]
    fn the_alarm_is_set_again_only_once_it_is_taken_for_lost() {
        let mut agenda = Agenda::default();
        let sets = [0, 29_000, 34_999, 35_000]
            .map(|now| agenda.wakeups(Time(now), FALLBACK, false).1.is_some());
        assert_eq!(sets, [true, false, false, true]);
    }
}
