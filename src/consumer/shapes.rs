//! Events in their sender's own shape. The whole event is the body, and the stream says where in it
//! the key, the seq and the id are.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::config::{Shape, Stream};
use crate::invocation::Invocation;
use crate::model::body::{Body, Unescaped};
use crate::model::envelope::{Content, Envelope, Stamped, Unstamped, check_key};
use crate::model::fields::{Field, Fields};
use crate::model::ids::{ConversationId, Seq};
use crate::model::problem::{Code, Problem, Result};
use crate::model::{documents, excerpt, limits, to_raw};

/// How much is kept of what the user's own function threw.
const THROWN_CHARS: usize = 300;

/// What a stream's shape found in one event.
struct Located<'a> {
    shape: &'a Shape,
    /// `{key, seq, id}`, in the form that [`OwnCode::locate`](crate::host::OwnCode::locate) gives.
    /// A part that the stream has, and this event lacks, is null.
    found: Box<RawValue>,
}

/// The envelope for one event. Without a seq it is stamped on arrival, and deduped by its own id or
/// else by `fallback_id`, whatever its body.
pub fn envelope(
    invocation: &Invocation,
    stream: &Stream,
    event: &RawValue,
    fallback_id: Option<&str>,
) -> Result<Envelope> {
    let located = Located::new(invocation, stream, event)?;
    let conversation = located.conversation(stream)?;
    Ok(Envelope { conversation, content: located.content(event, fallback_id)? })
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
    located.content(event, None)
}

/// The events in `text`, which is one event, an array of them or JSON Lines.
pub fn events<'a>(stream: &Stream, text: &'a str) -> Result<Vec<&'a RawValue>> {
    let listed = documents::list(text, "The content is empty. Send an event as JSON.")?;
    if has_arrays_for_events(stream) { documents::split(text) } else { Ok(listed) }
}

/// For an event that came as a JavaScript value. Two keys or ids that were rounded to the same
/// number would be taken for one.
pub fn refuse_rounded(stream: &Stream, event: &RawValue) -> Result<()> {
    let Some(Shape::Paths { key, seq, id }) = &stream.shape else { return Ok(()) };
    let mut paths = [key].into_iter().chain(id.iter().filter(|_| seq.is_none()));
    match paths.find(|path| point(event, path).is_some_and(is_beyond_javascript)) {
        Some(path) => Err(Problem::invalid(path, ROUNDED)),
        None => Ok(()),
    }
}

/// As much as can be told of an event that was refused.
pub(super) fn identify(
    invocation: &Invocation,
    stream: &Stream,
    event: &RawValue,
) -> Option<(ConversationId, Option<Seq>)> {
    let located = Located::new(invocation, stream, event).ok()?;
    Some((located.conversation(stream).ok()?, located.read("seq", Field::seq).ok().flatten()))
}

/// Whether a bad setting leaves it in doubt how this stream's events are to be stored.
pub(super) fn is_in_doubt(stream: &Stream) -> bool {
    stream.check_shape().is_err()
}

const ROUNDED: &str = "is a JavaScript number beyond 2^53, so it has been rounded; send it as a \
                       string, or send the event as JSON text";

impl<'a> Located<'a> {
    fn new(invocation: &Invocation, stream: &'a Stream, event: &RawValue) -> Result<Self> {
        let name = &stream.name;
        if is_in_doubt(stream) {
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
            Shape::Paths { key, seq, id } => {
                let paths = [("key", Some(key)), ("seq", seq.as_ref()), ("id", id.as_ref())];
                let follow = |(part, path): (_, Option<&String>)| Some((part, point(event, path?)));
                to_raw(&paths.into_iter().filter_map(follow).collect::<BTreeMap<_, _>>())
            }
            Shape::OwnCode => {
                RawValue::from_string(ask_own_code(invocation, name, event)?).unwrap_or_default()
            }
        };
        Ok(Self { shape, found })
    }

    fn conversation(&self, stream: &Stream) -> Result<ConversationId> {
        let key = self.name("key")?.ok_or_else(|| self.lacking("key"))?;
        ConversationId::new(&format!("{}{key}", stream.prefix))
            .map_err(|problem| self.blame("key", &problem))
    }

    fn content(&self, event: &RawValue, fallback_id: Option<&str>) -> Result<Content> {
        let body = Body::new("event", event)?;
        Ok(match self.read("seq", Field::seq)? {
            Some(seq) => Content::Stamped(Stamped { body, seq, start: None, parent_seq: None }),
            None => {
                let id = self.name("id")?.or(fallback_id.map(Into::into));
                let (key, is_known_by_key) = (id.map(as_key), true);
                Content::Unstamped(Unstamped { body, key, is_known_by_key, ..Unstamped::default() })
            }
        })
    }

    /// The key or the id, as text.
    fn name(&self, part: &'static str) -> Result<Option<String>> {
        let name = self.read(part, |field| {
            match matches!(self.shape, Shape::OwnCode) && is_beyond_javascript(field.json) {
                true => Err(Problem::invalid(part, ROUNDED)),
                false => field.name(),
            }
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
            value => value.map_err(|problem| self.blame(part, &problem)),
        }
    }

    fn path(&self, part: &str) -> Option<&str> {
        let Shape::Paths { key, seq, id } = self.shape else { return None };
        match part {
            "key" => Some(key),
            "seq" => seq.as_deref(),
            _ => id.as_deref(),
        }
    }

    fn lacking(&self, part: &str) -> Problem {
        let rule = format!("has no value for this event, and the stream needs it as the {part}");
        Problem::invalid(self.path(part).unwrap_or(part), &rule)
    }

    /// Words `problem` again, so that it names the path that the user wrote.
    fn blame(&self, part: &str, problem: &Problem) -> Problem {
        let rule = problem.detail.split_once("` ").map_or("is not valid", |(_, rule)| rule);
        Problem::invalid(self.path(part).unwrap_or(part), rule.trim_end_matches('.'))
    }
}

fn ask_own_code(invocation: &Invocation, stream: &str, event: &RawValue) -> Result<String> {
    let code = invocation.host.own_code().ok_or("it is not in this Worker".to_owned());
    code.and_then(|code| code.locate(stream, event.get())).map_err(|thrown| {
        let thrown = excerpt(&thrown, THROWN_CHARS);
        let detail = format!("The stream's `key`, `seq` or `id` function failed: {thrown}");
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
    let Some(Shape::Paths { key, .. }) = &stream.shape else { return false };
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
