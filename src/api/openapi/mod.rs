//! Writes `openapi.json` from the route table and the Rust types. This is built only for tests, so
//! the Wasm holds the finished document and no schema code.
//!
//! After a change to the API: `npm run generate`.

mod operation;
mod schemas;
mod wire;

use std::{env, fs};

use serde_json::{Value, json};

pub use self::operation::Operation;
use self::operation::{REFUSALS, content};
use self::schemas::Schemas;
pub use self::wire::Correction;
use super::response::ProblemView;
use super::routes::ROUTES;
use crate::model::limits;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/api/openapi.json");

const DESCRIPTION: &str = "A conversation's messages reach their handler in seq order, one turn at \
    a time.\n\nRequest bodies are read as JSON whatever their content type. Times are RFC 3339 in UTC \
    with milliseconds, durations are integers named `…Ms`, and ids are strings. Ignore unknown fields, \
    statuses and codes in answers: they can grow.\n\nRefusals are RFC 9457 problems with a stable \
    `code`. A conflict is never a 5xx.\n\nWith several databases, a list or a bulk action \
    is refused while one of them is down, and names it. The stats leave it out, and say so.";

const TAGS: [(&str, &str); 5] = [
    ("Appending", "Getting messages in, alone or among concurrent writers."),
    ("Handling", "Taking and finishing turns. All but the claim work for pushed turns too."),
    ("Conversations", "Reading a conversation, and erasing it."),
    ("Operating", "Finding what is stuck, and freeing it."),
    ("Watching", "Health, stats and metrics."),
];

#[test]
fn the_generated_document_is_what_the_code_says() {
    let document = format!("{:#}\n", document());
    if env::var_os("INORDER_GENERATE").is_some() {
        fs::write(PATH, &document).unwrap();
    }
    let is_fresh = fs::read_to_string(PATH).unwrap().replace('\r', "") == document;
    assert!(is_fresh, "openapi.json is stale. Run: npm run generate");
}

fn document() -> Value {
    let (mut schemas, mut paths) = (Schemas::default(), json!({}));
    for route in ROUTES {
        let operation = (route.describe)().finish(route, &mut schemas);
        paths[route.path][route.method.to_lowercase()] = operation;
    }
    let (webhooks, responses) = (webhooks(&mut schemas), refusals(&mut schemas));
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "inorder",
            "version": env!("CARGO_PKG_VERSION"),
            "summary": "Ordered messaging per conversation, on Cloudflare Queues and D1.",
            "description": DESCRIPTION,
            "license": { "name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE") },
        },
        "servers": [{ "url": "/" }],
        "security": [{ "token": [] }],
        "tags": TAGS.map(|(name, description)| json!({ "name": name, "description": description })),
        "paths": paths,
        "webhooks": webhooks,
        "components": {
            "schemas": schemas.into_components(),
            "responses": responses,
            "securitySchemes": { "token": {
                "type": "http",
                "scheme": "bearer",
                "description": "`API_TOKEN` may do everything, `PRODUCER_TOKEN` may append and lock, \
                    `PULL_TOKEN` may claim and finish turns, and `READ_TOKEN` may read. Each operation \
                    names its own in `x-token`.",
            } },
        },
        "x-limits": client_limits(),
    })
}

/// The limits that the TypeScript client checks before it sends anything.
fn client_limits() -> Value {
    json!({
        "ANSWER_BYTES": limits::ANSWER_BYTES,
        "BATCH_ENVELOPES": limits::BATCH_ENVELOPES,
        "BODY_BYTES": limits::BODY_BYTES,
        "BODY_DEPTH": limits::BODY_DEPTH,
        "CLAIM_WAIT_MS": limits::CLAIM_WAIT,
        "ERROR_CHARS": limits::ERROR_CHARS,
        "ID_BYTES": limits::ID_BYTES,
        "KEY_BYTES": limits::KEY_BYTES,
        "PAGE_MAX": limits::PAGE_MAX,
        "QUEUE_BATCH_MESSAGES": limits::QUEUE_BATCH_MESSAGES,
        "QUEUE_MESSAGE_BYTES": limits::QUEUE_MESSAGE_BYTES,
        "REQUEST_BYTES": limits::REQUEST_BYTES,
    })
}

fn refusals(schemas: &mut Schemas) -> Value {
    let problem = content("application/problem+json", schemas.sent::<ProblemView>());
    let mut responses = json!({});
    for (status, name, description) in REFUSALS {
        responses[name] = json!({ "description": description, "content": problem });
        if matches!(status, 409 | 503) {
            responses[name]["headers"] =
                retry_after("Seconds to wait, where waiting can help.", "integer");
        }
    }
    responses
}

fn retry_after(description: &str, kind: &str) -> Value {
    json!({ "Retry-After": { "description": description, "schema": { "type": kind } } })
}

fn webhooks(schemas: &mut Schemas) -> Value {
    let of_json = |schema| content("application/json", schema);
    json!({
        "turn": { "post": {
            "operationId": "onTurn",
            "summary": "A turn, pushed to `HANDLER_URL` or the `HANDLER` binding",
            "description": "Sent at least once, under a stable turn id.",
            "security": [],
            "parameters": signature_headers("The turn's id."),
            "requestBody": { "required": true, "content": of_json(schemas.sent::<wire::TurnEvent>()) },
            "responses": {
                "2XX": {
                    "description": "Completes the turn, unless it is deferred. The body is optional.",
                    "content": of_json(schemas.taken::<wire::TurnAnswer>()),
                },
                "default": {
                    "description": "Anything else, a redirect or a time-out fails the attempt.",
                    "headers": retry_after("Replaces the wait before the next attempt; a day at most.", "string"),
                },
            },
        } },
        "missing": { "post": {
            "operationId": "onMissing",
            "summary": "Missing seqs, asked of `GAP_SOURCE_URL` or the `GAP_SOURCE` binding",
            "description": "Sent before a gap is flagged, and again with growing waits while it is open.",
            "security": [],
            "parameters": signature_headers("The post's id."),
            "requestBody": { "required": true, "content": of_json(schemas.sent::<wire::MissingEvent>()) },
            "responses": { "2XX": {
                "description": "What was found. Messages outside the range are refused.",
                "content": of_json(schemas.sent::<super::handlers::appending::SourceAnswer>()),
            } },
        } },
        "alerts": { "post": {
            "operationId": "onAlerts",
            "summary": "Alerts, posted to `ALERT_URL`",
            "description": "The first goes at once. Those that follow are gathered, one post per 10 s at most.",
            "security": [],
            "parameters": signature_headers("The post's id."),
            "requestBody": { "required": true, "content": of_json(schemas.sent::<wire::AlertsEvent>()) },
            "responses": { "2XX": { "description": "Received." } },
        } },
    })
}

fn signature_headers(id: &str) -> [Value; 3] {
    let headers = [
        ("webhook-id", id),
        ("webhook-timestamp", "When it was sent, in Unix seconds."),
        ("webhook-signature", "The Standard Webhooks signatures, one for each `SIGNING_SECRET`."),
    ];
    headers.map(|(name, description)| {
        json!({ "name": name, "in": "header", "description": description, "schema": { "type": "string" } })
    })
}
