//! Builds the HTTP request for a message: first a correct one, then with the step's changes.

use std::time::Duration;

use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method};
use serde_json::Value;
use url::Url;

use super::state::Connection;
use super::web::OpenRequest;
use crate::case::http::{BodyStyle, Change, End, HttpCall, HttpDetail, Role, SessionUse, Token};
use crate::case::transcript::{Exchange, Form, IrregularRequest, Phase, Purpose};
use crate::case::{Delivery, Follow};
use crate::protocol::headers::{self, EVENT_STREAM, JSON};
use crate::protocol::messages::INVENTED;
use crate::protocol::revision::Revision;
use crate::protocol::rules;
use crate::protocol::transport::Transport;
use crate::server::http::{Endpoint, HttpLink, Outgoing};
use crate::session::record::Record;

/// A step, rendered for HTTP.
pub struct Envelope<'a> {
    pub body: Vec<u8>,
    /// The step's own headers, with their shorthands worked out.
    pub headers: Vec<(&'a str, Option<Vec<u8>>)>,
    pub delivery: &'a Delivery,
    pub is_handmade: bool,
}

impl Connection {
    /// Books a step's message, and starts its request.
    pub fn post(&mut self, envelope: Envelope, purpose: Purpose, record: &mut Record) {
        let Envelope {
            body,
            headers,
            delivery,
            is_handmade,
        } = envelope;
        let plain = HttpDetail::default();
        let detail = delivery.http.as_deref().unwrap_or(&plain);
        let verb = detail
            .verb
            .as_ref()
            .and_then(|verb| verb.parse().ok())
            .unwrap_or(Method::POST);
        let was_unopened = self.tracker.phase == Phase::Unopened;
        let sent = self.book(&body, purpose, is_handmade, record);
        let first = &record.transcript.exchanges[sent.start];
        let Some(link) = self.link.http() else { return };
        let mut outgoing = self.regular(link, verb);
        let previous_session = self
            .web
            .previous_session_id
            .clone()
            .filter(|_| delivery.in_previous_session);
        if let Some(id) = &previous_session {
            set(&mut outgoing.headers, headers::SESSION, Some(id.as_bytes()));
        }
        let mut is_faithful = true;
        if self.tracker.revision.is_stateless() {
            let mirror = link.endpoint().mirror(&first.message);
            mirror
                .headers
                .iter()
                .for_each(|(name, value)| set(&mut outgoing.headers, name, Some(value.as_bytes())));
            is_faithful = mirror.is_faithful || first.form == Form::Garbage;
        }
        let is_open = matches!(self.web.session, SessionUse::None | SessionUse::Live)
            && self.tracker.phase != Phase::Confused;
        let is_valid = first.excuse.is_none()
            || (body.is_empty() && outgoing.verb != Method::POST && !was_unopened);
        let call = HttpCall {
            changes: apply_changes(&mut outgoing, headers),
            token: detail.token,
            body: detail.body,
            session: self.web.session,
            is_sound: is_valid && is_open && is_faithful && previous_session.is_none(),
            verb: outgoing.verb.to_string(),
            ..HttpCall::default()
        };
        detail
            .token
            .inspect(|token| swap_token(&mut outgoing.headers, *token, link.endpoint()));
        let is_tampered = !call.changes.is_empty()
            || call.token.is_some()
            || call.body.is_some_and(|style| style != BodyStyle::Slow)
            || outgoing.verb != Method::POST;
        outgoing.is_regular = !is_tampered && first.excuse.is_none();
        (outgoing.style, outgoing.split_at) = (detail.body, delivery.split_at.clone());
        let cancelled = (first.method() == "notifications/cancelled")
            .then(|| first.params()["requestId"].clone());
        let ends_session = outgoing.verb == Method::DELETE && self.web.session == SessionUse::Live;
        for index in sent.clone() {
            let exchange = &mut record.transcript.exchanges[index];
            let oddity =
                call.oddity().or((call.session == SessionUse::Ended)
                    .then(|| "a request in an ended session".into()));
            exchange.irregular = oddity.map(|oddity| {
                Box::new(IrregularRequest {
                    oddity,
                    request_line: call.request_line(),
                })
            });
            if body.is_empty() && outgoing.verb != Method::POST {
                exchange.excuse = None;
            }
            // A server may have ended the session that we left.
            if is_tampered || !is_open || !is_faithful || previous_session.is_some() {
                self.excuse(index, &rules::SILENT_HTTP_NEGOTIATION, record);
            } else if detail.drop_after.is_some() {
                self.excuse(index, &rules::SILENT_TIMING, record);
            }
        }
        self.web.is_spent |= call.session == SessionUse::Ended;
        if ends_session {
            self.web.session = SessionUse::Doubtful;
            self.excuse_pending(&rules::SILENT_HTTP_NEGOTIATION, record);
        }
        outgoing.body = body.into();
        let open_request = OpenRequest {
            exchanges: sent,
            drop_after: detail.drop_after,
            may_resume: delivery.follow != Follow::No && previous_session.is_none(),
            ..OpenRequest::default()
        };
        self.launch(outgoing, call, open_request, record);
        if let Some(id) = cancelled.filter(|_| self.tracker.revision.is_stateless()) {
            self.hang_up_on(&id, record);
        }
    }

