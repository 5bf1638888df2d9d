//! The defaults and choices that the docs give to a tool's arguments.

use super::outline::{SpanStyle, Spans, text_of};
use super::wording::{DEFAULT, EXAMPLE, QUOTED};
use crate::qa::inventory::StatedValues;

/// `actual` is the running tool's account of the argument, and `words` is all that a block says of it.
/// `column` is its cell under "Default", if it is a row.
pub fn stated(
    actual: &StatedValues,
    words: &[(SpanStyle, String)],
    column: Option<&Spans>,
) -> StatedValues {
    let marked = words.iter().map(|(style, text)| match style {
        SpanStyle::Code => format!("\"{}\"", text.trim_matches(['"', '\''])),
        _ => text.clone(),
    });
    let text = String::from_iter(marked);
    let in_words = DEFAULT
        .captures(&text)
        .map(|found| (!found[1].is_empty(), found[2].to_owned()));
    let in_column = column.map(|cell| {
        let is_code = cell.iter().all(|span| span.0 == SpanStyle::Code);
        (
            is_code,
            text_of(cell).trim().trim_matches(['"', '\'']).to_owned(),
        )
    });
    // "Defaults to the current folder" names no value.
    let is_value = |(is_quoted, value): &(bool, String)| {
        let class = |text: &str| {
            (
                text.parse::<f64>().is_ok(),
                text.to_lowercase().parse::<bool>().is_ok(),
            )
        };
        let is_alike = actual
            .default
            .as_ref()
            .is_some_and(|it| class(it) == class(value));
        !value.is_empty()
            && is_alike
            && (*is_quoted || class(value) != (false, false) || actual.choices.contains(value))
    };
    let quoted = Vec::from_iter(QUOTED.captures_iter(&text).map(|found| found[1].to_owned()));
    let known = quoted
        .iter()
        .filter(|it| actual.choices.contains(it))
        .count();
    let default = in_column
        .filter(is_value)
        .or(in_words.filter(is_value))
        .map(|it| it.1);
    let others = std::collections::BTreeSet::from_iter(
        quoted.iter().filter(|it| Some(*it) != default.as_ref()),
    );
    StatedValues {
        argument: actual.argument.clone(),
        are_all: known > 1 && !others.is_empty() && !EXAMPLE.is_match(&text),
        choices: if known > 0 && !others.is_empty() {
            quoted
        } else {
            Vec::new()
        },
        default,
        place: None,
    }
}
