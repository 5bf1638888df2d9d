//! Exceptions that a probe saw, and that nobody expected.

use serde_json::Value;

use super::nature::Nature;
use super::review::{Breach, Review};
use super::stack;
use super::unexpected::Unexpected;
use super::{Judgement, Oracle, runtime_errors, subject};
use crate::case::events::RawException;
use crate::case::transcript::{Ending, Exchange, Received, Transcript};
use crate::finding::{Anchor, Cause, Label, Site, SourceLine, Symptom, Witness};
use crate::protocol::json::walk;
use crate::protocol::rules;
use crate::source::{Frame, Sources};
use crate::text;

const HANDLED_METHODS: [&str; 4] = [
    "tools/call",
    "resources/read",
    "prompts/get",
    "completion/complete",
];
/// As in the probes' scripts. A statement of this length has lost its end.
const LONGEST_STATEMENT: usize = 4000;
const MOST_CALLERS: usize = 5;
/// So much of a message tells what went wrong. What follows is often a path, which a server may leave out.
const TELLING_LENGTH: usize = 24;
const LONGEST_SOURCE: usize = 200;

pub fn is_shown_by_probe(symptom: &Symptom) -> bool {
    (symptom.site()).is_some_and(|site| site.witness == Witness::Probe)
}

/// `so_far` is what the other oracles have made of the transcript.
pub fn judge(
    oracle: &Oracle,
    transcript: &Transcript,
    seen: &[RawException],
    so_far: &Judgement,
) -> Judgement {
    let mut review = Review::new(oracle, transcript);
    let calls = || {
        let all = transcript.exchanges.iter();
        all.filter(|sent| sent.step().is_some() && HANDLED_METHODS.contains(&sent.method()))
    };
    // An exception that ends the process is a crash, and nothing besides.
    let has_lived = matches!(transcript.ending, None | Some(Ending::Closed(_)));
    let Some(last) = calls().next_back().filter(|_| has_lived) else {
        return review.close();
    };
    review.pass(&rules::EXCEPTION_EXPECTED);
    for exception in Unexpected::among(seen, &review.sources) {
        let (raw, nature) = (exception.raw, exception.nature);
        if exception.is_of_database && calls().any(|sent| has_written_sql(oracle, sent, raw)) {
            continue;
        }
        if transcript.transport.is_http() && is_lost_connection(&exception) {
            continue;
        }
        let is_mistake = match nature {
            Nature::Sql => !calls().any(|sent| is_about_search_text(sent, raw)),
            nature => nature == Nature::Mistake,
        };
        // The finding for a trace that a catch-all sends is at that catch-all, and stands for no exception behind it.
        let is_covered = match exception.is_caught {
            true => !is_mistake,
            false => is_leaked(exception.site, transcript, so_far, &review.sources),
        };
        if is_covered {
            continue;
        }
        let is_named = |sent: &&Exchange| {
            (exception.own_frames()).any(|frame| sent.params()["name"] == *frame.function)
        };
        // Any reply counts, since one to a reused id may be taken for another call's.
        let is_excused =
            nature == Nature::World || (nature == Nature::Input && calls().any(has_lone_surrogate));
        let mut replies = transcript.received.iter().filter(|_| is_excused);
        let clear = replies.rfind(|reply| is_clear_failure(reply, raw));
        // A call that was cancelled shows nothing of what the client is told.
        let is_unanswered = |sent| transcript.reply_to(sent).is_none();
        if is_excused && clear.is_none() && calls().any(is_unanswered) {
            continue;
        }
        let call = clear.and_then(|reply| transcript.cause_of(reply));
        let call = call.or_else(|| calls().rfind(is_named)).unwrap_or(last);
        let breach = breach_of(oracle, transcript, call, &exception, clear.is_some());
        let breach = breach.low_if(!is_mistake).note_if(clear.is_some());
        review.fail(&rules::EXCEPTION_EXPECTED, breach);
    }
    review.close()
}

/// Whether the reply is marked as a failure, and says what the exception says.
fn is_clear_failure(reply: &Received, exception: &RawException) -> bool {
    let start: String = exception.message.chars().take(TELLING_LENGTH).collect();
    let is_failure = reply.method().is_empty() && reply.success().is_none();
    is_failure && !start.is_empty() && reply.gist().contains(&start)
}

/// Such a text has no UTF-8 form, so any encoder refuses it. We write all other characters unescaped.
fn has_lone_surrogate(sent: &Exchange) -> bool {
    let is_escape = |part: &[u8]| matches!(part, [b'\\', b'u', b'd', b'8' | b'9' | b'a'..=b'f']);
    sent.head.windows(4).any(is_escape)
}

/// A client may hang up at any time, and we often do.
fn is_lost_connection(exception: &Unexpected) -> bool {
    let words = [
        "BrokenPipe",
        "ConnectionReset",
        "ClientDisconnect",
        "EPIPE",
        "ECONNRESET",
    ];
    words
        .iter()
        .any(|word| exception.name().contains(word) || exception.raw.message.contains(word))
}