    /// In the stateless era, closing a request's stream is what cancels it.
    fn hang_up_on(&mut self, id: &Value, record: &mut Record) {
        let is_it =
            |exchange: &Exchange| exchange.form == Form::Request && exchange.message["id"] == *id;
        if let Some(index) = record.transcript.exchanges.iter().rposition(is_it) {
            self.hang_up_where(record, |open_request| {
                open_request.exchanges.contains(&index)
            });
        }
    }

    pub(super) fn post_answer(&mut self, frame: Vec<u8>, is_sound: bool, record: &mut Record) {
        let Some(link) = self.link.http() else { return };
        let outgoing = Outgoing {
            body: frame.into(),
            ..self.regular(link, Method::POST)
        };
        let call = HttpCall {
            role: Role::Answer,
            session: self.web.session,
            is_sound,
            ..HttpCall::default()
        };
        self.launch(outgoing, call, OpenRequest::default(), record);
    }

    /// Asks for the GET stream, and gives the index of the call.
    pub fn open_channel(&mut self, record: &mut Record) -> Option<usize> {
        let outgoing = self.regular(self.link.http()?, Method::GET);
        let call = HttpCall {
            role: Role::Channel,
            session: self.web.session,
            is_sound: true,
            ..HttpCall::default()
        };
        self.web.has_lost_channel = false;
        Some(self.launch(outgoing, call, OpenRequest::default(), record))
    }

    /// Asks for the rest of a stream that ended before its response.
    pub(super) fn resume(&mut self, cut: OpenRequest, delay: Duration, record: &mut Record) {
        let Some(link) = self.link.http() else { return };
        let mut outgoing = Outgoing {
            delay,
            ..self.regular(link, Method::GET)
        };
        set(
            &mut outgoing.headers,
            headers::LAST_EVENT,
            cut.last_event.as_deref().map(str::as_bytes),
        );
        let call = HttpCall {
            role: Role::Resume,
            session: self.web.session,
            ..HttpCall::default()
        };
        let open_request = OpenRequest {
            status: None,
            is_stream: false,
            drop_after: None,
            resumptions: cut.resumptions + 1,
            ..cut
        };
        self.launch(outgoing, call, open_request, record);
    }

