//! Keeps only the form of recorded values: `SHOP-123` becomes another four capitals and three digits.
//!
//! A word gets the same stand-in wherever it occurs, so ids still match across answers. The stand-in
//! depends on when the word first came, and not on its letters, so it cannot be worked back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD};
use jiff::ToSpan;
use jiff::civil::date;
use regex::{Captures, Regex};
use serde_json::{Number, Value};

use super::labels::{Labels, Role};
use crate::secrets::looks_generated;

/// JSON in Base64 in JSON, and so on.
const DEEPEST: usize = 4;
/// A shorter number is a count, a page or a status.
const SHORTEST_PRIVATE_NUMBER: usize = 5;
const SHORTEST_BASE64: usize = 12;
/// For a stand-in that no other word has. Short words run out of them.
const MOST_DRAWS: usize = 16;

static DAY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[12][0-9]{3}-[01][0-9]-[0-3][0-9]").unwrap());

pub struct Disguise<'a> {
    labels: &'a Labels,
    /// The hosts, and the words of the paths, that were asked. A link to them has to lead there still.
    routes: HashSet<String>,
    /// All that were recorded, in order.
    days: Vec<String>,
    words: HashMap<String, String>,
    taken: HashSet<String>,
    random: fastrand::Rng,
    depth: usize,
}

impl<'a> Disguise<'a> {
    pub fn new(
        labels: &'a Labels,
        routes: HashSet<String>,
        bodies: impl Iterator<Item = String>,
    ) -> Self {
        let mut days = BTreeSet::new();
        for body in bodies {
            days.extend(DAY.find_iter(&body).map(|day| day.as_str().to_owned()));
        }
        Self {
            labels,
            routes,
            days: days.into_iter().collect(),
            words: HashMap::new(),
            taken: HashSet::new(),
            random: fastrand::Rng::with_seed(0),
            depth: 0,
        }
    }

