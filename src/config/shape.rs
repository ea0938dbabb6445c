//! How a stream reads events that come in their sender's own shape, and what orders them.

use super::StreamCode;
use super::reader::Reader;
use crate::model::Span;

/// How to find the key, the id, and the seq or the value to order by, in an event.
pub enum Shape {
    Paths(Paths),
    OwnCode,
}

/// JSON Pointers.
pub struct Paths {
    pub key: String,
    pub seq: Option<String>,
    pub id: Option<String>,
    /// Each after the first breaks ties. Empty without `orderByPath`.
    pub order: Vec<String>,
}

/// What puts the events of one key in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// The stream does not say: an envelope may bring a seq, and anything else is stamped as it comes.
    Arrival,
    /// The sender's own number.
    Counter,
    /// `orderBy`: each event is held for `window`, and stamped as it is released.
    Value { window: Span, on_stale: OnStale },
}

/// What becomes of an event that sorts before one that has been released.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStale {
    #[default]
    Keep,
    Deliver,
}

impl Ordering {
    pub fn is_by_value(self) -> bool {
        matches!(self, Self::Value { .. })
    }
}

pub(super) fn read(env: &mut Reader, code: StreamCode) -> (Option<Shape>, Ordering) {
    let paths = read_paths(env);
    let has_seq = code.numbers_events || paths.as_ref().is_some_and(|it| it.seq.is_some());
    let has_order = code.orders_events || paths.as_ref().is_some_and(|it| !it.order.is_empty());
    if paths.is_some() && code.locates_events {
        env.stream_fault("the key, the seq and the id come from functions or from paths, not both");
    }
    if (code.numbers_events || code.orders_events) && !code.locates_events {
        env.stream_fault("seq and orderBy need key");
    }
    if has_order && has_seq {
        env.stream_fault("orderBy takes the place of seq, so only one of them may be set");
    }
    if code.finds_start && (has_order || code.locates_events && !has_seq) {
        env.stream_fault("startAfter needs seq");
    }
    if code.fetches_missing && has_order {
        env.stream_fault(
            "fetchMissing needs seq, since with orderBy nothing is known to be missing",
        );
    }
    if !has_order {
        env.refuse(&["REORDER_WINDOW", "ON_STALE"], "needs orderBy");
    }

    let window = env.span("REORDER_WINDOW", "5s");
    let on_stale =
        env.choice("ON_STALE", &[("keep", OnStale::Keep), ("deliver", OnStale::Deliver)]);
    let ordering = match (has_order, has_seq) {
        (true, _) => Ordering::Value { window, on_stale },
        (_, true) => Ordering::Counter,
        _ => Ordering::Arrival,
    };
    (paths.map(Shape::Paths).or(code.locates_events.then_some(Shape::OwnCode)), ordering)
}

fn read_paths(env: &mut Reader) -> Option<Paths> {
    const FORM: &str = "a JSON Pointer, such as /order/id";
    let pointer = |text: &str| text.starts_with('/').then(|| text.to_owned());
    let pointers = |text: &str| text.split(',').map(|it| pointer(it.trim())).collect();

    let has_key = env.stream_has("KEY_PATH");
    if !has_key {
        env.refuse(&["SEQ_PATH", "ID_PATH", "ORDER_BY_PATH"], "needs keyPath");
    }
    let [key, seq, id] = ["KEY_PATH", "SEQ_PATH", "ID_PATH"].map(|it| env.own(it, FORM, pointer));
    let order = env.own("ORDER_BY_PATH", &format!("{FORM}, or a list of them"), pointers);
    // A bad pointer still marks the stream's queue as one that does not carry envelopes.
    has_key.then(|| Paths {
        key: key.unwrap_or_default(),
        seq,
        id,
        order: order.unwrap_or_default(),
    })
}
