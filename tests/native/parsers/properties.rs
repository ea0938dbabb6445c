//! What must hold of each parser for any bytes at all. The seeded tests and the fuzzer share these.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::config::Settings;
use crate::model::envelope::{self, Content, Source};
use crate::model::{Body, ConversationId, Envelope, Problem, Seq, Span, TurnId, documents};
use crate::store::page::{self, Paging};
use crate::tests::sim::site::Handlers;

/// Returns whether any envelope was accepted.
pub fn envelope(bytes: &[u8]) -> bool {
    let Ok(text) = documents::decode(bytes).inspect_err(is_the_callers_fault) else { return false };
    let batch = envelope::parse_batch(&text).inspect_err(is_the_callers_fault);
    let from_windows = envelope::parse_batch(&format!("\u{feff}{text}\r\n\r\n"));
    assert_eq!(batch.as_ref().map(json).ok(), from_windows.as_ref().map(json).ok());

    let mut accepted = batch.unwrap_or_default();
    for document in documents::split(&text).unwrap_or_default() {
        keeps_its_value(document);
        for source in [Source::Queue, Source::Reject] {
            accepted.extend(Envelope::parse(document, source).inspect_err(is_the_callers_fault));
        }
    }
    accepted.iter().for_each(is_within_the_contract);
    !accepted.is_empty()
}

fn is_within_the_contract(envelope: &Envelope) {
    let id = envelope.conversation.as_str();
    assert!((1..=256).contains(&id.len()) && !id.contains(char::is_control), "{id:?}");
    let (body, seqs) = match &envelope.content {
        Content::Unstamped(it) => (Some(&it.body), [it.expected_seq, it.parent_seq]),
        Content::Stamped(it) => (Some(&it.body), [Some(it.seq), it.start]),
        Content::Head { seq, start } => (None, [Some(*seq), *start]),
    };
    assert!(body.is_none_or(|body| body.as_str().len() <= 120_000));
    assert!(seqs.iter().flatten().all(|seq| (0..1 << 53).contains(&seq.0)), "{seqs:?}");

    // It reaches the dispatcher as JSON.
    let relayed: Envelope = serde_json::from_str(&json(envelope)).unwrap();
    assert_eq!(json(&relayed), json(envelope));
}

fn keeps_its_value(document: &RawValue) {
    let Ok(body) = Body::new("body", document) else { return };
    let value = |text: &str| serde_json::from_str::<Value>(text).ok();
    assert_eq!(value(body.as_str()), value(document.get()));
    let as_written: Body = serde_json::from_str(document.get()).unwrap();
    assert!(body.equals(&as_written) && as_written.equals(&body));
}

/// Reads lines of `NAME=value`. Returns whether they were all accepted.
pub fn settings(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let given: Vec<_> = text.lines().filter_map(|line| line.split_once('=')).collect();
    let read = |padding: &str| {
        let find = |name: &str| given.iter().find(|(written, _)| *written == name);
        let variable = |name: &str| find(name).map(|(_, it)| [padding, it, padding].concat());
        Settings::read(&variable, &Handlers::default())
    };

    // Even beside a bad value, every setting is one that the rules can work with.
    let it = read("");
    assert!(
        it.streams.default.handler.concurrency >= 1
            && it.streams.default.turns.max_messages >= 1
            && it.storage_limit >= 1
    );
    assert!(it.streams.default.gaps.skip_max >= 0 && it.streams.default.turns.history >= 0);
    let optional =
        [it.streams.default.backlog_alert, it.canary_interval, it.streams.default.retention]
            .into_iter()
            .flatten();
    for span in optional.chain([
        it.streams.default.turns.lease,
        it.streams.default.turns.timeout,
        it.sweep_interval,
    ]) {
        assert!((Span(1)..=Span::MAX).contains(&span), "{span:?}");
    }
    for span in it.streams.default.retries.ladder.delays.iter().chain([
        &it.streams.default.gaps.timeout,
        &it.streams.default.turns.window,
        &it.streams.default.turns.quiet,
    ]) {
        assert!((Span::ZERO..=Span::MAX).contains(span), "{span:?}");
    }
    assert!(it.api_tokens.iter().all(|token| !token.is_empty()));

    let fault = it.check().err().map(|problem| problem.detail.clone());
    assert_eq!(fault, read(" \r\n").check().err().map(|problem| problem.detail.clone()));
    match &fault {
        Some(detail) => assert!(given.iter().any(|(name, _)| detail.contains(name)), "{detail}"),
        None => {
            assert!(it.streams.default.handler.endpoint.is_none() || !it.signing_keys.is_empty())
        }
    }
    fault.is_none()
}

/// Tries the bytes as a cursor and a turn id, and as what a cursor encodes. Returns whether any
/// of that was accepted.
pub fn cursor(bytes: &[u8]) -> bool {
    let mut is_accepted = false;
    for text in [String::from_utf8_lossy(bytes).into_owned(), URL_SAFE_NO_PAD.encode(bytes)] {
        is_accepted |= is_position::<i64>(&text)
            | is_position::<ConversationId>(&text)
            | is_position::<(i64, ConversationId)>(&text)
            | is_position::<(ConversationId, Seq, i64)>(&text);
        if let Some(id) = TurnId::parse(&text) {
            assert_eq!(TurnId::parse(&id.to_string()), Some(id));
            is_accepted = true;
        }
    }
    is_accepted
}

fn is_position<P: Serialize + DeserializeOwned>(cursor: &str) -> bool {
    let read = |cursor: &str, list| {
        let paging = Paging { limit: 1, cursor: Some(cursor.into()) };
        paging.position::<P>(list).inspect_err(is_the_callers_fault)
    };
    let Ok(position) = read(cursor, "list") else { return false };
    let position = position.expect("a cursor is never ignored");
    assert_eq!(json(&read(&page::cursor("list", &position), "list").unwrap()), json(&position));
    assert!(read(cursor, "another").is_err());
    true
}

fn is_the_callers_fault(problem: &Problem) {
    assert!((400..500).contains(&problem.code.status()), "{problem}");
    assert!((1..2_000).contains(&problem.detail.len()), "{problem}");
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap()
}
