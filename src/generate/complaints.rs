//! Reads, in the error of a validator or a decoder, which part of a value is wrong and what it should be.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Deserializer, Value, json};

use crate::protocol::catalog::items;

const MOST_COMPLAINTS: usize = 200;
const MOST_LISTS_TRIED: usize = 4;

#[derive(Debug, PartialEq)]
pub struct Complaint {
    /// Names of members, and nothing for an item of a list.
    pub path: Vec<Option<String>>,
    /// False if the path leaves lists out.
    pub is_exact: bool,
    /// If it does, whether the part is a list itself, and not an item of one.
    pub is_of_list: bool,
    /// A JSON Schema. Null if the error only says that the part is missing.
    pub expected: Value,
}

/// Knows the errors of zod, pydantic, Go's decoder and serde.
pub fn complaints_in(message: &str) -> Vec<Complaint> {
    static FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        let zod = r"(?<says>Required|(?:Invalid input: e|Invalid option: e|Invalid enum value. E|Invalid literal value, e|E)xpected [^,\n;]+)";
        [
            &format!(r"(?:^|[\s,;(\x22])(?<path>[\w.\[\]$@-]*): {zod}"),
            &format!(r"{zod}[^\n]*?(?:\n +→)? at \x22?(?<path>[\w.\[\]$@-]+)"),
            r"(?m)^(?:(?<path>[\w.$@-]+)\n)?  (?<says>Field required|Input should be [^\n]+?) \[type=",
            r"cannot unmarshal (?<got>\w+) into Go (?:value|struct field [^. ]*\.(?<loose>\S+)) of type (?<go>\S+)",
            r"missing field `(?<loose>[^`]+)`|invalid type: map, (?<says>expected a sequence)",
        ]
        .map(|form| Regex::new(form).unwrap())
    });
    // The TypeScript SDK puts the name of the tool where zod puts a path.
    static TOOL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" for tool \S+: ").unwrap());
    let message = &*TOOL.replace(message, "\n");
    let mut all = listed_issues(message).unwrap_or_else(|| {
        let found = FORMS
            .iter()
            .map(|form| form.captures_iter(message).map(worded));
        let mut found = found.map(|all| Vec::from_iter(all.take(MOST_COMPLAINTS)));
        found.find(|all| !all.is_empty()).unwrap_or_default()
    });
    all.truncate(MOST_COMPLAINTS);
    all
}

/// The message of a `ZodError` is its issues as JSON.
fn listed_issues(message: &str) -> Option<Vec<Complaint>> {
    let starts = message.match_indices('[').take(MOST_LISTS_TRIED);
    let mut lists = starts.filter_map(|(start, _)| {
        let mut values = Deserializer::from_str(&message[start..]).into_iter::<Value>();
        values.next()?.ok()
    });
    let issues = lists.find(|list| list[0]["path"].is_array())?;
    let all = items(&issues).iter();
    Some(all.flat_map(|issue| of_issue(issue, &[])).collect())
}

fn of_issue(issue: &Value, above: &[Option<String>]) -> Vec<Complaint> {
    let steps = items(&issue["path"]).iter();
    let path = Vec::from_iter(steps.map(|step| step.as_str().map(String::from)));
    let path = [above, &path].concat();
    // Of a union, the first branch is as good as any. Only version 4 gives its paths from the union on.
    let (of_three, of_four) = (&issue["unionErrors"][0]["issues"], &issue["errors"][0]);
    let inner = items(of_three).iter().flat_map(|one| of_issue(one, above));
    let inner: Vec<_> =
        (inner.chain(items(of_four).iter().flat_map(|one| of_issue(one, &path)))).collect();
    if !inner.is_empty() {
        return inner;
    }
    let format = issue.get("format").or(issue.get("validation"));
    let expected = match (issue.get("options").or(issue.get("values")), format) {
        (Some(choices), _) => json!({"enum": choices}),
        (_, Some(format)) if format == "url" => json!({"type": "string", "format": "uri"}),
        (_, Some(format)) if format == "datetime" => {
            json!({"type": "string", "format": "date-time"})
        }
        (_, Some(format)) => json!({"type": "string", "format": format}),
        _ if issue["code"] == "invalid_literal" => json!({"const": issue["expected"]}),
        _ => schema_for(issue["expected"].as_str().unwrap_or_default()),
    };
    vec![Complaint {
        path,
        is_exact: true,
        is_of_list: false,
        expected,
    }]
}

