//! Guesses what a real tool expects, from an argument's name and description.

use std::sync::LazyLock;

use regex::Regex;

use super::context::ValueContext;
use super::names::{is_among, words_of};
use super::safety::{self, Trust};

const FOLDERS: &[&str] = &["directory", "dir", "folder", "cwd", "root", "workspace"];

/// Words that give away a kind of string, and values of that kind, best first.
const TEXTS: &[(&[&str], &[&str])] = &[
    (
        &["timezone", "tz", "zone", "iana"],
        &["UTC", "Europe/London", "Asia/Kathmandu", "America/New_York"],
    ),
    (
        &[
            "url", "uri", "link", "href", "endpoint", "webhook", "website",
        ],
        &["https://example.invalid/", "http://127.0.0.1:9/"],
    ),
    (
        &["email", "mail", "recipient", "cc", "bcc"],
        &["user@example.invalid"],
    ),
    (
        &["host", "hostname", "domain", "server"],
        &["example.invalid", "localhost"],
    ),
    (&["ip", "ipv4", "addr"], &["127.0.0.1", "::1"]),
    (FOLDERS, &["example", ".", "/tmp/example"]),
    (
        &["path", "file", "filename", "filepath"],
        &["example.txt", ".", "/tmp/example.txt", "example/notes.md"],
    ),
    (&["uuid", "guid"], &["123e4567-e89b-42d3-a456-426614174000"]),
    (
        &[
            "datetime",
            "timestamp",
            "since",
            "until",
            "before",
            "after",
            "at",
            "8601",
        ],
        &[
            "2024-01-15T12:30:00Z",
            "2024-01-15",
            "2024-02-29T23:59:59+05:45",
        ],
    ),
    (
        &["date", "day", "birthday", "deadline"],
        &["2024-01-15", "2024-02-29", "2024-01-15T12:30:00Z"],
    ),
    (
        &["time"],
        &["12:30", "12:30:00", "2024-01-15T12:30:00Z", "23:59"],
    ),
    (&["duration", "interval", "timeout"], &["1s", "PT1S", "1"]),
    (
        &["id", "identifier", "number", "index"],
        &["1", "example", "123e4567-e89b-42d3-a456-426614174000"],
    ),
    (
        &["regex", "regexp", "pattern", "glob"],
        &["example", "e.*", "*.txt"],
    ),
    (&["sql"], &["SELECT 1"]),
    (&["query", "search"], &["example", "SELECT 1"]),
    (&["json", "payload", "body"], &["{}", "example"]),
    (&["expression", "expr", "formula"], &["1 + 1"]),
    (&["language", "lang", "locale"], &["en", "en-US", "python"]),
    (&["country"], &["US", "France"]),
    (&["currency"], &["USD", "EUR"]),
    (&["city", "location", "place"], &["London"]),
    (&["color", "colour"], &["#336699", "red"]),
    (&["version", "semver"], &["1.0.0"]),
    (&["branch", "ref", "revision", "commit"], &["main", "HEAD"]),
    (&["encoding", "charset"], &["utf-8"]),
    (&["mime", "mimetype"], &["text/plain"]),
    (&["base64"], &["ZXhhbXBsZQ=="]),
    (&["phone", "tel"], &["+12025550100"]),
    (&["selector"], &["body"]),
    (&["format"], &["json", "text"]),
];

const NUMBERS: &[(&[&str], &[f64])] = &[
    (&["port"], &[9.0]),
    (&["year"], &[2024.0]),
    (&["offset", "skip", "start", "index"], &[0.0, 1.0]),
    (
        &["limit", "count", "size", "max", "length", "top"],
        &[10.0, 1.0],
    ),
    (&["width", "height"], &[100.0]),
    (&["timestamp", "epoch"], &[1_705_321_800.0]),
];

/// Whether an argument is named like `dir`, `repo_path` or `projectRoot`.
pub fn names_folder(name: &str) -> bool {
    match &words_of(name)[..] {
        [.., kind, last] if last == "path" => {
            is_among(kind, FOLDERS) || is_among(kind, &["repo", "repository", "project", "base"])
        }
        [.., last] => is_among(last, FOLDERS),
        [] => false,
    }
}

fn look_up<T>(table: &'static [(&[&str], &'static [T])], word: &str) -> Option<&'static [T]> {
    table
        .iter()
        .find(|(cues, _)| is_among(word, cues))
        .map(|(_, values)| *values)
}

/// The likeliest text for a member of this name.
pub fn likely_text(name: &str) -> &'static str {
    let by_name = (words_of(name).iter().rev()).find_map(|word| look_up(TEXTS, word));
    by_name.map_or("example", |all| all[0])
}

/// Strings of the kind that the name suggests, or failing that the description.
pub fn texts(context: &ValueContext) -> &'static [&'static str] {
    // A name ends in its noun (`file_id` is an id), while a description starts with it.
    let by_name = context
        .name
        .iter()
        .rev()
        .find_map(|word| look_up(TEXTS, word));
    let by_description = || {
        let words = words_of(&context.description.replace("ime zone", "imezone"));
        let is_filler = |word: &&String| {
            is_among(
                word,
                &[
                    "at", "after", "before", "since", "until", "number", "format",
                ],
            )
        };
        words
            .iter()
            .take(12)
            .filter(|word| !is_filler(word))
            .find_map(|word| look_up(TEXTS, word))
    };
    by_name.or_else(by_description).unwrap_or_default()
}

/// Numbers that the description gives as a default or an example, then ones that suit the name.
pub fn numbers(context: &ValueContext) -> Vec<f64> {
    static STATED: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:default|e\.g\.|example)[a-z :=,(]{0,12}(-?[0-9]+(?:\.[0-9]+)?)").ok()
    });
    let stated = STATED
        .iter()
        .flat_map(|regex| regex.captures_iter(&context.description));
    let stated = stated
        .filter_map(|found| found.get(1)?.as_str().parse().ok())
        .take(3);
    let by_name = context
        .name
        .iter()
        .rev()
        .find_map(|word| look_up(NUMBERS, word));
    stated
        .chain(by_name.unwrap_or_default().iter().copied())
        .chain([1.0, 2.0])
        .collect()
}

/// Harmless values that the description quotes, or offers after "e.g.".
pub fn quoted(context: &ValueContext) -> Vec<String> {
    static QUOTED: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let quotes = r#"(?:^|[ \n(\[:,=/|])(?:'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`)"#;
        let offered =
            r#"(?:e\.g\.|[Ff]or example|[Ee]xample:|such as)[,:]? ([^ \n'"`,;)]*[^ \n'"`,;).])"#;
        Regex::new(&format!("{quotes}|{offered}")).ok()
    });
    if context.description.is_empty() {
        return Vec::new();
    }
    let found = QUOTED
        .iter()
        .flat_map(|regex| regex.captures_iter(&context.description));
    found
        .filter_map(|groups| groups.iter().skip(1).flatten().next())
        .filter(|text| text.len() <= 100)
        .filter_map(|text| safety::defused_text(text.as_str(), context.role, Trust::Schema))
        .take(8)
        .collect()
}
