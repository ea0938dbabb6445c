//! JSON Schemas, as schemars derives them and with this API's conventions applied.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::api::input::{LeaseMs, Name, Prose, Whole, Word, Words};
use crate::model::{Body, ConversationId, Rfc3339, Seq, Span, Time, limits};

/// The named schemas that have been referred to so far.
#[derive(Default)]
pub struct Schemas(Map<String, Value>);

impl Schemas {
    /// The schema of what inorder sends. There, a field that may be null is still always present.
    pub fn sent<T: JsonSchema>(&mut self) -> Value {
        self.generate(settings().for_serialize(), SchemaGenerator::subschema_for::<T>)
    }

    /// The schema of what inorder takes.
    pub fn taken<T: JsonSchema>(&mut self) -> Value {
        self.generate(settings().for_deserialize(), SchemaGenerator::subschema_for::<T>)
    }

    /// The same, spelt out and given no name.
    pub fn fields_of<T: JsonSchema>(&mut self) -> Value {
        self.generate(settings().for_deserialize(), T::json_schema)
    }

    pub fn first_sentence_on<T: JsonSchema>() -> String {
        let schema = Self::default().fields_of::<T>();
        schema["description"].as_str().unwrap().split_inclusive(". ").next().unwrap().trim().into()
    }

    pub fn absorb(&mut self, other: Self) {
        for (name, schema) in other.0 {
            let known = self.0.entry(&name).or_insert(schema.clone());
            assert_eq!(*known, schema, "two types are named {name}");
        }
    }

    pub fn into_components(self) -> Map<String, Value> {
        self.0
    }

    fn generate(
        &mut self,
        settings: SchemaSettings,
        make: fn(&mut SchemaGenerator) -> Schema,
    ) -> Value {
        let is_sent = settings.contract.is_serialize();
        let tidy = move |schema: &mut Schema| tidy(schema, is_sent);
        let mut generator = settings.with_transform(RecursiveTransform(tidy)).into_generator();
        let mut schema = make(&mut generator);
        RecursiveTransform(tidy).transform(&mut schema);
        self.absorb(Self(generator.take_definitions(true)));
        schema.into()
    }
}

fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
}

fn tidy(schema: &mut Schema, is_sent: bool) {
    if schema.as_bool() == Some(true) {
        schema.ensure_object();
    }
    let Some(schema) = schema.as_object_mut() else { return };
    join_variants(schema);
    mark_optional_fields(schema, is_sent);
    if is_sent {
        // These are defaults for reading from the database.
        schema.remove("default");
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    // Rust's widths say nothing of the API, and no number in it is negative unless it says so.
    if schema.get("format").is_some_and(|format| format != "date-time") {
        schema.remove("format");
        schema.entry("minimum").or_insert(0.into());
    }
}

/// An enum whose variants have comments comes as `oneOf`. Client generators do better with `enum`.
fn join_variants(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.remove("oneOf") else { return };
    let mut description =
        schema.get("description").and_then(Value::as_str).unwrap_or("").to_owned();
    let mut names = Vec::new();
    for variant in variants {
        names.extend(variant["enum"].as_array().into_iter().flatten().cloned());
        if let (Some(name), Some(about)) =
            (variant["const"].as_str(), variant["description"].as_str())
        {
            description += &format!(" `{name}`: {about}");
            names.push(name.into());
        }
    }
    assert!(!names.is_empty(), "only enums of plain variants are expected here");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), names.into());
    schema.insert("description".into(), description.into());
}

/// A request's field with a default may be left out, and one that may be left out is not shown as nullable.
fn mark_optional_fields(schema: &mut Map<String, Value>, is_sent: bool) {
    let mut required = schema.remove("required").unwrap_or(json!([]));
    let required = required.as_array_mut().unwrap();
    for (name, field) in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        required.retain(|it| is_sent || it != name || field.get("default").is_none());
        if let Some(field) = field.as_object_mut().filter(|_| !required.contains(&json!(name))) {
            forbid_null(field);
        }
    }
    if !required.is_empty() {
        schema.insert("required".into(), required.clone().into());
    }
}

fn forbid_null(field: &mut Map<String, Value>) {
    if let Some(Value::Array(types)) = field.get("type") {
        field.insert("type".into(), types[0].clone());
    }
    if let Some(Value::Array(values)) = field.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(mut choices)) = field.remove("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        match &choices[..] {
            [Value::Object(only)] => field.extend(only.clone()),
            _ => drop(field.insert("anyOf".into(), choices.into())),
        }
    }
}

/// Types whose schema is written in place, wherever they are used.
macro_rules! inline {
    ($([$($generics:tt)*] $type:ty => |$generator:pat_param| $schema:expr,)*) => {$(
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

inline! {
    [] Body => |_| json_schema!({}),
    [] ConversationId => |_| json_schema!({
        "type": "string",
        "description": "The conversation's id.",
        "minLength": 1,
        "maxLength": limits::ID_BYTES,
    }),
    [] Seq => |generator| Whole::<0>::json_schema(generator),
    [] Span => |_| json_schema!({ "type": "integer", "minimum": 0 }),
    [] LeaseMs => |_| json_schema!({ "type": "integer", "minimum": 1 }),
    [] Rfc3339 => |_| json_schema!({ "type": "string", "format": "date-time" }),
    // Only requests have these, and there they are text.
    [] Time => |generator| Rfc3339::json_schema(generator),
    [] Name => |generator| String::json_schema(generator),
    [] Prose => |generator| String::json_schema(generator),
    [const MIN: i64, const MAX: i64] Whole<MIN, MAX> => |_| json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX }),
    [T: JsonSchema] Word<T> => |generator| generator.subschema_for::<T>(),
    [T: JsonSchema] Words<T> => |generator| json_schema!({ "type": "array", "items": generator.subschema_for::<T>(), "minItems": 1 }),
}