    pub fn json(&mut self, value: &mut Value, role: Role) {
        match value {
            Value::String(text) => *text = self.text(text, role),
            Value::Number(number) => {
                let other = self.number(&number.to_string(), role);
                *number = other.parse().unwrap_or(Number::from(1));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item, role)),
            Value::Object(members) => {
                for (name, mut member) in std::mem::take(members) {
                    self.json(&mut member, role.of_member(&name));
                    let name = if is_data(&name) {
                        self.text(&name, Role::Plain)
                    } else {
                        name
                    };
                    members.insert(name, member);
                }
            }
            _ => {}
        }
    }

    /// A body that is not one JSON value: lines of them, markup, a table or prose.
    pub fn body(&mut self, text: &str, is_table: bool) -> String {
        static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
            let fixed = r#"<\?[^>]*>|<!DOCTYPE[^>]*>|<!\[CDATA\[|xmlns[:\w]*="[^"]*"|&#?\w{1,8};"#;
            Regex::new(&format!(r#"(?m){fixed}|</?[A-Za-z][\w:.-]*[\s/>]|[A-Za-z][\w:.-]*=["']|^event:.*|^(?:data|id|retry):"#)).unwrap()
        });
        let (header, rest) = text.split_at(text.find('\n').filter(|_| is_table).unwrap_or(0));
        let is_header = !header.contains(|letter: char| letter.is_numeric() || letter == '@');
        let mut out = if is_header {
            header.into()
        } else {
            self.prose(header)
        };
        for line in rest.split_inclusive('\n') {
            let start = line.trim_start_matches("data:").trim_start();
            if start.starts_with(['{', '[']) && start.parse::<Value>().is_ok() {
                out += &line[..line.len() - start.len()];
                out += &self.trimmed(start, Role::Plain);
                continue;
            }
            let (mut at, mut role) = (0, Role::Plain);
            for mark in MARKUP.find_iter(line) {
                out += &self.trimmed(&line[at..mark.start()], role);
                out += mark.as_str();
                let name = Some(mark.as_str()).filter(|mark| !mark.starts_with("</"));
                (at, role) = (mark.end(), Role::Plain.of_member(name.unwrap_or_default()));
            }
            out += &self.trimmed(&line[at..], role);
        }
        out
    }

    fn trimmed(&mut self, text: &str, role: Role) -> String {
        let is_edge = |letter: char| letter.is_whitespace() || "\"'/>".contains(letter);
        let start = text.trim_start_matches(is_edge);
        let core = start.trim_end_matches(is_edge);
        [
            &text[..text.len() - start.len()],
            &self.text(core, role),
            &start[core.len()..],
        ]
        .concat()
    }

    fn text(&mut self, text: &str, role: Role) -> String {
        let is_number = text.parse::<Number>().is_ok();
        match () {
            () if is_number => self.number(text, role),
            () if self.labels.holds(text, role) => text.into(),
            () => self.wrapped(text, role).unwrap_or_else(|| self.prose(text)),
        }
    }

    /// What a server would unpack has to unpack still: JSON in a string, Base64, and the parts of a JWT.
    fn wrapped(&mut self, text: &str, role: Role) -> Option<String> {
        (self.depth < DEEPEST).then_some(())?;
        self.depth += 1;
        let other = if text.starts_with(['{', '[']) {
            text.parse().ok().map(|mut value| {
                self.json(&mut value, role);
                value.to_string()
            })
        } else if text.starts_with("eyJ") && text.contains('.') {
            let part = |part| self.encoded(part).unwrap_or_else(|| self.prose(part));
            let parts: Vec<_> = text.split('.').map(part).collect();
            Some(parts.join(".").replace('=', ""))
        } else {
            self.encoded(text)
        };
        self.depth -= 1;
        other
    }

    fn encoded(&mut self, text: &str) -> Option<String> {
        let joined = Some(text.replace('\n', "")).filter(|all| all.len() >= SHORTEST_BASE64)?;
        let engines = [BASE64_STANDARD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD];
        let (bytes, engine) = engines
            .into_iter()
            .find_map(|engine| Some((engine.decode(&joined).ok()?, engine)))?;
        let plain = String::from_utf8(bytes).ok()?;
        let is_text = plain
            .chars()
            .all(|letter| !letter.is_control() || letter.is_whitespace());
        is_text.then(|| engine.encode(self.text(&plain, Role::Plain)))
    }

    /// Its first digits stay, so that it is about as large, and a timestamp is still one.
    fn number(&mut self, text: &str, role: Role) -> String {
        static DIGITS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("([.eE][+-]?)?([0-9]+)").unwrap());
        let other = |run: &Captures| {
            let shortest = match run.get(1).map(|mark| mark.as_str()) {
                None if role == Role::Private => 1,
                None => SHORTEST_PRIVATE_NUMBER,
                Some(".") => 3,
                Some(_) => usize::MAX,
            };
            let (mark, digits) = run[0].split_at(run[0].len() - run[2].len());
            match digits.len() >= shortest
                && (!role.is_label() || digits.len() > SHORTEST_PRIVATE_NUMBER)
            {
                true => mark.to_owned() + &self.word(digits),
                false => run[0].into(),
            }
        };
        DIGITS.replace_all(text, other).into()
    }

    /// Any text. Each part that a parser may look for stays one of its kind.
    fn prose(&mut self, text: &str) -> String {
        static PART: LazyLock<Regex> = LazyLock::new(|| {
            let month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?";
            let parts = [
                r#"(?P<scheme>[a-z][a-z0-9+]{1,15}://)(?P<user>[^\s/@"<>]*@)?(?P<host>[A-Za-z0-9.-]*)(?P<port>:[0-9]+)?(?P<path>[^\s?#"<>]*)"#.into(),
                r"(?P<mail>@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)".into(),
                format!("(?P<day>{})T?", DAY.as_str()),
                r"(?P<address>(?:[0-9]{1,3}\.){3}[0-9]{1,3})".into(),
                format!(r"(?P<date>(?:[0-9]{{1,2}}[ -])?{month}[ -](?:[0-9]{{1,2}},? )?[0-9]{{4}}|[0-9]{{1,2}}[/.][0-9]{{1,2}}[/.][0-9]{{4}}|[0-9]{{4}}/[0-9]{{2}}/[0-9]{{2}})"),
                r"(?P<uuid>(?-u:[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}))".into(),
                // A time of day, a duration, a zone, an escape, the name of a parameter, and the ending of a file.
                r"(?P<fixed>[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?(?:Z| ?[+-][0-9]{2}:?[0-9]{2}| GMT| UTC| [AP]M)?".to_owned()
                    + r"|^P(?:[0-9]{1,4}[YMWD])*T?(?:[0-9]{1,4}[HMS])*$|^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),|%[2-7][0-9A-Fa-f]"
                    + r"|(?:^|[?&])[A-Za-z][A-Za-z_-]{0,30}=(?-u:\b)|\.(?:csv|json|xml|html|txt|md|pdf|png|jpe?g|zip)(?-u:\b))",
                r"[\p{L}\p{N}]+".into(),
            ];
            Regex::new(&parts.join("|")).unwrap()
        });
        PART.replace_all(text, |part: &Captures| self.part(part))
            .into()
    }

    fn part(&mut self, part: &Captures) -> String {
        let (whole, named) = (&part[0], |name| part.name(name).map(|one| one.as_str()));
        if let Some(scheme) = named("scheme") {
            let [user, host, port, path] =
                ["user", "host", "port", "path"].map(|name| named(name).unwrap_or_default());
            let host = match host.is_empty() || self.routes.contains(host) {
                true => host.into(),
                false => self.words(host) + ".invalid",
            };
            let user = self.words(user);
            let segment = |segment: &str| match self.routes.contains(segment) {
                true => segment.into(),
                false => self.prose(segment),
            };
            let path: Vec<_> = path.split('/').map(segment).collect();
            return [scheme, &user, &host, port, &path.join("/")].concat();
        }
        if let Some(day) = named("day") {
            // Their order stays, since code may subtract one from another.
            let rank = self.days.partition_point(|other| other.as_str() < day);
            let other = date(2001, 1, 1).saturating_add((rank.min(30_000) as i32).days());
            return format!("{other}{}", &whole[day.len()..]);
        }
        match () {
            // Validators of addresses refuse `.invalid`, and this is reserved too.
            () if named("mail").is_some() => "@example.com".into(),
            () if named("address").is_some() => "127.0.0.1".into(),
            () if named("date").is_some() => first_of_2001(whole),
            () if named("fixed").is_some() => whole.into(),
            () if named("uuid").is_some() => {
                let mut other = self.words(whole);
                // The version and the variant.
                for at in [14, 19] {
                    other.replace_range(at..=at, &whole[at..=at]);
                }
                other
            }
            () => self.word(whole),
        }
    }

    fn words(&mut self, text: &str) -> String {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\p{L}\p{N}]+").unwrap());
        WORD.replace_all(text, |word: &Captures| self.word(&word[0]))
            .into()
    }

    fn word(&mut self, word: &str) -> String {
        if let Some(known) = self.words.get(word) {
            return known.clone();
        }
        let mut other = String::new();
        for _ in 0..MOST_DRAWS {
            other = like(word, &mut self.random);
            if other != word && self.taken.insert(other.clone()) {
                break;
            }
        }
        self.words.insert(word.into(), other.clone());
        other
    }
}

