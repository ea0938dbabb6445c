//! Signed posts, by the Standard Webhooks specification.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::config::Endpoint;
use crate::host::Post;
use crate::model::{Rfc3339, Time};

/// Workers send no `User-Agent` by themselves, and common firewall rules refuse that.
const USER_AGENT: &str = concat!("inorder/", env!("CARGO_PKG_VERSION"));

/// `{"type": kind, "timestamp": now, ...fields}`, where `fields` is JSON text.
pub fn event(kind: &str, fields: std::fmt::Arguments, now: Time) -> String {
    format!(r#"{{"type":"{kind}","timestamp":"{}",{fields}}}"#, Rfc3339(now))
}

/// Signs with each key, so that a secret can be changed with no post refused.
pub fn post(endpoint: &Endpoint, id: &str, body: String, now: Time) -> Post {
    let seconds = (now.0 / 1_000).to_string();
    let keys = endpoint.signing_keys.iter();
    let signatures: Vec<_> = keys.filter_map(|key| signature(key, id, &seconds, &body)).collect();
    let mut headers = vec![
        ("content-type", "application/json".into()),
        ("user-agent", USER_AGENT.into()),
        ("webhook-id", id.into()),
        ("webhook-timestamp", seconds),
    ];
    headers.extend((!signatures.is_empty()).then(|| ("webhook-signature", signatures.join(" "))));
    Post { target: endpoint.target.clone(), headers, body }
}

/// One entry of the `webhook-signature` header.
pub fn signature(key: &[u8], id: &str, timestamp: &str, body: &str) -> Option<String> {
    let mut signer = Hmac::<Sha256>::new_from_slice(key).ok()?;
    for part in [id, ".", timestamp, ".", body] {
        signer.update(part.as_bytes());
    }
    Some(format!("v1,{}", STANDARD.encode(signer.finalize().into_bytes())))
}
