//! One route's entry in the document.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::schemas::Schemas;
use super::{signature_headers, wire};
use crate::api::auth::Need;
use crate::api::handlers::appending::{Envelopes, Events, MissingEvent};
use crate::api::request::{Content, FilterQuery, PageQuery, PathId, Request};
use crate::api::response::{Awaited, Dashboard, Document, Metrics, Stored};
use crate::api::routes::Route;
use crate::model::{Code, Envelope, Result, limits};
use crate::store::page::{Filter, Paging};

pub const REFUSALS: [(u16, &str, &str); 8] = [
    (400, "Unreadable", "The request cannot be read."),
    (401, "Unauthorized", "No valid token."),
    (
        403,
        "Forbidden",
        "The bearer token may not do this (`forbidden`), or the turn's token was never issued for it (`bad_token`).",
    ),
    (404, "NotFound", "Nothing has this id or name."),
    (
        409,
        "Conflict",
        "The request does not fit the present state, and changed nothing. The operation's description names the codes.",
    ),
    (413, "TooLarge", "The request, or a part of it, is over its limit."),
    (422, "BadField", "A field or parameter is unknown or has a bad value."),
    (
        503,
        "Unavailable",
        "The database is overloaded, full or not set up, or the outcome is unknown.",
    ),
];

/// Its methods mirror those of [`Request`]: each describes what its namesake reads.
pub struct Operation {
    json: Value,
    id_of: Option<&'static str>,
    parameters: Vec<Value>,
    refusals: BTreeSet<u16>,
    schemas: Schemas,
}

/// Stands for an argument of a call that is never made.
type Argument<T> = fn() -> T;

impl Operation {
    pub fn new(function: &str, tag: &str, comment: &[&str]) -> Self {
        let description = comment[1..].concat();
        // The description names the refusals that are particular to this route.
        let codes =
            description.split('`').filter_map(|word| serde_json::from_value(json!(word)).ok());
        Self {
            refusals: codes.map(Code::status).collect(),
            json: json!({
                "operationId": camel_case(function),
                "tags": [tag],
                "summary": comment[0].trim(),
                "description": description.trim(),
            }),
            id_of: None,
            parameters: Vec::new(),
            schemas: Schemas::default(),
        }
    }

    pub fn id<T: PathId>(&mut self) -> Argument<T> {
        self.id_of = Some(T::NOUN);
        self.refusals.extend([404, 422]);
        || unreachable!()
    }

    pub fn query<T: JsonSchema>(&mut self) -> Argument<T> {
        let object = self.schemas.fields_of::<T>();
        for (name, schema) in object["properties"].as_object().unwrap() {
            let mut schema = schema.clone();
            let description = schema.as_object_mut().unwrap().remove("description");
            let mut parameter = json!({ "name": name, "in": "query", "description": description });
            if object["required"].as_array().is_some_and(|names| names.contains(&json!(name))) {
                parameter["required"] = true.into();
            }
            if schema["type"] == "array" {
                parameter["explode"] = false.into();
            }
            parameter["schema"] = schema;
            self.parameters.push(parameter);
        }
        self.takes_fields(&object);
        || unreachable!()
    }

    pub fn filter(&mut self) -> Argument<Filter> {
        self.query::<FilterQuery>();
        || unreachable!()
    }

    pub fn page(&mut self) -> Argument<Paging> {
        self.query::<PageQuery>();
        || unreachable!()
    }

    pub fn body<T: JsonSchema>(&mut self) -> Argument<T> {
        let (object, schema) = (self.schemas.fields_of::<T>(), self.schemas.taken::<T>());
        self.takes_fields(&object);
        self.takes_body(schema, object.get("required").is_some());
        || unreachable!()
    }

    pub fn content<T: Shape>(&mut self) -> Argument<Content<T>> {
        let schema = T::schema(&mut self.schemas);
        self.takes_body(schema, true);
        self.parameters.extend(T::headers());
        || unreachable!()
    }

    pub fn answer<T: Described>(&mut self, _: impl AsyncFnOnce(&Request) -> Result<T>) {
        self.json["responses"] = T::responses(&mut self.schemas);
    }

