//! The store, on D1.

use std::cell::RefCell;
use std::collections::BTreeMap;

use wasm_bindgen::{JsCast, JsValue};
use worker::D1PreparedStatement;
use worker::js_sys::Array;

use super::js;
use super::origins::origin_of;
use crate::store::{Parameter, Query, Rows, Statement, StoreError};

thread_local! {
    /// Each statement's text crosses into JavaScript once.
    static TEXTS: RefCell<BTreeMap<&'static str, JsValue>> = RefCell::default();
}

pub async fn batch(database: &js::Database, statements: &[Statement]) -> Result<Rows, StoreError> {
    let (prepared, failed) = (Array::new(), |message| StoreError::new(message, statements));
    let mut own_origin = None;
    for statement in statements {
        prepared.push(&match statement {
            Statement::Own(query) => {
                prepare(database, query).map_err(js::describe).map_err(failed)?
            }
            Statement::Foreign(foreign) => {
                let foreign = foreign.downcast_ref::<D1PreparedStatement>();
                let foreign: JsValue =
                    foreign.ok_or(StoreError::Refused("not a D1 statement".into()))?.inner().into();
                let own = own_origin.get_or_insert_with(|| origin_of_binding(database));
                require_same_origin(own.as_deref(), origin_of(&foreign))?;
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

fn require_same_origin(own: Option<&str>, theirs: Option<String>) -> Result<(), StoreError> {
    match own.zip(theirs) {
        Some((own, theirs)) if own != theirs => Err(StoreError::Refused(format!(
            "A statement was prepared on {theirs}, but its key's database is {own}. Prepare it on `db`."
        ))),
        _ => Ok(()),
    }
}

/// Asked of a statement, since the user may have wrapped the binding.
fn origin_of_binding(database: &js::Database) -> Option<String> {
    origin_of(&database.prepare(&"SELECT 1".into()).ok()?.into())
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
