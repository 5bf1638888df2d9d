//! Tells the credentials among a server's settings from the rest, by their names and their forms.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

/// What the value of a `--secret` variable starts with.
pub const CANARY_PREFIX: &str = "canary-";
/// The name of a credential that is a word of the command.
const IN_COMMAND: &str = "argument";
/// Anything shorter could be in a reply by chance.
pub(super) const SHORTEST_CREDENTIAL: usize = 8;

/// Shorter values, such as `1`, are in any text and hide nothing.
pub(super) const SHORTEST_SECRET: usize = 4;

/// A value made of nothing else is a placeholder or a switch, and the server's own messages may hold it.
const COMMON_WORDS: &str = "a access admin api auth basic bearer change changeme client default demo dev development \
    disabled dummy enabled example fake false here key local me mock my no none not null oauth oauth2 off on optional \
    pass password placeholder postgres production replace required root sample secret set test testing the token true \
    user value xxx yes your";

/// How the keys of well-known issuers look.
pub(super) const KNOWN_FORMS: &str = "(?:sk-|[sr]k_(?:live|test)_|gh[opsur]_|github_pat_|glpat-|xox[abps]-|AIza|hf_\
    |npm_|pypi-|ntn_|lin_api_|shpat_|tvly-|gsk_|xai-|ATATT|[0-9]{8,10}:AA)[A-Za-z0-9_-]{20,}";

/// A secret that nobody handed us.
pub(super) struct Credential {
    pub name: String,
    pub value: String,
    /// Otherwise it may be an id or a sample: it is masked, and no finding rests on it.
    pub is_certain: bool,
}

impl Credential {
    /// The name goes into reports, and a server may have chosen it.
    pub fn new(name: &str, value: &str, is_certain: bool) -> Self {
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "_-.".contains(*letter);
        Self {
            name: name.chars().filter(is_plain).take(64).collect(),
            value: value.into(),
            is_certain,
        }
    }
}

/// The parts of a setting that must never reach a client.
pub fn credentials_in(name: &str, value: &str) -> Vec<String> {
    let mut found = declared_secrets_in(name, value);
    found.retain(|secret| is_distinctive(secret));
    found
}

/// The parts of a setting that no output may show: also weak passwords, and keys under a name that does not say so.
pub(super) fn secrets_in(name: &str, value: &str) -> Vec<String> {
    let mut found = declared_secrets_in(name, value);
    found.retain(|secret| {
        let is_small_number = secret.len() < 6 && secret.parse::<u64>().is_ok();
        secret.len() >= SHORTEST_SECRET && !is_small_number && !is_placeholder(secret)
    });
    if !value.starts_with(['/', '.', '~']) {
        let words = value.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
        let is_new = |word: &&str| found.iter().all(|secret| !secret.contains(word));
        let keys: Vec<_> = words
            .filter(|word| looks_random(word))
            .filter(is_new)
            .collect();
        found.extend(keys.into_iter().map(String::from));
    }
    found
}

/// What the name or the form of a setting says is secret.
fn declared_secrets_in(name: &str, value: &str) -> Vec<String> {
    static PAIR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([A-Za-z][A-Za-z0-9_.-]*)=([^&;\s]+)").unwrap());
    let is_cookie = name.to_lowercase().ends_with("cookie");
    let pairs = PAIR.captures_iter(value).filter(|pair| {
        let is_short_name = ["pwd", "sig", "accountkey"].contains(&&*pair[1].to_lowercase());
        is_secret_name(&pair[1]) || is_short_name || (is_cookie && is_distinctive(&pair[2]))
    });
    let inner = pairs
        .filter_map(|pair| pair.get(2))
        .map(|secret| secret.as_str());
    let mut found = Vec::new();
    // The padding of Base64 makes no pair.
    for secret in passwords_of_urls(value).chain(inner.filter(|secret| *secret != "=")) {
        let decoded = percent_decode_str(secret).decode_utf8_lossy();
        found.extend([secret.to_owned(), decoded.into()]);
    }
    if value.contains("PRIVATE KEY-----") {
        // The first line of the body is much the same in every key of a type.
        let body = value.lines().filter(|line| line.len() >= 60);
        found.extend(body.take(2).last().map(String::from));
    } else if found.is_empty()
        && (has_known_form(value) || is_secret_name(name) || name == IN_COMMAND)
    {
        let is_location = value.contains("://") || value.starts_with(['/', '.', '~']);
        let schemes = ["Bearer ", "Basic ", "Token "].iter();
        let bare = schemes.fold(value, |rest, scheme| rest.trim_start_matches(scheme));
        found.extend((!is_location).then(|| bare.trim().to_owned()));
    }
    found.dedup();
    found
}

