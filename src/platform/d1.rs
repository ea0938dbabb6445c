//! The store, on D1.

use std::cell::RefCell;
use std::collections::BTreeMap;

use wasm_bindgen::{JsCast, JsValue};
use worker::D1PreparedStatement;
use worker::js_sys::Array;

use super::js;
use crate::store::{Parameter, Query, Rows, Statement};

thread_local! {
    /// Each statement's text crosses into JavaScript once.
    static TEXTS: RefCell<BTreeMap<&'static str, JsValue>> = RefCell::default();
}

pub async fn batch(database: &js::Database, statements: &[Statement]) -> Result<Rows, String> {
    let prepared = Array::new();
    for statement in statements {
        prepared.push(&match statement {
            Statement::Own(query) => prepare(database, query).map_err(js::describe)?,
            Statement::Foreign(foreign) => {
                let foreign = foreign.downcast_ref::<D1PreparedStatement>();
                foreign.ok_or("not a D1 statement")?.inner().into()
            }
        });
    }
    let results: Array = js::finish(database.batch(&prepared)).await?;
    let size = js::property(&js::property(&results.at(-1), "meta"), "size_after");
    Ok(Rows {
        by_statement: results.iter().map(|result| json_column(result.unchecked_ref())).collect(),
        database_bytes: size.as_f64().unwrap_or(0.0) as i64,
    })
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
