//! Finds a stack trace in text, and the place in it that names the fault.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::case::transcript::Received;
use crate::finding::{Anchor, Cause, Site, SourceLine};
use crate::protocol::json::walk;
use crate::source::{self, Act, Frame, Owner, RawFrame, Sources};
use crate::text;

/// Traces are sought in this much of each string.
const SEARCHED_BYTES: usize = 256 << 10;
const MOST_CHAINED: usize = 4;
/// Each may lead to a file that has to be read.
const MOST_FRAMES: usize = 256;

/// The last trace of a text.
#[derive(Debug, PartialEq)]
pub struct Trace {
    pub language: &'static str,
    /// The line that names the exception, with its message.
    pub exception: String,
    /// The frame to look at first, as printed.
    pub printed: String,
    /// The same, at its place in the written source.
    pub frame: String,
    /// The exception's type and where it came from, with no message or address in it.
    pub signature: Site,
    /// Set if the signature has the number of a line.
    pub anchor: Option<Anchor>,
    /// If 18f4810 gave it another signature: that, and what it made the id of.
    pub former: Vec<Cause>,
    /// The innermost first. A line is 0 if the trace gives none.
    pub frames: Vec<Frame>,
}

impl Trace {
    /// An error that is thrown on purpose is no fault where it is thrown, but at the outermost call, which lets it go.
    pub fn unguarded_call(&self) -> Option<SourceLine> {
        let mut own = self.frames.iter().filter(|one| one.owner == Owner::Own);
        own.next().filter(|site| site.act == Act::MakesError)?;
        own.next_back().map(SourceLine::from)
    }
}

struct TraceLanguage {
    name: &'static str,
    /// Starts a trace, and in all but Python names the exception.
    header: Regex,
    /// Has some of the groups `function`, `file`, `line`, `column` and `source`. A `row` is a line that is no part of the signature.
    frame: Regex,
}

static LANGUAGES: LazyLock<Vec<TraceLanguage>> = LazyLock::new(|| {
    let language = |name, header: &str, frame: &str| TraceLanguage {
        name,
        header: Regex::new(&format!("(?m){header}")).unwrap(),
        frame: Regex::new(&format!("(?m){frame}")).unwrap(),
    };
    vec![
        language(
            "Python",
            r"Traceback \(most recent call last\)",
            r#"File "(?<file>[^"\n]+)", line (?<row>[0-9]+), in (?<function>[^\s]+)(?:\n    (?<source>[^\n]+))?"#,
        ),
        language(
            "Node",
            r"^(?:[^\s].*)?(?:Error|Exception)\b.*",
            r"[ \t]{2}at (?:(?<function>[^\n()]+) \()?(?<file>(?:file:///|node:|/|[A-Z]:\\)[^\n():]+):(?<line>[0-9]+):(?<column>[0-9]+)\)?",
        ),
        language(
            "Rust",
            r"panicked at [^\n]*\n?.*",
            r"(?:panicked at|[0-9]+: [^\n]+\n\s+at) (?<file>[^\s:]+\.rs):(?<line>[0-9]+):[0-9]+",
        ),
        language(
            "Go",
            r"(?:^panic|^fatal error): .*|\Agoroutine [0-9]+ \[",
            r"^(?<function>[^\s(][^\s]*)\([^\n]*\)\n\t(?<file>[^\s]+\.go):(?<line>[0-9]+)",
        ),
        language(
            "Java",
            r"^(?:[^\s].*)?(?:Exception|Error)\b.*",
            r"\sat (?<function>[A-Za-z0-9_$.<>/]+)\((?<file>[A-Za-z0-9_$]+\.(?:java|kt|scala)):(?<line>[0-9]+)\)",
        ),
        language(
            ".NET",
            r"^(?:[^\s].*)?Exception\b.*",
            r"[ \t]{3}at (?<function>[A-Za-z_][^\s(]*\.[^\s(]+)\([^\n():]*\)(?: in (?<file>[^\n]+):line (?<line>[0-9]+))?",
        ),
    ]
});

