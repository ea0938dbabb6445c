//! D1 runs a statement on whichever database its batch is sent to, and the runtime hides which binding
//! prepared it. So each D1 binding is made to mark its statements. Nothing else about them changes.

use wasm_bindgen::prelude::*;

// Inline, because for a file wasm-bindgen reads this crate's package.json, and worker-build then fails.
#[wasm_bindgen(inline_js = r"
const ORIGIN = Symbol.for('inorder.origin');
const seen = new WeakSet();

export function markDatabases(env) {
  if (typeof env !== 'object' || env === null || seen.has(env)) return;
  seen.add(env);
  for (const [name, binding] of Object.entries(env)) {
    if (binding?.constructor?.name !== 'D1Database' || binding[ORIGIN] || !Object.isExtensible(binding)) continue;
    markStatementsOf(binding, name);
    const withSession = binding.withSession?.bind(binding);
    if (withSession) hide(binding, 'withSession', (...args) => markStatementsOf(withSession(...args), name));
  }
}

export function originOf(statement) {
  return statement[ORIGIN];
}

function markStatementsOf(source, name) {
  const prepare = source.prepare.bind(source);
  hide(source, ORIGIN, name);
  return hide(source, 'prepare', (sql) => mark(prepare(sql), name));
}

function mark(statement, name) {
  statement[ORIGIN] = name;
  return hide(statement, 'bind', bindAndMark);
}

function bindAndMark(...values) {
  return mark(Object.getPrototypeOf(this).bind.apply(this, values), this[ORIGIN]);
}

/** Sets a property that does not show when the object is listed or copied. */
function hide(object, key, value) {
  return Object.defineProperty(object, key, { value, writable: true, configurable: true });
}
")]
extern "C" {
    #[wasm_bindgen(js_name = markDatabases)]
    pub fn mark_databases(env: &JsValue);
    /// The binding that prepared `statement`, unless that was before [`mark_databases`].
    #[wasm_bindgen(js_name = originOf)]
    pub fn origin_of(statement: &JsValue) -> Option<String>;
}
