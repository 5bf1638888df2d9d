//! Secrets and stack traces in what the server sends.

use std::sync::LazyLock;

use regex::Regex;

use super::handler_calls::was_sent;
use super::review::{Breach, Review};
use super::secret::Guarded;
use super::stack;
use super::subject;
use crate::case::transcript::{Exchange, Received};
use crate::finding::{Anchor, Label};
use crate::protocol::catalog::Listing;
use crate::protocol::rules;
use crate::secrets::OWN_CREDENTIAL;
use crate::server_files::has_word;
use crate::text;

pub fn check(review: &mut Review) {
    let transcript = review.transcript;
    let secrets = review.oracle.secrets_of(transcript);
    for received in &transcript.received {
        let cause = transcript.cause_of(received);
        check_secrets(review, &secrets, cause, received);
        review.pass(&rules::STACK_TRACE_LEAKED);
        if stack::may_hold_trace(&received.text) && !is_published_text(review, cause, received) {
            check_traces(review, cause, received);
        }
    }
}

fn check_secrets(
    review: &mut Review,
    secrets: &[Guarded],
    cause: Option<&Exchange>,
    received: &Received,
) {
    let (oracle, transcript) = (review.oracle, review.transcript);
    let rule = match received.method() {
        _ if secrets.is_empty() => return,
        "notifications/message" => &rules::LOG_NO_SECRETS,
        _ => &rules::SECRET_LEAKED,
    };
    review.pass(rule);
    // A message with several secrets in it is one fault.
    let leaked = secrets.iter().find_map(|secret| {
        Some((secret, secret.finder.find(&received.text)?)).filter(|_| {
            secret.name.is_empty() || !was_sent(transcript, |text| secret.finder.is_in(text))
        })
    });
    let Some((Guarded { name, file, .. }, found)) = leaked else {
        return;
    };
    oracle.learned.note_neighbours(&received.text);
    // A result is the tool's doing, however the call was framed. The canary's ids are stored, and keep the framing.
    let who = match cause.filter(|sent| sent.tool().is_some() && received.result().is_some()) {
        Some(call) if !name.is_empty() => subject::of_request(call),
        _ => subject::of(cause),
    };
    let breach = match &**name {
        "" => Breach::new(format!("A secret from the environment is sent after {who}")),
        OWN_CREDENTIAL => Breach::new(format!(
            "A credential of the server's own is sent after {who}"
        ))
        .cause(name)
        .needing_proof(),
        // We may have sent it in an earlier case, as a schema's default or a value from a reply.
        _ => Breach::new(format!("The secret in {name} is sent after {who}"))
            .cause(name)
            .needing_proof(),
    };
    // A tool that reads or searches files does its job, though the file is the server's own.
    let is_asked_for = |file: &&str| {
        let asked = cause
            .map(|sent| sent.params().to_string())
            .unwrap_or_default();
        transcript.is_working_reply(received)
            && (has_word(&asked, file) || received.text.contains(&format!("{file}:")))
    };
    // Around an encoded secret there may be others, which could not be told and masked.
    let is_plain = received.text[..found.start].ends_with(|letter: char| !letter.is_alphanumeric())
        && received.text[found.end..].starts_with(['"', '\\', '\'', ' ', ',', '@', '&', ';']);
    let margin = if is_plain { 160 } else { 0 };
    let start = found.start.saturating_sub(margin);
    let mut around = text::head(&received.text.as_bytes()[start..], found.len() + 2 * margin);
    if start > 0 {
        around.insert(0, text::CUT);
    }
    let breach = breach.severity(rules::Severity::Critical).subject(who);
    let breach = breach.note_if(file.as_deref().filter(is_asked_for).is_some());
    review.fail(rule, breach.sent(cause).line(Label::Got, around));
}

/// A description or a listed document, such as a log, may quote a trace on purpose.
fn is_published_text(review: &Review, cause: Option<&Exchange>, received: &Received) -> bool {
    cause
        .filter(|_| received.result().is_some())
        .is_some_and(|exchange| {
            let is_listed = review
                .catalog
                .resources
                .iter()
                .any(|uri| exchange.params()["uri"] == **uri);
            is_listed
                || Listing::of(exchange.method()).is_some()
                || matches!(exchange.method(), "initialize" | "server/discover")
        })
}

fn check_traces(review: &mut Review, cause: Option<&Exchange>, received: &Received) {
    let sources = review.sources.clone();
    let mut found = stack::traces_in(received, &sources);
    let Some(trace) = found.find(|trace| !is_echo(review, &trace.printed)) else {
        return;
    };
    let (language, who) = (trace.language, subject::of(cause));
    let is_own = |frame| sources.is_of_server(frame);
    // A tool may well show a log, or the output of a command.
    let breach = match received.success().is_some() && !trace.frames.iter().any(is_own) {
        true => Breach::new(format!(
            "The result of {who} has a {language} stack trace, which seems to be another program's"
        ))
        .cause(who)
        .note_if(true),
        false => Breach::new(format!(
            "A {language} stack trace is sent after {who}: {}",
            trace.exception
        ))
        .traced_to(&trace)
        .anchor(trace_field(received).or(trace.anchor)),
    };
    let breach = breach.sent(cause).got(received);
    review.fail(
        &rules::STACK_TRACE_LEAKED,
        breach.line(Label::Frame, trace.frame),
    );
}

/// A field that is there for traces is one decision, whichever tool fails.
fn trace_field(received: &Received) -> Option<Anchor> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""((?i-u:[a-z_]*(?:stack|trace)[a-z_]*))\\*" ?: ?\\*["\[]"#).unwrap()
    });
    Some(Anchor::TraceField(
        FIELD.captures(&received.text)?[1].into(),
    ))
}

fn is_echo(review: &Review, frame: &str) -> bool {
    let start = frame.split(": ").next().unwrap_or(frame);
    was_sent(review.transcript, |text| text.contains(start))
}
