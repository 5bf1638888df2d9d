//! Exceptions that a probe saw, and that nobody expected.

use serde_json::Value;

use super::review::{Breach, Review};
use super::stack::{self, StackFrame};
use super::{Judgement, Oracle, subject};
use crate::case::events::{CodeSite, Nature, SeenException};
use crate::case::transcript::{Ending, Exchange, Transcript};
use crate::finding::{Anchor, Label, Site, SourceLine, Symptom, Witness};
use crate::protocol::json::walk;
use crate::protocol::rules;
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

pub fn is_shown_by_probe(symptom: &Symptom) -> bool {
    (symptom.site()).is_some_and(|site| site.witness == Witness::Probe)
}

/// `so_far` is what the other oracles have made of the transcript.
pub fn judge(
    oracle: &Oracle,
    transcript: &Transcript,
    seen: &[SeenException],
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
    for exception in seen {
        let is_of_database = exception.nature == Nature::Sql || exception.statement.is_some();
        if is_of_database && calls().any(|sent| has_written_sql(oracle, sent, exception)) {
            continue;
        }
        if transcript.transport.is_http() && is_lost_connection(exception) {
            continue;
        }
        let is_mistake = match exception.nature {
            Nature::Sql => !calls().any(|sent| is_about_search_text(sent, exception)),
            nature => nature == Nature::Mistake,
        };
        let Some(site) = exception.stack.first() else {
            continue;
        };
        if (exception.is_caught && !is_mistake) || is_leaked(site, transcript, so_far) {
            continue;
        }
        let is_named = |sent: &&Exchange| {
            let mut stack = exception.stack.iter();
            stack.any(|site| sent.params()["name"] == *site.function)
        };
        let call = calls().rfind(is_named).unwrap_or(last);
        let breach = breach_of(transcript, call, exception, site).low_if(!is_mistake);
        review.fail(&rules::EXCEPTION_EXPECTED, breach);
    }
    review.close()
}

/// A client may hang up at any time, and we often do.
fn is_lost_connection(exception: &SeenException) -> bool {
    let words = [
        "BrokenPipe",
        "ConnectionReset",
        "ClientDisconnect",
        "EPIPE",
        "ECONNRESET",
    ];
    words
        .iter()
        .any(|word| exception.name.contains(word) || exception.message.contains(word))
}

/// Whether the finding for a leaked trace names this line already. That for a field of traces names only one.
fn is_leaked(site: &CodeSite, transcript: &Transcript, so_far: &Judgement) -> bool {
    let mut leaks = so_far.faults().filter(|fault| {
        *fault.rule == rules::STACK_TRACE_LEAKED
            && !matches!(fault.anchor, Some(Anchor::TraceField(_)))
    });
    let line = source_line(site);
    let is_there = |frame: &StackFrame| {
        frame.place.line == line.line && frame.place.file.ends_with(site.file_name())
    };
    leaks.any(|leak| {
        let mut traces = transcript.received.iter().flat_map(stack::traces_in);
        traces.any(|trace| {
            leak.evidence.frame() == Some(&trace.frame) && trace.frames.iter().any(is_there)
        })
    })
}

fn breach_of(
    transcript: &Transcript,
    call: &Exchange,
    exception: &SeenException,
    site: &CodeSite,
) -> Breach {
    let (name, who) = (text::clip(&exception.name, 80), subject::of_request(call));
    let message = text::one_line(&text::clip(&exception.message, 300));
    // A comprehension has a frame of its own in some versions of Python.
    let mut functions = exception.stack.iter().map(|site| site.function.as_str());
    let function = functions.find(|name| !name.starts_with('<'));
    let cause = Site {
        witness: Witness::Probe,
        file: site.file_name().into(),
        function: function.unwrap_or_default().into(),
        source: text::one_line(&site.source),
        ..Site::default()
    };
    let mut breach = Breach::new(format!("Unexpected {name} in {who}: {message}"))
        .caused_by(cause.into())
        .located(source_line(site))
        // A timer or an earlier case's task may have raised it.
        .needing_proof()
        .sent(call);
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
    let callers = exception.stack.iter().filter(|one| one.line != site.line);
    callers
        .take(MOST_CALLERS)
        .fold(breach, |breach, caller| {
            breach.line("called from", quote(caller))
        })
        .line("then", fate)
}

pub(super) fn source_line(site: &CodeSite) -> SourceLine {
    SourceLine {
        file: text::clip(&site.file, 1024),
        line: site.line,
        text: text::clip(&site.source, 200),
    }
}

pub(super) fn quote(site: &CodeSite) -> String {
    let SourceLine { file, line, text } = source_line(site);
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
fn has_written_sql(oracle: &Oracle, sent: &Exchange, exception: &SeenException) -> bool {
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
fn is_about_search_text(sent: &Exchange, exception: &SeenException) -> bool {
    let culprit = exception.message.rsplit(' ').next().unwrap_or_default();
    exception.message.contains("fts")
        || exception.message.contains("tsquery")
        || any_text(sent, |text| text.contains(culprit))
}
