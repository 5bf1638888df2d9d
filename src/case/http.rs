//! How a step's HTTP request differs from a correct one, and the record of each request made.

use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::shorthand;
use crate::protocol::headers::{EVENT_STREAM, LAST_EVENT};
use crate::text;

const LONGEST_HEADER: usize = 1 << 20;

/// What a step changes in the request that carries it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpDetail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verb: Option<String>,
    /// Each replaces the header of its name; `null` leaves that out. Values may be shorthands.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub headers: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<Token>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<BodyStyle>,
    /// Hangs up after so many events of the reply's stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_after: Option<usize>,
}

/// What is sent in place of the user's credentials.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Token {
    None,
    Invented,
    /// The user's token for another resource.
    Foreign,
    /// The user's token with too few scopes.
    Weak,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BodyStyle {
    /// Half of it, and then we hang up.
    Truncated,
    Chunked,
    /// In pieces, with pauses.
    Slow,
}

impl HttpDetail {
    pub fn check(&self) -> Result<(), String> {
        if let Some(verb) = self
            .verb
            .as_ref()
            .filter(|verb| verb.parse::<hyper::Method>().is_err() || *verb == "CONNECT")
        {
            return Err(format!(
                "{verb:?} cannot be sent as a verb; use one such as GET or DELETE"
            ));
        }
        for (name, value) in &self.headers {
            let is_framing =
                ["content-length", "transfer-encoding"].contains(&name.to_lowercase().as_str());
            if name.parse::<HeaderName>().is_err() || is_framing {
                return Err(format!(
                    "the header {name:?} cannot be set; for framing, use \"body\""
                ));
            }
            if !value.is_null() {
                shorthand::check_text(value)?;
            }
            let is_illegal = value
                .as_str()
                .is_some_and(|text| HeaderValue::from_bytes(text.as_bytes()).is_err());
            if is_illegal || shorthand::weight(value) > LONGEST_HEADER {
                return Err(format!(
                    "the header {name} must be at most 1 MiB, with no control character"
                ));
            }
        }
        Ok(())
    }

    pub fn weight(&self) -> usize {
        self.headers
            .iter()
            .map(|(name, value)| name.len().saturating_add(shorthand::weight(value)))
            .fold(0, usize::saturating_add)
    }
}

/// One HTTP request, and what came of it.
#[derive(Clone, Debug, Default)]
pub struct HttpCall {
    pub role: Role,
    /// The index of the first exchange that it carries, or resumes.
    pub exchange: Option<usize>,
    /// Counts up with each new session.
    pub connection: usize,
    pub verb: String,
    /// Only of a request for metadata.
    pub url: String,
    pub changes: Vec<Change>,
    pub token: Option<Token>,
    pub body: Option<BodyStyle>,
    pub session: SessionUse,
    /// But for the step's changes, it is a valid message in an open session.
    pub is_sound: bool,
    pub status: Option<u16>,
    pub headers: HeaderMap,
    pub body_size: usize,
    /// The body of a request for metadata, where that is JSON.
    pub document: Value,
    /// The first events of its stream.
    pub events: Vec<EventMark>,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// Carries a step, an opening or a fence.
    #[default]
    Message,
    /// The GET stream that stays open beside a session.
    Channel,
    /// Asks for the rest of a stream that was cut.
    Resume,
    /// Carries our response to a request of the server.
    Answer,
    ResourceMetadata,
    ServerMetadata,
}

/// A header that a step set, replaced or left out.
#[derive(Clone, Debug)]
pub struct Change {
    pub name: String,
    pub sent: Option<String>,
    /// What a correct request would have had.
    pub regular: Option<String>,
}

/// The state of the session that a correct request would have named.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SessionUse {
    #[default]
    None,
    Live,
    /// Our DELETE is under way, or the server has said that it knows the session no more.
    Doubtful,
    /// The server accepted our DELETE.
    Ended,
}