/// A quick test that passes every text with a trace in it, however it is escaped.
pub fn may_hold_trace(text: &str) -> bool {
    static HINT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r", line [0-9]|\.[a-z]{1,5}:[0-9]|node:|   at |;at |methodName").unwrap()
    });
    HINT.is_match(text)
}

/// The trace that ends last in `text`.
pub fn find(text: &str, sources: &Sources) -> Option<Trace> {
    // Exception groups draw a border down the side of their traces.
    static BORDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^ *\| ?|\r$").unwrap());
    let text = BORDER.replace_all(text, "");
    let last_frame = |language: &TraceLanguage| {
        language
            .frame
            .find_iter(&text)
            .last()
            .map(|frame| frame.start())
    };
    let candidates = LANGUAGES
        .iter()
        .filter_map(|language| Some((last_frame(language)?, language)));
    let (last, language) = candidates.max_by_key(|(start, _)| *start)?;
    let mut headers = language
        .header
        .find_iter(&text)
        .take_while(|header| header.start() <= last);
    // A later Rust panic is usually the join of the task that panicked first.
    let header = if language.name == "Rust" {
        headers.next()
    } else {
        headers.last()
    };
    let body = &text[header.map_or(0, |header| header.start())..];
    let mut frames: Vec<_> = language.frame.captures_iter(body).collect();
    let exception = if language.name == "Python" {
        frames.reverse();
        body[frames.first()?.get(0)?.end()..]
            .lines()
            .skip(1)
            .find(|line| !line.starts_with(' '))
    } else {
        header.and_then(|header| header.as_str().lines().last())
    };
    let exception = text::clip(exception.unwrap_or_default().trim(), 200);
    // The outermost frame shows who caught the exception.
    let outermost = frames.len().checked_sub(1)?;
    frames.drain(MOST_FRAMES.min(outermost)..outermost);
    let resolved: Vec<_> = frames
        .iter()
        .map(|printed| resolve(printed, sources))
        .collect();
    // Where a library throws varies with the input.
    let is_telling = |frame: &Frame| matches!(frame.owner, Owner::Own | Owner::Sdk);
    let index = resolved.iter().position(is_telling).unwrap_or(0);
    let (site, captures) = (&resolved[index], &frames[index]);
    let has_line = captures.name("line").is_some();
    let mut signature = Site {
        file: file_name(&site.file),
        function: site.function.clone(),
        line: has_line.then_some(site.line),
        ..site_as_printed(&frames, index, &exception)
    };
    // In Node, the name of a function depends on how the server was built.
    if site.owner == Owner::Own || language.name == "Node" {
        signature.callee.clear();
    }
    let printed = Vec::from_iter(captures[0].lines().map(str::trim)).join(": ");
    let frame = match (language.name, &*site.function) {
        ("Node", "") => format!("at {}:{}:{}", site.file, site.line, site.column),
        ("Node", name) => format!("at {name} ({}:{}:{})", site.file, site.line, site.column),
        _ => printed.clone(),
    };
    let former = former_causes(&frames, &exception, sources);
    let is_renamed = former.first() != Some(&signature.clone().into());
    Some(Trace {
        language: language.name,
        printed: text::clip(&printed, 300),
        frame: text::clip(&frame, 300),
        anchor: has_line.then(|| Anchor::Line {
            site: SourceLine::from(site),
            exception: exception.clone(),
        }),
        exception,
        signature,
        former: if is_renamed { former } else { Vec::new() },
        frames: resolved,
    })
}

/// The last trace of `text`, and then those of the Python exceptions that led to it.
pub fn chained(text: &str, sources: &Sources) -> impl Iterator<Item = Trace> {
    let causes = [
        "\nThe above exception was the direct cause",
        "\nDuring handling of the above",
    ];
    let mut ends: Vec<_> = causes
        .iter()
        .flat_map(|words| text.match_indices(words))
        .map(|(at, _)| at)
        .collect();
    ends.push(text.len());
    ends.sort_unstable();
    ends.into_iter()
        .rev()
        .take(MOST_CHAINED)
        .filter_map(|end| find(&text[..end], sources))
}

