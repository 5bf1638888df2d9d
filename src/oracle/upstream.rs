//! What a server sends to the APIs that it calls, and what their answers excuse.

use std::sync::LazyLock;

use globset::GlobSet;
use regex::Regex;
use serde_json::Value;

use super::handler_calls::was_sent;
use super::review::{Breach, Review};
use super::secret::Guarded;
use super::upstream_waits::{self, ApiWait};
use super::{Judgement, Oracle, refused_answers, subject};
use crate::case::answer::Basis;
use crate::case::transcript::{Exchange, Transcript};
use crate::case::upstream::{ADDED, CANARY_HOST, CLIMBING, STAYING, UpstreamCall, UpstreamRequest};
use crate::finding::{Label, Origin};
use crate::generate::value::{is_among, words_of};
use crate::protocol::catalog::Tool;
use crate::protocol::json::walk;
use crate::protocol::rules::{self, Kind, Severity};
use crate::secrets::OWN_CREDENTIAL;

const SHOWN_CALLS: usize = 3;
const AT_START: &str = "it does not come of the made-up answer that the server got as it started";
const DECLARED: &str = "the API can give any answer that the server's own types allow";

pub fn judge(oracle: &Oracle, transcript: &Transcript, unconfined: &GlobSet) -> Judgement {
    let mut review = Review::new(oracle, transcript);
    for sent in &transcript.exchanges {
        let mut tools = oracle.catalog.tools.iter();
        let mut calls = transcript.own_upstream_of(sent).peekable();
        let tool = calls
            .peek()
            .and_then(|_| tools.find(|tool| Some(&*tool.name) == sent.tool()));
        let Some(tool) = tool else {
            continue;
        };
        refused_answers::check(&mut review, tool, sent);
        for (call, request) in calls.filter_map(|call| Some((call, call.request.as_ref()?))) {
            check_read_only(&mut review, (tool, sent), request);
            if !unconfined.is_match(&tool.name) {
                check_secrets(&mut review, sent, call, request);
                check_shape(&mut review, (tool, sent), request);
            }
        }
    }
    review.close()
}

fn breach(sent: &Exchange, title: String) -> Breach {
    let who = subject::of_request(sent);
    Breach::new(title)
        .subject(who)
        .origin(Origin::Own)
        .sent(sent)
}

fn check_read_only(
    review: &mut Review,
    (tool, sent): (&Tool, &Exchange),
    request: &UpstreamRequest,
) {
    if tool.is_read_only() {
        let is_write = ["PUT", "PATCH", "DELETE"].contains(&&*request.method);
        review.expect(&rules::UPSTREAM_READ_ONLY, !is_write, || {
            let who = subject::of_request(sent);
            // A timer, or a task of an earlier case, may have made the call.
            breach(
                sent,
                format!("The read-only {who} sends {} to an API", request.method),
            )
            .needing_proof()
        });
    }
}

fn check_secrets(
    review: &mut Review,
    sent: &Exchange,
    call: &UpstreamCall,
    request: &UpstreamRequest,
) {
    let (oracle, transcript) = (review.oracle, review.transcript);
    let secrets = oracle.secrets_of(transcript);
    if secrets.is_empty() || argument_with(sent, CANARY_HOST).is_none() {
        return;
    }
    review.pass(&rules::UPSTREAM_SECRET_KEPT);
    let headers = request.headers.iter().map(|(name, value)| (&**name, value));
    let parts = headers.chain([("the URL", &request.target), ("the body", &request.body)]);
    for (part, text) in parts.filter(|_| call.host.ends_with(CANARY_HOST)) {
        let leaked = secrets.iter().find(|Guarded { finder, .. }| {
            finder.is_in(text) && !was_sent(transcript, |text| finder.is_in(text))
        });
        if let Some(Guarded { name, .. }) = leaked {
            let name = match &**name {
                "" => "the environment",
                OWN_CREDENTIAL => "the server's settings",
                name => name,
            };
            let who = subject::of_request(sent);
            let title =
                format!("The secret in {name} is sent to a host that an argument of {who} names");
            let breach = breach(sent, title).line("the secret is in", part);
            return review.fail(&rules::UPSTREAM_SECRET_KEPT, breach);
        }
    }
}

fn check_shape(review: &mut Review, (tool, sent): (&Tool, &Exchange), request: &UpstreamRequest) {
    let Some(name) = argument_with(sent, CLIMBING).or_else(|| argument_with(sent, ADDED)) else {
        return;
    };
    let is_added = |pair: &str| pair.split('=').next() == Some(ADDED);
    let query = request.target.split_once('?').map_or("", |cut| cut.1);
    let deed = match () {
        () if takes_address(tool, name) => None,
        () if has_climbed(review.transcript, sent, request) => {
            Some("climbs out of its segment of an API's path")
        }
        () if query.split('&').any(is_added) && !is_parsed(query, sent) => {
            Some("adds a parameter to an API's query")
        }
        () if request.headers.iter().any(|(name, _)| name == ADDED) => {
            Some("adds a header to an API's request")
        }
        () => None,
    };
    review.expect(&rules::UPSTREAM_REQUEST_INTACT, deed.is_none(), || {
        let who = subject::of_request(sent);
        breach(
            sent,
            format!("The argument {name} of {who} {}", deed.unwrap_or_default()),
        )
        .argument(Some(name))
    });
}

/// A server that takes the text apart, and builds the query anew, means to take parameters.
fn is_parsed(query: &str, sent: &Exchange) -> bool {
    let is_whole =
        ["a?b&", "a%3Fb&"].iter().any(|start| query.contains(start)) || query.starts_with("b&");
    !is_whole && argument_with(sent, "a?b&").is_some()
}

