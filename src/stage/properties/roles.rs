//! What a tool does, by its name, and what an argument holds.

use crate::generate::guided::{Knowledge, KnownTool, is_reader};
use crate::generate::value::{is_among, words_of};

const CREATING: [&str; 14] = [
    "create", "add", "insert", "new", "save", "store", "write", "put", "set", "register", "append",
    "post", "remember", "upsert",
];
const UPDATING: [&str; 6] = ["update", "edit", "modify", "set", "patch", "change"];
const DELETING: [&str; 6] = ["delete", "remove", "drop", "forget", "destroy", "erase"];
const READING: [&str; 10] = [
    "get", "read", "list", "search", "find", "show", "fetch", "view", "all", "by",
];

/// Declares a function that says whether a text has one of these patterns, as whole words in any case.
macro_rules! wording {
    ($name:ident, $($pattern:literal),+) => {
        fn $name(text: &str) -> bool {
            static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
                regex::Regex::new(&format!(r"(?i-u)\b({})\b", [$($pattern),+].join("|"))).unwrap()
            });
            PATTERN.is_match(text)
        }
    };
}
pub(super) use wording;

fn has_verb(known: &KnownTool, verbs: &[&str]) -> bool {
    !is_reader(known) && known.words.iter().any(|word| verbs.contains(&&**word))
}

pub fn creates(known: &KnownTool) -> bool {
    has_verb(known, &CREATING)
}

pub fn updates(known: &KnownTool) -> bool {
    has_verb(known, &UPDATING)
}

pub fn deletes(known: &KnownTool) -> bool {
    has_verb(known, &DELETING)
}

pub fn nouns<'k>(knowledge: &Knowledge, known: &'k KnownTool) -> Vec<&'k str> {
    let verbs = [&CREATING[..], &UPDATING, &DELETING, &READING].concat();
    knowledge.nouns_of(known, &verbs)
}

/// Whether the names of the two speak of the same thing, as `add_item` and `remove_item` do.
pub fn are_about_one_thing(knowledge: &Knowledge, one: &KnownTool, other: &KnownTool) -> bool {
    let (own, theirs) = (nouns(knowledge, one), nouns(knowledge, other));
    own == theirs || own.is_empty() || theirs.is_empty()
}

pub fn ends_in(name: &str, cues: &[&str]) -> bool {
    words_of(name)
        .last()
        .is_some_and(|word| is_among(word, cues))
}

pub fn has_word(name: &str, cues: &[&str]) -> bool {
    words_of(name).iter().any(|word| is_among(word, cues))
}

/// Whether it is a text that a person writes. A name or a key may lawfully be tidied.
pub fn is_content(name: &str) -> bool {
    let cues = [
        "title",
        "description",
        "content",
        "text",
        "body",
        "note",
        "comment",
        "message",
        "summary",
        "value",
        "detail",
        "observation",
        "memo",
        "subject",
        "caption",
    ];
    ends_in(name, &cues)
}
