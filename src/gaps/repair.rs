//! Fetching missing messages back from their source.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::config::{Endpoint, Level, SOURCE_PATH, Source, Stream, Target};
use crate::invocation::Invocation;
use crate::log::shapes;
use crate::memory::Room;
use crate::model::envelope::{self, Content};
use crate::model::{
    ConversationId, Envelope, Fields, Seq, SeqRange, Span, Tally, documents, limits, to_json,
};
use crate::{log, webhook};

/// What a source is asked for.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MissingSeqs {
    pub conversation_id: ConversationId,
    #[serde(flatten)]
    pub seqs: SeqRange,
}

/// Asks once, and stores what comes. `None` if the source failed, or did not answer within `limit`.
pub async fn ask(invocation: &Invocation, wanted: &MissingSeqs, limit: Span) -> Option<Tally> {
    let stream = invocation.settings.streams.of(&wanted.conversation_id);
    let repair = async {
        let fetched = invocation.within(limit, fetch(invocation, stream, wanted)).await;
        let (envelopes, _room) = fetched.ok_or("it did not answer in time")??;
        store(invocation, wanted, envelopes).await
    };
    let log_failure = |cause: &String| {
        let fields = json!({ "conversationId": wanted.conversation_id, "cause": cause });
        invocation.log(Level::Warn, "source_failed", fields);
    };
    repair.await.inspect_err(log_failure).ok()
}

/// Whether the stream's source is a producer Worker that still has some of the conversation's messages. Any
/// other source is asked only for `seq`. It fails if the source does, since that may be a producer.
pub async fn is_kept_by_producer(
    invocation: &Invocation,
    id: &ConversationId,
    seq: Seq,
) -> Result<bool, String> {
    /// What a producer Worker answers.
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Kept {
        producer: bool,
        messages: Vec<IgnoredAny>,
    }
    let Some(Source::Endpoint(endpoint)) = &invocation.settings.streams.of(id).gaps.source else {
        return Ok(false);
    };
    if matches!(&endpoint.target, Target::Url(url) if !url.ends_with(SOURCE_PATH)) {
        return Ok(false);
    }
    let ask = async |seqs| {
        let wanted = MissingSeqs { conversation_id: id.clone(), seqs };
        let answer =
            invocation.within(limits::BATCH_TIMEOUT, post(invocation, endpoint, &wanted)).await;
        match answer.ok_or("it did not answer in time")?? {
            (200..300 | 404, bytes, _) => Ok(serde_json::from_slice(&bytes).unwrap_or_default()),
            (status, ..) => Err(format!("it answered HTTP {status}")),
        }
    };
    let Kept { producer, messages } = ask(SeqRange::new(seq, seq)).await?;
    if !producer || !messages.is_empty() {
        return Ok(producer);
    }
    let Kept { producer, messages } = ask(SeqRange::new(Seq(0), Seq(limits::MAX_SEQ))).await?;
    producer.then_some(!messages.is_empty()).ok_or_else(|| "its answer could not be read".into())
}

/// What the source sent, with `None` for each item that is not a message.
type Fetched = (Vec<Option<Envelope>>, Option<Room>);

/// An error is safe to log: it has nothing of the source's own text or address.
async fn fetch(
    invocation: &Invocation,
    stream: &Stream,
    wanted: &MissingSeqs,
) -> Result<Fetched, String> {
    match (&stream.gaps.source, invocation.host.own_code()) {
        (Some(Source::Endpoint(endpoint)), _) => {
            let (status, bytes, room) = post(invocation, endpoint, wanted).await?;
            if !(200..300).contains(&status) {
                return Err(format!("it answered HTTP {status}"));
            }
            // Where the stream has a shape, the source may give events in it.
            let read = |json: &RawValue| {
                let envelope =
                    read_envelope(json).filter(|it| it.conversation == wanted.conversation_id);
                envelope.or_else(|| shapes::envelope(invocation, stream, json).ok())
            };
            let envelopes = envelopes_in(&bytes, read)
                .ok_or(r#"its answer is not {"messages": [envelopes]}"#)?;
            Ok((envelopes, Some(room)))
        }
        (Some(Source::OwnCode), Some(code)) => {
            let key = stream.key_of(&wanted.conversation_id);
            let text = code.fetch_missing(&stream.name, key, wanted.seqs).await;
            let text = text.map_err(|_| "fetchMissing threw")?;
            let events: Vec<&RawValue> =
                serde_json::from_str(&text).map_err(|_| "fetchMissing did not give an array")?;
            let read = |event: &RawValue| match stream.shape {
                Some(_) => shapes::envelope(invocation, stream, event).ok(),
                None => read_envelope(event),
            };
            Ok((events.into_iter().take(limits::BATCH_ENVELOPES).map(read).collect(), None))
        }
        _ => Err("the stream has no source".into()),
    }
}

async fn post(
    invocation: &Invocation,
    endpoint: &Endpoint,
    wanted: &MissingSeqs,
) -> Result<(u16, Vec<u8>, Room), String> {
    let now = invocation.now();
    let body = webhook::event("missing", format_args!(r#""data":{}"#, to_json(wanted)), now);
    let post = webhook::post(endpoint, &format!("missing_{}", invocation.nonce()), body, now);
    let answer = invocation.host.post(post).await.map_err(|_| "it could not be reached")?;
    let most = limits::REQUEST_BYTES;
    let read = invocation.isolate.answers.read(&*invocation.host, answer.content, most).await;
    let (bytes, room) =
        read.map_err(|_| format!("its answer broke off, or is over {most} bytes"))?;
    Ok((answer.status, bytes, room))
}

fn envelopes_in(
    answer: &[u8],
    read: impl Fn(&RawValue) -> Option<Envelope>,
) -> Option<Vec<Option<Envelope>>> {
    let text = documents::decode(answer).ok()?;
    let fields = Fields::of(documents::at_most_one(&text).ok()??)?;
    let messages = documents::elements(fields.get("messages").ok()??.json)?;
    Some(messages.into_iter().take(limits::BATCH_ENVELOPES).map(read).collect())
}

fn read_envelope(json: &RawValue) -> Option<Envelope> {
    Envelope::parse(json, envelope::Source::Queue).ok()
}

/// A source is trusted only for what it was asked.
async fn store(
    invocation: &Invocation,
    wanted: &MissingSeqs,
    sent: Vec<Option<Envelope>>,
) -> Result<Tally, String> {
    let MissingSeqs { conversation_id: id, seqs } = wanted;
    let was_asked_for = |envelope: &Envelope| match &envelope.content {
        Content::Stamped(it) => {
            envelope.conversation == *id && (seqs.from_seq..=seqs.to_seq).contains(&it.seq)
        }
        _ => false,
    };
    let count = sent.len();
    let envelopes: Vec<_> = sent.into_iter().flatten().filter(was_asked_for).collect();
    if envelopes.len() < count {
        let fields = json!({ "conversationId": id, "count": count - envelopes.len() });
        invocation.log(Level::Warn, "source_envelopes_refused", fields);
    }
    let appended = log::append(invocation, log::Sender::Inorder, &envelopes, &|_, _| ()).await;
    let written = appended.map_err(|_| "its answer could not be stored")?;
    let tally = written.tally;
    written
        .into_verdict()
        .map_err(|problem| format!("its answer was refused as {}", problem.code.name()))?;
    Ok(Tally { repaired: tally.appended - tally.late, duplicates: 0, ..tally })
}
