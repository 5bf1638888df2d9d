//! The steps that have been played, as expressions see them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::value::Serde;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use super::language;
use crate::case::Case;
use crate::case::transcript::{Exchange, Transcript};
use crate::case::upstream::UpstreamCall;
use crate::protocol::catalog::{Listing, items};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlayedStep {
    pub arguments: Value,
    pub ok: bool,
    pub text: String,
    /// The structured content, or the text read as JSON. Of another method, the whole result.
    pub result: Value,
    /// The result as it was sent.
    pub reply: Value,
    pub requests: Vec<Request>,
}

/// One that the server sent to an API.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// Of our answer.
    pub status: Option<u16>,
}

/// By name.
#[derive(Default)]
pub struct Scope(BTreeMap<String, minijinja::Value>);

impl Scope {
    /// The named steps that were answered.
    pub fn of(case: &Case, transcript: &Transcript) -> Self {
        let mut scope = Self::default();
        for (index, step) in case.steps.iter().enumerate() {
            if let Some((name, played)) = step.name.as_ref().zip(PlayedStep::at(index, transcript))
            {
                scope.add(name, &played);
            }
        }
        scope
    }

    pub fn add(&mut self, name: &str, value: &impl Serialize) {
        self.0.insert(name.into(), Serde(value).into());
    }

    pub fn is_true(&self, source: &str) -> Result<bool, String> {
        Ok(language::evaluate(source, self.0.clone().into())?.is_true())
    }

    pub fn value_of(&self, source: &str) -> Result<Value, String> {
        let value = language::evaluate(source, self.0.clone().into())?;
        serde_json::to_value(value).map_err(|error| error.to_string())
    }
}

impl PlayedStep {
    /// That of this index in its case. After a 429 a step is sent again, and its last request counts.
    pub fn at(index: usize, transcript: &Transcript) -> Option<Self> {
        let all = transcript.exchanges.iter();
        let mut own = all.filter(|sent| sent.step() == Some(index) && sent.sequel_of.is_none());
        let last = own.next_back()?;
        let mut played = Self::of(last, transcript)?;
        // A list has the items of all its pages.
        if let Some(listing) = Listing::of(last.method())
            && let Some(all) = (played.result.get_mut(listing.items)).and_then(Value::as_array_mut)
        {
            let pages = own.filter_map(|sent| transcript.reply_to(sent)?.result());
            all.splice(..0, pages.flat_map(|page| listing.items_of(page)).cloned());
        }
        Some(played)
    }

    pub fn of(sent: &Exchange, transcript: &Transcript) -> Option<Self> {
        let reply = transcript.last_reply_to(sent)?;
        let result = (reply.success().or(reply.result())).unwrap_or(&Value::Null);
        let blocks = items(&result["content"])
            .iter()
            .chain(items(&result["contents"]));
        let texts = blocks.filter_map(|it| it["text"].as_str().or(it["resource"]["text"].as_str()));
        let text = match reply.result() {
            Some(_) => Vec::from_iter(texts).join("\n"),
            None => reply.gist().into(),
        };
        let (arguments, ok, read) = match sent.tool() {
            Some(_) => (
                sent.params()["arguments"].clone(),
                reply.success().is_some() && !reply.disguises_failure(sent),
                (result.get("structuredContent").cloned())
                    .unwrap_or_else(|| text.parse().unwrap_or_default()),
            ),
            None => (sent.params().clone(), result.is_object(), result.clone()),
        };
        Some(Self {
            arguments,
            ok,
            text,
            result: read,
            reply: result.clone(),
            requests: Vec::from_iter(transcript.upstream_of(sent).filter_map(Request::of)),
        })
    }
}

impl Request {
    fn of(call: &UpstreamCall) -> Option<Self> {
        // Credentials, and what differs between any two requests.
        static LEFT_OUT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("auth|token|key|cookie|date|time|trace|-id$|sign|nonce|length|^amz-")
                .unwrap()
        });
        let request = (call.request.as_ref()).filter(|_| call.other_claimant().is_none())?;
        let headers = request.headers.iter();
        Some(Self {
            method: request.method.clone(),
            url: format!("{}{}", call.origin(), request.target),
            headers: BTreeMap::from_iter(headers.filter(|it| !LEFT_OUT.is_match(&it.0)).cloned()),
            body: request.body.clone(),
            status: call
                .answer()
                .filter(|it| it.fault.is_none())
                .map(|it| it.status()),
        })
    }

    fn query(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(self.url.split_once('?').map_or("", |cut| cut.1).as_bytes())
    }

    /// Whether `text` is anywhere in it, in any case, and with or without `_` and `-`.
    pub(super) fn has(&self, text: &str) -> bool {
        let letters = |text: &str| text.to_lowercase().replace(['_', '-'], "");
        let mut parts = [&self.url, &self.body]
            .into_iter()
            .chain(self.headers.values());
        parts.any(|part| letters(part).contains(&letters(text)))
    }

    /// Whether the API finds `text` in the path or the query, once it has decoded them.
    pub(super) fn url_has(&self, text: &str) -> bool {
        let path = self.url.split('?').next().unwrap_or_default();
        // A URL within a URL is rightly encoded twice.
        let mut values = self
            .query()
            .map(|it| it.1)
            .filter(|it| !it.contains(['?', '/']));
        percent_decode_str(path).decode_utf8_lossy().contains(text)
            || values.any(|value| value.contains(text))
    }

    /// The name of the query parameter, or of the member of a JSON body, whose value is `text`.
    pub(super) fn parameter_with(&self, text: &str) -> Option<String> {
        let in_body = || {
            let body: serde_json::Map<_, _> = serde_json::from_str(&self.body).ok()?;
            let number = text.parse::<Value>().ok();
            let is_it = |value: &Value| value == text || number.as_ref() == Some(value);
            body.into_iter().find(|it| is_it(&it.1)).map(|it| it.0)
        };
        let in_query = self.query().find(|(_, value)| value == text);
        let stem = |name: &str| name.split(['[', '.']).next().unwrap_or(name).to_owned();
        in_query.map(|(name, _)| stem(&name)).or_else(in_body)
    }
}
