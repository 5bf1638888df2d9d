//! The secrets that are written in a server's own files.

use std::sync::LazyLock;

use regex::Regex;

use super::credentials::{
    Credential, credentials_in, has_known_form, is_distinctive, is_sample, is_secret_name,
    looks_generated, passwords_of_urls, secrets_in, snake_case,
};

/// Each value counts as it would after `--env`.
pub(super) fn in_dotenv(text: &str) -> Vec<Credential> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?m)^[ \t\u{feff}]*(?:export +)?([A-Za-z_][A-Za-z0-9_.-]*)[ \t]*=[ \t]*";
        Regex::new(&format!(r#"{name}(?:"([^"]*)"|'([^']*)'|([^\r\n]*))"#)).unwrap()
    });
    let mut all = Vec::new();
    for line in LINE.captures_iter(text) {
        let bare = || line.get(4)?.as_str().split(" #").next().map(str::trim);
        let quoted = line.get(2).or(line.get(3)).map(|value| value.as_str());
        let (name, value) = (&line[1], quoted.or_else(bare).unwrap_or_default());
        let value = value.replace("\\n", "\n");
        let certain = credentials_in(name, &value);
        // An id looks as random as a key, and tools need it as an argument.
        let is_id = snake_case(name).rsplit('_').next() == Some("id");
        for secret in secrets_in(name, &value) {
            let is_certain = certain.contains(&secret) && !is_sample(&secret);
            if (is_certain || !is_id) && !secret.starts_with("${") {
                all.push(Credential::new(name, &secret, is_certain));
            }
        }
    }
    all
}

/// Code has many a `key` and `token` that is no secret, so here the value has to look like one too.
/// Settings need no quotes around it.
pub(super) fn in_source(text: &str, is_code: bool) -> Vec<Credential> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let name = r"(?i-u:key|token|secret|pass(?:word|wd|phrase)?|pwd|pat)";
        // Assigned, with or without a type; compared; or the default of a variable.
        let link = r#"["']?[\])]?(?: ?: ?[&A-Za-z][A-Za-z\[\]| ]{0,24})?[ \t]*(?:[:!=]=*|,|\|\||\?\?|or)\s*"#;
        let wrapper = r"(?:[A-Za-z.]{1,24}\((?:default ?= ?)?)?b?";
        [
            format!(r#"({name}){link}{wrapper}["'`]([!#-&(-_a-~]{{4,}})["'`]"#),
            format!(r#"({name})["']?[ \t]*[:=][ \t]*["']?([!#-&(-_a-~]{{4,}})"#),
            r#"["'`=: ]([A-Za-z0-9_:-]{22,})["'`\r\n]"#.into(),
        ]
        .map(|pattern| Regex::new(&pattern).unwrap())
    });
    let [in_code, in_settings, long_word] = &*PATTERNS;
    let pairs = if is_code { in_code } else { in_settings };
    let mut all = Vec::new();
    for pair in pairs.captures_iter(text) {
        let end = pair.get(1).map_or(0, |ending| ending.end());
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let name = &text[text[..end].trim_end_matches(is_in_name).len()..end];
        all.extend(judged(name, &pair[2]));
    }
    let passwords = passwords_of_urls(text).filter(|one| is_literal(one) && is_distinctive(one));
    all.extend(passwords.map(|one| Credential::new("password", one, looks_generated(one))));
    // With no name, it may be a sample that a description shows.
    let words = long_word
        .captures_iter(text)
        .filter_map(|found| found.get(1));
    let keys = words
        .map(|word| word.as_str())
        .filter(|word| has_known_form(word) && looks_generated(word));
    all.extend(keys.map(|key| Credential::new("key", key, false)));
    all
}

fn judged(name: &str, value: &str) -> Option<Credential> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = "(api|access|secret|private|signing|license)_?key|(api|access|auth|bot|bearer|refresh|admin)_?token";
        Regex::new(&format!("({kinds}|secret|pass(word|wd|phrase)?|pwd)$")).unwrap()
    });
    let words = snake_case(name);
    let is_whole = secrets_in(&words, value).iter().any(|one| one == value);
    let is_handed_out = ["session", "confirm", "csrf"]
        .iter()
        .any(|word| words.contains(word));
    (is_secret_name(&words) && is_whole && is_literal(value)).then_some(())?;
    let (is_constant, is_generated) = (!name.contains(char::is_lowercase), looks_generated(value));
    // As `"SHOP_API_KEY"` and `"wrong_password"` do.
    let only_names_it = !is_generated && is_secret_name(&snake_case(value));
    let has_digit = value.contains(char::is_numeric);
    let is_certain = match PLAIN.is_match(&words) {
        _ if only_names_it => return None,
        true if is_generated || (is_constant && has_digit) => true,
        true if is_constant || has_digit => false,
        false if is_generated && has_known_form(value) => true,
        false if is_generated && value.len() >= 16 && name != "key" && !is_handed_out => {
            is_constant
        }
        _ => return None,
    };
    Some(Credential::new(
        name,
        value,
        is_certain && is_distinctive(value),
    ))
}

/// Not a template, a pattern or the address of a contract.
fn is_literal(value: &str) -> bool {
    !is_sample(value)
        && !value.contains(['{', '[', '\\', '<'])
        && !value.starts_with(['$', '%'])
        && !value.starts_with("0x")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn certainty(all: Vec<Credential>) -> Option<bool> {
        all.first().map(|one| one.is_certain)
    }

    #[test]
    fn code_has_secrets_and_words_that_only_sound_like_them() {
        for (code, expected) in [
            ("ADMIN_PASSWORD: str = 'tulip-2031'", Some(true)),
            (
                "const apiKey = process.env.API_KEY || `q81mz07x`",
                Some(true),
            ),
            (r#"os.getenv("SHOP_TOKEN", "q81mz07xw4k2p9d5")"#, Some(true)),
            ("if password != 'q81mz07x':", Some(true)),
            ("DB = 'pg://me:q81mz07x@db/x'", Some(true)),
            ("DB_PASSWORD = 'otter'", Some(false)),
            ("use('ghp_q81mz07xw4k2p9d5t6r3e7')", Some(false)),
            ("CACHE_KEY = 'q81mz07xw4k2p9d5'", None),
            ("nextPageToken = 'q81mz07xw4k2p9d5'", None),
            ("{'key': 'q81mz07xw4k2p9d5', 'password': 'string'}", None),
            (
                "ENV_API_KEY = 'SHOP_API_KEY'; STORE_KEY = 'settings_v2'",
                None,
            ),
            (
                "API_KEY = 'your-shop-key-1'; DB = f'pg://me:{password1}@db'",
                None,
            ),
        ] {
            assert_eq!(certainty(in_source(code, true)), expected, "{code}");
        }
        assert_eq!(certainty(in_source("api_key: q81mz07x", false)), Some(true));
    }

    #[test]
    fn a_dotenv_file_is_read_as_its_loaders_read_it() {
        let text = "# A_KEY=z99mz07x\nexport A_KEY=q81mz07x # mine\r\nB_TOKEN = \"w4 k2#p9d5\"\n\
            PAGE_ID=3f2a9c1e5b7d4e6f8a0b\nC_KEY=\nDEBUG=true";
        let values: Vec<_> = in_dotenv(text).into_iter().map(|one| one.value).collect();
        assert_eq!(values, ["q81mz07x", "w4 k2#p9d5"]);
    }
}
