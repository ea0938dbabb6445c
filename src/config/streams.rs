//! The streams of an installation, and which of them a conversation is in.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::reader::{Reader, Variables};
use super::{Deployment, HandlerPolicy, Stream};
use crate::model::{Code, ConversationId, Problem, Result, excerpt, limits, to_json};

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
            "a JSON object of up to {} streams, each an object of settings under a name of {}",
            limits::STREAMS,
            name_form()
        );
        let mut env = Reader::new(variables, None);
        let mut listed = env.optional("INORDER_STREAMS", &form, parse).unwrap_or_default();
        let is_unreadable = !env.faults.is_empty();
        faults.append(&mut env.faults);
        for (name, queues) in deployment.streams_in_code() {
            if !is_name(&name) {
                faults.push(format!("A stream's name must be {}.", name_form()));
            }
            let own = listed.entry(name).or_default();
            own.extend((!queues.is_empty()).then(|| ("queue".into(), queues.into())));
        }

        let read = |(name, own): (String, Map<String, Value>)| {
            let mut stream =
                Stream::read(&name, Reader::new(variables, Some((&name, own))), deployment);
            stream.faults.extend_from_slice(&faults);
            stream.has_input_fault |= is_unreadable;
            let HandlerPolicy { delivery, limits_pulls, concurrency, .. } = stream.handler;
            if (delivery.is_push() || limits_pulls) && concurrency < databases {
                stream.faults.push(format!(
                    "CONCURRENCY, in the stream \"{name}\", must be at least {databases}: each \
                     database in INORDER_DATABASES needs a slot."
                ));
            }
            stream
        };
        let default = listed.remove(Stream::DEFAULT).unwrap_or_default();
        let mut default = read((Stream::DEFAULT.into(), default));
        let mut named: Vec<_> = listed.into_iter().map(read).collect();
        refuse_overlaps(&mut named);
        // Any conversation that no prefix takes may be that stream's.
        for stream in named.iter().filter(|stream| stream.has_bad_prefix) {
            default.faults.extend_from_slice(&stream.faults);
        }
        let default = Rc::new(default);
        Self { default, named: named.into_iter().map(Rc::new).collect() }
    }

    /// The default stream comes first.
    pub fn iter(&self) -> impl Iterator<Item = &Rc<Stream>> + Clone {
        std::iter::once(&self.default).chain(&self.named)
    }

    pub fn of(&self, id: &ConversationId) -> &Rc<Stream> {
        let owner = self.claims().find(|(_, prefix)| id.as_str().starts_with(*prefix));
        owner.map_or(&self.default, |(stream, _)| stream)
    }

    pub fn named(&self, name: &str) -> Result<&Rc<Stream>> {
        self.iter().find(|stream| stream.name == name).ok_or_else(|| {
            let names: Vec<_> = self.iter().map(|stream| stream.name.as_str()).collect();
            let (name, names) = (excerpt(name, limits::STREAM_NAME_BYTES), names.join(", "));
            let detail = format!("There is no stream \"{name}\". The streams are: {names}.");
            Problem::new(Code::NotFound, detail).on_field("stream")
        })
    }

    /// The streams whose events come on `queue` in their sender's own shape. Each gets every event.
    pub fn reading(&self, queue: &str) -> impl Iterator<Item = &Rc<Stream>> {
        // One with a bad setting may have been meant to have a shape.
        let has_shape = |stream: &Stream| stream.shape.is_some() || stream.has_input_fault;
        self.iter().filter(move |it| has_shape(it) && it.queues.iter().any(|own| own == queue))
    }

    /// The streams that a message on `queue` can be for. An envelope can be for any.
    pub fn carried_by(&self, queue: &str) -> impl Iterator<Item = &Rc<Stream>> {
        let has_envelopes = self.reading(queue).next().is_none();
        self.reading(queue).chain(self.iter().filter(move |_| has_envelopes))
    }

    /// `{name: prefix}`, as the SQL part `stream_of` takes it. A name can come more than once.
    pub fn prefixes(&self) -> String {
        let entry = |(stream, prefix): (&Rc<Stream>, _)| {
            format!("{}:{}", to_json(&stream.name), to_json(prefix))
        };
        format!("{{{}}}", Vec::from_iter(self.claims().map(entry)).join(","))
    }

    /// Each prefix with its stream, of which the first to match has a conversation. A stream that
    /// may have misspelt its prefix is stopped, and takes what may be its own so that it waits.
    fn claims(&self) -> impl Iterator<Item = (&Rc<Stream>, &String)> {
        let doubtful = self
            .named
            .iter()
            .flat_map(|it| it.doubtful_prefixes.iter().map(move |prefix| (it, prefix)));
        self.named.iter().map(|it| (it, &it.prefix)).chain(doubtful)
    }
}

fn parse(text: &str) -> Option<BTreeMap<String, Map<String, Value>>> {
    let streams: BTreeMap<String, _> = serde_json::from_str(text).ok()?;
    let named = streams.keys().filter(|name| *name != Stream::DEFAULT).count();
    (named <= limits::STREAMS && streams.keys().all(|name| is_name(name))).then_some(streams)
}

fn is_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    is_plain && (1..=limits::STREAM_NAME_BYTES).contains(&name.len())
}

fn name_form() -> String {
    format!("1 to {} letters, digits, hyphens and underscores", limits::STREAM_NAME_BYTES)
}

/// Where two streams claim the same conversations, or disagree on what a queue carries, both stop.
fn refuse_overlaps(mut streams: &mut [Stream]) {
    while let Some((one, others)) = streams.split_first_mut() {
        for other in others.iter_mut() {
            let what =
                if one.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&one.prefix) {
                    "have prefixes that overlap"
                } else if one.shape.is_some() != other.shape.is_some()
                    && one.queues.iter().any(|queue| other.queues.contains(queue))
                {
                    "read the same queue, so each needs a key"
                } else {
                    continue;
                };
            let (first, second) = (&one.name, &other.name);
            let fault = format!("The streams \"{first}\" and \"{second}\" {what}.");
            one.faults.push(fault.clone());
            other.faults.push(fault);
            (one.has_input_fault, other.has_input_fault) = (true, true);
        }
        streams = others;
    }
}