/// Whether the finding for a leaked trace names this line already. That for a field of traces names only one.
fn is_leaked(site: &Frame, transcript: &Transcript, so_far: &Judgement, sources: &Sources) -> bool {
    let mut leaks = so_far.faults().filter(|fault| {
        *fault.rule == rules::STACK_TRACE_LEAKED
            && !matches!(fault.anchor, Some(Anchor::TraceField(_)))
    });
    let is_there = |frame: &Frame| frame.line == site.line && frame.file.ends_with(file_name(site));
    leaks.any(|leak| {
        let mut traces = transcript
            .received
            .iter()
            .flat_map(|received| stack::traces_in(received, sources));
        traces.any(|trace| {
            leak.evidence.frame() == Some(&trace.frame) && trace.frames.iter().any(is_there)
        })
    })
}

fn breach_of(
    oracle: &Oracle,
    transcript: &Transcript,
    call: &Exchange,
    exception: &Unexpected,
    is_passed_on: bool,
) -> Breach {
    let (name, who) = (text::clip(exception.name(), 80), subject::of_request(call));
    let (site, message) = (exception.site, text::clip(&exception.raw.message, 300));
    let message = text::one_line(&message);
    // A comprehension has a frame of its own in some versions of Python.
    let mut functions = exception.own_frames().map(|frame| frame.function.as_str());
    let cause = site_of(site, functions.find(|name| !name.starts_with('<')));
    let former = oracle
        .sources
        .in_edition(transcript.edition)
        .former(exception.raw_site);
    let is_renamed = former != *site && !former.function.starts_with('<');
    let title = match is_passed_on {
        true => format!("The failure of {who} is an uncaught {name}: {message}"),
        false => format!("Unexpected {name} in {who}: {message}"),
    };
    let mut breach = Breach::new(title)
        .caused_by(cause.into())
        .located(source_line(site))
        // A timer or an earlier case's task may have raised it.
        .needing_proof()
        .sent(call);
    if is_renamed {
        breach = breach.formerly(site_of(&former, Some(&former.function)).into());
    }
    // Earlier releases could not watch a bundle or a loader, and went by the reply or by stderr.
    if let Some(error) = runtime_errors::find(&exception.raw.message).filter(|_| site.column > 0) {
        let causes = [format!("{who}: {}", error.gist()), who.clone()];
        breach = causes
            .map(Cause::Reported)
            .into_iter()
            .fold(breach, Breach::formerly);
    }
    if let Some(reply) = transcript.reply_to(call) {
        breach = breach.got(reply);
    }
    let fate = match exception.is_caught {
        true => "a catch-all takes it",
        false => "it leaves the handler",
    };
    breach = breach
        .line("exception", format!("{name}: {message}"))
        .line(Label::Frame, quote(site));
    let callers = exception.own_frames().filter(|one| one.line != site.line);
    callers
        .take(MOST_CALLERS)
        .fold(breach, |breach, caller| {
            breach.line("called from", quote(caller))
        })
        .line("then", fate)
}

fn site_of(frame: &Frame, function: Option<&str>) -> Site {
    Site {
        witness: Witness::Probe,
        file: file_name(frame).into(),
        function: function.unwrap_or_default().into(),
        source: text::one_line(&source_line(frame).text),
        ..Site::default()
    }
}

fn file_name(frame: &Frame) -> &str {
    frame.file.rsplit(['/', '\\']).next().unwrap_or_default()
}

pub(super) fn source_line(frame: &Frame) -> SourceLine {
    SourceLine {
        file: text::clip(&frame.file, 1024),
        line: frame.line,
        text: frame.text.chars().take(LONGEST_SOURCE).collect(),
    }
}

pub(super) fn quote(frame: &Frame) -> String {
    let SourceLine { file, line, text } = source_line(frame);
    text::one_line(&format!("{file}:{line}: {text}"))
}

fn any_text(sent: &Exchange, is_wanted: impl Fn(&str) -> bool) -> bool {
    let (params, mut is_found) = (sent.params(), false);
    walk(&params["arguments"], &mut |part| match part {
        Value::String(text) => is_found |= is_wanted(text),
        Value::Object(members) if !std::ptr::eq(part, &params["arguments"]) => {
            is_found |= members.keys().any(|name| is_wanted(name))
        }
        _ => {}
    });
    let mut segments = params["uri"]
        .as_str()
        .into_iter()
        .flat_map(|uri| uri.rsplit('/').take(1));
    is_found || segments.any(is_wanted)
}

/// Whether the broken statement is the caller's own. That an argument can break one is an escape.
fn has_written_sql(oracle: &Oracle, sent: &Exchange, exception: &RawException) -> bool {
    let mut tools = oracle.catalog.tools.iter();
    let is_its_job = tools.any(|tool| Some(&*tool.name) == sent.tool() && tool.runs_sql());
    let holds_argument = |statement: &String| {
        let statement = statement.to_lowercase();
        // The server may split the text, or change some of its characters.
        let is_inside = |text: &str| {
            let text = text.to_lowercase();
            let mut words = text
                .split([' ', ','])
                .map(str::trim)
                .filter(|word| !word.is_empty());
            text.trim().is_empty() || words.any(|word| statement.contains(word))
        };
        statement.len() >= LONGEST_STATEMENT || !statement.is_ascii() || any_text(sent, is_inside)
    };
    is_its_job || exception.statement.as_ref().is_some_and(holds_argument)
}

/// Full-text search has a syntax of its own, which a bound parameter can break.
fn is_about_search_text(sent: &Exchange, exception: &RawException) -> bool {
    let culprit = exception.message.rsplit(' ').next().unwrap_or_default();
    exception.message.contains("fts")
        || exception.message.contains("tsquery")
        || any_text(sent, |text| text.contains(culprit))
}
