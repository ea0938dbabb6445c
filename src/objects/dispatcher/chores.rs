//! What each chore does. Each returns when it is next due.

use std::rc::Rc;

use super::Dispatcher;
use super::schedule::Chore;
use crate::host::App;
use crate::model::problem::Result;
use crate::model::settings::Delivery;
use crate::model::time::{Span, Time};
use crate::ops::{alerts, conditions, retention};
use crate::producer::{queue, relay};

/// Leaves D1 to other work between steps of deleting.
const RETENTION_PAUSE: Span = Span(100);

impl Dispatcher {
    pub(super) async fn run(self: &Rc<Self>, app: &App, chore: Chore) -> Result<Option<Time>> {
        let again_if = |more: bool| more.then(|| app.now());
        match chore {
            Chore::Round => self.round(app).await,
            Chore::Notices => {
                // Not sent again after a failure: the round that stamped has seen the messages.
                let stamps = Vec::from_iter(std::mem::take(&mut self.state().stamps));
                queue::send_stamps(app, &stamps).await.map(|()| None)
            }
            Chore::Relay | Chore::Heads if app.settings.check().is_err() => Ok(None),
            Chore::Relay => relay::send_unsent(app).await.map(again_if),
            Chore::Heads => relay::send_heads(app).await.map(again_if),
            Chore::Alerts => alerts::post(app).await,
            Chore::Counts => self.write_counts(app).await.map(|()| None),
            Chore::Sweep => Ok(Some(self.sweep(app))),
            Chore::Watch => {
                let next = conditions::check(app).await?;
                self.state().schedule.by(Chore::Alerts, app.now());
                Ok(next)
            }
            Chore::Retention => {
                Ok(retention::step(app).await?.then(|| app.now() + RETENTION_PAUSE))
            }
        }
    }

    fn sweep(&self, app: &App) -> Time {
        let (settings, now) = (&app.settings, app.now());
        let delivery: &[_] = match settings.delivery {
            Delivery::Queue => &[Chore::Relay, Chore::Heads],
            _ => &[Chore::Round],
        };
        for &chore in delivery.iter().chain(&[Chore::Watch, Chore::Retention]) {
            self.state().schedule.by(chore, now);
        }
        // A sweep is also what notices these ages being reached.
        let ages = [settings.backlog_alert, settings.retention].into_iter().flatten();
        now + ages.map(|age| age.max(Span::seconds(1))).fold(settings.sweep_interval, Span::min)
    }
}
