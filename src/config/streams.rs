//! The streams of an installation, and which of them a conversation is in.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::reader::{Reader, Variables};
use super::{Deployment, HandlerPolicy, Stream};
use crate::model::ids::ConversationId;
use crate::model::problem::{Code, Problem, Result};
use crate::model::{excerpt, limits};

pub struct Streams {
    /// Has every conversation that no other stream's prefix takes.
    pub default: Rc<Stream>,
    named: Vec<Rc<Stream>>,
}

impl Streams {
    /// `faults` are those of the whole installation, which every stream shares.
    pub(super) fn read(
        variables: Variables,
        deployment: &dyn Deployment,
        databases: usize,
        mut faults: Vec<String>,
    ) -> Self {
        let form = format!(
            "a JSON object of up to {} streams, each an object of settings under a name of 1 to {} \
             letters, digits, hyphens and underscores",
            limits::STREAMS,
            limits::STREAM_NAME_BYTES
        );
        let mut env = Reader::new(variables, None);
        let mut listed = env.optional("INORDER_STREAMS", &form, parse).unwrap_or_default();
        let is_unreadable = !env.faults.is_empty();
        faults.append(&mut env.faults);

        let read = |(name, own): (String, Map<String, Value>)| {
            let mut stream =
                Stream::read(&name, Reader::new(variables, Some((&name, own))), deployment);
            stream.faults.extend_from_slice(&faults);
            stream.has_input_fault |= is_unreadable;
            let HandlerPolicy { delivery, limits_pulls, concurrency, .. } = stream.handler;
            if (delivery.is_push() || limits_pulls) && concurrency < databases {
                stream.faults.push(format!("CONCURRENCY, in the stream \"{name}\", must be at least {databases}: each database \
                     in INORDER_DATABASES needs a slot."));
            }
            stream
        };
        let default = listed.extract_if(.., |(name, _)| name == Stream::DEFAULT).next();
        let default = Rc::new(read(default.unwrap_or((Stream::DEFAULT.into(), Map::new()))));
        let mut named: Vec<_> = listed.into_iter().map(read).collect();
        refuse_overlaps(&mut named);
        Self { default, named: named.into_iter().map(Rc::new).collect() }
    }

    /// The default stream comes first.
    pub fn iter(&self) -> impl Iterator<Item = &Rc<Stream>> + Clone {
        std::iter::once(&self.default).chain(&self.named)
    }

    pub fn of(&self, id: &ConversationId) -> &Rc<Stream> {
        let has_it = |stream: &&Rc<Stream>| id.as_str().starts_with(&stream.prefix);
        self.named.iter().find(has_it).unwrap_or(&self.default)
    }

    pub fn named(&self, name: &str) -> Result<&Rc<Stream>> {
        self.iter().find(|stream| stream.name == name).ok_or_else(|| {
            let names: Vec<_> = self.iter().map(|stream| stream.name.as_str()).collect();
            let (name, names) = (excerpt(name, limits::STREAM_NAME_BYTES), names.join(", "));
            let detail = format!("There is no stream \"{name}\". The streams are: {names}.");
            Problem::new(Code::NotFound, detail).on_field("stream")
        })
    }

    /// The stream whose events come on `queue` in their sender's own shape.
    pub fn reading(&self, queue: &str) -> Option<&Rc<Stream>> {
        self.iter().find(|it| it.shape.is_some() && it.queues.iter().any(|own| own == queue))
    }

    /// `{name: prefix}`, as the SQL part `stream_of` takes it.
    pub fn prefixes(&self) -> String {
        let entry = |stream: &Rc<Stream>| (stream.name.clone(), stream.prefix.as_str().into());
        Value::Object(self.named.iter().map(entry).collect()).to_string()
    }
}

fn parse(text: &str) -> Option<Vec<(String, Map<String, Value>)>> {
    let streams: Map<String, Value> = serde_json::from_str(text).ok()?;
    let is_name = |name: &str| {
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        is_plain && (1..=limits::STREAM_NAME_BYTES).contains(&name.len())
    };
    let checked = |(name, own): (String, Value)| match own {
        Value::Object(own) if is_name(&name) => Some((name, own)),
        _ => None,
    };
    let named = streams.keys().filter(|name| *name != Stream::DEFAULT).count();
    (named <= limits::STREAMS).then(|| streams.into_iter().map(checked).collect())?
}

/// Where two streams claim the same conversations or the same queue, both stop.
fn refuse_overlaps(mut streams: &mut [Stream]) {
    while let Some((one, others)) = streams.split_first_mut() {
        for other in others.iter_mut() {
            let what =
                if one.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&one.prefix) {
                    "have prefixes that overlap"
                } else if one.queues.iter().any(|queue| other.queues.contains(queue)) {
                    "read the same queue"
                } else {
                    continue;
                };
            let (first, second) = (&one.name, &other.name);
            let fault =
                format!("In INORDER_STREAMS, the streams \"{first}\" and \"{second}\" {what}.");
            one.faults.push(fault.clone());
            other.faults.push(fault);
            (one.has_input_fault, other.has_input_fault) = (true, true);
        }
        streams = others;
    }
}
