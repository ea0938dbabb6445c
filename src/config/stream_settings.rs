//! Reading a stream from its settings: their names, their defaults, and which of them go together.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Deployment;
use super::reader::{self, Reader};
use super::shape::{self, Ordering};
use super::stream::*;
use crate::model::ids::check_name;
use crate::model::{Span, limits};

const DEFAULT_TURN_SIZE: i64 = 100;

/// What a stream with `apply` has no use for.
const TURN_SETTINGS: [&str; 14] = [
    "HANDLER_URL",
    "HANDLER_BINDING",
    "PULL",
    "CONCURRENCY",
    "TURN_RATE",
    "TURN_MAX_MESSAGES",
    "TURN_WINDOW",
    "TURN_QUIET",
    "HISTORY_TURNS",
    "ON_NEW_MESSAGE",
    "LEASE",
    "TURN_TIMEOUT",
    "SPLIT_AFTER",
    "OUTAGE_PATIENCE",
];

impl Stream {
    pub(super) fn read(name: &str, mut env: Reader, deployment: &dyn Deployment) -> Self {
        let code = deployment.code_for(name);
        let starts = [("1", StartSeq::One), ("0", StartSeq::Zero), ("lowest", StartSeq::Lowest)];
        let names_prefix = env.stream_has("PREFIX");
        let prefix = read_prefix(name, &mut env);
        let start_seq = env.choice("START_SEQ", &starts);
        let queues =
            env.own("QUEUE", "a name or a list of names", reader::list).unwrap_or_default();
        let (shape, ordering) = shape::read(&mut env, code);
        if code.finds_start && start_seq == StartSeq::Lowest {
            env.stream_fault("startAfter takes the place of startSeq lowest, so remove one");
        }
        let has_input_fault = !env.faults.is_empty();
        if code.applies {
            env.refuse(&TURN_SETTINGS, "is for turns, and a stream with apply has none");
        }

        let signing_keys = env.signing_keys();
        let endpoint = |target| Endpoint { target, signing_keys: signing_keys.clone() };
        let (delivery, target) = read_delivery(&mut env, code, deployment);
        let source = read_source(&mut env, deployment).filter(|_| !code.fetches_missing);
        for (setting, target) in [("HANDLER_URL", &target), ("GAP_SOURCE_URL", &source)] {
            if matches!(target, Some(Target::Url(_))) && signing_keys.is_empty() {
                env.faults.push(format!("SIGNING_SECRET is required with {setting}."));
            }
        }
        let source = source.map(endpoint).map(Source::Endpoint);
        let reuses = [("conflict", OnKeyReuse::Conflict), ("duplicate", OnKeyReuse::Duplicate)];
        let (skip, block) = (("skip", Policy::Skip), ("block", Policy::Block));
        let delays = "durations such as 30s,2m,10m, which may end in forever, or none";
        if code.resets && !delivery.is_in_process() {
            env.stream_fault("reset needs apply or handle");
        }
        let allows_replay = env.optional("ALLOW_REPLAY", "true or false", |text| text.parse().ok());
        // While D1 is down, the queue offers a message for over ten hours.
        let patience = if ordering.is_by_value() { "12h" } else { "1h" };
        let mut stream = Self {
            name: name.into(),
            has_bad_prefix: prefix.is_none() && names_prefix,
            prefix: prefix.unwrap_or_else(|| format!("{name}:")),
            doubtful_prefixes: Vec::new(),
            ordering,
            code,
            allows_replay: allows_replay.unwrap_or(!delivery.is_in_process()),
            start_seq,
            queues,
            shape,
            handler: HandlerPolicy {
                delivery,
                endpoint: target.map(endpoint),
                limits_pulls: delivery == Delivery::Pull && env.stream_has("CONCURRENCY"),
                concurrency: env.integer("CONCURRENCY", 32, 1..=1_000) as usize,
                rate: env.or_default(
                    "TURN_RATE",
                    "none",
                    "a rate such as 10/s, 600/m or 1000/h",
                    rate,
                ),
                outage_patience: env.span("OUTAGE_PATIENCE", "24h").nonzero(),
            },
            turns: TurnPolicy {
                max_messages: env.integer("TURN_MAX_MESSAGES", DEFAULT_TURN_SIZE, 1..=10_000),
                window: env.span("TURN_WINDOW", "30s"),
                quiet: env.span("TURN_QUIET", "0"),
                history: env.integer("HISTORY_TURNS", 0, 0..=10_000),
                restarts: env.choice("ON_NEW_MESSAGE", &[("wait", false), ("restart", true)]),
                lease: env.positive_span("LEASE", "30s"),
                timeout: env.positive_span("TURN_TIMEOUT", "10m"),
            },
            retries: RetryPolicy {
                ladder: env.or_default("RETRY_DELAYS", "30s,2m,10m,30m", delays, ladder),
                on_failure: env.choice("ON_FAILURE", &[block, skip]),
                split_after: Some(env.integer("SPLIT_AFTER", 0, 0..=1_000)).filter(|&it| it > 0),
            },
            gaps: GapPolicy {
                timeout: env.span("GAP_TIMEOUT", "30s"),
                patience: env.span("GAP_PATIENCE", patience),
                on_gap: env.choice("ON_GAP", &[block, skip]),
                skip_max: env.integer("GAP_SKIP_MAX", 100, 0..=1_000_000_000),
                source: source.or(code.fetches_missing.then_some(Source::OwnCode)),
            },
            on_key_reuse: env.choice("ON_KEY_REUSE", &reuses),
            retention: env.span("RETENTION", "0").nonzero(),
            forget_after: env.span("FORGET_AFTER", "0").nonzero(),
            backlog_alert: env.span("BACKLOG_ALERT", "7m").nonzero(),
            has_input_fault,
            faults: Vec::new(),
            in_force: BTreeMap::new(),
        };

        // An unknown setting may be a misspelling of one about input, or of the prefix.
        let unknown = env.refuse_unread();
        stream.has_input_fault |= !unknown.is_empty();
        if !names_prefix && name != Self::DEFAULT {
            let texts = unknown.iter().filter_map(Value::as_str).filter(|it| !it.is_empty());
            stream.doubtful_prefixes = texts.map(String::from).collect();
        }
        (stream.faults, stream.in_force) = (env.faults, env.in_force);
        stream.in_force.insert("allowReplay".into(), stream.allows_replay.into());
        if let Ordering::Value { window, .. } = ordering {
            // The gap clock knows when events may only be delayed, so it times the window too.
            stream.gaps.timeout = window;
            stream.gaps.source = None;
        }
        if code.applies {
            stream.apply_in_turns();
        }
        stream
    }

