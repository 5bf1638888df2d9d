//! The name that 18f4810 gave the function around a line of JavaScript. Stored symptoms and ids have it.

use std::sync::LazyLock;

use regex::Regex;

use super::lines::Lines;

const SEARCHED_LETTERS: usize = 200;

/// It went by indentation, to a function, a method, a function in a variable, or a quoted name.
pub fn function_at(lines: &Lines, line: usize) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"function\*? +([\w$]+)",
            r#"^ *(?:async )?([\w$]+)\([^()"'\n]*\) *\{"#,
            r"([\w$]+) = (?:async )?\(",
            r#"(?:case |=== |(?:ool|rompt|esource)\(\s*)["'`]([\w./-]+)["'`]"#,
        ];
        let pattern = format!("^.*?(?:{})", forms.join("|"));
        Regex::new(&pattern.replace(r"\w", "0-9A-Za-z_")).unwrap()
    });
    let is_keyword = |name: &str| {
        ["if", "for", "while", "switch", "catch"]
            .iter()
            .any(|word| name.starts_with(word))
    };
    let mut depth = usize::MAX;
    for number in (1..=line)
        .rev()
        .take_while(|_| lines.start_of(line).is_some())
    {
        let indent = lines
            .line(number)
            .find(|letter: char| !letter.is_whitespace());
        let Some(indent) = indent.filter(|indent| *indent < depth) else {
            continue;
        };
        depth = indent;
        let head = |number| String::from_iter(lines.line(number).chars().take(SEARCHED_LETTERS));
        let start = Vec::from_iter((number..=line.min(number + 1)).map(head)).join("\n");
        let found = NAME.captures(&start).filter(|found| {
            (number < line || indent == 0)
                && !found.get(2).is_some_and(|name| is_keyword(name.as_str()))
        });
        if let Some(name) = found.and_then(|found| found.iter().skip(1).flatten().next()) {
            return name.as_str().into();
        }
    }
    String::new()
}
