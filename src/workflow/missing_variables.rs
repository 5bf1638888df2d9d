//! Reads which variables a server that did not start asks for.

use std::sync::LazyLock;

use regex::Regex;

use crate::exec::last_words::is_complaint;
use crate::secrets::is_secret_name;

const MOST_NAMES: usize = 6;

/// A name with no underscore counts only where the words around it make it a variable.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b",
        r"(?:KeyError:|(?i:variables?|env var|\bset|\bexport):?) \W?([A-Z][A-Z0-9]{2,})(?:[^\w ]|$| [^a-z]| to | in | is )",
        r"\b([A-Z][A-Z0-9]{2,})\W? (?:env|is not set|not set|must be set|is required)",
    ];
    Regex::new(&forms.join("|")).unwrap()
});
/// Lines that mention a variable which the server can do without, or a constant in its code.
static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r#"\b(WARN(ING)?|INFO|DEBUG)\b|(?i:(^|[\["])(warn(ing)?|info|debug)\b)|Warning:"#,
        r"(?i:\boptional\b|\(default|defaults to|defaulting|using (the )?default|falling back)",
        r#"^\s*(at |File "|if\b|raise |throw )|AttributeError"#,
    ];
    Regex::new(&signs.join("|")).unwrap()
});
/// Pydantic's settings have a line for each missing field, which is its variable in lower case.
static FIELD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(\w+)\n\s+[Ff]ield required").unwrap());

/// Those of the first complaint that names any. A later one is likely to be a usage text.
pub fn named_in(output: &str) -> Vec<String> {
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !ASIDE.is_match(line))
        .collect();
    let mut names = Vec::new();
    if output.contains("validation error") {
        names.extend(
            FIELD
                .captures_iter(output)
                .map(|found| found[1].to_uppercase()),
        );
    }
    for (index, line) in lines.iter().enumerate() {
        if !names.is_empty() {
            break;
        }
        if !is_complaint(line) {
            continue;
        }
        names = names_in(line);
        let rest = lines[index + 1..].iter();
        if !names.is_empty() {
            // A server may complain of each variable in a line of its own.
            let more = rest.take_while(|next| is_complaint(next));
            names.extend(more.flat_map(|next| names_in(next)));
        } else if line.trim_end().ends_with([':', '{', '[']) || line.contains("nvironment") {
            // Or it lists them under the complaint.
            let listed = rest.take_while(|next| !next.to_lowercase().contains("usage"));
            let listed = listed.map(|next| names_in(next)).skip_while(Vec::is_empty);
            names.extend(listed.take_while(|found| !found.is_empty()).flatten());
        }
    }
    if names.is_empty() {
        // In whatever words it comes, a key is the likeliest thing to be missing.
        let unindented = lines
            .iter()
            .filter(|line| !line.starts_with(char::is_whitespace));
        let mut mentioned = unindented.flat_map(|line| names_in(line));
        names.extend(mentioned.find(|name| is_secret_name(name)));
    }
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names.truncate(MOST_NAMES);
    names
}

fn names_in(line: &str) -> Vec<String> {
    let is_other = |name: &str| {
        ["ERR_", "EAI_"].iter().any(|start| name.starts_with(start))
            || ["_NOT_FOUND", "_ERROR", "_FAILED"]
                .iter()
                .any(|end| name.ends_with(end))
            || ["RUST_BACKTRACE", "API", "URL", "MCP"].contains(&name)
    };
    let found = NAME.captures_iter(line);
    let names = found.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    names
        .filter(|name| !is_other(name))
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::named_in;

    #[test]
    fn only_the_variables_of_the_complaint_are_named() {
        for (output, expected) in [
            (
                "Set SHOP_KEY first.\nVariables:\n  SHOP_MODE  what to sell",
                "SHOP_KEY",
            ),
            (
                "warning: LOG_DIR is not set\nfatal: SHOP_KEY is not set",
                "SHOP_KEY",
            ),
            (
                "Using LOG_LEVEL=2\nMissing SHOP_URL, SHOP_KEY",
                "SHOP_URL SHOP_KEY",
            ),
            (
                "SHOP_URL is required\nSHOP_KEY is required",
                "SHOP_URL SHOP_KEY",
            ),
            (
                "Missing variables:\n - SHOP_URL\n - SHOP_KEY\nSee also\n SHOP_MODE",
                "SHOP_URL SHOP_KEY",
            ),
            ("    MAX_AGE = os.environ[name]\nKeyError: 'TOKEN'", "TOKEN"),
            ("The PORT environment variable is required", "PORT"),
            (
                "1 validation error for Settings\nshop_key\n  Field required",
                "SHOP_KEY",
            ),
            (
                "ZodError: [\n {\n  \"path\": [\n   \"SHOP_KEY\"\n  ],",
                "SHOP_KEY",
            ),
            ("Put your key in SHOP_KEY", "SHOP_KEY"),
            (
                "SHOP_URL is required (no default); see the docs for more info",
                "SHOP_URL",
            ),
            ("An API key is required", ""),
            (
                "    print(MAX_AGE / 0)\nZeroDivisionError: division by zero",
                "",
            ),
            (
                "Error [ERR_INVALID_ARG_TYPE]: bad\n  code: 'ERR_INVALID_ARG_TYPE'",
                "",
            ),
        ] {
            assert_eq!(named_in(output).join(" "), expected, "{output}");
        }
    }
}
