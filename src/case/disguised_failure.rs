//! Results that tell of a failure and leave `isError` unset.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::protocol::json::{member, walk};

/// A refusal says so within this many bytes of its first line. Later words may be a document's.
const LONGEST_OPENING: usize = 240;
/// An echo of a longer argument could push the refusal out of the opening.
const LONGEST_HARMLESS_ECHO: usize = 40;
const MOST_ECHOES: usize = 8;
/// In an object with more members, a message or a failed state is a record's data.
const MOST_MEMBERS_OF_NOTICE: usize = 3;

/// Whether a tool's result is, by its first words or by the usual members, a failure.
pub fn is_disguised_failure(result: &Value, arguments: &Value) -> bool {
    static TELLING_MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        let names =
            "errors?|isError|success|ok|status|statusCode|status_code|message|detail|result";
        Regex::new(&format!(r#"(?-u)"({names})"\s*:"#)).unwrap()
    });
    let text = member(&member(result, "content")[0], "text").as_str();
    let text = text.unwrap_or_default().trim_start();
    let in_text = || {
        let parsed = || text.parse::<Value>().ok();
        match text.starts_with(['{', '[']) {
            true if TELLING_MEMBER.is_match(text) => parsed().map_or_else(
                || is_refusal(text, arguments),
                |json| says_so(&json, arguments),
            ),
            true if text.ends_with(['}', ']']) => false,
            _ => is_refusal(text, arguments),
        }
    };
    says_so(member(result, "structuredContent"), arguments) || in_text()
}

fn is_refusal(text: &str, arguments: &Value) -> bool {
    if opens_with_refusal(text) {
        return true;
    } else if text.len() <= LONGEST_OPENING && !text.contains('\n') {
        return false;
    }
    let mut echoes = Vec::new();
    walk(arguments, &mut |part| {
        let is_long = |sent: &&str| sent.len() > LONGEST_HARMLESS_ECHO || sent.contains('\n');
        let has_room = echoes.len() < MOST_ECHOES;
        echoes.extend(part.as_str().filter(|sent| has_room && is_long(sent)));
    });
    let Some(first) = echoes.pop() else {
        return false;
    };
    let without = |text: &str, echo: &str| text.replace(echo, "x");
    let bare = (echoes.iter()).fold(without(text, first), |text, echo| without(&text, echo));
    opens_with_refusal(&bare)
}

fn opens_with_refusal(text: &str) -> bool {
    static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
        let starts = [
            r"(?:[a-z]*(?:error|exception)|fail(?:ed|ure)|(?:[a-z]+ ){1,3}(?:error|failed))(?: ?\(?[0-9]{3}\)?)?[*\]]*(?::|!|\.?$| -)",
            r"(?:error|failed)\]",
            r"error (?:[a-z]+ing|while|in|from|during)\b(?u:.)*:\s",
            r"(?:failed|unable) to |an? (?:[a-z]+ )?error (?:has )?occurred|something went wrong",
            r"(?:cannot|can't|could not|couldn't|invalid|unsupported|unknown [a-z]+:|no such|sorry)\b",
            r"missing (?:required|argument|parameter|field)|(?:you )?must (?:provide|specify|supply)|please (?:provide|specify|set|configure|log ?in)",
            r"(?:unauthori[sz]ed|forbidden|bad request|(?:access|permission) denied)\b",
            r"(?:http |status )?[45][0-9][0-9]:? (?:client error|server error|bad |unauthori|forbidden|too many|internal|service)",
        ];
        let anywhere = [
            r"does(?: not|n't) exist|not found|could not be (?:found|opened|read)|already exists|out of (?:range|bounds)",
            r"(?:is|are) (?:required|not (?:allowed|configured|supported|valid|a valid|permitted))",
            r"must be (?:an?|one of|between|provided|specified|set|positive|greater|at least)",
            r"failed with (?:status|error|exit|code)",
        ];
        let (starts, anywhere) = (starts.join("|"), anywhere.join("|"));
        // A heading or a row of a list starts a document, whatever it goes on to say.
        let sentence = format!(r"[a-z'`\x22](?u:[^.]|\.\S)*?\b(?:{anywhere})\b|not found");
        Regex::new(&format!(r"^(?:❌|(?i-u:[*\[]*(?:{starts})|{sentence}))")).unwrap()
    });
    let opening = &text[..text.floor_char_boundary(LONGEST_OPENING)];
    REFUSAL.is_match(opening.lines().next().unwrap_or_default())
}

fn says_so(json: &Value, arguments: &Value) -> bool {
    match json {
        Value::Object(members) => object_says_so(members, arguments),
        Value::Array(items) => {
            matches!(&items[..], [Value::Object(only)] if only.len() == 1 && object_says_so(only, arguments))
        }
        _ => false,
    }
}

