//! Reads in a message or a description what a tool would like to be given.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Value};

use crate::case::lookup;

/// The letters of a format, and a value for each.
const FORMAT_PARTS: [(&str, &str); 16] = [
    ("YYYY", "2024"),
    ("yyyy", "2024"),
    ("%Y", "2024"),
    ("MM", "01"),
    ("mm", "01"),
    ("%m", "01"),
    ("%M", "30"),
    ("DD", "15"),
    ("dd", "15"),
    ("%d", "15"),
    ("HH", "12"),
    ("hh", "12"),
    ("%H", "12"),
    ("SS", "00"),
    ("ss", "00"),
    ("%S", "00"),
];
const MOST_QUOTES: usize = 12;
const MOST_WORDS: usize = 12;

/// A text that may be wanted, with a weight of at most 1.
pub type Clue = (String, f64);

/// What comes before the values that would do.
static CHOICES: LazyLock<Regex> = LazyLock::new(|| {
    let listed = r"(?:availab|\bvalid|allowed|supported|\bknown|existing|options|choices)[a-z ]{0,24}(?::|\bare\b)";
    let offered =
        r"one of|did you mean|choose from|e\.g\.|such as|for example|example:|like ['`\x22]";
    Regex::new(&format!("(?i-u){listed}|{offered}")).unwrap()
});

/// `message` without the values that it offers.
pub fn complaint_of(message: &str) -> &str {
    &message[..CHOICES
        .find(message)
        .map_or(message.len(), |cue| cue.start())]
}

pub fn quotes(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|\W)(?:'([^'\n]{1,80})'|"([^"\n]{1,80})"|`([^`\n]{1,80})`)"#).unwrap()
    });
    let all = QUOTED.captures_iter(text).take(MOST_QUOTES);
    all.filter_map(|groups| groups.iter().skip(1).flatten().next())
}

/// The words of lists such as "low, normal or urgent" and "asc|desc".
fn alternatives(text: &str) -> impl Iterator<Item = &str> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[\w-]+(?:(?:, [\w-]+)*,? or [\w-]+|(?: ?\| ?[\w-]+)+)").unwrap()
    });
    let lists = LIST.find_iter(text).map(|list| list.as_str());
    let words = lists.flat_map(|list| list.split([',', ' ', '|']));
    words
        .filter(|word| !word.is_empty() && !is_filler(word))
        .take(MOST_WORDS)
}

/// The first JSON object or array that is written out in `text`.
fn json_example(text: &str) -> Option<&str> {
    let mut starts = text.match_indices(['{', '[']).take(MOST_QUOTES);
    starts.find_map(|(start, _)| {
        let mut values = Deserializer::from_str(&text[start..]).into_iter::<Value>();
        values.next()?.ok()?;
        text.get(start..start + values.byte_offset())
    })
}

/// The formats, the choices and the quotes of `text`, and the words that follow one such as "expected".
pub fn clues(text: &str) -> Vec<Clue> {
    static CUE: LazyLock<Regex> = LazyLock::new(|| {
        let cues = r"\b(?:must|should|expect|like|use|try|format|requir|least|most|between|with)[a-z]*\b|:";
        Regex::new(&format!("(?i-u){cues}")).unwrap()
    });
    let words_after = |cue: Option<regex::Match>, weight: f64| {
        let rest = &text[cue.map_or(text.len(), |cue| cue.end())..];
        let words = lookup::words(rest).map(move |word| &rest[word]);
        let words = words.filter(|word| !is_filler(word)).take(MOST_WORDS);
        words.zip(falling(weight))
    };
    let choices = CHOICES.find_iter(text).last();
    let is_chosen = |quote: &regex::Match| choices.is_some_and(|cue| quote.start() >= cue.end());
    let quotes = quotes(text).zip(falling(1.0)).map(|(quote, weight)| {
        let weight = weight * if is_chosen(&quote) { 1.0 } else { 0.7 };
        (quote.as_str(), weight)
    });
    let (mut all, cue) = (Vec::new(), CUE.find(text));
    let example = json_example(text).filter(|_| text.contains("JSON"));
    let found = (example.map(|example| (example, 1.0)).into_iter())
        .chain(quotes)
        .chain(words_after(choices, 0.7))
        .chain(alternatives(text).zip(falling(0.6)));
    for (clue, weight) in found.chain(words_after(cue, 0.25)) {
        // A word with a digit or a sign in it is no part of the sentence.
        let is_value = clue.contains(|letter: char| !letter.is_alphabetic());
        match filled_format(clue) {
            _ if clue.contains("canary") => {}
            Some(filled) => all.push((filled, 1.0)),
            None if is_value => all.push((clue.into(), weight.max(0.3))),
            None => all.push((clue.into(), weight)),
        }
    }
    // A format needs no word that leads up to it.
    for filled in lookup::words(text)
        .filter_map(|word| filled_format(&text[word]))
        .take(MOST_WORDS)
    {
        if !all.iter().any(|(known, _)| known.contains(&filled)) {
            all.push((filled, 1.0));
        }
    }
    all
}

/// Of a list, the first are the likeliest.
pub fn falling(first: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(first), |weight| Some(weight * 0.9))
}

fn is_filler(word: &str) -> bool {
    let fillers = [
        "a", "an", "the", "none", "be", "is", "are", "or", "and", "of", "to", "in", "for", "not",
        "with",
    ];
    fillers.contains(&word)
}

fn filled_format(clue: &str) -> Option<String> {
    let is_format = ["YYYY", "yyyy", "%Y", "HH", "%H"]
        .iter()
        .any(|part| clue.contains(part));
    let fill = |text: String, (part, value): &(&str, &str)| text.replace(part, value);
    is_format.then(|| FORMAT_PARTS.iter().fold(clue.to_owned(), fill))
}

/// The file extensions that `text` names, alone as in `.csv` or at the end of a name.
pub fn extensions(text: &str) -> Vec<&str> {
    static EXTENSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:^|[\s(*'`\x22/,]|[A-Za-z_-]{2})\.([a-z][a-z0-9]{1,7})\b").unwrap()
    });
    let mut all = Vec::new();
    for found in EXTENSION.captures_iter(text).take(32) {
        let extension = found.get(1).map(|extension| extension.as_str());
        all.extend(extension.filter(|one| !all.contains(one) && *one != "invalid"));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_clue_is_what_the_message_asks_for() {
        for (message, wanted) in [
            ("day must be one of: mon, tue", "mon"),
            ("Expected DD.MM.YYYY", "15.01.2024"),
            ("A start is written as HH:MM", "12:01"),
            ("No list 'x'. Did you mean 'Inbox'?", "Inbox"),
            ("Unknown unit x. Supported units are km, mi", "km"),
            ("Turn the fan left, right or up.", "left"),
            ("The order, asc|desc", "asc"),
            (r#"A point in JSON, like {"x": [1]} here"#, r#"{"x": [1]}"#),
            ("count must be at least 70", "70"),
        ] {
            let mut all = clues(message);
            all.sort_by(|a, b| b.1.total_cmp(&a.1));
            assert_eq!(all[0].0, wanted, "{message}");
        }
        let named = extensions("A .csv or *.tsv file, e.g. data/report.xlsx. Version 1.2");
        assert_eq!(named, ["csv", "tsv", "xlsx"]);
    }
}
