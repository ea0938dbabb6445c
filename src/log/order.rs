//! Order without a counter. An event of a stream with `orderBy` is held for the stream's window,
//! and stamped as it is released. From then on it is a message like any other.
//!
//! A key's mark is the highest value that it has released. An event below that is stale.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Sender;
use super::plan::{Ledger, Plan, Status};
use crate::config::{OnStale, Ordering};
use crate::invocation::Invocation;
use crate::model::envelope::Unstamped;
use crate::model::order::Order;
use crate::model::{ConversationId, Envelope, Problem, Result, Span, Urgency};
use crate::store::{Batch, sql};

/// The `source` of the reject of an event that inorder has taken for a conversation. Neither part can
/// hold a line break.
pub fn reject_source(id: &ConversationId, key: Option<&str>) -> String {
    format!("taken/{id}\n{}", key.unwrap_or_default())
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mark {
    kind: String,
    /// `None` until an event has been released.
    highest: Option<Order>,
}

/// What [`Plan::place_in_order`] makes of an event.
pub(super) enum Place {
    Stamp { is_stale: bool },
    Aside(Status),
}

/// An event that gets no seq for now.
pub(super) struct SetAside<'a> {
    pub id: &'a ConversationId,
    pub message: &'a Unstamped,
    order: &'a Order,
    /// The value that it lost to, if it is stale. Otherwise it is held.
    lost_to: Option<String>,
}

impl<'a> Plan<'a> {
    pub(super) fn place_in_order(
        &mut self,
        id: &'a ConversationId,
        ledger: &mut Ledger,
        message: &'a Unstamped,
    ) -> Result<Place> {
        let (Some(order), Ordering::Value { window, on_stale }) =
            (&message.order, self.settings.streams.of(id).ordering)
        else {
            return Ok(Place::Stamp { is_stale: false });
        };
        ledger.is_mark_changed |= ledger.state.mark.is_none();
        let mark =
            ledger.state.mark.get_or_insert_with(|| Mark { kind: order.kind(), highest: None });
        order.require_kind(&mark.kind)?;

        let highest = mark.highest.as_ref();
        let lost_to =
            highest.filter(|highest| order.sort < highest.sort).map(|it| it.value.clone());
        let is_due = message.is_released || window == Span::ZERO;
        let status = match (&lost_to, on_stale) {
            (Some(_), OnStale::Keep) => Status::Stale,
            (Some(_), OnStale::Deliver) => return Ok(Place::Stamp { is_stale: true }),
            (None, _) if !is_due => Status::Held,
            (None, _) => {
                ledger.ties += i64::from(highest.is_some_and(|highest| order.sort == highest.sort));
                mark.highest = Some(order.clone());
                // The mark moves only with the head, so this guards it too.
                (ledger.is_mark_changed, ledger.needs_exact_head) = (true, true);
                return Ok(Place::Stamp { is_stale: false });
            }
        };
        ledger.holds |= status == Status::Held;
        self.set_aside(SetAside { id, message, order, lost_to });
        Ok(Place::Aside(status))
    }

    /// Goes after the guard on the conversations.
    pub(super) fn write_order(&mut self, batch: &mut Batch) {
        drop_released(batch, self.released.iter().copied());
        if self.sender == Sender::Inorder && self.released.is_empty() {
            let stamped = self.messages.iter().map(|it| (it.id, it.key));
            let aside = self.aside.iter().map(|it| (it.id, it.message.key.as_deref()));
            let follow_ups = stamped.chain(aside).filter(|(_, key)| key.is_some());
            batch.add_for_each(follow_ups, |events| sql!(erased_guard, events));
        }
        self.write_held(batch);
        self.write_stale(batch);

        let marks = self.ledgers.iter().filter(|(_, ledger)| ledger.is_mark_changed);
        let marks = marks.map(|(id, ledger)| (id, &ledger.state.mark));
        batch.add_for_each(marks, |marks| sql!(marks_save, marks));

        let tied: Vec<_> = self.ledgers.iter().filter(|(_, ledger)| ledger.ties > 0).collect();
        for (stream, tied) in self.by_stream(&tied, |(id, _)| id) {
            let ties: i64 = tied.iter().map(|(_, ledger)| ledger.ties).sum();
            batch.add(sql!(ties_add, stream = &stream.name, ties));
        }
    }

