//! Statements: SQL from files, with values bound by name. No SQL is ever built from a value.

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;

use serde::Serialize;

use crate::model::{ConversationId, Seq, Span, Time, limits, pack_arrays, to_json};

/// A struct for each statement in the `.sql` files, written by `build.rs`.
#[allow(non_camel_case_types)]
pub mod statements {
    use super::{Parameter, Query, Sql};

    include!(concat!(env!("OUT_DIR"), "/statements.rs"));
}

/// A [`Query`] for a named statement, as in `sql!(lock_release, id, token, now = clock.now())`.
/// It compiles only if each of the statement's parameters is given.
macro_rules! sql {
    (@value $parameter:ident) => { $parameter };
    (@value $parameter:ident $value:expr) => { $value };
    ($name:ident $(, $parameter:ident $(= $value:expr)?)* $(,)?) => {
        $crate::store::statements::$name {
            $($parameter: $crate::store::Parameter::from(sql!(@value $parameter $($value)?)),)*
        }
        .query()
    };
}
pub(crate) use sql;

/// A statement as D1 takes it: without comments, and with numbered parameters.
#[derive(Clone, Copy)]
pub struct Sql {
    pub name: &'static str,
    pub text: &'static str,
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
    pub sql: Sql,
    pub values: Vec<Parameter>,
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
    pub fn of(query: Query) -> Self {
        Self { statements: vec![Statement::Own(query)] }
    }

    pub fn add(&mut self, query: Query) -> Slot {
        self.statements.push(Statement::Own(query));
        Slot(self.statements.len() - 1..self.statements.len())
    }

    /// Gives `query` the `items` as a JSON array. It adds no statement if there are none, and
    /// several if they would not fit one parameter.
    pub fn add_for_each<T: Serialize>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        query: impl Fn(String) -> Query,
    ) -> Slot {
        let (start, mut items) = (self.statements.len(), items.into_iter().map(|it| to_json(&it)));
        for array in pack_arrays(&mut items, usize::MAX, limits::PARAMETER_BYTES) {
            self.add(query(array));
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
    &String => |text| Self::Text(text.clone()),
    &ConversationId => |id| id.as_str().into(),
}

impl<T: Into<Self>> From<Option<T>> for Parameter {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