pub(super) fn passwords_of_urls(text: &str) -> impl Iterator<Item = &str> {
    static PASSWORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"://[^/\s:@"]*:([^/\s"]+)@"#).unwrap());
    let all = PASSWORD.captures_iter(text);
    all.filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The settings that the words of a command give, as `--token VALUE` or `--token=VALUE` does.
pub fn credentials_in_command<'a>(
    words: impl IntoIterator<Item = &'a str>,
) -> Vec<(String, String)> {
    let (mut flag, mut values) = ("", Vec::new());
    for word in words {
        let named = word
            .split_once('=')
            .filter(|(name, _)| !name.contains([':', ';']));
        let (name, value) = named.unwrap_or((flag, word));
        let found = credentials_in(name, value).into_iter();
        values.extend(found.map(|secret| (IN_COMMAND.into(), secret)));
        let is_flag = word.starts_with("--") && named.is_none();
        flag = if is_flag { word } else { "" };
    }
    values
}

/// Only the last word tells what a value is: `TOKEN_URL` and `KEY_ID` hold no secret.
pub fn is_secret_name(name: &str) -> bool {
    static NAMES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(^|[_.-])(key|pass|pat|auth|authorization|cookie)$|(api|access|secret|private)key$|(token|secret|password|passwd|passphrase|credentials?|_pwd)$",
            r"(^|[_.-])(public|publishable|anon|site|project|space|issue|sort|primary|partition|cache|routing|idempotency|object|page|stop|eos|next|pagination|continuation|cursor|sync|resume|websocket)[_.-](key|token)$",
        ]
        .map(|pattern| Regex::new(&format!("(?i-u){pattern}")).unwrap())
    });
    NAMES[0].is_match(name) && !NAMES[1].is_match(name)
}

/// Whether a parameter of a URL with this name carries a key.
pub(super) fn is_key_parameter(name: &str) -> bool {
    let name = snake_case(name);
    is_secret_name(&name) || name == "appid"
}

pub(super) fn snake_case(name: &str) -> String {
    let (mut words, mut is_after_lower) = (String::new(), false);
    for letter in name.chars() {
        words.extend((is_after_lower && letter.is_uppercase()).then_some('_'));
        words.push(if letter == '-' {
            '_'
        } else {
            letter.to_ascii_lowercase()
        });
        is_after_lower = letter.is_lowercase();
    }
    words
}

pub(super) fn has_known_form(value: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(
            "^({CANARY_PREFIX}[A-Za-z0-9_-]{{20,}}|{KNOWN_FORMS})$"
        ))
        .unwrap()
    });
    FORM.is_match(value)
}

/// Whether it stands for a key, as in a manual, or is one of our canaries.
pub(super) fn is_sample(value: &str) -> bool {
    let lower = value.to_lowercase();
    let marks =
        "your example sample placeholder changeme redacted canary xxxx *** ... abc123 1234567";
    is_placeholder(value) || marks.split(' ').any(|mark| lower.contains(mark))
}

/// Whether its digits or its capitals are all over it, as they are in no word or name.
pub fn looks_generated(value: &str) -> bool {
    let count = |is_turn: fn(u8, u8) -> bool| {
        let pairs = value.as_bytes().windows(2);
        pairs
            .filter(|pair| is_turn(pair[0], pair[1]) || is_turn(pair[1], pair[0]))
            .count()
    };
    let of_digits = count(|a, b| a.is_ascii_digit() && b.is_ascii_alphabetic());
    let of_case = count(|a, b| a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
    of_digits >= 4 || (value.len() >= 16 && of_case + of_digits >= 6 && capitals * 3 > value.len())
}

/// Long and random, in both cases or in hex. Ids mostly have one case, and a UUID its dashes.
pub(super) fn could_be_key(word: &str) -> bool {
    let has_both_cases = word.contains(char::is_lowercase) && word.contains(char::is_uppercase);
    let is_hex = word.len() >= 32 && word.chars().all(|letter| letter.is_ascii_hexdigit());
    is_hex || (has_both_cases && looks_random(word))
}

fn is_placeholder(secret: &str) -> bool {
    let lower = secret.to_lowercase();
    let mut words = lower.split(|letter: char| !letter.is_alphanumeric());
    words.all(|word| word.is_empty() || COMMON_WORDS.split(' ').any(|one| one == word))
}

/// Whether no text would hold it by chance.
pub(super) fn is_distinctive(secret: &str) -> bool {
    let lower = secret.to_lowercase();
    let is_mixed = secret.contains(char::is_alphabetic) && secret.contains(char::is_numeric);
    let is_run = "01234567890123456789 abcdefghijklmnopqrstuvwxyz".contains(&lower)
        || lower.chars().all(|letter| lower.starts_with(letter));
    secret.len() >= if is_mixed { SHORTEST_CREDENTIAL } else { 12 }
        && !is_run
        && !is_placeholder(secret)
}

/// A name or a version has its digits in one place or two, and a key has them all over.
fn looks_random(word: &str) -> bool {
    word.split(['-', '_']).any(|part| {
        let runs = part
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        part.len() >= 16 && runs.count() >= 5
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_by_its_name_or_its_form() {
        for (name, value, expected) in [
            ("SHOP_API_KEY", "q81mz07x", &["q81mz07x"][..]),
            ("authorization", "Bearer q81mz07x", &["q81mz07x"]),
            ("DB", "pg://me:q81%40mz07@db/x", &["q81%40mz07", "q81@mz07"]),
            ("DB", "Server=db;Password=q81mz07x;", &["q81mz07x"]),
            ("DB", "pg://postgres:postgres@db/x", &[]),
            ("Cookie", "theme=dark; sid=q81mz07x", &["q81mz07x"]),
            ("url", "http://h/mcp?v=2&key=q81mz07x", &["q81mz07x"]),
            ("TOKEN_URL", "q81mz07x", &[]),
            ("JIRA_PROJECT_KEY", "SHOP2024", &[]),
            ("API_KEY", "your-api-key-here", &[]),
            ("API_KEY", "aaaaaaaaaaaaaaaa", &[]),
            ("GOOGLE_CREDENTIALS", "/srv/key2.json", &[]),
        ] {
            assert_eq!(credentials_in(name, value), expected, "{name}={value}");
        }
    }
}
