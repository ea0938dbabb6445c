//! What the unit tests beside the rules share.

use std::rc::Rc;

use futures_channel::oneshot::Receiver;
use serde_json::json;

use super::{Action, Scheduler, Work};
use crate::config::{Deployment, Settings, StreamCode};
use crate::conversation::state::Lease;
use crate::log::Receipt;
use crate::model::envelope::Source;
use crate::model::{ConversationId, Envelope, Result, Time, TurnId, to_raw};
use crate::turns::Attempt;

struct Bare;

impl Deployment for Bare {
    fn has_binding(&self, _: &str) -> bool {
        false
    }

    fn code_for(&self, _: &str) -> StreamCode {
        StreamCode::default()
    }
}

/// One that began at time 0, with these settings.
pub fn scheduler(variables: &[(&str, &str)]) -> Scheduler {
    let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
    let settings = Settings::read(&variable, &Bare);
    settings.check().unwrap();
    Scheduler::new(Rc::new(settings), 0, Time(0))
}

pub fn id(name: &str) -> ConversationId {
    ConversationId::new(name).unwrap()
}

pub fn attempt(conversation: &str, lease: u32) -> Attempt {
    Attempt { id: TurnId::of(&id(conversation), 1, ""), lease: Lease(lease) }
}

pub fn append(scheduler: &mut Scheduler, id: &str) -> Receiver<Result<Vec<Receipt>>> {
    let envelope = Envelope::parse(&to_raw(&json!({ "conversationId": id })), Source::Http);
    scheduler.append(vec![envelope.unwrap()], 1).unwrap()
}

/// The batch that it wants sent now, if there is one.
pub fn commit_in(scheduler: &mut Scheduler, now: Time) -> Option<Work> {
    scheduler.poll(now, false).actions.into_iter().find_map(|action| match action {
        Action::Commit(work) => Some(work),
        _ => None,
    })
}