    /// Asks for a document, with no credentials, or notes that we may not. Gives the index of the call.
    pub fn fetch(&mut self, url: Url, role: Role, is_allowed: bool, record: &mut Record) -> usize {
        let call = HttpCall {
            role,
            url: url.to_string(),
            ..HttpCall::default()
        };
        if !is_allowed {
            return record.add_call(HttpCall {
                end: Some(End::Withheld),
                ..call
            });
        }
        let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(JSON))]);
        let outgoing = Outgoing {
            is_regular: false,
            ..Outgoing::new(Method::GET, url, accept)
        };
        self.launch(outgoing, call, OpenRequest::default(), record)
    }

    /// Ends the session outside any case. Gives the index of the call, if there is a session.
    pub fn take_leave(&mut self, record: &mut Record) -> Option<usize> {
        let outgoing = self.regular(
            self.link
                .http()
                .filter(|_| self.web.session == SessionUse::Live)?,
            Method::DELETE,
        );
        Some(self.launch(
            outgoing,
            HttpCall {
                role: Role::Answer,
                ..HttpCall::default()
            },
            OpenRequest::default(),
            record,
        ))
    }

    /// A correct request of this session, but for what depends on its body.
    fn regular(&self, link: &HttpLink, verb: Method) -> Outgoing {
        let mut own = HeaderMap::with_capacity(8);
        if verb == Method::GET {
            own.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        } else {
            own.insert(
                ACCEPT,
                HeaderValue::from_static("application/json, text/event-stream"),
            );
        }
        if verb != Method::GET && verb != Method::DELETE {
            own.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        }
        set(
            &mut own,
            headers::SESSION,
            self.web.session_id.as_ref().map(HeaderValue::as_bytes),
        );
        let revision = self.tracker.revision;
        if revision >= Revision::Jun2025
            && !revision.is_stateless()
            && self.tracker.phase != Phase::Unopened
        {
            set(&mut own, headers::VERSION, Some(revision.date().as_bytes()));
        }
        own.extend(link.endpoint().headers.clone());
        if self.is_other_user {
            set_token(&mut own, link.endpoint().other_token.as_deref());
        }
        let posts = self.web.transport == Transport::Sse && verb != Method::GET;
        let url = self
            .web
            .post_url
            .clone()
            .filter(|_| posts)
            .unwrap_or_else(|| link.url());
        Outgoing::new(verb, url, own)
    }
}

/// A name or a value that HTTP cannot carry leaves the header out.
fn set(headers: &mut HeaderMap, name: &str, value: Option<&[u8]>) {
    let Ok(name) = name.parse::<HeaderName>() else {
        return;
    };
    match value.and_then(|value| HeaderValue::from_bytes(value).ok()) {
        Some(value) => headers.insert(name, value),
        None => headers.remove(name),
    };
}

fn apply_changes(outgoing: &mut Outgoing, wanted: Vec<(&str, Option<Vec<u8>>)>) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, value) in wanted {
        let current = |headers: &HeaderMap| {
            Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()).into_owned())
        };
        let regular = current(&outgoing.headers);
        set(&mut outgoing.headers, name, value.as_deref());
        let sent = current(&outgoing.headers);
        let is_lower_case = !name.contains(char::is_uppercase);
        outgoing.has_lower_case_names |= is_lower_case;
        if sent != regular || (is_lower_case && sent.is_some()) {
            changes.push(Change {
                name: name.into(),
                sent,
                regular,
            });
        }
    }
    changes
}

fn swap_token(headers: &mut HeaderMap, token: Token, endpoint: &Endpoint) {
    let credential = match token {
        Token::None => None,
        Token::Invented => Some(INVENTED),
        Token::Foreign => endpoint.foreign_token.as_deref(),
        Token::Weak => endpoint.weak_token.as_deref(),
    };
    set_token(headers, credential);
}

fn set_token(headers: &mut HeaderMap, credential: Option<&str>) {
    let value = credential.map(|credential| format!("Bearer {credential}"));
    set(
        headers,
        AUTHORIZATION.as_str(),
        value.as_deref().map(str::as_bytes),
    );
}
