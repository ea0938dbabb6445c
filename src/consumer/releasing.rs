//! Events that inorder has kept for later: those held for a reorder window, and follow-ups. When
//! their time comes they go in as a queue batch does, so each is judged alone and a bad one is a reject.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::decode::{Encoding, Item};
use super::write::Writer;
use super::{intake, shapes};
use crate::config::Stream;
use crate::invocation::Invocation;
use crate::log::Sender;
use crate::log::order::reject_source;
use crate::model::body::Body;
use crate::model::envelope::{Content, Envelope, Unstamped};
use crate::model::ids::ConversationId;
use crate::model::news::News;
use crate::model::order::Order;
use crate::model::problem::{Problem, Result};
use crate::model::time::Time;
use crate::model::{limits, to_json};
use crate::store::sql;

/// Events, and bytes of them, that one step releases.
const STEP: usize = limits::BATCH_ENVELOPES;
const STEP_BYTES: i64 = 1_000_000;
const WINDOWS_PER_STEP: usize = 100;

/// The events that one write held.
#[derive(Deserialize)]
struct Window {
    position: i64,
    events: usize,
    through: Vec<(ConversationId, String)>,
}

#[derive(Deserialize)]
struct Due {
    /// Only a follow-up has one.
    #[serde(default)]
    position: i64,
    conversation: ConversationId,
    key: String,
    body: Body,
    /// Only a held event has one.
    order: Option<Order>,
}

/// Releases some of the events that have been held since `opened_by`, each after all of its key that
/// sort before it.
pub async fn held(invocation: &Invocation, stream: &Stream, opened_by: Time) -> Result<News> {
    let query = sql!(windows_ended, stream = &stream.name, opened_by, step = WINDOWS_PER_STEP);
    let (mut positions, mut through, mut events) = (Vec::new(), BTreeMap::new(), 0);
    for window in invocation.all::<Window>(query).await? {
        events += window.events;
        if events > STEP && !positions.is_empty() {
            break;
        }
        positions.push(window.position);
        for (id, sort) in window.through {
            let highest: &mut String = through.entry(id).or_default();
            *highest = sort.max(std::mem::take(highest));
        }
    }

    let through = to_json(&Vec::from_iter(through));
    let due: Vec<Due> =
        invocation.all(sql!(held_through, through, step = STEP, bytes = STEP_BYTES)).await?;
    let items: Vec<_> = due.into_iter().map(|event| event.item(invocation)).collect();
    let mut writer = Writer::new(invocation.clone(), Sender::Inorder, None);
    if !writer.write(&Vec::from_iter(items.iter().enumerate())).await.is_empty() {
        return Err(Problem::unavailable("held events could not be released"));
    }
    invocation.execute(sql!(windows_close, positions = to_json(&positions))).await?;
    Ok(writer.news)
}

/// Appends some of the follow-ups that are due, each in its conversation's database. Returns the news
/// for each database, and whether all got through.
///
/// Each is deleted only afterwards, and its idempotency key makes a second append harmless.
pub async fn follow_ups(invocation: &Invocation) -> Result<(Vec<(Invocation, News)>, bool)> {
    let query = sql!(follow_ups_due, now = invocation.now(), step = STEP, bytes = STEP_BYTES);
    let due: Vec<Due> = invocation.all(query).await?;
    let rows: Vec<_> = due.iter().map(|it| (it.position, it.key.clone())).collect();
    let items: Vec<_> = due.into_iter().map(|event| event.item(invocation)).enumerate().collect();

    let mut writers: Vec<_> =
        invocation.databases().map(|there| Writer::new(there, Sender::Inorder, None)).collect();
    let (by_database, unplaced) = intake::store(invocation, &mut writers, &items).await;
    let is_sent =
        |place: &usize| !by_database.iter().chain([&unplaced]).any(|it| it.contains(place));
    let sent: Vec<_> =
        rows.iter().enumerate().filter(|(place, _)| is_sent(place)).map(|(_, row)| row).collect();
    if !sent.is_empty() {
        invocation.execute(sql!(follow_ups_delete, sent = to_json(&sent))).await?;
    }
    Ok((writers.into_iter().map(|it| (it.invocation, it.news)).collect(), sent.len() == rows.len()))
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
        let message = Unstamped {
            body,
            key: Some(key),
            is_known_by_key: true,
            order,
            is_released,
            ..Unstamped::default()
        };
        let envelope = shapes::with_order(
            invocation,
            Envelope { conversation, content: Content::Unstamped(message) },
        );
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
