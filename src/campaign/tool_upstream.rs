//! Which endpoints of APIs one tool has called.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::case::answer::path_fits;
use crate::case::transcript::{Exchange, Transcript};
use crate::case::upstream::{keeps_urls_whole, pattern_of};
use crate::text;

const MOST_ENDPOINTS: usize = 24;
const NAMED_BY_ARGUMENT: &str = "a URL that an argument names";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolUpstream {
    pub endpoints: BTreeSet<String>,
    /// Whether it has called a host of its own choice, and whether one has given it a success.
    pub calls_api: bool,
    has_had_success: bool,
}

impl ToolUpstream {
    /// A request to one of the `foreign` endpoints may be that of another tool's call, which is still running.
    pub fn record(&mut self, transcript: &Transcript, sent: &Exchange, foreign: &[String]) {
        let (arguments, mut is_redirected) = (&sent.params()["arguments"], false);
        let is_telling =
            || keeps_urls_whole(arguments) && !arguments.to_string().contains("canary");
        for call in transcript.own_upstream_of(sent) {
            let Some(request) = call
                .request
                .as_ref()
                .filter(|_| !is_redirected && is_telling())
            else {
                continue;
            };
            let (method, origin, path) = (&request.method, call.origin(), request.path());
            let literal = format!("{method} {origin}{path}");
            let fits = |endpoint: &String| path_fits(endpoint, &literal);
            let may_be_theirs = |other: &String| other.ends_with(NAMED_BY_ARGUMENT) || fits(other);
            let (is_named, is_own) = (call.is_named_by(arguments), self.endpoints.iter().any(fits));
            let is_disputed = call.other_claimant().is_some() || foreign.iter().any(may_be_theirs);
            if !is_named && !is_own && is_disputed {
                continue;
            }
            let answer = call.answer();
            is_redirected = answer.is_some_and(|answer| answer.header("location").is_some());
            self.has_had_success |= answer.is_some_and(|answer| answer.is_success());
            self.calls_api |= !is_named;
            // An argument may spell the host, or a fixed part of the path, by chance.
            let endpoint = match is_named {
                _ if (is_named && is_own) || self.endpoints.contains(&literal) => continue,
                true => format!("{method} {NAMED_BY_ARGUMENT}"),
                false => format!("{method} {origin}{}", pattern_of(path, arguments)),
            };
            self.add(text::clip(&endpoint, 200));
        }
    }

    fn add(&mut self, endpoint: String) {
        self.endpoints
            .extend((self.endpoints.len() < MOST_ENDPOINTS).then_some(endpoint));
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .endpoints
            .iter()
            .for_each(|endpoint| self.add(endpoint.clone()));
        self.calls_api |= other.calls_api;
        self.has_had_success |= other.has_had_success;
    }

    pub fn is_empty(&self) -> bool {
        self.endpoints.is_empty()
    }

    pub fn has_had_only_failures(&self) -> bool {
        self.calls_api && !self.has_had_success
    }

    pub fn masked(&self, hide: impl Fn(&str) -> String) -> Self {
        Self {
            endpoints: self
                .endpoints
                .iter()
                .map(|endpoint| hide(endpoint))
                .collect(),
            ..*self
        }
    }
}
