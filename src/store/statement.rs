//! Statements: SQL from files, with values bound by name. No SQL is ever built from a value.

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;

use serde::Serialize;

use crate::model::ids::{ConversationId, Seq};
use crate::model::time::{Span, Time};
use crate::model::{limits, to_json};

/// A [`Query`] from files in the `sql` folder beside the caller. Several names are joined in
/// order, which lets statements share a common table expression.
macro_rules! sql {
    ($($name:literal),+) => {{
        static SQL: std::sync::LazyLock<$crate::store::Sql> = std::sync::LazyLock::new(|| {
            $crate::store::Sql::new(concat!($(include_str!(concat!("sql/", $name, ".sql"))),+))
        });
        $crate::store::Query::new(&SQL)
    }};
}
pub(crate) use sql;

/// SQL as D1 takes it: without comments, and with each `:name` turned into `?N`.
pub struct Sql {
    pub text: String,
    names: Vec<&'static str>,
}

impl Sql {
    /// Our files have neither `--` nor `:` inside a string literal.
    pub fn new(source: &'static str) -> Self {
        let (mut text, mut names) = (String::new(), Vec::new());
        for line in source.lines() {
            let code = line.split_once("--").map_or(line, |(code, _)| code).trim();
            let mut pieces = code.split(':');
            text.extend(pieces.next());
            for piece in pieces {
                let is_name = |c: char| c.is_ascii_lowercase() || c == '_';
                let (name, rest) =
                    piece.split_at(piece.find(|c| !is_name(c)).unwrap_or(piece.len()));
                let index = names.iter().position(|&known| known == name).unwrap_or_else(|| {
                    names.push(name);
                    names.len() - 1
                });
                // SQLite compiles a statement again at each call if its plan could depend on a bare
                // parameter, as in `LIMIT ?`. That cost more than running it.
                text += &format!("(+?{}){rest}", index + 1);
            }
            if !code.is_empty() {
                text.push(' ');
            }
        }
        Self { text, names }
    }
}

#[derive(Clone, Debug)]
pub enum Parameter {
    Null,
    /// D1 binds every number as a REAL.
    Number(f64),
    Text(String),
}

#[derive(Clone)]
pub struct Query {
    pub sql: &'static Sql,
    values: Vec<Option<Parameter>>,
}

impl Query {
    pub fn new(sql: &'static Sql) -> Self {
        Self { sql, values: vec![None; sql.names.len()] }
    }

    pub fn bind(self, name: &str, value: impl Into<Parameter>) -> Self {
        self.bind_parameter(name, value.into())
    }

    fn bind_parameter(mut self, name: &str, value: Parameter) -> Self {
        let mut slots = self.sql.names.iter().zip(&mut self.values);
        let slot = slots.find(|(known, _)| **known == name);
        debug_assert!(slot.is_some(), "no :{name} in {}", self.sql.text);
        if let Some((_, slot)) = slot {
            *slot = Some(value);
        }
        self
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        debug_assert!(self.values.iter().all(Option::is_some), "unbound in {}", self.sql.text);
        self.values.iter().map(|value| value.as_ref().unwrap_or(&Parameter::Null))
    }
}

#[derive(Clone)]
pub enum Statement {
    Own(Query),
    /// A user's statement, of a type that only the platform knows.
    Foreign(Rc<dyn Any>),
}

#[derive(Default)]
pub struct Batch {
    pub statements: Vec<Statement>,
}

/// Where in a batch's result to find a query's rows.
#[derive(Default)]
pub struct Slot(pub(super) Range<usize>);

impl Batch {
    pub fn add(&mut self, query: Query) -> Slot {
        self.statements.push(Statement::Own(query));
        Slot(self.statements.len() - 1..self.statements.len())
    }

    /// Adds `query` with `items` bound to `name` as a JSON array: not at all if there are none,
    /// and more than once if they would not fit one parameter.
    pub fn add_for_each<T: Serialize>(
        &mut self,
        query: Query,
        name: &str,
        items: impl IntoIterator<Item = T>,
    ) -> Slot {
        self.add_for_each_json(&query, name, &mut items.into_iter().map(|item| to_json(&item)))
    }

    fn add_for_each_json(
        &mut self,
        query: &Query,
        name: &str,
        items: &mut dyn Iterator<Item = String>,
    ) -> Slot {
        let start = self.statements.len();
        for array in crate::model::pack_arrays(items, usize::MAX, limits::PARAMETER_BYTES) {
            self.add(query.clone().bind(name, array));
        }
        Slot(start..self.statements.len())
    }

    pub fn add_foreign(&mut self, statements: &[Rc<dyn Any>]) {
        self.statements.extend(statements.iter().cloned().map(Statement::Foreign));
    }
}

macro_rules! parameters {
    ($($type:ty => |$value:ident| $parameter:expr,)*) => {$(
        impl From<$type> for Parameter {
            fn from($value: $type) -> Self {
                $parameter
            }
        }
    )*};
}

parameters! {
    i64 => |number| Self::Number(number as f64),
    usize => |count| Self::Number(count as f64),
    bool => |flag| i64::from(flag).into(),
    Seq => |seq| seq.0.into(),
    Time => |time| time.0.into(),
    Span => |span| span.0.into(),
    String => |text| Self::Text(text),
    &str => |text| Self::Text(text.into()),
    &ConversationId => |id| id.as_str().into(),
}

impl<T: Into<Self>> From<Option<T>> for Parameter {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
