//! Finds a value in a reply: by a JSON pointer that may lead into JSON text, and by the word before it.

use std::ops::Range;

use serde_json::Value;

/// What `at` points to or, with `after`, the word that follows that text there. A word of digits is a number.
pub fn look_up(reply: &Value, at: &str, after: Option<&str>) -> Option<Value> {
    let found = follow(reply, at)?;
    let Some(after) = after else {
        return Some(found);
    };
    let (_, rest) = found.as_str()?.split_once(after)?;
    let word = &rest[words(rest).next()?];
    let number = word.parse::<u64>().ok();
    let number = number.filter(|number| number.to_string() == word);
    Some(number.map_or_else(|| word.into(), Value::from))
}

fn follow(value: &Value, pointer: &str) -> Option<Value> {
    if let Some(found) = value.pointer(pointer) {
        return Some(found.clone());
    }
    pointer.match_indices('/').find_map(|(at, _)| {
        let text = value.pointer(&pointer[..at])?.as_str()?;
        follow(&text.parse().ok()?, &pointer[at..])
    })
}

/// The words of a text, without the punctuation around them. A path or a URI is one word.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_break = |letter: char| letter.is_whitespace() || "\"'`,;()[]{}<>=#|*".contains(letter);
    let mut start = 0;
    text.split_inclusive(is_break).filter_map(move |piece| {
        let word = piece.trim_end_matches(is_break);
        let word = start..start + word.trim_end_matches(['.', ':', '!', '?']).len();
        start += piece.len();
        (!word.is_empty()).then_some(word)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_found_in_json_text_and_in_prose() {
        let reply = json!({"a": r#"{"job": {"id": 7}}"#, "b": "Made note #12 at memo://é/1."});
        for (at, after, expected) in [
            ("/a/job/id", None, Some(json!(7))),
            ("/b", Some("note #"), Some(json!(12))),
            ("/b", Some(" at "), Some(json!("memo://é/1"))),
            ("/b", Some(""), Some(json!("Made"))),
            ("/b", Some("task"), None),
            ("/a/job/name", None, None),
            ("/b/id", None, None),
        ] {
            assert_eq!(look_up(&reply, at, after), expected, "{at} {after:?}");
        }
    }
}