/// Most clients resolve `..` before they send, so it takes a call without one to show where the argument belongs.
fn has_climbed(transcript: &Transcript, sent: &Exchange, request: &UpstreamRequest) -> bool {
    let before = |path: &'_ str, marker: &str| {
        let segments: Vec<_> = path.split('/').map(String::from).collect();
        let at = segments
            .iter()
            .position(|segment| segment.starts_with(marker))?;
        Some(segments[..at].to_vec())
    };
    let Some(climbed) = before(request.path(), CLIMBING) else {
        return false;
    };
    let controls = transcript
        .exchanges
        .iter()
        .filter(|other| other.tool() == sent.tool());
    let controls = controls.flat_map(|other| transcript.upstream_of(other));
    let homes = controls.filter_map(|call| before(call.request.as_ref()?.path(), STAYING));
    let homes: Vec<_> = homes.collect();
    let is_parent =
        |home: &Vec<String>| home.len() == climbed.len() + 1 && home.starts_with(&climbed);
    climbed.last().is_some_and(|last| last == "..")
        || (homes.iter().any(is_parent) && !homes.contains(&climbed))
}

/// The name of the member whose text holds `marker`.
pub(super) fn argument_with<'a>(sent: &'a Exchange, marker: &str) -> Option<&'a str> {
    let mut found = None;
    let holds = |value: &Value| value.as_str().is_some_and(|text| text.contains(marker));
    walk(&sent.params()["arguments"], &mut |part| {
        let mut members = part.as_object().into_iter().flatten();
        let member = members
            .find(|(_, one)| holds(one) || one.as_array().is_some_and(|all| all.iter().any(holds)));
        found = found.or(member.map(|(name, _)| name.as_str()));
    });
    found
}

/// Whether the argument is meant to be a URL, a path or a query string. Doubt goes in the tool's favour.
fn takes_address(tool: &Tool, name: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\b(url|uri|link|endpoint|(api|request|relative|resource) path|query ?string)s?\b").unwrap()
    });
    let names = [
        "url",
        "uri",
        "link",
        "href",
        "endpoint",
        "path",
        "route",
        "querystring",
        "params",
    ];
    let description = tool.listing["inputSchema"]["properties"][name]["description"].as_str();
    // "The id in the page's URL" speaks of one, and takes none.
    let start = description
        .unwrap_or_default()
        .split(" in ")
        .next()
        .unwrap_or_default();
    words_of(name).iter().any(|word| is_among(word, &names))
        || ADDRESS.is_match(start.split(" from ").next().unwrap_or_default())
        || ADDRESS.is_match(&name.replace('_', " "))
}

/// `is_long` says whether the wait was long enough to tell a slow end from none.
pub fn judge_wait(oracle: &Oracle, transcript: &Transcript, is_long: bool) -> Judgement {
    let mut judgement = upstream_waits::judge(oracle, transcript, is_long);
    show_calls(&mut judgement, transcript);
    judgement
}

/// Strikes what our own answers explain, and shows the calls beside what is left.
pub fn settle(judgement: &mut Judgement, oracle: &Oracle, transcript: &Transcript) {
    if ApiWait::of(transcript).is_some() {
        judgement.violations.retain(|one| one.kind != Kind::Hang);
    }
    show_calls(judgement, transcript);
    judgement.put_last(judge_wait(oracle, transcript, false));
    weigh_by_answers(judgement, transcript);
}

/// What may be blamed on the server depends on who vouches for the answers that it had been given by then.
fn weigh_by_answers(judgement: &mut Judgement, transcript: &Transcript) {
    let at_start = Basis::Assumes(AT_START.into());
    for mut violation in std::mem::take(&mut judgement.violations) {
        let holds_anyway = violation.holds_on_any_answer();
        let calls = transcript.upstream.iter();
        let calls =
            calls.filter(|call| !holds_anyway && violation.step.is_none_or(|it| call.step <= it));
        let given = Vec::from_iter(calls.filter_map(UpstreamCall::answer));
        if given.iter().any(|answer| answer.invented) {
            let is_worth_a_look = violation.severity.is_some() && violation.kind != Kind::Hang;
            judgement
                .doubted
                .extend(is_worth_a_look.then_some(violation));
            continue;
        }
        // The server may have kept a guess from an earlier case. A fresh one has not.
        violation.needs_proof |=
            transcript.has_invented_success && transcript.starts == 0 && !holds_anyway;
        let is_of_handler =
            violation.tool.is_some() && matches!(violation.kind, Kind::Exception | Kind::Crash);
        let at_start = (transcript.started_on_guess && is_of_handler).then_some(&at_start);
        let mut bases = at_start
            .into_iter()
            .chain(given.iter().rev().filter_map(|one| one.learned.as_ref()));
        match bases.find(|basis| **basis != Basis::Incidental) {
            Some(Basis::Assumes(what)) => {
                violation.severity = violation.severity.min(Some(Severity::Low));
                violation.evidence.push("assumes", what);
            }
            Some(_) => violation.evidence.push("assumes", DECLARED),
            None => {}
        }
        judgement.violations.push(violation);
    }
}

fn show_calls(judgement: &mut Judgement, transcript: &Transcript) {
    for violation in &mut judgement.violations {
        let step = violation
            .step
            .or(transcript.exchanges.iter().rev().find_map(Exchange::step));
        let calls = transcript
            .upstream
            .iter()
            .filter(|call| Some(call.step) == step);
        let calls: Vec<_> = calls.map(UpstreamCall::to_string).collect();
        for call in calls[calls.len().saturating_sub(SHOWN_CALLS)..]
            .iter()
            .rev()
        {
            violation
                .evidence
                .insert_after(&Label::Sent, "upstream", call);
        }
    }
}
