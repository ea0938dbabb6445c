//! Events that inorder has kept for later: those held for a reorder window, and follow-ups. When
//! their time comes they go in as a queue batch does, so each is judged alone and a bad one is a reject.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::decode::{Encoding, Item};
use super::intake;
use super::write::Writer;
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::log::Sender;
use crate::log::order::reject_source;
use crate::log::shapes;
use crate::model::envelope::{Content, Unstamped};
use crate::model::order::Order;
use crate::model::{Body, ConversationId, Envelope, News, Problem, Result, Time, limits, to_json};
use crate::store::{Batch, sql};

/// Events, and bytes of them, that one step releases.
const STEP: usize = limits::BATCH_ENVELOPES;
const STEP_BYTES: i64 = 1_000_000;
/// Windows, and events in them or follow-ups, that are released together.
const MOST_WINDOWS: usize = 200;
const MOST_EVENTS: usize = 10 * STEP;

/// The events that one write held.
#[derive(Deserialize)]
struct Window {
    position: i64,
    events: usize,
    through: Vec<(ConversationId, String)>,
}

#[derive(Deserialize)]
struct Due {
    /// Only a follow-up has these two.
    #[serde(default)]
    position: i64,
    #[serde(default)]
    due_at: Time,
    conversation: ConversationId,
    key: String,
    body: Body,
    /// Only a held event has one.
    order: Option<Order>,
}

/// Releases some of the events that have been held since `opened_by`, each after all of its key that
/// sort before it.
///
/// Where there are more than a step's worth, each step takes all the events of some of the keys. A key's row
/// and its mark are then written once, and not at every step.
pub async fn held(invocation: &Invocation, stream: &Stream, opened_by: Time) -> Result<News> {
    let query = sql!(windows_ended, stream = &stream.name, opened_by, step = MOST_WINDOWS);
    let (mut positions, mut through, mut events) = (Vec::new(), BTreeMap::new(), 0);
    for window in invocation.all::<Window>(query).await? {
        if events + window.events > MOST_EVENTS && !positions.is_empty() {
            break;
        }
        events += window.events;
        positions.push(window.position);
        for (id, sort) in window.through {
            let highest: &mut String = through.entry(id).or_default();
            *highest = sort.max(std::mem::take(highest));
        }
    }

    let through = Vec::from_iter(through);
    let keys_per_step = (through.len() * STEP / events.max(STEP)).max(1);
    let mut writer = Writer::new(invocation.clone(), Sender::Inorder, None);
    for keys in through.chunks(keys_per_step).take_while(|_| !invocation.is_spent()) {
        let query = sql!(held_through, through = to_json(keys), step = STEP, bytes = STEP_BYTES);
        let items: Vec<_> =
            invocation.all::<Due>(query).await?.into_iter().map(|it| it.item(invocation)).collect();
        if !writer.write(&Vec::from_iter(items.iter().enumerate())).await.is_empty() {
            return Err(Problem::unavailable("held events could not be released"));
        }
    }
    invocation.execute(sql!(windows_close, positions = to_json(&positions))).await?;
    Ok(writer.news)
}

/// Appends some of the follow-ups that are due, each in its conversation's database, and adds to `news`. It
/// fails if none got through.
///
/// Each is deleted only afterwards, and its idempotency key makes a second append harmless.
pub async fn follow_ups(invocation: &Invocation, news: &mut Vec<(Invocation, News)>) -> Result<()> {
    let mut writers: Vec<_> =
        invocation.databases().map(|there| Writer::new(there, Sender::Inorder, None)).collect();
    let sent = send_follow_ups(invocation, &mut writers).await;
    news.extend(writers.into_iter().map(|it| (it.invocation, it.news)));
    sent
}

/// Reads on past those that are stuck, so that a database that is down holds up no follow-up for another.
async fn send_follow_ups(invocation: &Invocation, writers: &mut [Writer<'_>]) -> Result<()> {
    let (now, mut after) = (invocation.now(), None);
    let (mut sent, mut stuck) = (Vec::new(), BTreeSet::new());
    while !invocation.is_spent() {
        let (due_at, position, key) = after.take().unwrap_or((Time(0), 0, String::new()));
        let query =
            sql!(follow_ups_due, now, due_at, position, key, step = STEP, bytes = STEP_BYTES);
        let mut due: Vec<Due> = invocation.all(query).await?;
        let Some(last) = due.last() else { break };
        after = Some((last.due_at, last.position, last.key.clone()));
        // None may overtake an earlier one to the same key.
        due.retain(|it| !stuck.contains(&it.conversation));

        let rows: Vec<_> =
            due.iter().map(|it| (it.conversation.clone(), it.position, it.key.clone())).collect();
        let items: Vec<_> =
            due.into_iter().map(|event| event.item(invocation)).enumerate().collect();
        let (by_database, unplaced) = intake::store(invocation, writers, &items).await;
        for (place, (conversation, position, key)) in rows.into_iter().enumerate() {
            match by_database.iter().chain([&unplaced]).any(|unsent| unsent.contains(&place)) {
                true => drop(stuck.insert(conversation)),
                false => sent.push((position, key)),
            }
        }
        if stuck.is_empty() || sent.len() >= MOST_EVENTS {
            break;
        }
    }
    if sent.is_empty() && !stuck.is_empty() {
        return Err(Problem::unavailable("follow-ups could not be appended"));
    }
    // Only now, since each page is found by the last row of the one before.
    let mut batch = Batch::default();
    batch.add_for_each(&sent, |sent| sql!(follow_ups_delete, sent));
    Ok(invocation.run(batch).await.map(drop)?)
}

impl Due {
    fn item(self, invocation: &Invocation) -> Item {
        let Self { conversation, key, body, order, .. } = self;
        let (source, payload) = (reject_source(&conversation, Some(&key)), body.as_str().into());
        let (identity, stream) = (
            Some((conversation.clone(), None)),
            Some(invocation.settings.streams.of(&conversation).clone()),
        );
        let is_released = order.is_some();
        let content = Content::Unstamped(Unstamped {
            order,
            is_released,
            ..Unstamped::event(body, Some(key))
        });
        let envelope =
            shapes::with_order(invocation, Envelope { conversation, content }, invocation.now());
        Item {
            source,
            stream,
            is_tired: false,
            envelope,
            identity,
            encoding: Encoding::Json,
            payload,
            is_rounded: false,
        }
    }
}
