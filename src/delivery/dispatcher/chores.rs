//! What each chore does. Each returns when it is next due.

use std::rc::Rc;

use super::Dispatcher;
use super::schedule::Chore;
use crate::alerts;
use crate::config::Role;
use crate::invocation::Invocation;
use crate::model::problem::Result;
use crate::model::time::{Span, Time};
use crate::outbox::{queue, relay};
use crate::upkeep::{conditions, retention};

/// Leaves D1 to other work between steps of deleting.
const RETENTION_PAUSE: Span = Span(100);

impl Dispatcher {
    pub(super) async fn run(
        self: &Rc<Self>,
        invocation: &Invocation,
        chore: Chore,
    ) -> Result<Option<Time>> {
        let again_if = |more: bool| more.then(|| invocation.now());
        match chore {
            Chore::Round => self.round(invocation).await,
            Chore::Notices => {
                // Not sent again after a failure: the round that stamped has seen the messages.
                let stamps = Vec::from_iter(std::mem::take(&mut self.state().stamps));
                queue::send_stamps(invocation, &stamps).await.map(|()| None)
            }
            Chore::Relay | Chore::Heads if invocation.settings.check().is_err() => Ok(None),
            Chore::Relay => relay::send_unsent(invocation).await.map(again_if),
            Chore::Heads => relay::send_heads(invocation).await.map(again_if),
            Chore::Alerts => alerts::posting::post(invocation).await,
            Chore::Counts => self.write_counts(invocation).await.map(|()| None),
            Chore::Sweep => Ok(Some(self.sweep(invocation))),
            Chore::Watch => {
                let next = conditions::check(invocation).await?;
                self.state().schedule.due_by(Chore::Alerts, invocation.now());
                Ok(next)
            }
            Chore::Retention => {
                Ok(retention::step(invocation).await?.then(|| invocation.now() + RETENTION_PAUSE))
            }
        }
    }

    fn sweep(&self, invocation: &Invocation) -> Time {
        let (settings, now) = (&invocation.settings, invocation.now());
        let delivery: &[_] = match settings.role {
            Role::Producer => &[Chore::Relay, Chore::Heads],
            _ => &[Chore::Round],
        };
        for &chore in delivery.iter().chain(&[Chore::Watch, Chore::Retention]) {
            self.state().schedule.due_by(chore, now);
        }
        // A sweep is also what notices these ages being reached.
        let ages = [settings.streams.default.backlog_alert, settings.streams.default.retention]
            .into_iter()
            .flatten();
        now + ages.map(|age| age.max(Span::seconds(1))).fold(settings.sweep_interval, Span::min)
    }
}