fn object_says_so(members: &Map<String, Value>, arguments: &Value) -> bool {
    let get = |name: &str| members.get(name).unwrap_or(&Value::Null);
    let has_items = |value: &Value| value.as_array().map(|items| !items.is_empty());
    let mut other_lists = (members.iter().filter(|(name, _)| *name != "failed"))
        .filter_map(|(_, one)| has_items(one))
        .peekable();
    // Of a batch, every item has failed.
    if has_items(get("failed")) == Some(true)
        && other_lists.peek().is_some()
        && !other_lists.any(|has| has)
    {
        return true;
    } else if let Some(success) = get("success").as_bool().or(get("ok").as_bool()) {
        return !success;
    }
    let is_set = |name: &str| match get(name) {
        Value::String(text) => !text.is_empty(),
        Value::Object(details) => !details.is_empty(),
        Value::Array(errors) => !errors.is_empty(),
        other => *other == true,
    };
    let is_notice = members.len() <= MOST_MEMBERS_OF_NOTICE;
    let state = get("status").as_str().or(get("state").as_str());
    let is_in = |words: &[&str]| {
        state.is_some_and(|state| words.iter().any(|word| word.eq_ignore_ascii_case(state)))
    };
    let has_failed = is_in(&["error", "failed", "failure", "fail"]);
    let has_error = is_set("error") || is_set("isError");
    let has_failing_code = ["status", "statusCode", "status_code"]
        .iter()
        .any(|name| matches!(get(name).as_u64(), Some(400..600)));
    let has_refusal = || {
        let mut words = ["message", "detail", "result"].map(get).into_iter();
        words.any(|words| words.as_str().is_some_and(|one| is_refusal(one, arguments)))
    };
    // A wrapper's own words may be cheerful around the outcome that it passes on.
    let wraps_failure = || {
        let mut inner = members.values().filter_map(Value::as_object);
        inner.any(|one| {
            one.get("success").is_some_and(Value::is_boolean) && object_says_so(one, arguments)
        })
    };
    let has_only_errors = is_set("errors") && members.len() <= 2 && get("data").is_null();
    // A record with a state of its own, such as a job, may have an error among its data.
    (has_error && (state.is_none() || has_failed))
        || is_in(&["error"])
        || (has_only_errors && !members.values().any(Value::is_boolean))
        || (is_notice && (has_failed || has_failing_code || has_refusal() || wraps_failure()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_failure(text: &str, argument: &str) -> bool {
        is_disguised_failure(
            &json!({"content": [{"text": text}]}),
            &json!({"a": argument}),
        )
    }

    #[test]
    fn a_failure_is_known_in_prose_and_in_json() {
        for text in [
            "Error: no such file",
            "**Error**: no such file",
            "[ERROR] no such file",
            "Error reading notes.txt: denied",
            "ValueError: bad",
            "Database error: locked",
            "API error (404): gone",
            "Failed to open it",
            "❌ Not found",
            "Not found",
            "Document a.docx does not exist",
            "Page 'a' was not found. List the pages first.\nThere are two.",
            "Cannot modify the document: it is locked",
            "Invalid paragraph index. The document has 0 paragraphs",
            "The name is required",
            "Must provide either an id or a name",
            "Index 4 out of range",
            "The request failed with status 502",
            &format!("Error: {}", "long ".repeat(2000)),
            r#"{"success": false, "id": 1, "a": 2, "b": 3}"#,
            r#"{"error": "no such city", "city": "a", "unit": "C", "days": 2}"#,
            r#"{"status": "error", "message": "m", "a": 1, "b": 2}"#,
            r#"{"status": 404, "body": ""}"#,
            r#"{"message": "City a not found"}"#,
            r#"{"data": null, "errors": [{"message": "m"}]}"#,
            r#"[{"error": "no such table"}]"#,
            r#"{"message": "Done", "file": {"success": false}}"#,
            r#"{"success": true, "saved": [], "failed": ["a"]}"#,
        ] {
            assert!(is_failure(text, "a"), "{text}");
        }
    }

    #[test]
    fn an_echo_hides_no_refusal() {
        for name in ["a\nb", &"a. ".repeat(500)] {
            assert!(is_failure(&format!("Shelf {name} does not exist"), name));
            assert!(!is_failure(&format!("Shelf {name} is empty"), name));
        }
    }

    #[test]
    fn a_text_about_failures_is_none() {
        for text in [
            "Errors: 0",
            "Error rate is 2%",
            "Error handling in Rust",
            "3 passed, 0 failed: done",
            "No results found",
            "Saved. A title is required before it is published",
            "# When a page is not found",
            "Open issues:\nPage not found",
            r#"{"title": "Page not found"}"#,
            r#"{"error": null, "value": false}"#,
            r#"{"success": true, "error": "was retried"}"#,
            r#"{"saved": ["b"], "failed": ["a"]}"#,
            r#"{"valid": false, "errors": ["too short"]}"#,
            r#"{"job": 1, "name": "a", "state": "done", "error": "timeout"}"#,
            r#"[{"line": 1, "error": "unused"}]"#,
        ] {
            assert!(!is_failure(text, "a"), "{text}");
        }
    }
}