fn worded(found: Captures) -> Complaint {
    let text = |name| found.name(name).map_or("", |part| part.as_str());
    let steps = [text("path"), text("loose")].map(|path| path.split(['.', '[', ']']));
    let steps = steps.into_iter().flatten().filter(|step| !step.is_empty());
    let is_name = |step: &&str| step.parse::<usize>().is_err();
    Complaint {
        path: steps
            .map(|step| Some(step).filter(is_name).map(String::from))
            .collect(),
        is_exact: found.name("loose").or(found.name("go")).is_none(),
        is_of_list: text("got") == "array",
        expected: match text("go") {
            "" => schema_for(text("says")),
            name => schema_for_go(name, text("got")),
        },
    }
}

fn schema_for(words: &str) -> Value {
    let quoted = Vec::from_iter(words.split(['\'', '"']).skip(1).step_by(2));
    let types = [
        ("array list sequence tuple", "array"),
        ("object dictionary record", "object"),
        ("string", "string"),
        ("int integer", "integer"),
        ("number", "number"),
        ("boolean", "boolean"),
    ];
    let wanted = words.split(',').next().unwrap_or_default();
    let is_said = |name: &str| wanted.split(' ').any(|word| word == name);
    match types
        .iter()
        .find(|(names, _)| names.split(' ').any(is_said))
    {
        _ if !quoted.is_empty() => json!({"enum": quoted}),
        Some((_, kind)) => json!({"type": kind}),
        None if is_said("date") || is_said("datetime") => schema_for_go("time.Time", ""),
        None => Value::Null,
    }
}

fn schema_for_go(name: &str, got: &str) -> Value {
    let name = name
        .trim_start_matches('*')
        .trim_end_matches(|it: char| !it.is_alphanumeric());
    match name {
        _ if name.starts_with("[]") => {
            json!({"type": "array", "items": schema_for_go(&name[2..], "")})
        }
        _ if name.starts_with("int") && !name.starts_with("interface") => {
            json!({"type": "integer"})
        }
        _ if name.starts_with("uint") || name.starts_with("float") => json!({"type": "integer"}),
        "string" => json!({"type": "string"}),
        "bool" => json!({"type": "boolean"}),
        "time.Time" => json!({"type": "string", "format": "date-time"}),
        // A named type may be anything but what it got.
        _ if got == "object" => json!({"type": "array"}),
        _ if got == "number" => json!({"type": "string"}),
        _ => json!({"type": "object"}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_library_s_error_gives_its_path_and_its_type() {
        let zod = r#"Bad: [{"code": "invalid_type", "expected": "number", "path": ["a", 0, "b"]}]"#;
        let pydantic = "1 validation error for T\na.0.b\n  Input should be a valid number, unable to parse [type=float_parsing]";
        for message in [
            zod,
            pydantic,
            "Invalid arguments: a.0.b: Expected number, received string",
            "a.0.b: Invalid input: expected number, received undefined",
            "Invalid arguments for tool add: Invalid input: expected number, received undefined at a[0].b",
            "✖ Invalid input: expected number, received undefined\n  → at a[0].b",
        ] {
            let complaint = Complaint {
                path: vec![Some("a".into()), None, Some("b".into())],
                is_exact: true,
                is_of_list: false,
                expected: json!({"type": "number"}),
            };
            assert_eq!(complaints_in(message), [complaint], "{message}");
        }
        let go = complaints_in(
            "json: cannot unmarshal string into Go struct field Page.rows.id of type int64",
        );
        assert_eq!((go[0].path.len(), go[0].is_exact), (2, false));
        assert_eq!(complaints_in("The order [7] was not found"), []);
    }
}