/// Another word with a digit, a capital or a small letter wherever `word` has one. Hex stays hex.
fn like(word: &str, random: &mut fastrand::Rng) -> String {
    let is_hex = word.chars().all(|letter| letter.is_ascii_hexdigit());
    let is_number = word.chars().all(|letter| letter.is_ascii_digit());
    let kept = match word.len() {
        _ if !is_number => 0,
        // Seconds or milliseconds since 1970.
        10 | 13 if word.starts_with('1') => 2,
        SHORTEST_PRIVATE_NUMBER.. => 1,
        _ => 0,
    };
    let other = |(at, letter): (usize, char)| match letter {
        _ if at < kept => letter,
        '1'..='9' if at == 0 => random.char('1'..='9'),
        '0' if at == 0 => letter,
        'a'..='z' => random.char('a'..=if is_hex { 'f' } else { 'z' }),
        'A'..='Z' => random.char('A'..=if is_hex { 'F' } else { 'Z' }),
        _ if letter.is_numeric() => random.digit(10),
        _ if letter.is_uppercase() => random.char('À'..='Ö'),
        _ => random.char('à'..='ö'),
    };
    word.chars().enumerate().map(other).collect()
}

/// A date that is valid in any order of its parts.
fn first_of_2001(date: &str) -> String {
    static PART: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+|[A-Za-z]+").unwrap());
    let first = |part: &Captures| match (part[0].starts_with(char::is_numeric), part[0].len()) {
        (true, 1) => "1",
        (true, 2) => "01",
        (true, _) => "2001",
        // Its short name is its long one.
        (false, _) => "May",
    };
    PART.replace_all(date, first).into()
}