    /// What a write could not apply is applied in turns, which no setting for handlers may change.
    fn apply_in_turns(&mut self) {
        let TurnPolicy { max_messages, quiet, history, restarts, .. } = &mut self.turns;
        (*max_messages, *quiet, *history, *restarts) = (DEFAULT_TURN_SIZE, Span::ZERO, 0, false);
        self.handler.rate = None;
        // The events before a bad one are applied, and it alone fails.
        self.retries.split_after = Some(1);
        self.in_force
            .retain(|key, _| !TURN_SETTINGS.iter().any(|name| reader::is_key_of(key, name)));
    }
}

fn read_prefix(name: &str, env: &mut Reader) -> Option<String> {
    if name == Stream::DEFAULT {
        return Some(String::new());
    }
    let form = format!("printable text of under {} bytes", limits::ID_BYTES);
    let read = |text: &str| check_name("", text, limits::ID_BYTES - 1).ok().map(|()| text.into());
    env.own("PREFIX", &form, read)
}

/// A handler that the stream names comes first, then the Worker's code, then the top level's.
fn read_delivery(
    env: &mut Reader,
    code: StreamCode,
    deployment: &dyn Deployment,
) -> (Delivery, Option<Target>) {
    let has_own_url = env.stream_has("HANDLER_URL");
    let url = env.url("HANDLER_URL");
    let is_pulled = env.own("PULL", "true or false", |text| text.parse().ok()).unwrap_or(false);
    let bound = |name: &str| deployment.has_binding(name).then(|| name.to_owned());
    let own_binding =
        env.own("HANDLER_BINDING", "the name of a service binding of this Worker", bound);
    if [has_own_url, is_pulled, own_binding.is_some()].into_iter().filter(|&it| it).count() > 1 {
        env.stream_fault("only one of handlerUrl, handlerBinding and pull may be set");
    }

    let to_binding = |name| (Delivery::Binding, Some(Target::Binding { name, path: "/" }));
    match (own_binding, code.handler, url) {
        _ if is_pulled => (Delivery::Pull, None),
        (Some(name), ..) => to_binding(name),
        (_, Some(in_process), _) if !has_own_url => (in_process, None),
        (.., Some(url)) => (Delivery::Webhook, Some(Target::Url(url))),
        _ => bound("HANDLER").map_or((Delivery::Pull, None), to_binding),
    }
}

fn read_source(env: &mut Reader, deployment: &dyn Deployment) -> Option<Target> {
    let bound = |name: &str| {
        let target = Target::Binding { name: name.into(), path: SOURCE_PATH };
        deployment.has_binding(name).then_some(target)
    };
    let url = env.url("GAP_SOURCE_URL").map(Target::Url);
    let own_binding = env.own("GAP_SOURCE", "the name of a service binding of this Worker", bound);
    own_binding.or(url).or_else(|| bound("GAP_SOURCE"))
}

fn ladder(text: &str) -> Option<Ladder> {
    if text.eq_ignore_ascii_case("none") {
        return Some(Ladder::default());
    }
    let endless =
        text.rsplit_once(',').filter(|(_, last)| last.trim().eq_ignore_ascii_case("forever"));
    let delays = endless.map_or(text, |(delays, _)| delays).split(',');
    let delays = delays.map(|delay| delay.parse().ok()).collect::<Option<_>>()?;
    Some(Ladder { delays, is_endless: endless.is_some() })
}

fn rate(text: &str) -> Option<Option<Rate>> {
    if text.eq_ignore_ascii_case("none") {
        return Some(None);
    }
    let (count, unit) = text.split_once('/')?;
    let count = count.trim().parse().ok().filter(|count| (1..=1_000_000).contains(count))?;
    let unit = ["s", "m", "h"].into_iter().find(|it| it.eq_ignore_ascii_case(unit.trim()))?;
    Some(Some(Rate { count, period: format!("1{unit}").parse().ok()? }))
}