/// The traces in the strings of a message.
pub fn traces_in<'s>(
    received: &Received,
    sources: &'s Sources,
) -> impl Iterator<Item = Trace> + use<'s> {
    let mut strings = Vec::new();
    walk(&received.message, &mut |part| match part {
        Value::String(text) => {
            let inner = text
                .contains("methodName")
                .then(|| text.parse::<Value>().ok());
            strings.push(text.clone());
            walk(&inner.flatten().unwrap_or_default(), &mut |part| {
                strings.extend(serialised_trace(part))
            });
        }
        Value::Object(_) => strings.extend(serialised_trace(part)),
        // Traces are also sent as a list of their lines.
        Value::Array(lines) if lines.iter().all(Value::is_string) => {
            strings.insert(
                0,
                lines
                    .iter()
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        _ => {}
    });
    strings
        .into_iter()
        .filter_map(|text| find(&unescaped(&text), sources))
}

/// The text of a Java exception that Jackson or Gson has made an object of.
fn serialised_trace(exception: &Value) -> Option<String> {
    let line = |frame: &Value| {
        let class = frame["className"]
            .as_str()
            .or(frame["declaringClass"].as_str())?;
        let (method, file) = (frame["methodName"].as_str()?, frame["fileName"].as_str()?);
        Some(format!(
            "\n\tat {class}.{method}({file}:{})",
            frame["lineNumber"].as_u64()?
        ))
    };
    let lists = exception.as_object()?.values().filter_map(Value::as_array);
    let lines: String = lists.flatten().filter_map(line).collect();
    let message = exception["message"]
        .as_str()
        .or(exception["detailMessage"].as_str());
    let words = message.map(|words| format!(": {}", text::one_line(words)));
    (!lines.is_empty()).then(|| format!("Exception{}{lines}", words.unwrap_or_default()))
}

/// Undoes one more layer of JSON, `repr` or HTML around a text.
pub(super) fn unescaped(text: &str) -> String {
    let text = text::clip(text, SEARCHED_BYTES);
    let text = text
        .replace("\\n", "\n")
        .replace("\\t", "\t")
        .replace("\\\"", "\"")
        .replace("<br>", "\n");
    html_escape::decode_html_entities(&text).replace('\u{a0}', " ")
}

fn exception_type(exception: &str) -> &str {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[^:]*?([A-Za-z0-9_]*(?:Error|Exception|Exit|Interrupt))\b").unwrap()
    });
    TYPE.captures(exception)
        .and_then(|found| found.get(1))
        .map_or("", |name| name.as_str())
}

fn part<'a>(frame: &'a Captures, name: &str) -> &'a str {
    frame.name(name).map_or("", |found| found.as_str())
}

fn resolve(printed: &Captures, sources: &Sources) -> Frame {
    let number = |name| part(printed, name).parse().ok();
    let (file, function) = (part(printed, "file"), part(printed, "function"));
    let frame = sources.resolve(&RawFrame {
        // Without its symbols, a frame of .NET has only its function.
        file: if file.is_empty() { function } else { file }.into(),
        line: number("line").or(number("row")).unwrap_or(0),
        column: number("column").unwrap_or(0),
        function: function.into(),
    });
    match printed.name("source") {
        Some(source) => Frame {
            text: text::clip(source.as_str().trim(), 200),
            ..frame
        },
        None if file.is_empty() => Frame {
            file: String::new(),
            ..frame
        },
        None => frame,
    }
}

fn file_name(file: &str) -> String {
    file.rsplit(['/', '\\']).next().unwrap_or_default().into()
}

fn site_as_printed(innermost_first: &[Captures], index: usize, exception: &str) -> Site {
    let frame = &innermost_first[index];
    let mut site = Site {
        exception: exception_type(exception).into(),
        file: file_name(part(frame, "file")),
        function: part(frame, "function").into(),
        source: part(frame, "source").trim().into(),
        line: part(frame, "line").parse().ok(),
        ..Site::default()
    };
    // An SDK's frame is the same for every handler that it calls.
    if source::path_in_package(part(frame, "file")).is_some()
        && index > 0
        && !site.source.contains("validate")
    {
        site.callee = part(&innermost_first[index - 1], "function").into();
    }
    site
}

