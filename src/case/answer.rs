//! What the stand-in says when the server calls an API during a step.

use std::collections::BTreeMap;

use hyper::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Case, Step};

const LONGEST_DELAY_MS: u64 = 600_000;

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
    /// A success that no description vouches for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub invented: bool,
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
        let json = self.json.as_ref().map(Value::to_string);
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

    pub(super) fn check(&self) -> Result<(), String> {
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
    /// Its own, or else those of its members.
    pub fn upstream_answers(&self) -> impl Iterator<Item = &Answer> {
        let holders = match self.delivery.upstream {
            Some(_) => std::slice::from_ref(self),
            None => self.members(),
        };
        let lists = holders.iter().flat_map(|step| &step.delivery.upstream);
        lists.flat_map(|answers| answers.iter())
    }
}

impl Case {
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
