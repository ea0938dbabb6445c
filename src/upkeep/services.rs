//! The work that goes on beside the rounds. Each service takes one step, and says when it is due again.

use super::{conditions, rebuild, retention};
use crate::alerts;
use crate::config::{Role, Settings};
use crate::consumer::{releasing, waiting};
use crate::invocation::Invocation;
use crate::log::stops;
use crate::model::{News, Result, Span, Time};
use crate::outbox::relay;
use crate::turns::streams;

/// Leaves D1 to other work between the steps of a long job.
const STEP_PAUSE: Span = Span(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    /// Appends the follow-ups that are due.
    FollowUps,
    Rebuild,
    /// Moves conversations to their new streams.
    Relabel,
    /// Tries again the rejects and the keys that wait for a setting.
    Resume,
    /// In a producer Worker: sends stored messages that have not reached the queue yet.
    Relay,
    /// In a producer Worker: sends the `headSeq` of each conversation that has gone quiet.
    Heads,
    LogAlerts,
    PostAlerts,
    /// Calls `onAlert`.
    HandAlerts,
    /// The canary, and the alerts for backlog and storage.
    Conditions,
    Retention,
}

impl Service {
    /// Those that each sweep runs.
    pub fn swept(settings: &Settings) -> impl Iterator<Item = Self> + use<> {
        let for_role = match settings.role {
            Role::Producer => [Self::Relay, Self::Heads],
            Role::All => [Self::Relabel, Self::Resume],
        };
        let rebuilds =
            settings.role == Role::All && settings.streams.iter().any(|it| it.code.resets);
        [Self::Conditions, Self::Retention]
            .into_iter()
            .chain(for_role)
            .chain(rebuilds.then_some(Self::Rebuild))
    }

    /// Adds to `news` what each database's dispatcher must be told, even if it then fails.
    pub async fn run(
        self,
        invocation: &Invocation,
        news: &mut Vec<(Invocation, News)>,
    ) -> Result<Option<Time>> {
        let after = |wait: Span| move |has_more: bool| has_more.then(|| invocation.now() + wait);
        let work_anywhere = |has_work: bool| {
            let streams = invocation.settings.streams.iter().map(|it| it.name.clone()).collect();
            has_work.then(|| (invocation.clone(), News { streams, ..News::default() }))
        };
        match self {
            Self::FollowUps => {
                let sent = releasing::follow_ups(invocation, news).await;
                // The next round says when more are due.
                news.push((invocation.clone(), News::default()));
                sent.map(|()| None)
            }
            Self::Rebuild => {
                let progress = rebuild::step(invocation).await?;
                news.extend(work_anywhere(progress.has_queued_turns));
                Ok(progress.again_after.map(|wait| invocation.now() + wait))
            }
            Self::Relabel => {
                let (moved, has_more) = streams::relabel(invocation).await?;
                news.extend(work_anywhere(moved > 0));
                Ok(after(STEP_PAUSE)(has_more))
            }
            Self::Resume => {
                news.extend(work_anywhere(stops::end_those_from_zero(invocation).await?));
                let mut resumed = waiting::resume(invocation).await?;
                let has_more = !resumed.is_empty();
                news.append(&mut resumed);
                Ok(after(STEP_PAUSE)(has_more))
            }
            Self::Relay | Self::Heads if invocation.settings.check().is_err() => Ok(None),
            Self::Relay => relay::send_unsent(invocation).await.map(after(Span::ZERO)),
            Self::Heads => relay::send_heads(invocation).await.map(after(Span::ZERO)),
            Self::LogAlerts => alerts::telling::log(invocation).await,
            Self::HandAlerts => alerts::telling::hand_over(invocation).await,
            Self::PostAlerts => alerts::posting::post(invocation).await,
            Self::Conditions => conditions::check(invocation).await,
            Self::Retention => retention::step(invocation).await.map(after(STEP_PAUSE)),
        }
    }
}
