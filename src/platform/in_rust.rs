//! The user's Rust functions, as the rules call them.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use worker::{D1Database, Env};

use super::cloudflare::WorkerCode;
use super::handler::{Done, HandlerError};
use super::library::public_seq;
use super::streams::{Applying, Functions, Streams};
use crate::config::{Delivery, StreamCode};
use crate::host::{Call, Event, Failure, Handled, OwnCode};
use crate::model::{Seq, SeqRange};

pub(super) struct InRust {
    pub streams: Rc<Streams>,
    pub env: Env,
}

impl InRust {
    /// The rules ask only for what [`WorkerCode::for_stream`] has said to exist.
    fn function<'a, F>(
        &'a self,
        stream: &str,
        pick: impl Fn(&'a Functions) -> Option<F>,
    ) -> Result<F, String> {
        self.streams
            .named
            .get(stream)
            .and_then(pick)
            .ok_or_else(|| "The stream has no such function.".into())
    }

    fn database(&self, binding: &str) -> Result<D1Database, String> {
        self.env.d1(binding).map_err(|error| error.to_string())
    }
}

impl WorkerCode for InRust {
    fn for_stream(&self, name: &str) -> StreamCode {
        let none = Functions::default();
        let own = self.streams.named.get(name).unwrap_or(&none);
        let is_handled = own.apply.is_some() || own.handle.or(self.streams.handle).is_some();
        StreamCode {
            handler: is_handled.then_some(Delivery::Rust),
            applies: own.apply.is_some(),
            resets: own.reset.is_some(),
            fetches_missing: own.fetch_missing.is_some(),
            finds_start: own.start_after.is_some(),
            locates_events: own.parts.contains(&"key"),
            numbers_events: own.parts.contains(&"seq"),
            orders_events: own.parts.contains(&"orderBy"),
        }
    }

    fn hears_alerts(&self) -> bool {
        self.streams.on_alert.is_some()
    }

    fn streams(&self) -> Vec<(String, Vec<String>)> {
        self.streams.named.iter().map(|(name, own)| (name.clone(), own.queues.clone())).collect()
    }
}

impl OwnCode for InRust {
    fn handle(&self, stream: &str, json: String) -> LocalBoxFuture<'_, Result<Handled, Failure>> {
        let handle =
            self.function(stream, |it| it.handle).or_else(|error| self.streams.handle.ok_or(error));
        let turn = serde_json::from_str(&json);
        Box::pin(async {
            let done = async { handle.map_err(HandlerError::new)?(turn?, self.env.clone()).await };
            done.await.map(|done| done.0).map_err(|error| error.0)
        })
    }

    fn apply(&self, stream: &str, event: &Event) -> Result<Handled, String> {
        let Event { key, seq, body, database, is_stale: stale, is_replay: replay } = *event;
        let at =
            Applying { db: self.database(database)?, key, seq: public_seq(seq), stale, replay };
        self.function(stream, |it| it.apply.as_ref())?(body.as_str(), &at)
            .map(|Done(it)| it)
            .map_err(text)
    }

    fn reset(&self, stream: &str, key: &str, database: &str) -> Result<Handled, String> {
        self.function(stream, |it| it.reset.as_ref())?(key, &self.database(database)?)
            .map(|Done(it)| it)
            .map_err(text)
    }

    fn fetch_missing(&self, stream: &str, key: &str, seqs: SeqRange) -> Call<'_, String> {
        let (function, key) = (self.function(stream, |it| it.fetch_missing.as_ref()), key.into());
        let seqs = public_seq(seqs.from_seq)..=public_seq(seqs.to_seq);
        Box::pin(async { function?(key, seqs, self.env.clone()).await.map_err(text) })
    }

    fn start_after(&self, stream: &str, key: &str) -> Call<'_, Option<Seq>> {
        let (function, key) = (self.function(stream, |it| it.start_after.as_ref()), key.into());
        Box::pin(async {
            let last = function?(key, self.env.clone()).await.map_err(text)?;
            last.map(|seq| seq.try_into().map(Seq).map_err(|_| "its seq is too large".into()))
                .transpose()
        })
    }

    fn locate(&self, stream: &str, event: &str) -> Result<String, String> {
        self.function(stream, |it| it.locate.as_ref())?(event).map_err(text)
    }

    fn on_alert(&self, alert: String) -> Call<'_, ()> {
        Box::pin(async move {
            let Some(function) = &self.streams.on_alert else { return Ok(()) };
            function(serde_json::from_str(&alert).unwrap_or_default(), self.env.clone())
                .await
                .map_err(text)
        })
    }
}

fn text(HandlerError(failure): HandlerError) -> String {
    failure.error
}