    pub fn finish(mut self, route: &Route, schemas: &mut Schemas) -> Value {
        if let Some(noun) = self.id_of {
            let name = route.path.split(['{', '}']).nth(1).unwrap();
            self.parameters.insert(
                0,
                json!({
                    "name": name,
                    "in": "path",
                    "required": true,
                    "description": format!("The {noun}'s {name}, percent-encoded."),
                    "schema": { "type": "string", "minLength": 1 },
                }),
            );
        }
        if !self.parameters.is_empty() {
            self.json["parameters"] = self.parameters.into();
        }
        let token = match route.need {
            Need::Nothing => None,
            Need::Token => Some("any"),
            Need::Read => Some("READ_TOKEN"),
            Need::Append => Some("PRODUCER_TOKEN"),
            Need::Pull => Some("PULL_TOKEN"),
            Need::Admin => Some("API_TOKEN"),
        };
        if let Some(token) = token {
            self.json["x-token"] = token.into();
            self.refusals.extend([401, 403, 503]);
        } else {
            self.json["security"] = json!([]);
        }
        for (status, name, _) in REFUSALS.iter().filter(|it| self.refusals.contains(&it.0)) {
            let reference = json!({ "$ref": format!("#/components/responses/{name}") });
            self.json["responses"][status.to_string()] = reference;
        }
        schemas.absorb(self.schemas);
        self.json
    }

    fn takes_fields(&mut self, object: &Value) {
        self.refusals.insert(422);
        self.refusals.extend(object["properties"].get("stream").map(|_| 404));
    }

    fn takes_body(&mut self, schema: Value, required: bool) {
        self.json["requestBody"] =
            json!({ "required": required, "content": content("application/json", schema) });
        self.refusals.extend([400, 413, 422, 503]);
    }
}

pub fn content(content_type: &str, schema: Value) -> Value {
    json!({ content_type: { "schema": schema } })
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

/// What a route's function parses itself.
pub trait Shape {
    fn schema(schemas: &mut Schemas) -> Value;

    fn headers() -> Vec<Value> {
        vec![json!({
            "name": "Idempotency-Key",
            "in": "header",
            "description": "Covers the whole request: sent again with the same key, it is stored once.",
            "schema": { "type": "string", "minLength": 1, "maxLength": limits::KEY_BYTES },
        })]
    }
}

impl Shape for Envelope {
    fn schema(schemas: &mut Schemas) -> Value {
        schemas.taken::<wire::Envelope>()
    }
}

impl Shape for Envelopes {
    fn schema(schemas: &mut Schemas) -> Value {
        json!({ "oneOf": [schemas.taken::<wire::Batch>(), schemas.taken::<wire::Envelopes>()] })
    }
}

impl Shape for Events {
    fn schema(_: &mut Schemas) -> Value {
        json!({ "description": "An event, or an array of them." })
    }
}

impl Shape for MissingEvent {
    fn schema(schemas: &mut Schemas) -> Value {
        schemas.sent::<wire::MissingEvent>()
    }

    fn headers() -> Vec<Value> {
        signature_headers("The post's id.").into()
    }
}

/// The responses that an [`Answer`](crate::api::response::Answer) can be.
pub trait Described {
    fn responses(schemas: &mut Schemas) -> Value;
}

fn response(description: &str, content_type: &str, schema: Value) -> Value {
    json!({ "description": description, "content": content(content_type, schema) })
}

impl<T: Serialize + JsonSchema> Described for T {
    fn responses(schemas: &mut Schemas) -> Value {
        let description = Schemas::first_sentence_on::<T>();
        json!({ "200": response(&description, "application/json", schemas.sent::<T>()) })
    }
}

impl<T: JsonSchema> Described for Stored<T> {
    fn responses(schemas: &mut Schemas) -> Value {
        let mut with = |description| response(description, "application/json", schemas.sent::<T>());
        json!({
            "200": with("A duplicate, with the original seq; or the receipts of several."),
            "201": with("Stored."),
        })
    }
}

impl<T: Serialize + JsonSchema> Described for Awaited<T> {
    fn responses(schemas: &mut Schemas) -> Value {
        let mut responses = T::responses(schemas);
        responses["204"] = json!({ "description": "There was none within `waitMs`." });
        responses
    }
}

impl Described for Metrics {
    fn responses(_: &mut Schemas) -> Value {
        json!({ "200": response("The metrics.", "text/plain", json!({ "type": "string" })) })
    }
}

impl Described for Document {
    fn responses(_: &mut Schemas) -> Value {
        json!({ "200": response("This document.", "application/json", json!({ "type": "object" })) })
    }
}

impl Described for Dashboard {
    fn responses(_: &mut Schemas) -> Value {
        json!({ "200": response("The page.", "text/html", json!({ "type": "string" })) })
    }
}
