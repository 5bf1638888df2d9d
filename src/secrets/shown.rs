//! The secrets that a text gives away by their names or their forms.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::credentials::{
    CANARY_PREFIX, Credential, KNOWN_FORMS, has_known_form, is_distinctive, is_key_parameter,
    looks_generated, passwords_of_urls, secrets_in,
};

/// No quote is longer.
const LONGEST_VALUE: usize = 2048;
const MOST_KEYS: usize = 64;

/// Whatever has a secret's name in `message`, and the start of each encoded stretch, which has no names to go by.
pub(super) fn neighbours_in(message: &str, longest: usize) -> Vec<(String, String)> {
    static ENCODED: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/_-]{80,}").unwrap());
    let message = message.replace("\\n", "\n");
    let encoded = ENCODED.find_iter(&message).map(|run| {
        let start = &run.as_str()[..run.len().min(longest)];
        ("encoded".to_owned(), start.to_owned())
    });
    named_in(&message, |_| true)
        .chain(encoded)
        .take(MOST_KEYS)
        .collect()
}

/// The random values in `text` that have a key's form or a key's place. Every reply passes here, so it is one search.
pub(super) fn keys_in(text: &str) -> Vec<Credential> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let value = "([A-Za-z0-9_.%+/~-]{12,})";
        let places = [
            format!(r"(?:\\[nrt]|(?-u:\b)|/bot)()({KNOWN_FORMS})"),
            format!(
                r"(?:[?&;]|\\u0026)((?i-u:[a-z_-]{{0,24}}(?:key|token|secret|password|appid)))={value}"
            ),
            format!("(Bearer) {value}"),
            format!(
                r#"(?-u:\b)([A-Z_]{{0,40}}(?:API_KEY|TOKEN|SECRET|PASSWORD))\\*["']? ?[:=] ?\\*["']?{value}"#
            ),
            r#"://()[^/\s:@"]{0,64}:([^/\s"@]{8,})@"#.into(),
        ];
        Regex::new(&places.join("|")).unwrap()
    });
    if !KEY.is_match(text) {
        return Vec::new();
    }
    let key = |found: regex::Captures| {
        let (_, [name, value]) = found.extract();
        let value = percent_decode_str(value.trim_end_matches('.')).decode_utf8_lossy();
        let is_key = ["", "Bearer"].contains(&name) || is_key_parameter(name);
        // Either may name a record or a page.
        let is_vague = ["key", "token"].contains(&name) && !has_known_form(&value);
        let name = if name.is_empty() { "key" } else { name };
        (is_key && looks_generated(&value) && is_unknown_secret(&value))
            .then(|| Credential::new(name, &value, !is_vague))
    };
    KEY.captures_iter(text)
        .take(MOST_KEYS)
        .filter_map(key)
        .collect()
}

/// What is plainly a secret in any text: the value of a variable such as `BILLING_KEY`, the password of a URL, and a key.
pub(super) fn evident_in(text: &str) -> Vec<(String, String)> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^[A-Z0-9_]*(_KEY|TOKEN|SECRET|PASSWORD|_PASS|_PWD)$").unwrap()
    });
    let passwords = passwords_of_urls(text).filter(|password| is_unknown_secret(password));
    let passwords = passwords.map(|password| ("password".into(), password.into()));
    let mut all: Vec<_> = passwords.collect();
    if ["_KEY", "TOKEN", "SECRET", "PASS", "_PWD"]
        .iter()
        .any(|word| text.contains(word))
    {
        all.extend(named_in(&text.replace("\\n", "\n"), |name| {
            VARIABLE.is_match(name)
        }));
    }
    all.extend(keys_in(text).into_iter().map(|key| (key.name, key.value)));
    all
}

/// In JSON, inside JSON, or as in a shell.
fn named_in(
    text: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = (String, String)> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        let name = r#"([A-Za-z][A-Za-z0-9_-]*)\\*["']?[ ]*(?:=>|[:=])[ ]*\\*["']?"#;
        Regex::new(&format!(r#"{name}((?:Bearer )?[^\s"',;{{}}\[\]\\…]*)"#)).unwrap()
    });
    let mut at = 0;
    // What follows a name may be another name, as where a text starts with one.
    let pairs = std::iter::from_fn(move || {
        let pair = PAIR.captures_at(text, at)?;
        let (name, value) = (pair.get(1)?, pair.get(2)?);
        at = if value.len() > LONGEST_VALUE {
            value.end()
        } else {
            value.start()
        };
        Some((name.as_str(), value.as_str()))
    });
    pairs
        .filter(move |(name, _)| is_wanted(name))
        .flat_map(|(name, value)| {
            secrets_in(name, value)
                .into_iter()
                .map(|secret| (name.to_owned(), secret))
        })
        .filter(|(_, secret)| is_unknown_secret(secret))
}

/// The canary is harmless, and shows that it leaked.
fn is_unknown_secret(value: &str) -> bool {
    is_distinctive(value) && !value.starts_with('$') && !value.contains(CANARY_PREFIX)
}
