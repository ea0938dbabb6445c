//! Events in their sender's own shape. The whole event is the body, and the stream says where in it
//! the key, the seq and the id are.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::config::{Paths, Shape, Stream};
use crate::invocation::Invocation;
use crate::model::body::Unescaped;
use crate::model::envelope::{Content, Stamped, Unstamped, check_key};
use crate::model::order::Order;
use crate::model::{
    Body, Code, ConversationId, Envelope, Field, Fields, Problem, Result, Seq, Time, documents,
    excerpt, limits, to_raw,
};

/// What a stream's shape found in one event.
pub struct Located<'a> {
    stream: &'a Stream,
    shape: &'a Shape,
    event: &'a RawValue,
    /// `{key, seq, id, orderBy}`, in the form that [`OwnCode::locate`](crate::host::OwnCode::locate) gives.
    /// A part that the stream has, and this event lacks, is null.
    found: Box<RawValue>,
    is_rounded: bool,
    now: Time,
}

/// The envelope for an event that did not come on a queue.
pub fn envelope(invocation: &Invocation, stream: &Stream, event: &RawValue) -> Result<Envelope> {
    Located::new(invocation, stream, event)?.envelope(None)
}

/// Finds the value to order by in the body of an envelope, if its stream has `orderBy`. It joins that at `now`.
pub fn with_order(invocation: &Invocation, mut envelope: Envelope, now: Time) -> Result<Envelope> {
    let stream = invocation.settings.streams.of(&envelope.conversation);
    if let Content::Unstamped(message) = &mut envelope.content
        && stream.ordering.is_by_value()
        && message.order.is_none()
    {
        let located = Located { now, ..Located::new(invocation, stream, message.body.as_raw())? };
        let order = located.order()?;
        if message.key.is_none() {
            message.key = Some(located.name("id")?.map_or_else(|| message.body.digest(), as_key));
            message.is_known_by_key = true;
        }
        message.order = order;
    }
    Ok(envelope)
}

/// For an event whose conversation the caller has named. It need not have a key, but not another.
pub fn content_for(
    invocation: &Invocation,
    stream: &Stream,
    key: &str,
    event: &RawValue,
) -> Result<Content> {
    let located = Located::new(invocation, stream, event)?;
    if located.name("key").ok().flatten().is_some_and(|own| own != key) {
        return Err(Problem::invalid("key", "is not the key that the stream finds in this event"));
    }
    located.content(None)
}

/// The events in `text`, which is one event, an array of them or JSON Lines.
pub fn events<'a>(stream: &Stream, text: &'a str) -> Result<Vec<&'a RawValue>> {
    let listed = documents::list(text, "The content is empty. Send an event as JSON.")?;
    if has_arrays_for_events(stream) { documents::split(text) } else { Ok(listed) }
}

/// As much as can be told of an event that was refused.
pub fn identify(
    invocation: &Invocation,
    stream: &Stream,
    event: &RawValue,
) -> Option<(ConversationId, Option<Seq>)> {
    let located = Located::new(invocation, stream, event).ok()?;
    Some((located.conversation().ok()?, located.read("seq", Field::seq).ok().flatten()))
}

const ROUNDED: &str = "is a JavaScript number beyond 2^53, so it has been rounded; send it as a \
                       string, or send the event as JSON text";

impl<'a> Located<'a> {
    pub fn new(invocation: &Invocation, stream: &'a Stream, event: &'a RawValue) -> Result<Self> {
        let name = &stream.name;
        if stream.check_shape().is_err() {
            let detail = format!(
                "The stream \"{name}\" has a bad setting, so nothing was stored. GET /v1/streams \
                 names it."
            );
            return Err(Problem::new(Code::Misconfigured, detail));
        }
        let shape = stream.shape.as_ref().ok_or_else(|| {
            Problem::wrong_state(format!(
                "The stream \"{name}\" has no `keyPath`, so it cannot read events in their \
                 sender's shape. Give it one, or send envelopes to /v1/messages."
            ))
        })?;
        let found = match shape {
            Shape::Paths(Paths { key, seq, id, order }) => {
                let paths = [("key", Some(key)), ("seq", seq.as_ref()), ("id", id.as_ref())];
                let follow = |(part, path): (_, Option<&String>)| Some((part, point(event, path?)));
                let mut found: BTreeMap<_, _> = paths.into_iter().filter_map(follow).collect();
                let values: Vec<_> = order.iter().map(|path| point(event, path)).collect();
                let list = to_raw(&values);
                match values[..] {
                    [] => None,
                    [only] => found.insert("orderBy", only),
                    _ => found.insert("orderBy", Some(&list)),
                };
                to_raw(&found)
            }
            Shape::OwnCode => {
                RawValue::from_string(ask_own_code(invocation, name, event)?).unwrap_or_default()
            }
        };
        Ok(Self { stream, shape, event, found, is_rounded: false, now: invocation.now() })
    }

    /// For an event that came as a JavaScript value. Two keys or ids that were rounded to the same
    /// number would be taken for one.
    pub fn rounded(self, is_rounded: bool) -> Self {
        Self { is_rounded, ..self }
    }