/// 18f4810 went by the frames as printed, and took an installed file for the server's if its path had "mcp".
fn former_causes(innermost_first: &[Captures], exception: &str, sources: &Sources) -> Vec<Cause> {
    let is_telling = |frame: &Captures| match source::path_in_package(part(frame, "file")) {
        Some(path) => path.contains("mcp") || path.contains("modelcontextprotocol"),
        None => resolve(frame, sources).owner != Owner::Runtime,
    };
    let index = innermost_first.iter().position(is_telling).unwrap_or(0);
    let site = site_as_printed(innermost_first, index, exception);
    let file = part(&innermost_first[index], "file").into();
    let anchor = site.line.map(|line| Anchor::Line {
        site: SourceLine {
            file,
            line,
            text: String::new(),
        },
        exception: exception.into(),
    });
    let anchored = anchor.map(|anchor| anchor.in_place_of(site.clone().into(), sources));
    [site.into()].into_iter().chain(anchored).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gives_its_type_and_own_frame() {
        for (language, signature, text) in [
            (
                "Python",
                "ValueError app.py parse return json.loads(text)",
                "Traceback (most recent call last):\n  File \"/srv/app.py\", line 9, in parse\n    return json.loads(text)\n           ^^^^\n  File \"/usr/lib/python3.12/json/decoder.py\", line 3, in decode\n    raise ValueError(at)\nValueError: at 7\n",
            ),
            (
                "Python",
                "KeyError b.py inner x[0]",
                "  + Exception Group Traceback (most recent call last):\n  |   File \"/srv/a.py\", line 1, in outer\n  |     run()\n  | ExceptionGroup: (1 sub-exception)\n  +-+--- 1 ---\n    | Traceback (most recent call last):\n    |   File \"/srv/b.py\", line 2, in inner\n    |     x[0]\n    | KeyError: 0\n    +---\n",
            ),
            (
                "Node",
                "TypeError index.js split 12",
                "TypeError: x is not a function\n    at JSON.parse (<anonymous>)\n    at split (file:///srv/index.js:12:5)\n    at Socket.emit (node:events:524:28)\n",
            ),
            (
                "Rust",
                "main.rs 4",
                "thread 'main' panicked at src/main.rs:4:5:\nindex 9 out of range\n",
            ),
            (
                "Go",
                "main.go main.split 8",
                "panic: runtime error: integer divide by zero\n\ngoroutine 1 [running]:\nmain.split(0x1, 0x0)\n\t/srv/main.go:8 +0x1d\n",
            ),
            (
                "Java",
                "NumberFormatException App.java app.App.split 7",
                "java.lang.NumberFormatException: \"x\"\n\tat java.base/java.lang.Integer.parseInt(Integer.java:668)\n\tat app.App.split(App.java:7)\n",
            ),
            (
                ".NET",
                "DivideByZeroException Bill.cs App.Bill.Split 5",
                "Unhandled exception. System.DivideByZeroException: no\n   at App.Bill.Split(Int32 n) in /srv/Bill.cs:line 5\n",
            ),
        ] {
            let trace = find(text, &Sources::default()).unwrap();
            assert_eq!(
                (trace.language, &*trace.signature.to_string()),
                (language, signature)
            );
            assert!(
                may_hold_trace(&serde_json::to_string(text).unwrap()),
                "{text}"
            );
        }
    }

    #[test]
    fn ordinary_errors_are_not_traces() {
        for text in [
            "Error: unexpected token at /src/a.js:3:4",
            "1 validation error for addArguments\na\n  Field required [type=missing]",
            "The file \"a.txt\", line 3, in the second column",
            "meet\n   at noon (or later)\n   at 12:30:00",
        ] {
            assert_eq!(find(text, &Sources::default()), None, "{text}");
        }
    }
}
