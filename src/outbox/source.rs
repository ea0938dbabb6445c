//! A producer Worker's answer when the consumer asks for messages that never reached it.

use serde_json::value::RawValue;
use subtle::ConstantTimeEq;

use crate::config::Role;
use crate::invocation::Invocation;
use crate::model::{Code, Field, Fields, Problem, Result, Span, Time, documents, limits};
use crate::store::sql;
use crate::{placement, webhook};

/// How far a post's timestamp may be from now, as Standard Webhooks advises.
const TOLERANCE: Span = Span::minutes(5);
/// Well within the [`limits::REQUEST_BYTES`] that the asker reads. It asks again for the rest.
const ANSWER_BYTES: i64 = 1_000_000;

/// The envelopes that the signed `missing` post `body` asks for, lowest first, as far as they fit.
pub async fn answer(
    invocation: &Invocation,
    header: &dyn Fn(&str) -> Option<String>,
    body: &str,
) -> Result<Vec<Box<RawValue>>> {
    // Handlers hold SIGNING_SECRET too, and it must not let them read the consumer's log.
    if invocation.settings.role != Role::Producer {
        let detail = "Only a Worker with ROLE=producer answers for missing messages.";
        return Err(Problem::new(Code::NotFound, detail));
    }
    check_signature(invocation, header, body)?;

    let post = documents::at_most_one(body)?.and_then(Fields::of).unwrap_or_default();
    if post.required("type", Field::string)? != "missing" {
        return Err(Problem::invalid("type", "must be \"missing\""));
    }
    let data = post.required("data", |data| Ok(Fields::of(data.json).unwrap_or_default()))?;
    let id = &data.required("conversationId", Field::conversation)?;
    let query = sql!(
        source_envelopes,
        id,
        from_seq = data.required("fromSeq", Field::seq)?,
        to_seq = data.required("toSeq", Field::seq)?,
        most = limits::BATCH_ENVELOPES,
        bytes = ANSWER_BYTES
    );
    Ok(placement::home_of(invocation, id).await?.all(query).await?)
}

fn check_signature(
    invocation: &Invocation,
    header: &dyn Fn(&str) -> Option<String>,
    body: &str,
) -> Result<()> {
    let [id, timestamp, offered] = ["webhook-id", "webhook-timestamp", "webhook-signature"]
        .map(|it| header(it).unwrap_or_default());
    let keys = invocation.settings.signing_keys.iter();
    let is_signed =
        keys.filter_map(|key| webhook::signature(key, &id, &timestamp, body)).any(|ours| {
            offered.split(' ').any(|theirs| theirs.as_bytes().ct_eq(ours.as_bytes()).into())
        });
    if !is_signed {
        let detail = "This post has no valid signature. Give this Worker the SIGNING_SECRET of the \
                      one that asks.";
        return Err(Problem::new(Code::Unauthorized, detail));
    }
    let (sent, now) = (Time(0) + Span(1_000) * timestamp.parse().unwrap_or(0), invocation.now());
    if (now - sent).max(sent - now) > TOLERANCE {
        let detail =
            format!("This post's timestamp is more than {TOLERANCE} from now. Sign it afresh.");
        return Err(Problem::new(Code::Unauthorized, detail));
    }
    Ok(())
}