    /// Without a seq it is stamped here, and deduped by its own id, whatever its body. With no id either,
    /// it is known by its body under `orderBy`, and otherwise by `fallback_id`.
    pub fn envelope(&self, fallback_id: Option<&str>) -> Result<Envelope> {
        Ok(Envelope { conversation: self.conversation()?, content: self.content(fallback_id)? })
    }

    fn conversation(&self) -> Result<ConversationId> {
        let key = self.name("key")?.ok_or_else(|| self.lacking("key"))?;
        self.stream.conversation(&key).map_err(|problem| self.blame("key", problem))
    }

    fn content(&self, fallback_id: Option<&str>) -> Result<Content> {
        let body = Body::new("event", self.event)?;
        if let Some(seq) = self.read("seq", read_seq)? {
            return Ok(Content::Stamped(Stamped { body, seq, start: None, parent_seq: None }));
        }
        let order = self.order()?;
        let key = match (self.name("id")?, &order) {
            (None, Some(_)) => Some(body.digest()),
            (id, _) => id.or(fallback_id.map(Into::into)).map(as_key),
        };
        Ok(Content::Unstamped(Unstamped { order, ..Unstamped::event(body, key) }))
    }

    fn order(&self) -> Result<Option<Order>> {
        self.read("orderBy", |field| Order::read("orderBy", field.json, self.now))
    }

    /// The key or the id, as text.
    fn name(&self, part: &'static str) -> Result<Option<String>> {
        let name =
            self.read(part, |field| match self.is_rounded && is_beyond_javascript(field.json) {
                true => Err(Problem::invalid(part, ROUNDED)),
                false => field.name(),
            })?;
        match name {
            Some(name) if name.is_empty() => Err(self.lacking(part)),
            name => Ok(name),
        }
    }

    /// `None` only if the stream has no path or function for `part`.
    fn read<'b, T>(
        &'b self,
        part: &'static str,
        read: impl FnOnce(Field<'b>) -> Result<T>,
    ) -> Result<Option<T>> {
        let fields = Fields::of(&self.found).unwrap_or_default();
        match fields.optional(part, read) {
            Ok(None) if fields.has(part) => Err(self.lacking(part)),
            value => value.map_err(|problem| self.blame(part, problem)),
        }
    }

    fn path(&self, part: &str) -> Option<&str> {
        let Shape::Paths(Paths { key, seq, id, order }) = self.shape else { return None };
        match part {
            "key" => Some(key),
            "seq" => seq.as_deref(),
            "id" => id.as_deref(),
            _ => order.first().filter(|_| order.len() == 1).map(String::as_str),
        }
    }

    fn lacking(&self, part: &str) -> Problem {
        let role = if part == "orderBy" { "value to order by" } else { part };
        let rule = format!("has no value for this event, and the stream needs it as the {role}");
        Problem::invalid(self.path(part).unwrap_or(part), &rule)
    }

    /// Words `problem` again, so that it names the path that the user wrote.
    fn blame(&self, part: &str, problem: Problem) -> Problem {
        problem.restated_for(self.path(part).unwrap_or(part))
    }
}

fn read_seq(field: Field) -> Result<Seq> {
    let rule = "must be a whole number that counts by one within its key; for a timestamp, or a number \
                that jumps, use `orderBy` in place of `seq`";
    field.seq().map_err(|_| Problem::invalid("seq", rule))
}

fn ask_own_code(invocation: &Invocation, stream: &str, event: &RawValue) -> Result<String> {
    let code = invocation.host.own_code().ok_or("it is not in this Worker".to_owned());
    code.and_then(|code| code.locate(stream, event.get())).map_err(|thrown| {
        let thrown = excerpt(&thrown, limits::THROWN_CHARS);
        let detail =
            format!("The stream's `key`, `seq`, `id` or `orderBy` function failed: {thrown}");
        Problem::new(Code::InvalidField, detail)
    })
}

/// Follows a JSON Pointer. `serde_json::Value::pointer` would round long numbers, and cannot read
/// an event that holds half an emoji.
fn point<'a>(event: &'a RawValue, pointer: &str) -> Option<&'a RawValue> {
    pointer.split('/').skip(1).try_fold(event, |json, step| match documents::elements(json) {
        Some(elements) => elements.get(step.parse::<usize>().ok()?).copied(),
        None => {
            let step = step.replace("~1", "/").replace("~0", "~");
            let members: BTreeMap<Unescaped, &RawValue> = serde_json::from_str(json.get()).ok()?;
            members.into_iter().find_map(|(name, value)| (name.lossy() == step).then_some(value))
        }
    })
}

/// As with a `keyPath` of `/0`. In any other stream, an array is a list of events.
fn has_arrays_for_events(stream: &Stream) -> bool {
    let Some(Shape::Paths(Paths { key, .. })) = &stream.shape else { return false };
    key.split('/').nth(1).is_some_and(|step| step.parse::<usize>().is_ok())
}

fn is_beyond_javascript(json: &RawValue) -> bool {
    json.get().parse::<f64>().is_ok_and(|number| number.abs() > limits::MAX_SEQ as f64)
}

/// The sender cannot be asked for another id, so one that is too long for a key, or is not
/// printable, is known by its digest.
fn as_key(id: String) -> String {
    check_key(id.clone()).unwrap_or_else(|_| format!("sha256:{:x}", Sha256::digest(id)))
}
