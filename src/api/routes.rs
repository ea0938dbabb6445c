//! The route table. `openapi.json` describes the same routes, and a test holds the two together.

use futures_util::future::LocalBoxFuture;

use super::auth::Need;
use super::request::Request;
use super::response::Response;
use super::{appending, operating, reading, working};
use crate::model::problem::Result;

pub struct Route {
    method: &'static str,
    pub path: &'static str,
    pub need: Need,
    pub answer: for<'a> fn(&'a Request<'a>) -> LocalBoxFuture<'a, Result<Response>>,
}

macro_rules! routes {
    ($($method:literal $path:literal $need:ident $answer:path,)*) => {
        &[$(Route {
            method: $method,
            path: $path,
            need: Need::$need,
            answer: |request| Box::pin($answer(request)),
        },)*]
    };
}

const ROUTES: &[Route] = routes! {
    "POST"   "/v1/messages"                          Append  appending::one,
    "POST"   "/v1/messages/batch"                    Append  appending::batch,
    "POST"   "/v1/conversations/{id}/lock"           Append  appending::lock,
    "POST"   "/v1/conversations/{id}/lock/heartbeat" Append  appending::renew_lock,
    "POST"   "/v1/conversations/{id}/lock/release"   Append  appending::release_lock,

    "POST"   "/v1/turns/claim"                       Pull    working::claim,
    "POST"   "/v1/turns/{id}/heartbeat"              Pull    working::heartbeat,
    "POST"   "/v1/turns/{id}/commit"                 Pull    working::commit,
    "POST"   "/v1/turns/{id}/complete"               Pull    working::complete,
    "POST"   "/v1/turns/{id}/fail"                   Pull    working::fail,

    "POST"   "/v1/turns/retry"                       Admin   operating::retry_all,
    "POST"   "/v1/turns/{id}/retry"                  Admin   operating::retry_turn,
    "POST"   "/v1/turns/{id}/skip"                   Admin   operating::skip_turn,
    "POST"   "/v1/conversations/{id}/replay"         Admin   operating::replay,
    "POST"   "/v1/conversations/{id}/pause"          Admin   operating::pause,
    "POST"   "/v1/conversations/{id}/resume"         Admin   operating::resume,
    "DELETE" "/v1/conversations/{id}"                Admin   operating::erase,
    "POST"   "/v1/gaps/{id}/skip"                    Admin   operating::skip_gap,
    "POST"   "/v1/rejects/{id}/retry"                Admin   operating::retry_reject,
    "DELETE" "/v1/rejects/{id}"                      Admin   operating::delete_reject,
    "POST"   "/v1/alerts/ack"                        Admin   operating::acknowledge_all,
    "POST"   "/v1/alerts/{id}/ack"                   Admin   operating::acknowledge,

    "GET"    "/v1/conversations"                     Read    reading::conversations,
    "GET"    "/v1/conversations/{id}"                Read    reading::conversation,
    "GET"    "/v1/conversations/{id}/messages"       Read    reading::messages,
    "GET"    "/v1/conversations/{id}/leaves"         Read    reading::leaves,
    "GET"    "/v1/conversations/{id}/turns"          Read    reading::transcript,
    "GET"    "/v1/turns"                             Read    reading::turns,
    "GET"    "/v1/turns/{id}"                        Read    reading::turn,
    "GET"    "/v1/gaps"                              Read    reading::gaps,
    "GET"    "/v1/rejects"                           Read    reading::rejects,
    "GET"    "/v1/alerts"                            Read    reading::alerts,
    "GET"    "/v1/stats"                             Read    reading::stats,
    "GET"    "/v1/stats/series"                      Read    reading::series,
    "GET"    "/metrics"                              Read    reading::metrics,
    "GET"    "/v1/access"                            Token   reading::access,
    "GET"    "/healthz"                              Nothing reading::health,
    "GET"    "/openapi.json"                         Nothing reading::openapi,
    "GET"    "/"                                     Nothing reading::dashboard,
};

pub enum Match<'a> {
    /// With the path's id, still percent-encoded.
    Route(&'static Route, &'a str),
    /// The path is known, for these other methods.
    Methods(String),
    None,
}

pub fn find<'a>(method: &str, path: &'a str) -> Match<'a> {
    let mut others = Vec::new();
    for route in ROUTES {
        match route.id_in(path) {
            Some(id) if route.method == method => return Match::Route(route, id),
            Some(_) => others.push(route.method),
            None => {}
        }
    }
    if others.is_empty() { Match::None } else { Match::Methods(others.join(", ")) }
}

impl Route {
    /// `None` if `path` is not this route's, and empty if the route has no id.
    fn id_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some((before, after)) = self.path.split_once("{id}") else {
            return (self.path == path).then_some("");
        };
        let id = path.strip_prefix(before)?.strip_suffix(after)?;
        (!id.is_empty() && !id.contains('/')).then_some(id)
    }
}
