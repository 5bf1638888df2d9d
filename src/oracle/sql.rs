//! Whether a part of an SQL statement is code, and not in a literal, a quoted name or a comment.

const VERBS: [&str; 16] = [
    "select", "insert", "update", "delete", "with", "create", "alter", "drop", "pragma", "replace",
    "explain", "describe", "show", "call", "merge", "truncate",
];

/// True only if every dialect would read it so.
pub fn has_as_code(statement: &str, part: &str) -> bool {
    let statement = statement.to_lowercase();
    [false, true].into_iter().all(|has_escapes| {
        let code = code_of(&statement, has_escapes);
        let mut words = code.split(|letter: char| !letter.is_alphanumeric());
        let verb = words.find(|word| !word.is_empty()).unwrap_or_default();
        VERBS.contains(&verb) && code.contains(part)
    })
}

/// Whether every dialect has `part` start inside a literal. Nothing if the statement lacks it.
pub fn starts_in_literal(statement: &str, part: &str) -> Option<bool> {
    let marked = format!("{}\0", &statement[..statement.find(part)?]);
    let is_code = |has_escapes| code_of(&marked, has_escapes).ends_with('\0');
    Some(!is_code(false) && !is_code(true))
}

/// With a space for all that is not code. In some dialects a backslash escapes a quote.
fn code_of(statement: &str, has_escapes: bool) -> String {
    let (mut code, mut rest) = (String::new(), statement);
    while let Some(letter) = rest.chars().next() {
        let (opening, closing) = match letter {
            '\'' | '"' | '`' => (1, &rest[..1]),
            '[' => (1, "]"),
            '#' => (1, "\n"),
            '-' if rest.starts_with("--") => (2, "\n"),
            '/' if rest.starts_with("/*") => (2, "*/"),
            '$' if !dollar_tag(rest).is_empty() => (dollar_tag(rest).len(), dollar_tag(rest)),
            _ => {
                code.push(letter);
                rest = &rest[letter.len_utf8()..];
                continue;
            }
        };
        code.push(' ');
        rest = after(
            &rest[opening..],
            closing,
            has_escapes && "'\"".contains(letter),
        );
    }
    code
}

/// The `$tag$` that `text` starts with, or nothing.
fn dollar_tag(text: &str) -> &str {
    let rest =
        text[1..].trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    rest.strip_prefix('$')
        .map_or("", |rest| &text[..text.len() - rest.len()])
}

fn after<'a>(text: &'a str, closing: &str, has_escapes: bool) -> &'a str {
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        if let Some(rest) = text[at..].strip_prefix(closing) {
            return rest;
        } else if has_escapes && letter == '\\' {
            letters.next();
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_every_dialect_runs_is_code() {
        for (statement, is_code) in [
            ("SELECT a FROM t ORDER BY CANARY(7)", true),
            ("/* it's */ select 'é'+canary(7)+''", true),
            ("select \"\"+canary(7) from t where a = $1", true),
            ("select 'it''s canary(7)'", false),
            (r"select 'a\'+canary(7)+\''", false),
            ("select \"a\"\"canary(7)\", `canary(7)`, [canary(7)]", false),
            ("select $x$'canary(7)$x$ -- canary(7)", false),
            ("canary(7)", false),
            ("selected canary(7)", false),
        ] {
            assert_eq!(has_as_code(statement, "canary(7)"), is_code, "{statement}");
        }
    }
}
