//! Tells the recorded words that code compares with, such as a state or a type, from somebody's data.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::generate::value::{is_among, words_of};
use crate::secrets::{looks_generated, names_a_secret};

/// A member whose name ends in one of these takes one of a few values, such as `In Progress`.
const OF_CHOICES: &str =
    "type issuetype status state stage phase role severity priority category resolution";
/// So does one of these if its value is one word. Otherwise it may be a message, or a record.
const OF_CODES: &str = "typename kind object mode level class action event method operation op format encoding \
    mime mimetype currency unit locale language lang timezone tz visibility permission scope plan tier interval \
    direction color colour reason outcome conclusion error code version alg typ";
/// A member with one of these in its name is private, even if the server's code has its value.
const OF_PRIVATE: &str = "email mail phone mobile login username nickname surname firstname lastname fullname \
    street zip postal postcode iban ssn pin cvv cvc otp salary birth birthday dob gender session jwt signature verification";
/// They say no more than the member that holds them, as in `status.name`.
const OF_WRAPPERS: [&str; 6] = ["name", "value", "key", "label", "slug", "id"];
const CONSTANTS: [&str; 10] = [
    "true", "false", "yes", "no", "null", "none", "ok", "success", "error", "unknown",
];

/// What the name of a member says of its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Choice,
    Code,
    Private,
}

impl Role {
    pub fn is_label(self) -> bool {
        matches!(self, Self::Choice | Self::Code)
    }

    /// That of a member of a value with this role.
    pub fn of_member(self, name: &str) -> Self {
        let words = words_of(name);
        let is_in = |word: &str, all: &str| all.split(' ').any(|one| is_among(word, &[one]));
        let last = words.last().map_or("", String::as_str);
        let is_secret = names_a_secret(&words.join("_")) && words != ["key"];
        let is_private = is_secret || words.iter().any(|word| is_in(word, OF_PRIVATE));
        match () {
            () if is_in(last, OF_CHOICES) => Self::Choice,
            () if is_private => Self::Private,
            () if is_in(last, OF_CODES) => Self::Code,
            () if words.len() == 1 && OF_WRAPPERS.contains(&last) && self != Self::Code => self,
            () => Self::Plain,
        }
    }
}

/// The words that the server's code spells out, in quotes or as the names of members.
#[derive(Default)]
pub struct Labels(HashSet<String>);

impl Labels {
    pub fn of_code<'a>(files: impl IntoIterator<Item = &'a str>) -> Self {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)["'`]([A-Za-z][\w ./+-]{0,39})["'`]|\b([A-Za-z]\w{0,39}):"#).unwrap()
        });
        let found = files.into_iter().flat_map(|code| WORD.captures_iter(code));
        Self(
            found
                .map(|word| word.extract::<1>().1[0].to_lowercase())
                .collect(),
        )
    }

    /// Whether `text` may stay as it was recorded.
    pub(super) fn holds(&self, text: &str, role: Role) -> bool {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || " _-./+:#".contains(letter);
        let is_short = text.len() <= 40 && text.split(' ').count() <= 3;
        if !is_short || !text.chars().all(is_plain) || looks_generated(text) {
            return false;
        }
        let lower = text.to_lowercase();
        let has_few_digits = text.matches(char::is_numeric).count() <= 8;
        let is_of_enum = text.contains('_')
            && text
                .chars()
                .all(|one| one.is_ascii_uppercase() || one == '_');
        match role {
            Role::Choice if has_few_digits => true,
            Role::Code if has_few_digits && !text.contains(' ') => true,
            Role::Private => false,
            _ => is_of_enum || CONSTANTS.contains(&&*lower) || self.0.contains(&lower),
        }
    }
}
