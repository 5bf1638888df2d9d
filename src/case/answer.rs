//! What the stand-in says when the server calls an API during a step.

use std::collections::BTreeMap;
use std::time::Duration;

use hyper::StatusCode;
use hyper::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Case, Step};

const LONGEST_DELAY_MS: u64 = 600_000;
/// A pattern for the members that tell of an error or of a next page. The probes read it too.
pub const UNSET_MEMBERS: &str = include_str!("unset_members.txt");

/// One answer of an API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    /// The requests that it is for, as in `GET /v1/users/*`. With none, those that no other is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// A success that nothing vouches for, so a fault that may depend on its body is no finding.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub invented: bool,
    /// Set for a success that was learned from the server, if a fault behind it counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned: Option<Basis>,
    /// Has a traced process record how the body is read, under this number.
    #[serde(skip)]
    pub mark: Option<usize>,
}

/// Why a fault behind a learned answer is the server's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The fault does not depend on what the answer holds.
    Incidental,
    /// The server's own types allow the answer.
    Declared,
    /// It is, if this holds of the API.
    Assumes(String),
}

/// How an exchange fails below HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Refused,
    /// The connection ends once the request is read.
    Broken,
    /// It ends in the middle of the body.
    Cut,
    /// It stays open, and nothing is sent.
    Silent,
}

/// Tells a member that is `null` from one that is absent.
pub(super) fn present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Answer {
    pub fn of_status(status: u16) -> Self {
        Self {
            status: Some(status),
            ..Self::default()
        }
    }

    /// With each of the members that APIs put their message in, so that none is missed only because we left it out.
    pub fn failure(status: u16) -> Self {
        let message = reason(status);
        let error = json!({"code": status, "message": message});
        let body =
            json!({"message": message, "detail": message, "error": error, "errors": [error]});
        Self::of_status(status).with_json(body)
    }

    /// What a request gets that nothing else is known of. Few clients try again after it.
    pub fn not_found() -> Self {
        Self::failure(404)
    }

    pub fn of_fault(fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..Self::default()
        }
    }

    pub fn with_json(self, json: Value) -> Self {
        Self {
            json: Some(json),
            ..self
        }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub fn for_endpoint(self, to: &str) -> Self {
        Self {
            to: Some(to.into()),
            ..self
        }
    }

    pub fn status(&self) -> u16 {
        self.status.unwrap_or(200)
    }

    pub fn is_success(&self) -> bool {
        self.fault.is_none() && self.status() < 300
    }

    /// Whether it is a failure that clients commonly try again after.
    pub fn is_transient(&self) -> bool {
        self.fault.is_some() || matches!(self.status(), 429 | 500..)
    }

    pub fn body(&self) -> String {
        let mut json = self.json.as_ref().map(Value::to_string);
        let marked = json.as_mut().filter(|json| json.starts_with(['{', '[']));
        if let Some((json, number)) = marked.zip(self.mark) {
            // White space is the one thing in JSON that the server's code cannot see.
            let digits = format!("{number:b}").replace('0', " ").replace('1', "\t");
            json.insert_str(1, &format!("\r{digits}\r"));
        }
        json.or_else(|| self.text.clone()).unwrap_or_default()
    }

    pub fn header(&self, wanted: &str) -> Option<&str> {
        let mut all = self.headers.iter();
        all.find_map(|(name, value)| name.eq_ignore_ascii_case(wanted).then_some(&**value))
    }

    /// Whether its `to` names this request.
    pub fn is_for(&self, method: &str, path: &str) -> bool {
        let wanted = self.to.as_deref().and_then(|to| to.split_once(' '));
        wanted.is_some_and(|(verb, pattern)| verb == method && path_fits(pattern, path))
    }

    pub fn check(&self) -> Result<(), String> {
        let is_sendable = |(name, value): (&String, &String)| {
            let is_ours = ["content-length", "transfer-encoding", "connection"];
            HeaderName::try_from(name).is_ok_and(|name| !is_ours.contains(&name.as_str()))
                && HeaderValue::try_from(value).is_ok()
        };
        let mistake = match () {
            () if !(200..=599).contains(&self.status()) => "its status must be from 200 to 599",
            () if self.to.as_ref().is_some_and(|to| !to.contains(" /")) => {
                "its `to` is a method and a path, such as \"GET /v1/users/*\""
            }
            () if self.json.is_some() && self.text.is_some() => "it has json or text, not both",
            () if self.delay_ms > Some(LONGEST_DELAY_MS) => "its delay_ms is at most 600000",
            () if !self.headers.iter().all(is_sendable) => {
                "a header cannot be sent as it is, or is about the connection"
            }
            () if self.fault == Some(Fault::Refused) && self.to.is_some() => {
                "a refusal comes before the request, so it has no `to`"
            }
            () => return Ok(()),
        };
        Err(format!("correct the answer under upstream: {mistake}"))
    }
}

pub fn reason(status: u16) -> &'static str {
    let status = StatusCode::from_u16(status).ok();
    status
        .and_then(|status| status.canonical_reason())
        .unwrap_or("Error")
}

/// Whether `path` has the segments of `pattern`, in which `*` is any text within one.
pub fn path_fits(pattern: &str, path: &str) -> bool {
    let fits = |(wanted, segment): (&str, &str)| match wanted.split_once('*') {
        Some((start, rest)) => segment.strip_prefix(start).is_some_and(|tail| {
            !tail.is_empty() && tail.ends_with(rest.rsplit('*').next().unwrap_or(rest))
        }),
        None => wanted == segment,
    };
    let [pattern, path] = [pattern, path].map(|one| one.trim_end_matches('/').split('/'));
    pattern.clone().count() == path.clone().count() && pattern.zip(path).all(fits)
}

impl Step {
    /// Leaves it and its members only the answers that something vouches for.
    pub fn forget_guesses(&mut self) {
        let forget = |step: &mut Self| {
            if let Some(all) = step
                .delivery
                .upstream
                .as_mut()
                .filter(|all| all.iter().any(|it| it.invented))
            {
                *all = all.iter().filter(|it| !it.invented).cloned().collect();
            }
            step.delivery.upstream.take_if(|all| all.is_empty());
        };
        forget(self);
        self.members_mut().iter_mut().for_each(forget);
    }

    /// Its own, or else those of its members.
    pub fn upstream_answers(&self) -> impl Iterator<Item = &Answer> {
        let holders = match self.delivery.upstream {
            Some(_) => std::slice::from_ref(self),
            None => self.members(),
        };
        let lists = holders.iter().flat_map(|step| &step.delivery.upstream);
        lists.flat_map(|answers| answers.iter())
    }

    /// How long its answers take in all.
    pub(crate) fn upstream_delay(&self) -> Duration {
        let delays = self.upstream_answers().filter_map(|answer| answer.delay_ms);
        Duration::from_millis(delays.sum())
    }
}

impl Case {
    pub(crate) fn has_learned_answer(&self) -> bool {
        let mut answers = self.steps.iter().flat_map(Step::upstream_answers);
        answers.any(|answer| answer.learned.is_some())
    }

    pub(crate) fn has_answers(&self) -> bool {
        self.steps
            .iter()
            .flat_map(Step::upstream_answers)
            .next()
            .is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_part_of_one_segment() {
        for (pattern, path, fits) in [
            ("/users/*", "/users/7/", true),
            ("/users/*.json", "/users/7.json", true),
            ("/users/*.json", "/users/7.xml", false),
            ("/users/*", "/users/7/keys", false),
            ("/users/*", "/users/", false),
        ] {
            assert_eq!(path_fits(pattern, path), fits, "{pattern} and {path}");
        }
    }
}
