//! What each chore does. Each returns when it is next due.

use std::rc::Rc;

use super::Dispatcher;
use super::schedule::Chore;
use crate::alerts;
use crate::config::Role;
use crate::consumer::{releasing, waiting};
use crate::delivery::link;
use crate::gaps::overdue;
use crate::invocation::Invocation;
use crate::log::stops;
use crate::model::news::News;
use crate::model::problem::{Problem, Result};
use crate::model::time::{Span, Time};
use crate::outbox::relay;
use crate::store::totals;
use crate::turns::streams;
use crate::upkeep::{conditions, rebuild, retention};

/// Leaves D1 to other work between the steps of a long job.
const STEP_PAUSE: Span = Span(100);

impl Dispatcher {
    pub(super) async fn run(
        self: &Rc<Self>,
        invocation: &Invocation,
        chore: Chore,
    ) -> Result<Option<Time>> {
        let again_if = |more: bool| more.then(|| invocation.now());
        let soon_if = |more: bool| more.then(|| invocation.now() + STEP_PAUSE);
        match chore {
            Chore::Round => self.round(invocation).await,
            Chore::Gaps(place) => self.tend_gaps(invocation, place).await,
            Chore::SaveLanes => self.save_lanes(invocation).await.map(|()| None),
            Chore::Launch => {
                self.launch_deferred(invocation);
                Ok(None)
            }
            Chore::Relabel => {
                let (moved, more) = streams::relabel(invocation).await?;
                if moved > 0 {
                    self.state().schedule.due_by(Chore::Round, invocation.now());
                }
                Ok(soon_if(more))
            }
            Chore::Look => {
                let mut state = self.state();
                state.schedule.due_by(Chore::Round, invocation.now());
                Ok(Some(state.last_look).filter(|&last| last > invocation.now()))
            }
            Chore::Resume => {
                if stops::end_those_from_zero(invocation).await? {
                    self.state().look_everywhere(invocation.now());
                }
                let all = waiting::resume(invocation).await?;
                let next = soon_if(!all.is_empty());
                self.spread(invocation, all).await.map(|()| next)
            }
            Chore::FollowUps => {
                let (all, are_all_sent) = releasing::follow_ups(invocation).await?;
                self.spread(invocation, all).await?;
                // The round says when the next is due.
                self.state().schedule.due_by(Chore::Round, invocation.now());
                are_all_sent
                    .then_some(None)
                    .ok_or_else(|| Problem::unavailable("follow-ups could not be appended"))
            }
            Chore::Rebuild => {
                let progress = rebuild::step(invocation).await?;
                if progress.has_queued_turns {
                    self.state().look_everywhere(invocation.now());
                }
                Ok(progress.again_after.map(|wait| invocation.now() + wait))
            }
            Chore::Relay | Chore::Heads if invocation.settings.check().is_err() => Ok(None),
            Chore::Relay => relay::send_unsent(invocation).await.map(again_if),
            Chore::Heads => relay::send_heads(invocation).await.map(again_if),
            Chore::LogAlerts => alerts::telling::log(invocation).await,
            Chore::HandAlerts => alerts::telling::hand_over(invocation).await,
            Chore::PostAlerts => alerts::posting::post(invocation).await,
            Chore::Counts => self.write_counts(invocation).await.map(|()| None),
            Chore::Sweep => Ok(Some(self.sweep(invocation))),
            Chore::Watch => {
                let next = conditions::check(invocation).await?;
                self.state().schedule.alerts_are_due(invocation.now());
                Ok(next)
            }
            Chore::Retention => retention::step(invocation).await.map(soon_if),
        }
    }

    /// Tells each database's dispatcher what this one has written there.
    async fn spread(
        self: &Rc<Self>,
        invocation: &Invocation,
        all: Vec<(Invocation, News)>,
    ) -> Result<()> {
        for (there, news) in all {
            match there.database == invocation.database {
                true => self.wake(invocation, news).await?,
                false => link::wake_soon(&there, news),
            }
        }
        Ok(())
    }

    /// After an error the counts are dropped, since they may have been added.
    pub(super) async fn write_counts(&self, invocation: &Invocation) -> Result<()> {
        let counts = std::mem::take(&mut self.state().counts);
        if !counts.is_empty() {
            invocation.execute(totals::add(counts, invocation.now())).await?;
        }
        Ok(())
    }

    fn sweep(&self, invocation: &Invocation) -> Time {
        let (settings, now, state) = (&invocation.settings, invocation.now(), &mut *self.state());
        let mut chores = vec![Chore::Watch, Chore::Retention];
        match settings.role {
            Role::Producer => chores.extend([Chore::Relay, Chore::Heads]),
            Role::All => {
                let with_source = state
                    .lanes
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| it.stream.gaps.source.is_some());
                chores.extend(with_source.map(|(place, _)| Chore::Gaps(place)));
                chores.extend([Chore::Round, Chore::Relabel, Chore::Resume]);
                chores.extend(
                    settings.streams.iter().any(|it| it.code.resets).then_some(Chore::Rebuild),
                );
            }
        }
        chores.into_iter().for_each(|chore| state.schedule.due_by(chore, now));
        // A sweep is also what notices these ages being reached.
        let ages = settings
            .streams
            .iter()
            .flat_map(|it| [it.backlog_alert, it.retention, it.forget_after]);
        now + ages
            .flatten()
            .map(|age| age.max(Span::seconds(1)))
            .fold(settings.sweep_interval, Span::min)
    }

    async fn save_lanes(&self, invocation: &Invocation) -> Result<()> {
        let unsaved = |lane: &super::lane::Lane| {
            let outage = lane.outage.unsaved();
            (lane.stream.clone(), outage, lane.gaps.unsaved_clock().cloned())
        };
        let lanes: Vec<_> = self.state().lanes.iter().map(unsaved).collect();
        for (stream, outage, clock) in lanes {
            if let Some((record, alerts)) = outage {
                streams::save_outage(
                    invocation,
                    &stream,
                    record.held.clone(),
                    record.suspects_json(),
                    alerts,
                )
                .await?;
                let (mut state, now) = (self.state(), invocation.now());
                state.schedule.alerts_are_due(now);
                if state
                    .lanes
                    .named(&stream.name)
                    .is_some_and(|it| it.outage.note_saved(record, now))
                {
                    state.schedule.due_by(Chore::SaveLanes, now + STEP_PAUSE);
                }
            }
            if let Some(clock) = clock {
                overdue::save_clock(invocation, &stream, &clock).await?;
                if let Some(lane) = self.state().lanes.named(&stream.name) {
                    lane.gaps.saved(clock);
                }
            }
        }
        Ok(())
    }
}
