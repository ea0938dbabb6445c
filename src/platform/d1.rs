//! The store, on D1.

use std::cell::RefCell;
use std::collections::BTreeMap;

use wasm_bindgen::{JsCast, JsValue};
use worker::D1PreparedStatement;
use worker::js_sys::{Array, Object};

use super::js;
use crate::store::{Parameter, Query, Rows, Statement, StoreError};

thread_local! {
    /// Each statement's text crosses into JavaScript once.
    static TEXTS: RefCell<BTreeMap<&'static str, JsValue>> = RefCell::default();
}

/// `name` is the binding of `database` in `env`.
pub async fn batch(
    env: &JsValue,
    name: &str,
    database: &js::Database,
    statements: &[Statement],
) -> Result<Rows, StoreError> {
    let (prepared, failed) = (Array::new(), |message| StoreError::new(message, statements));
    let mut own_connection = None;
    for statement in statements {
        prepared.push(&match statement {
            Statement::Own(query) => {
                prepare(database, query).map_err(js::describe).map_err(failed)?
            }
            Statement::Foreign(foreign) => {
                let foreign = foreign.downcast_ref::<D1PreparedStatement>();
                let foreign: JsValue =
                    foreign.ok_or(StoreError::Refused("not a D1 statement".into()))?.inner().into();
                let own = own_connection.get_or_insert_with(|| connection_of_binding(database));
                require_same_database(env, name, own, &foreign)?;
                foreign
            }
        });
    }
    let results: Array = js::finish(database.batch(&prepared)).await.map_err(failed)?;
    let size = js::property(&js::property(&results.at(-1), "meta"), "size_after");
    Ok(Rows {
        by_statement: results.iter().map(|result| json_column(result.unchecked_ref())).collect(),
        database_bytes: size.as_f64().unwrap_or(0.0) as i64,
    })
}

/// D1 runs any statement on whichever database its batch is sent to, and says nothing.
fn require_same_database(
    env: &JsValue,
    name: &str,
    own: &JsValue,
    statement: &JsValue,
) -> Result<(), StoreError> {
    let theirs = connection_of(statement);
    if !own.is_object() || !theirs.is_object() || Object::is(own, &theirs) {
        return Ok(());
    }
    let is_theirs = |binding: &String| {
        let value = js::property(env, binding);
        // A service binding seems to have every method, and must not be called.
        let is_database =
            js::property(&js::property(&value, "constructor"), "name") == "D1Database";
        is_database && Object::is(&connection_of_binding(value.unchecked_ref()), &theirs)
    };
    let mut names =
        Object::keys(env.unchecked_ref::<Object>()).into_iter().filter_map(|it| it.as_string());
    let other = names.find(is_theirs).unwrap_or_else(|| "another binding".into());
    Err(StoreError::Refused(format!(
        "A statement was prepared on {other}, but its key's database is {name}. Prepare it on `db`."
    )))
}

/// The runtime has no public way to tell. Where this finds nothing, no statement is refused.
fn connection_of(statement: &JsValue) -> JsValue {
    js::property(&js::property(statement, "dbSession"), "fetcher")
}

fn connection_of_binding(database: &js::Database) -> JsValue {
    database.prepare(&"SELECT 1".into()).map(|it| connection_of(&it)).unwrap_or_default()
}

fn prepare(database: &js::Database, query: &Query) -> Result<JsValue, JsValue> {
    let text = TEXTS.with_borrow_mut(|texts| {
        texts.entry(query.sql.name).or_insert_with(|| query.sql.text.into()).clone()
    });
    let value = |parameter: &Parameter| match parameter {
        Parameter::Null => JsValue::NULL,
        Parameter::Number(number) => JsValue::from_f64(*number),
        Parameter::Text(text) => JsValue::from_str(text),
    };
    database.prepare(&text)?.bind(&query.values.iter().map(value).collect())
}

fn json_column(result: &js::QueryResult) -> Vec<String> {
    let rows = result.results().into_iter().flatten();
    rows.filter_map(|row| row.unchecked_ref::<js::Row>().json().as_string()).collect()
}