    fn write_held(&mut self, batch: &mut Batch) {
        let held: Vec<_> = self.aside.iter().filter(|it| it.lost_to.is_none()).collect();
        let (now, mut urgency) = (self.now, self.urgency);
        for (stream, events) in self.by_stream(&held, |it| it.id) {
            let mut through = BTreeMap::<_, &str>::new();
            for SetAside { id, order, .. } in events.iter().copied() {
                let highest = through.entry(id).or_default();
                *highest = order.sort.as_str().max(highest);
            }
            let (name, count) = (&stream.name, events.len());
            batch.add_for_each(through.keys(), |ids| {
                sql!(hold_conversations, ids, stream = name, now)
            });
            batch.add_for_each(&through, |through| {
                sql!(window_open, stream = name, now, count, through)
            });
            let rows =
                events.iter().enumerate().map(|(place, SetAside { id, message, order, .. })| {
                    (id, &order.sort, &message.key, place, &order.value, &message.body)
                });
            batch.add_for_each(rows, |events| sql!(hold_events, events, now));
            urgency = urgency.min(Urgency::within(stream.gaps.timeout));
        }
        self.urgency = urgency;
    }

    fn write_stale(&mut self, batch: &mut Batch) {
        let now = self.now;

        let stale: Vec<_> = self.aside.iter().filter(|it| it.lost_to.is_some()).collect();
        for (stream, events) in self.by_stream(&stale, |it| it.id) {
            let rows = events.iter().map(|SetAside { id, message, order, lost_to }| {
                let source = format!("{}@{}", reject_source(id, message.key.as_deref()), stream.name);
                let (value, lost_to) = (&order.value, lost_to.as_deref().unwrap_or_default());
                let text = format!(
                    "Its value {value} sorts before {lost_to}, which this key had released already. \
                     To deliver it after all, lower the key's mark and retry it.");
                (source, id, text, &message.body)
            });
            let stream = &stream.name;
            batch.add_for_each(rows, |events| sql!(stale_keep, events, stream, now));
            let text = format!(
                "The stream \"{stream}\" has stale events: each came after a newer one of its key had \
                 been released. They are kept as rejects, and not delivered. If there are many, lengthen \
                 `reorderWindow`."
            );
            batch.add(sql!(
                alert_daily,
                kind = "stale",
                stream,
                text,
                now,
                since = now - Span::days(1)
            ));
        }
        if !stale.is_empty() {
            self.tally.rejects += stale.len() as i64;
            self.urgency = Urgency::Now;
        }
    }
}

/// Ends the hold on those of `envelopes` that were held. The guard keeps an erase from being undone.
pub fn drop_released<'a>(batch: &mut Batch, envelopes: impl Iterator<Item = &'a Envelope>) {
    let row = |envelope: &'a Envelope| {
        let message = envelope.unstamped().filter(|message| message.is_released)?;
        Some((&envelope.conversation, envelope.sort_key()?, &message.key))
    };
    let released: Vec<_> = envelopes.filter_map(row).collect();
    batch.add_for_each(&released, |released| sql!(held_guard, released));
    batch.add_for_each(&released, |released| sql!(held_delete, released));
}

/// Lets events from `to` on be delivered again. With `None`, any may.
pub async fn lower_mark(
    invocation: &Invocation,
    id: &ConversationId,
    to: Option<Order>,
) -> Result<()> {
    let mark: Option<Mark> = invocation.first(sql!(mark_read, id)).await?;
    let mark = mark.ok_or_else(|| {
        Problem::wrong_state("This key has had no event with `orderBy`, so it has no mark.")
    })?;
    if let Some(to) = &to {
        to.require_kind(&mark.kind).map_err(|problem| problem.restated_for("to"))?;
        if mark.highest.is_none_or(|highest| highest.sort < to.sort) {
            return Err(Problem::invalid(
                "to",
                "is above the key's mark, which can only be lowered",
            ));
        }
    }
    let (sort, value) = to.map(|to| (to.sort, to.value)).unzip();
    Ok(invocation.execute(sql!(mark_lower, id, sort, value)).await?)
}