/// Whether the name of a member is itself a value, as in a map by address, id or day.
fn is_data(name: &str) -> bool {
    let is_number = name.len() >= SHORTEST_PRIVATE_NUMBER && !name.contains(char::is_alphabetic);
    let is_address = name.split_once('@').is_some_and(|(user, host)| {
        !user.is_empty() && host.contains('.') && !host.starts_with("odata.")
    });
    is_number || is_address || name.contains("://") || looks_generated(name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn disguised(mut body: Value, code: &str) -> Value {
        let labels = Labels::of_code([code]);
        let routes = ["api.shop.invalid", "orders"].map(String::from).into();
        Disguise::new(&labels, routes, [body.to_string()].into_iter()).json(&mut body, Role::Plain);
        body
    }

    #[test]
    fn a_value_keeps_its_form_and_nothing_else() {
        for (value, form) in [
            ("SHOP-123", "[A-Z]{4}-[1-9][0-9]{2}"),
            ("Zoë Okafor", r"[A-Z][a-z]{1}\p{Ll} [A-Z][a-z]{5}"),
            ("ann@corp.io", r"[a-z]{3}@example\.com"),
            (
                "1984-11-30T23:59:01.5+02:00",
                r"2001-01-01T23:59:01\.5\+02:00",
            ),
            (
                "Fri, 30 Nov 1984 23:59:01 GMT",
                "Fri, 01 May 2001 23:59:01 GMT",
            ),
            (
                "3f2a9c1e-5b7d-4e6f-8a0b-1c2d3e4f5a6b",
                "[0-9a-f-]{14}4[0-9a-f-]{4}8[0-9a-f-]{16}",
            ),
            (
                "https://api.shop.invalid/orders/77123?sig=q81mz07x",
                r"https://api\.shop\.invalid/orders/7[0-9]{4}\?sig=[^q]\w{7}",
            ),
            (
                "https://me:pw@corp.io/a.csv",
                r"https://\w\w:\w\w@\w{4}\.\w\w\.invalid/\w\.csv",
            ),
            (
                r#"{"type":"user","nick":"ann"}"#,
                r#"\{"type":"user","nick":"[a-z]{3}"\}"#,
            ),
        ] {
            let other = disguised(json!(value), "");
            let other = other.as_str().unwrap();
            assert!(
                other != value && Regex::new(&format!("^{form}$")).unwrap().is_match(other),
                "{other}"
            );
        }
    }

    #[test]
    fn what_code_compares_with_stays() {
        let body = json!({
            "status": {"name": "In Progress"}, "eventType": "pull_request", "size": "jumbo",
            "count": 250, "price": 9.99, "ok": true, "phone": null, "currency": "EUR",
        });
        assert_eq!(disguised(body.clone(), "if box['size'] == 'jumbo':"), body);
        assert_ne!(disguised(body, "")["size"], "jumbo");
        let private = json!({"token": {"value": "jumbo"}, "login": "jumbo", "pin": 4711, "error": "No jumbo here"});
        let other = disguised(private, "'jumbo'").to_string();
        assert!(
            !other.contains("jumbo") && !other.contains("4711"),
            "{other}"
        );
    }

    #[test]
    fn ids_match_days_keep_their_order_and_base64_decodes() {
        let content = BASE64_STANDARD.encode("Dear Ann Okafor");
        let body = json!({"id": 771234, "by": {"771234": ["2024-03-09", "1984-11-30"]}, "content": content});
        let other = disguised(body, "");
        assert_ne!(other["id"], 771234);
        assert_eq!(
            other["by"][other["id"].to_string()],
            json!(["2001-01-02", "2001-01-01"])
        );
        let letter = BASE64_STANDARD.decode(other["content"].as_str().unwrap());
        assert!(
            !String::from_utf8(letter.unwrap())
                .unwrap()
                .contains("Okafor")
        );
    }

    #[test]
    fn markup_stays_around_its_text() {
        let labels = Labels::default();
        let mut disguise = Disguise::new(&labels, HashSet::new(), std::iter::empty());
        let page = disguise.body(
            "<user nick=\"ann\"><state>open</state>Okafor &amp;</user>",
            false,
        );
        let form = r#"^<user nick="[a-z]{3}"><state>open</state>\w{6} &amp;</user>$"#;
        assert!(
            Regex::new(form).unwrap().is_match(&page) && !page.contains("Okafor"),
            "{page}"
        );
    }
}