/// An SSE event, without its data.
#[derive(Clone, Debug)]
pub struct EventMark {
    pub name: String,
    pub id: Option<String>,
    pub retry: Option<Duration>,
    pub is_empty: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Complete,
    /// We hung up.
    Dropped,
    /// The connection failed, for this reason.
    Broken(String),
    /// It was never made: the URL is on an origin that the user has not allowed.
    Withheld,
}

impl Change {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

impl HttpCall {
    pub fn header(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.headers.get(name)?.as_bytes()).into_owned())
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.status, Some(200..300))
    }

    pub fn is_stream(&self) -> bool {
        self.has_succeeded() && has_media_type(&self.headers, EVENT_STREAM)
    }

    /// The server stopped it at the door, so it tests nothing behind.
    pub fn was_turned_away(&self) -> bool {
        matches!(self.status, Some(401 | 403 | 429))
    }

    /// Whether no header, token or body was tampered with.
    pub fn is_unchanged(&self) -> bool {
        self.changes.is_empty() && self.token.is_none() && self.body.is_none()
    }

    /// The one header that was changed, if nothing else was.
    pub fn only_change(&self) -> Option<&Change> {
        match &self.changes[..] {
            [change] if self.token.is_none() && self.body.is_none() => Some(change),
            _ => None,
        }
    }

    /// Whether it may lawfully get messages that were sent before.
    pub fn asks_for_replay(&self) -> bool {
        self.role == Role::Resume
            || (self.verb == "GET" && self.changes.iter().any(|change| change.is(LAST_EVENT)))
    }

    /// What is odd about it, free of details: "a GET with an odd Last-Event-ID header".
    pub fn oddity(&self) -> Option<String> {
        let what = match (self.changes.first(), self.token, self.body) {
            (Some(change), ..) if change.sent.is_none() => {
                format!(" with no {} header", change.name)
            }
            (Some(change), ..) => format!(" with an odd {} header", change.name),
            (_, Some(_), _) => " with other credentials".into(),
            (.., Some(style)) => format!(" with a {} body", format!("{style:?}").to_lowercase()),
            _ if self.verb == "POST" => return None,
            _ => String::new(),
        };
        Some(text::clip(&format!("a {} request{what}", self.verb), 100))
    }

    /// The verb, and each difference from a correct request.
    pub fn request_line(&self) -> String {
        let changes = self.changes.iter().map(|change| match &change.sent {
            Some(value) if value.len() > 100 => format!(
                "{}: {} ({} bytes)",
                change.name,
                text::clip(value, 20),
                value.len()
            ),
            Some(value) => format!("{}: {value}", change.name),
            None => format!("no {}", change.name),
        });
        let others = [
            self.token
                .map(|token| format!("token: {token:?}").to_lowercase()),
            self.body
                .map(|style| format!("body: {style:?}").to_lowercase()),
            (self.session == SessionUse::Ended).then(|| "the id of the ended session".into()),
            Some(self.url.clone()).filter(|url| !url.is_empty()),
        ];
        let details: Vec<_> = changes.chain(others.into_iter().flatten()).collect();
        if details.is_empty() {
            self.verb.clone()
        } else {
            format!("{} ({})", self.verb, details.join(", "))
        }
    }

    /// The status and the media type, or how the request failed.
    pub fn response_line(&self) -> String {
        match (self.status, self.header("content-type"), &self.end) {
            (Some(status), Some(kind), _) => format!("HTTP {status}, {}", text::clip(&kind, 100)),
            (Some(status), ..) => format!("HTTP {status}"),
            (.., Some(End::Broken(reason))) => format!("no response: {reason}"),
            _ => "no response".into(),
        }
    }
}

pub fn has_media_type(headers: &HeaderMap, wanted: &str) -> bool {
    let kind = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.parse::<mime::Mime>().ok());
    kind.is_some_and(|kind| kind.essence_str() == wanted)
}
